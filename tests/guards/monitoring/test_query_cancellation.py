"""TaskKiller against each driver, in this process."""

import gc
import json
import sqlite3
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil
import pytest

from airflow_dq import Dataset
from tests.support.airflow import until

pytestmark = pytest.mark.slow

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
SLOW = {
    "postgres": "CREATE TABLE slow AS SELECT 1 AS x FROM pg_sleep(60)",
    # With KILL QUERY, the table would be made.
    "mysql": "BEGIN NOT ATOMIC DO SLEEP(60); CREATE TABLE slow (x int); END",
}
LATER = "CREATE TABLE later (x int)"
SLEEPING = {
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE db = database() AND state = 'User sleep'",
}


def name_of(process):
    """None if it has ended, as the backend of the test's last poll may just have."""
    with suppress(psutil.NoSuchProcess):
        return process.name()
    return None


def stop(work, once, on_kill=lambda: None):
    """Run the work, and stop it once the condition holds. Gives what is said to be left running."""
    from airflow_dq.guards.monitoring.task_killer import TaskKiller, WorkStopped

    class Killer(TaskKiller):
        def _processes(self):
            """Without xdist, this process started the server, so a new backend would count as the work's child."""
            return {each for each in super()._processes() if name_of(each) not in ("postgres", None)}

    killer = Killer(SimpleNamespace(on_kill=on_kill))

    def watch():
        until(once, "the work to begin", timeout=50)
        return killer.stop()

    with ThreadPoolExecutor(1) as pool:
        left_running = pool.submit(watch)
        with pytest.raises(WorkStopped):
            killer.run(work)
    return " ".join(left_running.result())


def soon():
    start = time.monotonic()
    return lambda: time.monotonic() > start + 0.2


@pytest.fixture(params=["psycopg", pytest.param("psycopg2", marks=pytest.mark.full), "pymysql"])
def database(request, monkeypatch):
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    from airflow_dq.hooks.mysql import PyMySqlHook

    class Psycopg2Hook(PostgresHook):
        def _create_connection(self, arguments):
            import psycopg2

            return psycopg2.connect(**arguments)

        def get_db_log_messages(self, connection):
            pass

        def get_sqlalchemy_engine(self):
            return sa.create_engine(server.url.replace("psycopg", "psycopg2"))

    class MySqlHook(PyMySqlHook):
        def get_conn(self):
            self.remembered = super().get_conn()
            return self.remembered

        def get_uri(self):
            return server.url

    import sqlalchemy as sa

    hook = {"psycopg": PostgresHook, "psycopg2": Psycopg2Hook, "pymysql": MySqlHook}[request.param]
    with request.getfixturevalue("mariadb" if request.param == "pymysql" else "postgres").new_database() as server:
        monkeypatch.setenv("AIRFLOW_CONN_WORK", server.uri)
        yield SimpleNamespace(
            server=server,
            hook=lambda: hook("work"),
            slow=SLOW[server.conn_type],
            sleeping=lambda: len(server.execute(SLEEPING[server.conn_type])),
        )


def through_run(database):
    database.hook().run([database.slow, LATER], autocommit=True)


def goes_on_after_errors(database):
    connection = database.hook().get_conn()
    for sql in (database.slow, LATER):
        with suppress(Exception):
            connection.rollback()
            connection.cursor().execute(sql)
            connection.commit()


def writes_while_cleaning_up(database):
    connection = database.hook().get_conn()
    try:
        connection.cursor().execute(database.slow)
    finally:
        with suppress(Exception):
            connection.rollback()
            connection.cursor().execute(LATER)
            connection.commit()
        database.hook().run(LATER)


def on_a_thread_pool(database):
    with ThreadPoolExecutor(1) as pool:
        for future in [pool.submit(database.hook().run, sql, autocommit=True) for sql in (database.slow, LATER)]:
            future.result()


def through_sqlalchemy(database):
    with database.hook().get_sqlalchemy_engine().connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(database.slow)


@pytest.mark.parametrize(
    "work", [through_run, goes_on_after_errors, writes_while_cleaning_up, on_a_thread_pool, through_sqlalchemy]
)
def test_the_statement_is_cancelled_and_no_later_one_starts(database, work):
    assert stop(lambda: work(database), database.sleeping) == ""
    until(lambda: not database.sleeping(), "the statement to end", timeout=20)
    tables = f"SELECT * FROM information_schema.tables WHERE table_schema IN ('public', '{database.server.database}')"
    assert database.server.execute(tables) == []


@pytest.mark.parametrize("database", ["psycopg"], indirect=True)
def test_a_check_and_on_kill_keep_their_connections(database):
    from airflow_dq.hooks.connections import engine_for

    answers = []

    def work():
        check = threading.Thread(target=lambda: answers.append(engine.fetch("SELECT 1 FROM pg_sleep(2)")))
        check.start()
        try:
            time.sleep(60)
        finally:
            check.join()

    with engine_for(Dataset("t", table="t", conn_id="work")) as engine:
        stop(work, database.sleeping, on_kill=lambda: answers.append(database.hook().get_records("SELECT 2")))
    assert sorted(answers) == [[(1,)], [(2,)]]


def test_a_task_that_is_not_stopped_sees_no_difference(database):
    from airflow.sdk import BaseHook

    from airflow_dq.guards.monitoring.task_killer import TaskKiller

    def work():
        connection = database.hook().get_conn()
        assert type(connection) is driver
        dropped = weakref.ref(connection)
        connection.close()
        del connection
        gc.collect(1)
        return dropped()

    with closing(database.hook().get_conn()) as plain:
        driver, methods = type(plain), (type(database.hook()).get_conn, dict(vars(BaseHook)))
    assert TaskKiller(None).run(work) is None
    assert (type(database.hook()).get_conn, dict(vars(BaseHook))) == methods


