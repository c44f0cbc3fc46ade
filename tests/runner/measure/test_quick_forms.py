"""Each quicker way to run a query gives the plain query's value."""

import random

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import exp

from airflow_dq import Check, Dataset
from airflow_dq import metrics as m
from airflow_dq.engines import duckdb as duckdb_engine
from airflow_dq.engines.duckdb import DuckDbEngine
from airflow_dq.engines.spark import keys as spark_keys
from airflow_dq.model.errors import ConnectionFault
from airflow_dq.runner.measure import scans
from airflow_dq.sql.transpiler import parse, types
from tests.support.checks import Checker
from tests.support.engines import on

# Two values that GROUP BY holds equal, though most are stored differently, and then one that differs from them.
ALIKE = {
    "duckdb": [
        ("0e0::DOUBLE", "'-0.0'::DOUBLE", "1e0"),
        ("'nan'::DOUBLE", "'-nan'::DOUBLE", "'inf'::DOUBLE"),
        ("'nan'::FLOAT", "'-nan'::FLOAT", "NULL"),
        ("NULL::INT", "NULL::INT", "0"),
        ("'a' COLLATE NOCASE", "'A' COLLATE NOCASE", "'b' COLLATE NOCASE"),
        ("'e' COLLATE NOACCENT", "'é' COLLATE NOACCENT", "'E' COLLATE NOACCENT"),
        ("'é' COLLATE NFC", "'e\u0301' COLLATE NFC", "'e' COLLATE NFC"),
        ("['a' COLLATE NOCASE]", "['A' COLLATE NOCASE]", "['b' COLLATE NOCASE]"),
        ("{'x': 'a' COLLATE NOCASE}", "{'x': 'A' COLLATE NOCASE}", "{'x': 'b' COLLATE NOCASE}"),
        ("INTERVAL 1 DAY", "INTERVAL 24 HOUR", "INTERVAL 1 HOUR"),
        ("{'x': ['-0.0'::DOUBLE]}", "{'x': [0e0]}", "{'x': [1e0]}"),
    ],
    "postgres": [
        ("0::FLOAT8", "'-0'::FLOAT8", "1"),
        ("'NaN'::FLOAT8", "-('NaN'::FLOAT8)", "'Infinity'"),
        ("NULL::INT", "NULL::INT", "0"),
        ("1.0", "1.000", "1.001"),
        ("INTERVAL '1 day'", "INTERVAL '24 hours'", "INTERVAL '1 hour'"),
        ("'a'::BPCHAR", "'a '::BPCHAR", "'A'::BPCHAR"),
        ("1::MONEY", "1::MONEY", "2::MONEY"),  # It has no hash.
    ],
    "spark": [
        ("array(0D, double('NaN'))", "array(-0D, sqrt(-1D))", "array(NULL, 0D)"),
        ("collate('a', 'UTF8_LCASE')", "collate('A', 'UTF8_LCASE')", "collate('b', 'UTF8_LCASE')"),
    ],
}


@pytest.mark.slow
@on("duckdb", "postgres", "spark")
def test_a_key_has_the_duplicates_that_group_by_finds(warehouse, checker):
    chance, dialect = random.Random(0), warehouse.name
    for first, twin, other in ALIKE[dialect]:
        if dialect == "spark" and "collate" in first and pytest.importorskip("pyspark").__version__ < "4":
            continue
        for is_unique in (True, False):
            rows = [(value, n) for value in (first, other) for n in chance.sample(["NULL", "0", "1", "2"], 3)]
            rows += [] if is_unique else [(twin, rows[0][1])]
            query = " UNION ALL ".join(
                f"SELECT {a} AS a, CAST({b} AS INT) AS b" for a, b in chance.sample(rows, len(rows))
            )
            dataset = warehouse.dataset(query=query, dialect=dialect)
            with warehouse.engine_for(dataset) as engine:
                ((groups,),) = engine.fetch(f"SELECT count(*) FROM (SELECT 1 FROM ({query}) AS t GROUP BY a, b) AS g")
            (result,) = checker.measure(dataset, m.DuplicateCount(["a", "b"]))
            assert result.value == len(rows) - groups, (first, result.message)
            if is_unique and first is ALIKE[dialect][0][0]:
                assert not any("k0" in sql and "counted" in sql for sql in result.sql)


