"""The SQL of the contract's cases for databases that cannot run here. DuckDB answers, so that each case goes on."""

import re

import pytest
import sqlglot
from sqlglot import exp

from airflow_dq.engines.duckdb import DuckDbEngine
from airflow_dq.model.errors import MeasurementError
from airflow_dq.runner.contract import run_contract
from airflow_dq.sql.dialects import find_dialect
from airflow_dq.sql.transpiler import parse, render
from tests.support.generated import REFUSED

_VALUES = (exp.Coalesce, exp.Alias, exp.Cast, exp.AggFunc, exp.EQ, exp.Is)


class Generating(DuckDbEngine):
    has_percentile = shares_distinct = sums_widen = False

    def __init__(self, target, trees):
        super().__init__()
        self.target, self.trees = target, trees

    @property
    def sql_dialect(self):
        dialect = find_dialect(self.target)
        dialect.checksum = None  # It is in the target's own SQL, which DuckDB cannot run.
        return dialect

    def sql(self, query):
        self.trees.append(sqlglot.parse_one(render(query, self.target), self.target))
        return super().sql(query)

    def proves_unique(self, table, rows, at_most):
        return False


@pytest.mark.slow
@pytest.mark.parametrize("dialect", REFUSED)
def test_the_sql_of_every_metric_parses_or_is_known_to_be_refused(dialect):
    trees = []
    results = run_contract(lambda _: Generating(dialect, trees), None)
    errors = {each.metric: each.found for each in results if each.state == "error"}
    assert set(errors) == REFUSED[dialect], errors
    assert all("cannot be translated" in message for message in errors.values()), errors
    assert len(trees) > 30
    if not find_dialect(dialect).has_condition_values:
        for node in (each for tree in trees for each in tree.find_all(exp.Predicate, exp.Connector, exp.Boolean)):
            holder = node.parent
            while isinstance(holder, exp.Paren):
                holder = holder.parent
            assert not isinstance(node, exp.Boolean | exp.NullSafeEQ), holder.sql(dialect)
            assert not isinstance(holder, _VALUES), holder.sql(dialect)


@pytest.mark.parametrize("dialect", ["tsql", "oracle"])
@pytest.mark.parametrize(
    "sql", ["NOT coalesce(a > 1, false)", "a <=> b", "(a > 1) = (b > 1)", "(a > 1) IS NULL", "if(a > 1, b > 1, true)"]
)
def test_a_condition_means_the_same_where_it_cannot_be_a_value(dialect, sql):
    rows = "(SELECT 2 AS a, 2 AS b UNION ALL SELECT NULL, NULL UNION ALL SELECT 0, 2 UNION ALL SELECT 2, NULL) AS t"
    query = parse(f"SELECT a, b, {sql} AS c FROM {rows} WHERE {sql} OR a = 2 ORDER BY a, b")
    with DuckDbEngine() as engine:
        assert engine.fetch(
            sqlglot.transpile(render(query, dialect).replace(" FROM DUAL", ""), dialect, "duckdb")[0]
        ) == engine.fetch(query)


@pytest.mark.parametrize(
    "java", [r"^[\w.-]+$", r"[]\\^-]", r"[\^-]", r"(?i)^(?:ab|\[)+?$", r"^\S.\W$", r"[^a\]]", r"(?s)a.b", r"\p{Punct}"]
)
def test_a_pattern_for_snowflake_has_only_posix_syntax_and_matches_the_same(java):
    from airflow_dq.sql.transpiler.regex import translate

    posix = translate(java, find_dialect("snowflake").regex, search=True).text
    assert not re.search(r"\(\?|\\[xuzA]|[*+]\?|\x00", posix)
    texts = ["a.b-c", "]", "\\", "^", "-", "AB[", "a\nb", "ab\n", "aé!", "a", "", "_", "["]
    with DuckDbEngine() as engine:
        for text in map(exp.Literal.string, texts):
            ours = exp.func("regexp_matches", text, exp.Literal.string(posix), exp.Literal.string("s"))
            usual = render(exp.Anonymous(this="rlike", expressions=[text.copy(), exp.Literal.string(java)]), "duckdb")
            assert engine.fetch(f"SELECT {ours.sql('duckdb')} = {usual}") == [(True,)], text


def test_snowflake_takes_a_like_pattern_with_an_escape_and_refuses_last_value():
    query = parse(r"SELECT 'a_b' LIKE 'a\\_%', 'axb' LIKE 'a\\_%', 'A%' ILIKE 'a!%' ESCAPE '!'")
    with DuckDbEngine() as engine:
        assert engine.fetch(sqlglot.transpile(render(query, "snowflake"), "snowflake", "duckdb")[0]) == [
            (True, False, True)
        ]
    for name in ("last", "last_value"):
        with pytest.raises(MeasurementError, match="default frame"):
            render(parse(f"SELECT {name}(a) OVER (ORDER BY b) FROM t"), "snowflake")


def test_redshift_divides_decimals_at_a_scale_that_keeps_sparks_digits():
    """By its guide, DECIMAL(38, a) / DECIMAL(38, b) has the scale max(4, a - b). Spark's is 6 here."""
    query = parse("SELECT CAST(1 AS decimal(38, 2)) / CAST(3 AS decimal(38, 2))")
    dividend = sqlglot.parse_one(render(query, "redshift"), "redshift").find(exp.Div).this
    assert dividend.to.sql() == "DECIMAL(38, 8)"