@pytest.mark.parametrize("database", ["pymysql"], indirect=True)
def test_a_hook_that_is_imported_by_the_work_is_watched_and_a_failure_to_cancel_is_reported(database):
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    opened = []

    def work():
        class OneConnectionHook(DbApiHook):
            conn_name_attr = "conn_id"

            def get_conn(self):
                if opened:
                    raise ConnectionError("too many connections")
                opened.append(database.server.connect())
                return opened[0]

        OneConnectionHook().run("DO SLEEP(60)")

    said = stop(work, database.sleeping)
    assert "through pymysql may still be running: cancelling it failed" in said
    assert "too many connections" in said


def test_sqlite_is_interrupted(monkeypatch, tmp_path):
    from airflow.providers.sqlite.hooks.sqlite import SqliteHook

    monkeypatch.setenv("AIRFLOW_CONN_WORK", json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "work.db")}))
    hook = SqliteHook("work")
    begun = tmp_path / "work.db"
    later = soon()
    assert stop(lambda: hook.run([f"CREATE TABLE slow AS {ENDLESS}", LATER]), lambda: begun.exists() and later()) == ""
    with closing(sqlite3.connect(begun)) as connection:
        assert connection.execute("SELECT * FROM sqlite_master").fetchall() == []


def test_duckdb_is_interrupted_on_any_thread_that_asked_a_hook():
    import duckdb
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    class DuckDbHook(DbApiHook):
        conn_name_attr = "conn_id"

        def get_conn(self):
            return duckdb.connect(config={"threads": 1})

        def _run_command(self, *arguments):
            begun.append(soon())
            super()._run_command(*arguments)

    begun, futures = [], []

    def work():
        with ThreadPoolExecutor(1) as pool:
            futures.append(pool.submit(DuckDbHook().run, "SELECT sum(hash(range)) FROM range(1e13::BIGINT)"))

    assert stop(work, lambda: begun and begun[0]()) == ""
    assert isinstance(futures[0].exception(30), duckdb.InterruptException)


@pytest.mark.parametrize("owner", ["Connection", "Cursor", None])
def test_any_other_driver_is_cancelled_if_it_can_be(owner):
    class Cursor:
        def execute(self):
            time.sleep(60)

        fetchone = execute

    class Connection:
        cursor = commit = Cursor

    cancelled = []
    if owner:
        {"Connection": Connection, "Cursor": Cursor}[owner].cancel = lambda self: cancelled.append(type(self).__name__)

    def work():
        connection = Connection()
        connection.cursor().execute()

    assert ("may still be running: there is no way to cancel it" in stop(work, soon())) == (owner is None)
    assert cancelled == ([owner] if owner else [])


def test_a_client_process_and_a_failed_on_kill_are_reported(postgres):
    client = f"import socket; s = socket.create_connection({(postgres.host, postgres.port)}); print(); input()"
    connected = []

    def work():
        with subprocess.Popen([sys.executable, "-uc", client], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            connected.append(child.stdout.readline())
            time.sleep(60)

    said = stop(work, lambda: connected, on_kill=lambda: 1 / 0)
    assert "was connected to a server when it was ended" in said
    assert "on_kill() failed, so its job may still be running" in said


def test_a_driver_is_added_with_one_entry(monkeypatch):
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    from airflow_dq.guards.monitoring.drivers import DRIVERS, Driver

    client = type("Client", (), {"__module__": "pond.client"})

    class PondHook(DbApiHook):
        conn_name_attr = "conn_id"

        def get_conn(self):
            return client()

    def work():
        opened.append(PondHook().get_conn())
        time.sleep(60)

    opened, cancelled = [], []
    assert "through pond may still be running: there is no way" in stop(work, lambda: opened)
    opened.clear()
    driver = Driver(lambda connection, reconnect: cancelled.extend([connection, reconnect()]), reconnects=True)
    monkeypatch.setitem(DRIVERS, "pond", driver)
    assert stop(work, lambda: opened) == ""
    assert cancelled[0] is opened[0] is not cancelled[1]


@pytest.mark.parametrize("database", ["pymysql"], indirect=True)
def test_a_connection_that_cannot_be_cancelled_is_reported_beside_one_that_can(database):
    def work():
        with closing(database.hook().get_conn()), closing(database.server.connect()) as own:
            own.cursor().execute("DO SLEEP(10)")

    assert "may still be running: no hook opened its connection" in stop(work, database.sleeping)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "slow", "running"),
    [
        (
            "trino",
            "SELECT max(n) AS work FROM blackhole.default.slow",
            "SELECT query FROM system.runtime.queries WHERE state NOT IN ('FINISHED', 'FAILED')",
        ),
        (
            "clickhouse",
            "SELECT sum(sleepEachRow(0.1)) AS work FROM numbers(1200) SETTINGS max_block_size = 1",
            "SELECT query FROM system.processes",
        ),
    ],
    ids=["trino", "clickhouse"],
)
def test_a_query_over_http_is_cancelled(name, slow, running, request, monkeypatch):
    from airflow.sdk import BaseHook

    def busy():
        return any(slow in sql for (sql,) in server.execute(running))

    server = request.getfixturevalue(name)
    monkeypatch.setenv("AIRFLOW_CONN_WORK", server.uri)
    assert stop(lambda: BaseHook.get_hook("work").get_records(slow), busy) == ""
    until(lambda: not busy(), "the query to end", timeout=30)