@pytest.mark.slow
@on("duckdb", "spark")
def test_a_key_of_one_column_has_the_duplicates_that_group_by_finds(warehouse, checker, monkeypatch):
    monkeypatch.setattr(scans, "LEAST_HASHED", 2)
    dialect = warehouse.name
    cases = [*ALIKE[dialect][:1], ("0D", "-0D", "1D"), ("double('NaN')", "sqrt(-1D)", "1D"), ("NULL", "NULL", "0")]
    for first, twin, other in cases if dialect == "spark" else ALIKE[dialect]:
        for values, extra in (((first, other), 0), ((first, other, twin), 1)):
            query = " UNION ALL ".join(f"SELECT {each} AS a" for each in values)
            (result,) = checker.measure(warehouse.dataset(query=query, dialect=dialect), m.DuplicateCount("a"))
            assert result.value == extra, (first, result.message)
            if not extra and first is ALIKE[dialect][0][0]:
                assert "hash" in result.sql[-1] and "counted" not in result.sql[-1]


@pytest.mark.slow
@on("spark")
@pytest.mark.parametrize("most_sorted", [25_000, 15_000])
def test_spark_finds_a_duplicate_in_another_partition_with_or_without_a_shuffle(
    warehouse, checker, monkeypatch, most_sorted
):
    monkeypatch.setattr(spark_keys, "MOST_SORTED", most_sorted)
    chance = random.Random(most_sorted)
    for twin in (None, chance.randrange(15_000)):
        number = f"IF(id = 19999, {twin}, id)" if twin else "id"
        dataset = warehouse.dataset(query=f"SELECT {number} % 7 AS a, {number} DIV 7 AS b FROM range(0, 20000, 1, 3)")
        (result,) = checker.measure(dataset, m.DuplicateCount(["a", "b"]))
        assert result.value == (twin is not None)
        if twin is None:
            assert ("REPARTITION" in result.sql[-1]) == (most_sorted < 20_000) and "xxhash64" in result.sql[-1]


@pytest.mark.slow
@on("spark")
def test_spark_groups_a_key_that_has_a_map_even_if_it_may_hash_one(warehouse, store):
    pytest.importorskip("pyspark", "4")

    def engine_for(dataset):
        engine = warehouse.engine_for(dataset)
        engine.fetch("SET spark.sql.legacy.allowHashOnMapType = true")
        return engine

    query = "SELECT IF(id = 0, map(1, 1, 2, 2), map(2, 2, 1, 1)) AS a, 1 AS b FROM range(2)"
    assert Checker(store, engine_for).values(warehouse.dataset(query=query), m.DuplicateCount(["a", "b"])) == [1]


def test_a_key_is_still_measured_after_a_connection_fault_in_its_hashes(checker, monkeypatch):
    def lost(*_):
        raise ConnectionFault("the connection was reset")

    monkeypatch.setattr(DuckDbEngine, "proves_unique", lost)
    assert checker.values(Dataset("t", query="SELECT 1 AS a, 2 AS b FROM range(3)"), m.DuplicateCount(["a", "b"])) == [
        2
    ]


def test_a_backfill_sorts_no_more_hashes_than_the_limit(checker, monkeypatch):
    sorted_, all_differ = [], duckdb_engine.all_differ
    monkeypatch.setattr(duckdb_engine, "MOST_SORTED", 3)
    monkeypatch.setattr(duckdb_engine, "all_differ", lambda found: sorted_.append(len(found)) or all_differ(found))
    # The scan of both days also reads 1 January and 31 February.
    query = "SELECT *, 1 AS a, 2 AS b FROM (VALUES (1), (2)) AS x(m), (VALUES (1), (31)) AS y(d)"
    partition = {"m": "{{ ds[5:7] }}", "d": "{{ ds[8:] }}"}
    dataset = Dataset("t", query=query, dialect="duckdb", partition=partition)
    checker.backfill(dataset, [Check(m.DuplicateCount(["a", "b"]), max=0)], ["2013-01-31", "2013-02-01"])
    assert [each.result.value for each in checker.store.results()] == [0, 0]
    assert max(sorted_, default=0) <= 3


def test_a_collation_that_a_database_file_declares_counts_in_a_key(store, tmp_path):
    with duckdb.connect(path := str(tmp_path / "a.duckdb")) as database:
        database.execute("CREATE TABLE t (a TEXT COLLATE NFC, b INT); INSERT INTO t VALUES ('é', 1), ('e\u0301', 1)")
    checker = Checker(store, lambda dataset: DuckDbEngine(path))
    assert checker.values(Dataset("t", table="t"), m.DuplicateCount(["a", "b"])) == [1]


