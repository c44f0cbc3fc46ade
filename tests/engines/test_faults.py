"""Timeouts, cancels, dead and frozen servers, passwords and writes, on real servers."""

import io
import re
import signal
import subprocess
import threading
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import sqlglot

from airflow_dq import Dataset
from airflow_dq.engines import remote
from airflow_dq.model.errors import Cancelled, ConnectionFault, MeasurementError
from airflow_dq.sql.transpiler import parse
from tests.support.engines import on
from tests.support.relay import Relay

pytestmark = pytest.mark.slow
SERVERS = ("postgres", "mysql", "connect", "hive", "trino", "clickhouse")
ONE = parse("SELECT 1")
# Each would take minutes. Those of Spark sleep in every task, and leave the processor alone.
ENDLESS = {"postgres": "SELECT pg_sleep(120) AS endless", "mysql": "SELECT 1 AS endless FROM (SELECT sleep(120)) AS t"}
ENDLESS["trino"] = "SELECT max(n) AS endless FROM blackhole.default.slow"
ENDLESS["clickhouse"] = "SELECT sum(sleepEachRow(0.1)) AS endless FROM numbers(1200) SETTINGS max_block_size = 1"
ENDLESS |= dict.fromkeys(
    ("spark", "connect", "hive"),
    "SELECT reflect('java.lang.Thread', 'sleep', 100 + id % 2) AS endless FROM range(0, 1200, 1, 1)",
)
# Hive looks for a cancellation once in 1,000 rows.
ENDLESS["hive4"] = "SELECT count(reflect('java.lang.Thread', 'sleep', pause)) AS endless FROM pauses"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def busy(warehouse, request):
    """Tells whether the server is working on the endless query."""
    if warehouse.name == "spark":
        return lambda: bool(request.getfixturevalue("spark").sparkContext.statusTracker().getActiveJobsIds())
    if warehouse.name in ("connect", "hive"):
        server = request.getfixturevalue("hiveserver2")

        def tasks():
            """A thread of the server bears the id of its task for as long as that runs."""
            threads = server.execute("SELECT reflect('java.lang.Thread', 'getAllStackTraces')")[0][0]
            return set(re.findall(r"Executor task launch worker for task [^(]*\(TID (\d+)\)", threads))

        # Other tests use this server too, but none of their tasks lasts through three queries.
        return lambda: bool(tasks() & tasks() & tasks())
    if warehouse.name == "hive4":
        pauses = warehouse.table({"pause": "bigint"}, [2] * 60_000).table
        warehouse.execute(f"CREATE VIEW IF NOT EXISTS pauses AS SELECT * FROM {pauses}")
        dump = ["jstack", str(warehouse.server.execute("SELECT reflect('java.lang.ProcessHandle', 'current')")[0][0])]
        return lambda: "GenericUDFReflect.evaluate" in subprocess.run(dump, capture_output=True, text=True).stdout
    running = {
        "postgres": "SELECT query FROM pg_stat_activity WHERE state = 'active' AND datname = current_database()",
        "mysql": "SELECT info FROM information_schema.processlist WHERE db = database()",
        "trino": "SELECT query FROM system.runtime.queries WHERE state NOT IN ('FINISHED', 'FAILED')",
        "clickhouse": "SELECT query FROM system.processes",
    }
    return lambda: any("endless" in (sql or "") for (sql,) in warehouse.server.execute(running[warehouse.name]))


@pytest.fixture
def engine(warehouse):
    with warehouse.engine_for(warehouse.dataset(table="any")) as engine:
        assert engine.fetch(ONE) == [(1,)]
        yield engine


@pytest.fixture
def relayed(warehouse, monkeypatch):
    with closing(Relay(warehouse.server)) as relay:
        monkeypatch.setenv("AIRFLOW_CONN_RELAYED", replace(warehouse.server, port=relay.port).uri)
        with warehouse.engine_for(Dataset("t", table="any", conn_id="relayed")) as engine:
            yield relay, engine


def once(condition, action):
    threading.Thread(target=lambda: (until(condition), action()), daemon=True).start()


@on(*SERVERS, "spark", "hive4")
@pytest.mark.parametrize("timeout", [0.001, 1])
def test_a_timeout_ends_the_query_on_the_server(warehouse, engine, busy, timeout):
    if warehouse.name == "hive4" and timeout < 1:
        pytest.skip("a known limit: Hive can miss a cancellation that arrives as the query starts")
    with pytest.raises(Cancelled, match="timeout"):
        engine.fetch(ENDLESS[warehouse.name], timeout)
    until(lambda: not busy())
    assert engine.fetch(ONE) == [(1,)]


