import json
import time
from datetime import date

import pyarrow as pa
import pytest

from airflow_dq.health import Files, Metastore
from airflow_dq.health.findings import review
from airflow_dq.health.metadata import Arrival, merge
from airflow_dq.health.schema import compare
from airflow_dq.health.state import HealthState
from airflow_dq.hooks.health import open_source
from tests.support.lakehouse import register_in_metastore, sql_catalog, write_table

pytestmark = pytest.mark.slow
both = pytest.mark.parametrize("kind", ["delta", "iceberg"])


def poll(definition, known=()):
    with open_source(definition) as source:
        return {key[1]: found for key, found in source.observe(dict.fromkeys(source.datasets(), known))}


def opened(kind, path):
    from deltalake import DeltaTable

    return DeltaTable(path) if kind == "delta" else sql_catalog(path.parents[1])[0].load_table("db.t")


@both
def test_a_dated_partition_arrives_with_its_current_rows_and_no_data_file_is_opened(tmp_path, kind):
    rows = pa.table({"dt": [date(2024, 3, 1)] * 2 + [date(2024, 3, 2)] * 3, "x": range(5), "note": ["a"] * 5})
    path = write_table(kind, tmp_path, "t", rows, partition_by="dt")
    opened(kind, path).delete("x = 4")
    for file in path.rglob("*.parquet"):
        file.unlink()
    found = poll(Files(path.parent))["t"]
    assert [(each.key, each.rows) for each in found.arrivals] == [("dt=2024-03-01", 2), ("dt=2024-03-02", 2)], found
    assert found.columns == {"dt": "date32[day]", "x": "int64", "note": "string"}


@both
def test_a_commit_is_an_arrival_only_if_it_changes_rows(tmp_path, kind):
    for values in ([1, 2], [3]):
        path = write_table(kind, tmp_path, "t", pa.table({"x": values}))
    first = poll(Files(path.parent))["t"]
    assert [each.rows for each in first.arrivals] == [None, 3], first
    known, table = merge({}, first.arrivals), opened(kind, path)
    if kind == "delta":
        from deltalake import Field

        table.optimize.compact()
        table.alter.add_columns([Field("y", "long")])
    else:
        table.update_schema().union_by_name(pa.schema({"y": pa.int64()})).commit()
    altered = poll(Files(path.parent), known)["t"]
    assert (altered.arrivals, compare(first.columns, altered.columns).added) == ([], ["y (int64) was added"])
    opened(kind, path).delete("x > 0")
    assert [each.rows for each in poll(Files(path.parent), known)["t"].arrivals] == [0]


def test_an_iceberg_catalog_is_a_source_and_a_broken_table_does_not_stop_the_others(tmp_path, monkeypatch):
    paths = [write_table("iceberg", tmp_path, name, pa.table({"x": [1, 2]})) for name in ("broken", "good")]
    catalog = sql_catalog(tmp_path)[0]
    catalog.create_namespace("db.eu")
    catalog.create_table("db.eu.nested", pa.schema({"y": pa.int64()}))
    for file in paths[0].glob("metadata/*.avro"):
        file.unlink()
    connection = {"conn_type": "iceberg", "extra": sql_catalog(tmp_path)[1]}
    monkeypatch.setenv("AIRFLOW_CONN_WATCHED_LAKE", json.dumps(connection))
    found = poll(Metastore("watched_lake"))
    assert found["db.good"].arrivals[-1].rows == 2
    assert found["db.eu.nested"].columns == {"y": "int64"}
    assert ".avro" in found["db.broken"].error


def test_a_delta_table_in_a_hive_metastore_is_watched_through_its_log(tmp_path, monkeypatch, metastore, hiveserver2):
    name = register_in_metastore(hiveserver2, metastore, tmp_path, pa.table({"x": [1, 2, 3]}))["delta"]
    monkeypatch.setenv("AIRFLOW_CONN_WATCHED_METASTORE", metastore.uri)
    found = poll(Metastore("watched_metastore", include=name))[name]
    assert (found.arrivals[-1].rows, found.columns) == (3, {"x": "int64"})


@pytest.mark.parametrize("source", ["files", "metastore"])
def test_a_delta_table_that_was_watched_without_its_log_raises_no_alarm_until_the_log_is_lost(
    tmp_path, monkeypatch, request, source
):
    rows = pa.table({"x": [1, 2, 3]})
    if source == "files":
        name, definition, columns = "t", Files(write_table("delta", tmp_path, "t", rows).parent), {"x": "int64"}
    else:
        metastore, columns = request.getfixturevalue("metastore"), {"col": "array<string>"}
        name = register_in_metastore(request.getfixturevalue("hiveserver2"), metastore, tmp_path, rows)["delta"]
        monkeypatch.setenv("AIRFLOW_CONN_WATCHED_METASTORE", metastore.uri)
        definition = Metastore("watched_metastore", include=name)
    state = HealthState("", name, definition.name, 1, arrivals=[Arrival("@1", 1, 1, rows=3)], columns=columns)

    def alarms(has_extra):
        with monkeypatch.context() as patch:
            patch.setattr("airflow_dq.engines.lakehouse.base.find_spec", lambda _: has_extra)
            state.update(poll(definition, state.arrivals)[name], time.time())
        return [each.result.name for each in review(state, time.time(), definition) if each.alerts]

    assert (alarms(has_extra=False), state.error, state.columns) == ([], None, columns)
    assert (alarms(has_extra=True), state.columns) == ([], {"x": "int64"})
    assert [(each.rows, each.from_commits) for each in state.arrivals] == [(3, True)]
    assert alarms(has_extra=False) == ["readable"]