@pytest.mark.parametrize(("weak_hash", "most_sorted"), [(False, 100), (True, 100), (False, 2)])
def test_segments_and_filters_with_collisions_and_too_many_rows_to_sort(store, monkeypatch, weak_hash, most_sorted):
    def engine_for(dataset):
        engine = DuckDbEngine()
        if weak_hash:
            engine.connection.execute("CREATE MACRO hash(g, a, b) AS coalesce(a, 0) % 2")
        return engine

    monkeypatch.setattr(duckdb_engine, "MOST_SORTED", most_sorted)
    chance = random.Random(1)
    for size in (3, 4, 14):
        rows = [(chance.choice("xy"), chance.choice([None, 1, 2]), chance.choice([0, 1])) for _ in range(size)]
        query = f"FROM (VALUES {str(rows)[1:-1].replace('None', 'NULL')}) AS t(g, a, b)"
        variants = [{}, {"distinct": True}, {"ignore_nulls": True}]
        checks = [
            Check(m.DuplicateCount(["a", "b"], **keys), by="g", min=0, name=str(at)) for at, keys in enumerate(variants)
        ]
        results = Checker(store, engine_for).run(Dataset("t", query=query, dialect="duckdb"), *checks)
        assert len(results) == 3 * len({row[0] for row in rows})
        for result in results:
            own = [row for row in rows if row[0] == dict(result.subject.segment)["g"]]
            extra = {row: own.count(row) - 1 for row in own}
            present = sum(count for row, count in extra.items() if None not in row)
            assert result.value == [sum(extra.values()), sum(map(bool, extra.values())), present][int(result.name)]


TEXTS = st.text("aAé1\n ", max_size=3)
PATTERNS = ["^a+$", "^a*$", "^$", "^a|1$", "^(?i)a$", "^[^a]1?$", r"^\w+$", "^(a|)$", r"^a\$"]


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as made:
        yield made


def both_forms(db, kind, values, condition):
    """The rows for which the condition is true and is false, counted in an aggregate and by WHERE."""

    def sql(template):
        tree = parse(template.format(condition))
        for column in tree.find_all(exp.Column):
            column.type = types.BIGINT if "INT" in kind else types.TEXT
        return DuckDbEngine().sql(tree)

    db.execute(f"CREATE OR REPLACE TABLE t (x {kind}); INSERT INTO t SELECT unnest(?)", [values])
    quick = sql("SELECT count(IF({0}, 1, NULL)), count(IF(NOT ({0}), 1, NULL)) FROM t")
    plain = sql("SELECT (SELECT count(*) FROM t WHERE {0}), (SELECT count(*) FROM t WHERE NOT ({0}))")
    assert db.execute(quick).fetchall() == db.execute(plain).fetchall()
    return quick, plain


@settings(max_examples=25)
@given(
    st.lists(st.none() | TEXTS, min_size=1, max_size=12),
    st.lists(TEXTS, min_size=1, max_size=4),
    st.sampled_from(PATTERNS),
    st.sampled_from(["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE NOACCENT"]),
)
def test_sets_and_patterns_of_text_on_duckdb(db, values, allowed, pattern, kind):
    quick, plain = both_forms(db, kind, values, f"x IN ({str(allowed)[1:-1]})")
    assert "LIST_POSITION" in quick and "LIST_POSITION" not in plain
    quick, plain = both_forms(db, kind, values, f"x RLIKE r'{pattern}'")
    assert "REGEXP_EXTRACT" in quick and "REGEXP_EXTRACT" not in plain


@pytest.mark.parametrize("collation", ["NFC", "de", "NOCASE.NFC"])
def test_a_set_has_the_texts_that_its_columns_collation_holds_equal(db, collation):
    quick, _ = both_forms(db, f"TEXT COLLATE {collation}", ["é", "e\u0301", "e", None], "x IN ('é', 'a')")
    assert db.execute(quick).fetchall() == [(2, 1)]


@pytest.mark.parametrize("kind", ["TINYINT", "UBIGINT", "HUGEINT"])
@pytest.mark.parametrize("allowed", ["0, 127", "-1, 300, 9223372036854775807", "1, NULL", "1.5, 2"])
def test_sets_of_integers_on_duckdb(db, kind, allowed):
    both_forms(db, kind, [None, 0, 1, 2, 44, 127], f"x IN ({allowed})")