@on("spark")
def test_a_cancel_ends_the_job_that_collects_the_hashes_of_a_key(warehouse, engine, busy):
    rows = sqlglot.parse_one(ENDLESS["spark"], "spark")
    once(busy, engine.cancel)
    with pytest.raises(Cancelled, match="cancelled"):
        engine.proves_unique(SimpleNamespace(dataset=Dataset("t", table="any"), log=[]), rows, 1200)
    until(lambda: not busy())


@on(*SERVERS, "spark", "hive4")
def test_a_cancel_ends_the_query_and_refuses_the_next(warehouse, engine, busy):
    once(busy, engine.cancel)
    for query in (ENDLESS[warehouse.name], ONE):
        with pytest.raises(Cancelled, match="cancelled"):
            engine.fetch(query)
    until(lambda: not busy())


@on(*SERVERS, "spark")
def test_a_task_that_is_ended_takes_its_query_with_it(warehouse, engine, busy):
    class Terminated(BaseException):
        pass

    def terminate(*_):
        raise Terminated

    before = signal.signal(signal.SIGURG, terminate)
    try:
        once(busy, lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGURG))
        with pytest.raises(Terminated):
            engine.fetch(ENDLESS[warehouse.name])
    finally:
        signal.signal(signal.SIGURG, before)
    until(lambda: not busy())


@on(*SERVERS)
def test_a_server_that_is_away_is_a_fault_and_is_found_again(relayed):
    relay, engine = relayed
    for _ in ("before the first query", "between two"):
        relay.refusing = True
        relay.cut()
        with pytest.raises(ConnectionFault):
            engine.fetch(ONE)
        relay.refusing = False
        assert engine.fetch(ONE) == [(1,)]


@on(*SERVERS)
def test_a_frozen_server_does_not_hold_the_task(relayed, monkeypatch):
    relay, engine = relayed
    assert engine.fetch(ONE) == [(1,)]
    with monkeypatch.context() as patch:
        patch.setattr(remote, "GRACE", 0.2)
        relay.freeze()
        for _ in ("in a query", "while connecting"):
            with pytest.raises(Cancelled, match="timeout"):
                engine.fetch(ONE, timeout=0.2)
    relay.thaw()
    assert engine.fetch(ONE) == [(1,)]


@on("postgres", "mysql")
def test_a_wrong_password_is_not_worth_another_try(warehouse, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_WRONG", replace(warehouse.server, password="not-the-one").uri)
    with (
        warehouse.engine_for(Dataset("t", table="any", conn_id="wrong")) as engine,
        pytest.raises(MeasurementError, match=r"authentication failed|Access denied") as caught,
    ):
        engine.fetch(ONE)
    assert not isinstance(caught.value, ConnectionFault)


@on("postgres", "mysql")
def test_a_function_that_writes_cannot(warehouse, engine):
    table = warehouse.table({"written": "int"}, []).table
    body = {
        "postgres": f"LANGUAGE sql AS 'INSERT INTO {table} VALUES (1) RETURNING 1'",
        "mysql": f"BEGIN INSERT INTO {table} VALUES (1); RETURN 1; END",
    }
    warehouse.execute(f"CREATE FUNCTION scribble() RETURNS int {body[warehouse.name]}")
    with pytest.raises(MeasurementError, match=r"(?i)read.only"):
        engine.fetch(parse("SELECT scribble()", warehouse.name))
    assert warehouse.server.execute(f"SELECT * FROM {table}") == []


@on("postgres", "mysql")
def test_an_open_engine_holds_no_lock_and_sees_new_rows(warehouse, engine):
    table = warehouse.table({"arriving": "int"}, [1]).table
    assert engine.fetch(parse(f"SELECT count(*) FROM {table}")) == [(1,)]
    warehouse.execute(f"TRUNCATE TABLE {table}")
    assert engine.fetch(parse(f"SELECT count(*) FROM {table}")) == [(0,)]


def test_a_query_that_cannot_be_stopped_is_reported_once(monkeypatch, caplog):
    ended = threading.Event()

    class Stubborn(remote.RemoteEngine):
        dialect, _columns = "duckdb", None

        def _connect(self):
            return io.StringIO()

        def _fetch(self, sql, limit):
            return self._call(lambda _: ended.wait(30))

        def _stop(self, connection):
            raise PermissionError("this user may not cancel")

    monkeypatch.setattr(remote, "GRACE", 0.7)
    with Stubborn() as engine, pytest.raises(Cancelled):
        engine.fetch(ONE, timeout=0.3)
    ended.set()
    (warning,) = (each.getMessage() for each in caplog.records if each.levelname == "WARNING")
    assert "may still be running" in warning
    assert "may not cancel" in warning
