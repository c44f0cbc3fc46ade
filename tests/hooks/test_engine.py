"""From Airflow connections to engines."""

import json
import socket
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import duckdb
import pytest

from airflow_dq import Dataset
from airflow_dq.engines import registry
from airflow_dq.hooks.connections import engine_for
from airflow_dq.hooks.engine import EngineHook
from airflow_dq.model.errors import Cancelled, MeasurementError
from airflow_dq.sql.transpiler import parse
from tests.support.engines import on
from tests.support.servers import HOST, PASSWORD

pytestmark = pytest.mark.slow


@pytest.fixture
def connection(monkeypatch):
    def define(conn_id="source", **fields):
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(fields, default=str))
        return conn_id

    return define


@pytest.fixture
def sqlite(connection, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(
            """CREATE TABLE orders (id INTEGER, "Net Price" REAL, note TEXT, loose);
            INSERT INTO orders VALUES (7, 1.5, NULL, 'a'), (2, 2, NULL, 'b')"""
        )
    return connection(conn_type="sqlite", host=tmp_path / "shop.db")


@on("postgres", "mysql", "spark", "connect", "hive", "hive4")
def test_the_hook_reads_with_spark_sql(warehouse):
    dataset = warehouse.table({"x": "int", "m": "decimal(10, 2)"}, [(7, "1.50")])
    hook = EngineHook(dataset.conn_id, engine=dataset.engine)
    assert hook.get_records(f"SELECT x / 2, cast(m AS int) FROM {dataset.table}") == [(3.5, 1)]
    assert hook.get_columns(dataset.table) == {"x": "INT", "m": "DECIMAL(10, 2)"}
    with pytest.raises(MeasurementError, match="single read"):
        hook.get_records(f"DROP TABLE {dataset.table}")


@on("postgres", "mysql", "hive")
def test_only_an_engine_that_is_asked_to_be_writable_commits(warehouse):
    table = warehouse.table({"committed": "int"}, []).table
    with engine_for(warehouse.dataset(table=table), writable=True) as engine:
        assert engine.fetch(f"INSERT INTO {table} VALUES (5)") == []
    assert warehouse.server.execute(f"SELECT * FROM {table}") == [(5,)]


def test_a_duckdb_file(connection, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        database.execute("CREATE TABLE orders AS SELECT 7 AS id")
    hook = EngineHook(connection(conn_type="duckdb", host=tmp_path / "shop.duckdb"))
    assert hook.get_records("SELECT id FROM orders") == [(7,)]
    with pytest.raises(MeasurementError, match=r"must be a DuckDB file: .*shpo"):
        EngineHook(connection(conn_type="duckdb", host=tmp_path / "shpo.duckdb")).get_records("SELECT 1")
    assert not (tmp_path / "shpo.duckdb").exists()


def test_any_other_db_api_connection(sqlite):
    hook = EngineHook(sqlite)
    assert hook.get_records("SELECT max(id) / 2 FROM orders") == [(3.5,)]
    assert hook.get_columns("orders") == {"id": "BIGINT", "Net Price": "DOUBLE", "note": "STRING", "loose": "STRING"}
    with engine_for(Dataset("t", table="orders", conn_id=sqlite)) as engine:
        with pytest.raises(MeasurementError, match="readonly"):
            engine.fetch("DELETE FROM orders")
        with pytest.raises(Cancelled, match="timeout"):
            engine.fetch("WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n", 0.2)
        assert engine.fetch(parse("SELECT count(*) FROM orders")) == [(2,)]


@pytest.mark.parametrize(
    ("fields", "keys", "message"),
    [
        (None, {}, "`source` isn't defined"),
        ({"conn_type": "smtp"}, {}, "runs no SQL"),
        ({"conn_type": "nothing_known"}, {}, "provider does not load"),
        ({"conn_type": "sqlite", "extra": {"dialect": "sqlight"}}, {}, "name its SQL"),
        ({"conn_type": "postgres"}, {"engine": "spark"}, "'engine: spark' cannot use"),
        ({"conn_type": "spark"}, {"engine": "duckdb"}, "'engine: duckdb' cannot use"),
    ],
)
def test_a_connection_that_will_not_do_says_why(connection, fields, keys, message):
    if fields:
        connection(**fields)
    with pytest.raises(MeasurementError, match=message):
        engine_for(Dataset("t", table="t", conn_id="source", **keys))


@pytest.mark.parametrize(
    ("conn_type", "extra"),
    [("postgres", "postgres"), ("mysql", "mysql"), ("hiveserver2", "hive"), ("spark_connect", "spark-client")],
)
def test_a_missing_extra_is_named(connection, monkeypatch, conn_type, extra):
    monkeypatch.setattr(registry, "_is_installed", lambda _: False)
    with pytest.raises(MeasurementError, match=rf"airflow-provider-dq\[{extra}\]"):
        engine_for(Dataset("t", table="t", conn_id=connection(conn_type=conn_type, host=HOST)))


def test_choosing_an_engine_opens_no_connection(connection):
    with socket.create_server((HOST, 0)) as listener:
        for conn_type in ("postgres", "mysql", "hiveserver2", "spark_connect", "spark"):
            conn_id = connection(conn_type=conn_type, host=HOST, port=listener.getsockname()[1])
            engine_for(Dataset("t", table="t", conn_id=conn_id)).close()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_columns_and_partitions_come_from_the_metastore(hiveserver2, metastore, connection, monkeypatch):
    hiveserver2.execute(
        "CREATE TABLE trips (home struct<zip: int>) PARTITIONED BY (dt string, city string) STORED AS textfile",
        "ALTER TABLE trips ADD PARTITION (dt = '2013-02-08', city = 'a/b=c') PARTITION (dt = '2013-02-09', city = 'x')",
    )
    with closing(_metastore_client(metastore, monkeypatch)) as client:
        # As if Hive had made it.
        table = client.get_table(hiveserver2.database, "trips")
        table.parameters, table.sd.cols[0].name = {}, "known_to_the_metastore"
        client.alter_table(hiveserver2.database, "trips", table)
    server = {"conn_type": "hiveserver2", "host": HOST, "port": hiveserver2.port, "schema": hiveserver2.database}
    partitions = [{"dt": "2013-02-08", "city": "a/b=c"}, {"dt": "2013-02-09", "city": "x"}]
    columns = {"known_to_the_metastore": "STRUCT<`zip`: INT>", "dt": "STRING", "city": "STRING"}
    for extra in ({}, {"metastore_conn_id": "metastore"}):
        hook = EngineHook(connection(**server, extra=extra))
        assert (hook.get_partitions("trips"), hook.get_columns("trips")) == (partitions, columns)
    with pytest.raises(MeasurementError, match=r"the metastore has no table \w+\.trisp"):
        hook.get_columns("trisp")


def _metastore_client(metastore, monkeypatch):
    from airflow.providers.apache.hive.hooks.hive import HiveMetastoreHook

    monkeypatch.setenv("AIRFLOW_CONN_METASTORE", metastore.uri)
    return HiveMetastoreHook("metastore").get_conn().open()


@on("hive")
def test_a_server_that_is_not_spark_is_asked_in_hives_words(warehouse):
    table = warehouse.table({"x": "int"}, [1]).table
    warehouse.execute(f"CREATE TABLE {table}_p (x int, at timestamp) PARTITIONED BY (dt date) STORED AS textfile")
    dataset = warehouse.dataset(table=f"{table}_p")
    with engine_for(dataset) as engine:
        engine.fetch("SELECT 1")
        engine._is_spark = False
        for relation in (
            engine.relation(dataset),
            engine.relation(replace(dataset, table=None, query=f"SELECT * FROM {table}_p")),
        ):
            found = [(name, kind.this.name) for name, kind in engine.columns(relation)]
            assert found == [("x", "INT"), ("at", "TIMESTAMP"), ("dt", "DATE")]


def test_files_in_a_remote_store_by_connection(connection, tmp_path):
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.servers import ThreadedFTPServer

    for day, rows in (("2013-02-08", "1\nNA\n"), ("2013-02-09", "4\n")):
        (tmp_path / f"lake/dt={day}").mkdir(parents=True)
        (tmp_path / f"lake/dt={day}/part.csv").write_text(f"x\n{rows}")
    users = DummyAuthorizer()
    users.add_user("dq", PASSWORD, str(tmp_path))
    server = ThreadedFTPServer((HOST, 0), type("Handler", (FTPHandler,), {"authorizer": users}))
    threading.Thread(target=server.serve_forever, kwargs={"timeout": 0.1}, daemon=True).start()
    fields = {"conn_type": "ftp", "port": server.address[1], "login": "dq"}
    dataset = Dataset("t", path=f"ftp://{HOST}/lake", conn_id=connection(**fields, password=PASSWORD))
    try:
        with engine_for(dataset) as engine:
            query = parse("SELECT count(*), sum(x), count(DISTINCT dt)").from_(engine.relation(dataset))
            assert engine.fetch(query) == [(3, 5, 2)]
    finally:
        server.close_all()
