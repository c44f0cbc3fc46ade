"""PostgreSQL, through psycopg 2 or 3."""

from typing import Any

from sqlglot import exp

from airflow_dq.engines.base import Schema, data_type
from airflow_dq.engines.dbapi import DbApiEngine
from airflow_dq.engines.remote import GRACE
from airflow_dq.engines.row_hashes import hashes, is_compound
from airflow_dq.model.table import Table
from airflow_dq.sql.nodes import with_labels

# All for one transaction only, so that a pooler may hand the connection on.
_SETTINGS = (
    "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD';"
    " SET LOCAL standard_conforming_strings = on; SET LOCAL extra_float_digits = 3"
)
# SQLSTATE: a broken connection, too many of them, and a server that is starting or stopping.
_FAULTS = ("08", "53300", "57P01", "57P02", "57P03", "57P05")
_REFUSALS = ("authentication failed", "does not exist", "no pg_hba.conf entry", "no password supplied")
_HASH_SAMPLE = "SELECT hashtextextended('airflow-provider-dq' || current_setting('server_encoding'), 1)"
_SAMPLE_HASH = 3448179746885087122


class PostgresEngine(DbApiEngine):
    dialect = "postgres"
    has_percentile = True
    sums_widen = True
    max_aggregates = 1000

    def postgres_hash(self, timeout: Any = None) -> str | None:
        # A database that only speaks PostgreSQL's protocol may lack it. Another encoding or byte order changes it.
        if not self.fetch("SELECT 1 FROM pg_catalog.pg_proc WHERE proname = 'hashtextextended'", timeout):
            return None
        ((found,),) = self.fetch(_HASH_SAMPLE, timeout)
        return "hashtextextended" if found == _SAMPLE_HASH else None

    def proves_unique(self, table: Table, rows: exp.Select, at_most: float) -> bool:
        # Sorting one integer is far cheaper than grouping the key. The function came with version 14.
        hashed = hashes(rows, "hash_record_extended(ROW({}), 0)")
        extra = table.sql("SELECT count(*) - count(DISTINCT h) FROM :rows AS hashes", rows=hashed)
        return is_compound(rows) and not table.fetch(extra)[0][0]

    def _start(self, cursor: Any, sql: str, limit: int | None) -> None:
        cursor.execute(_SETTINGS if self.writable else f"SET TRANSACTION READ ONLY; {_SETTINGS}")
        if self._timeout:
            # Ends the query of a worker that was killed. A lower limit of the server's own stays.
            milliseconds = min(int((self._timeout + GRACE) * 1000), 2**31 - 1)
            cursor.execute(
                f"SELECT set_config('statement_timeout', '{milliseconds}', true)"
                " WHERE current_setting('statement_timeout') = '0'"
            )
        # The driver takes in every row before it gives one, and a server's cursor would forbid a parallel plan.
        cursor.execute(sql if limit is None else f"SELECT * FROM ({sql}) AS limited LIMIT {limit}")

    def _columns(self, query: exp.Select) -> Schema:
        description, _ = self._execute(self.sql(query.limit(0)))
        codes = ", ".join(str(column.type_code) for column in description) or "NULL"
        labels = "ARRAY(SELECT CAST(enumlabel AS TEXT) FROM pg_enum WHERE enumtypid = pg_type.oid)"
        rows = self._fetch(f"SELECT oid, format_type(oid, NULL), {labels} FROM pg_type WHERE oid IN ({codes})", None)
        known = {code: (name, labels) for code, name, labels in rows}
        return [(column.name, _type(column, *known[column.type_code])) for column in description]

    def _stop(self, connection: Any) -> None:
        # psycopg 3's plain cancel() waits for the server while it holds the interpreter's lock.
        getattr(connection, "cancel_safe", connection.cancel)()

    def _is_connection_fault(self, error: Exception) -> bool:
        if state := getattr(error, "sqlstate", None) or getattr(error, "pgcode", None):
            return bool(state.startswith(_FAULTS))
        # An error while connecting has no code.
        broken = {"OperationalError", "InterfaceError"} & {kind.__name__ for kind in type(error).__mro__}
        return bool(broken) and not any(words in str(error) for words in _REFUSALS)


def _type(column: Any, name: str, labels: list[str]) -> exp.DataType:
    if name == "numeric" and column.precision and column.precision <= 38 and 0 <= column.scale <= column.precision:
        name = f"numeric({column.precision}, {column.scale})"
    datatype = data_type(name, "postgres")
    return with_labels(datatype, labels) if labels else datatype
