"""DuckDB."""
# ruff: noqa: RUF012

from sqlglot import exp

from airflow_dq.sql.dialects.base import Dialect, Fetch, Regex, TableInfo, register


@register("duckdb")
class DuckDb(Dialect):
    tested = takes_postgres_sql = can_quarantine = has_comments = True
    has_filter = has_unnest = has_concat_operator = has_star_except = greatest_skips_nulls = True
    has_double_literals = has_short_decimals = averages_in_doubles = True
    regex = Regex()
    checksum = "CAST('0x' || SUBSTRING(x, 1, 15) AS BIGINT)"
    aggregates = {"min_by": "ARG_MIN_NULL", "max_by": "ARG_MAX_NULL"}
    aggregates |= {"percentile_cont": "QUANTILE_CONT", "percentile_disc": "QUANTILE_DISC"}
    statements = {**Dialect.statements, "write_file": "COPY ({query}) TO {path} (FORMAT parquet, USE_TMP_FILE true)"}
    templates = {
        "fail_if": "CASE WHEN {0} THEN ERROR({1}) ELSE {2} END",
        "is_text": "TYPEOF({0}) = 'VARCHAR'",
        "any_decimal": "CAST({0} AS DECIMAL(38, 18))",
        "try_decimal": "TRY_CAST({0} AS {1})",
        # It divides decimals as doubles, so that 0.3 / 0.1 is not 3. Integers are exact, up to 38 digits.
        "unscaled_decimal": "CAST(REPLACE(CAST(CAST({0} AS DECIMAL(38, {1})) AS TEXT), '.', '') AS HUGEINT)",
        "divide_unscaled": "CAST({0} * {1} // {2} AS DECIMAL(38, 0)) * {3}",
        "div_integers": "{0} // {1}",
        "div": "({0} - {0} % {1}) / {1}",
        "round": "ROUND({0}, {1})",
        "isnan": "COALESCE(ISNAN({0}), FALSE)",
        "corr": "CASE WHEN {0} > 0 THEN {1} END",  # Its own is NaN where one side is constant.
        "binary_to_text": "DECODE({0})",
        "octet_length": "STRLEN({0})",
        # Its own keeps an accent with its letter.
        "reverse": "ARRAY_TO_STRING(LIST_REVERSE(STRING_SPLIT({0}, '')), '') || LEFT({0}, 0)",
        "rlike": "REGEXP_MATCHES({0}, {1})",
        # It runs these two functions once for each entry of a column's dictionary, but REGEXP_MATCHES and IN for each
        # row. Extracting is little dearer than matching only where the pattern is anchored at both ends.
        "rlike_whole": "CASE WHEN STRLEN(REGEXP_EXTRACT({0}, {1})) > 0 THEN TRUE ELSE REGEXP_MATCHES({0}, {1}) END",
        # LIST_POSITION misses texts that are equal only by a collation like NFC, so IN looks at what it did not find.
        "in_constants": "CASE WHEN LIST_POSITION([{1}], {0}) IS NOT NULL THEN TRUE ELSE {0} IN ({1}) END",
        "first_match": "REGEXP_EXTRACT({0}, {1})",
        "regexp_extract": "REGEXP_EXTRACT({0}, {1}, {2})",
        "epoch": "EPOCH_US(CAST({0} AS TIMESTAMPTZ)) * 0.000001",
        "add_seconds": "{0} + TO_DAYS(CAST(TRUNC({1} / 86400) AS INT)) + TO_SECONDS({1} % 86400)",
        "seconds_between": "(EPOCH_US(CAST({1} AS TIMESTAMP)) - EPOCH_US(CAST({0} AS TIMESTAMP))) * 0.000001",
        "date_format": "STRFTIME({0}, {1})",
        "timestamp_to_text": "STRFTIME({0}, '%Y-%m-%d %H:%M:%S.%f')",
        "last_day": "LAST_DAY({0})",
        "collect_list": "COALESCE({0}, [])",
        "array_size": "CAST(ARRAY_LENGTH({0}) AS INT)",
        "array_contains": "CASE WHEN LIST_CONTAINS({0}, {1}) THEN TRUE"
        " WHEN {1} IS NOT NULL AND LIST_COUNT({0}) = LEN({0}) THEN FALSE END",
        "map_size": "CAST(CARDINALITY({0}) AS INT)",
        "map_value": "{0}[{1}]",
        "json_member": "{0} -> {1}",
        "json_text": "{0} ->> {1}",
        "get_json_object": "JSON_EXTRACT_STRING(CASE WHEN JSON_VALID({0}) THEN {0} END, {1})",
    }
    time_fields = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m"}
    time_fields |= {"dd": "%d", "d": "%-d", "DDD": "%j", "EEEE": "%A", "EEE": "%a", "E": "%a"}
    time_fields |= {"HH": "%H", "H": "%-H", "hh": "%I", "mm": "%M", "ss": "%S", "SSSSSS": "%f", "a": "%p"}

    def describe_table(self, table: exp.Table, fetch: Fetch) -> TableInfo | None:
        database = self.literal(table.catalog) if table.catalog else "current_database()"
        schema = self.literal(table.db) if table.db else "current_schema()"
        where = (
            f"WHERE lower(database_name) = lower({database}) AND lower(schema_name) = lower({schema})"
            f" AND lower(table_name) = lower({self.literal(table.name)})"
        )
        views = "SELECT database_name, schema_name, view_name, comment, 'VIEW' FROM duckdb_views()"
        tables = "SELECT database_name, schema_name, table_name, comment, 'TABLE' AS kind FROM duckdb_tables()"
        found = fetch(f"SELECT comment, kind FROM ({tables} UNION ALL {views}) {where}")
        if not found:
            return None
        columns = fetch(f"SELECT column_name, data_type, comment FROM duckdb_columns() {where} ORDER BY column_index")
        primary = "constraint_type = 'PRIMARY KEY'"
        keys = fetch(f"SELECT constraint_column_names FROM duckdb_constraints() {where} AND {primary}")
        described = {name: (type, comment) for name, type, comment in columns}
        return TableInfo(found[0][0], described, keys[0][0] if keys else (), kind=found[0][1])
