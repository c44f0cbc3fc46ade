"""Real Airflow for the tests, on loopback.

``airflow`` is the one deployment that the whole suite shares: a scheduler with LocalExecutor, a DAG processor, a
triggerer and an API server, on PostgreSQL. ``dag_test`` runs one DAG in a child process, with no server.
"""

import hashlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil
import pytest
import sqlalchemy as sa

from tests.support.servers import HOST, PASSWORD, free_port

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]
PATIENCE = 420
# Without bytecode on disk, every task would compile this package anew.
_NOT_INHERITED = ("AIRFLOW", "PYTHONDONTWRITEBYTECODE")
USERS = {"admin": "admin", "viewer": "viewer", "editor": "user", "denied": "op"}


def until(probe, what, timeout=PATIENCE):
    """Give the first true answer of ``probe``. ``what`` may be a function, called only to word the failure."""
    deadline = time.monotonic() + timeout
    while not (answer := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(0.25)
    return answer


def environment(home, database_url, **options):
    """Variables for an Airflow that owes nothing to the caller's. An option is named like ``core__parallelism``."""
    options = {
        "database__sql_alchemy_conn": database_url,
        "core__load_examples": False,
        "core__dags_folder": home / "dags",
        "logging__colored_console_log": False,
        "openlineage__disabled": True,
        "dq__config_dir": home / "dq",
        "dq__managed_dags": "managed_*,ui_*",
        **options,
    }
    for folder in ("dags", "dq"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)},
        **{f"AIRFLOW__{name.upper()}": str(value) for name, value in options.items()},
        "AIRFLOW_HOME": str(home),
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "NO_PROXY": HOST,
    }


class _Home:
    """An ``AIRFLOW_HOME`` with its database."""

    def __init__(self, home, env):
        self.home, self.env = home, env
        self.config_dir = home / "dq"
        self.store_url = env["AIRFLOW__DQ__STORE_URL"]
        self.database = sa.create_engine(env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"])

    def query(self, sql, **values):
        """Run SQL on Airflow's own database, which costs far less than asking its API."""
        with self.database.begin() as connection:
            result = connection.execute(sa.text(sql), values)
            return result.all() if result.returns_rows else []

    def cli(self, program, *arguments, env=None):
        """Run ``airflow`` or ``airflow-dq`` with these settings."""
        command = [BIN / program, *map(str, arguments)]
        return subprocess.run(command, env=self.env | (env or {}), cwd=self.home, capture_output=True, text=True)

    def write_dags(self, name, source):
        path = self.home / "dags" / f"{name}.py"
        draft = path.with_suffix(".draft")
        draft.write_text(source.read_text() if isinstance(source, Path) else textwrap.dedent(source))
        return draft.replace(path)


@dataclass
class DagRun:
    """One run. A mapped task instance is named like ``load[0]``."""

    airflow: _Home
    dag_id: str
    run_id: str
    output: str = ""

    def _rows(self, select, more="", **values):
        sql = f"{select} WHERE dag_id = :dag AND run_id = :run {more}"
        return self.airflow.query(sql, dag=self.dag_id, run=self.run_id, **values)

    @property
    def state(self):
        return self._rows("SELECT state FROM dag_run")[0].state

    @property
    def tasks(self):
        """Rows with ``state``, ``try_number``, ``start_date``, ``end_date``, ``duration`` and ``pid``."""
        columns = "task_id, map_index, state, try_number, start_date, end_date, duration, pid"
        rows = self._rows(f"SELECT {columns} FROM task_instance")
        return {row.task_id + (f"[{row.map_index}]" if row.map_index >= 0 else ""): row for row in rows}

    @property
    def states(self):
        return {name: row.state for name, row in self.tasks.items()}

    def xcom(self, task_id, key="return_value", map_index=-1):
        more = 'AND task_id = :task AND "key" = :key AND map_index = :index'
        rows = self._rows("SELECT CAST(value AS TEXT) FROM xcom", more, task=task_id, key=key, index=map_index)
        return json.loads(rows[0][0]) if rows else None

    def asset_events(self, task_id):
        """The ``extra`` of each Asset event that the task sent."""
        sql = "SELECT CAST(extra AS TEXT) FROM asset_event WHERE source_dag_id = :dag AND source_run_id = :run"
        rows = self.airflow.query(f"{sql} AND source_task_id = :task", dag=self.dag_id, run=self.run_id, task=task_id)
        return [json.loads(extra) for (extra,) in rows]

    def log(self, task_id):
        """The messages and exceptions of every try and map index. Under ``dag_test``, read ``output``."""
        folder = self.airflow.home / "logs" / f"dag_id={self.dag_id}" / f"run_id={self.run_id}" / f"task_id={task_id}"
        lines = []
        for path in sorted(folder.rglob("*.log")):
            for line in path.read_text().splitlines():
                with suppress(ValueError):  # The last line may be half written.
                    entry = json.loads(line)
                    lines.append(str(entry.get("event")))
                    lines += [f"{e['exc_type']}: {e['exc_value']}" for e in entry.get("error_detail") or []]
        return "\n".join(lines)

    def wait(self):
        until(lambda: self.state in ("success", "failed"), lambda: f"{self.dag_id} to end: {self.states}")
        return self

    def wait_for(self, task_id, *states):
        until(lambda: self.states.get(task_id) in states, lambda: f"{task_id} to be {states}: {self.states}")
        return self


class Airflow(_Home):
    """The shared deployment. Give your DAGs, files, connections and datasets names that no other test uses."""

    def __init__(self, home, env, store):
        super().__init__(home, env)
        self.url = env["AIRFLOW__API__BASE_URL"].rstrip("/")
        self.store = store
        self.processes = {}
        self._tokens = {}

    def token(self, user="admin"):
        if user not in self._tokens:
            login = {"username": user, "password": PASSWORD}
            response = httpx.post(f"{self.url}/auth/token", json=login, timeout=PATIENCE, trust_env=False)
            self._tokens[user] = response.raise_for_status().json()["access_token"]
        return self._tokens[user]

    def client(self, user="admin"):
        """An HTTP client on the server's root, logged in as one of ``USERS`` or (None) nobody."""
        headers = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)

    def api(self, method, path, **body):
        """Call ``/api/v2`` as the admin."""
        with self.client() as client:
            response = client.request(method, f"/api/v2{path}", json=body or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def add_connection(self, conn_id, conn_type, extra=None, **fields):
        """Add or replace a connection. ``fields`` are host, port, login, password and schema."""
        self.query("DELETE FROM connection WHERE conn_id = :id", id=conn_id)
        extra = json.dumps(extra) if extra else None
        self.api("POST", "/connections", connection_id=conn_id, conn_type=conn_type, extra=extra, **fields)

    def add_dags(self, name, source):
        """Save text, or a copy of a file, as ``dags/<name>.py``, and wait until it is parsed."""
        self.write_dags(name, source)
        error = self.parse(name)
        assert not error, error

    def parse(self, name):
        """Have the DAG processor parse a file now. Gives its import error, if any."""
        file = f"{name}.py"
        now = self.query("SELECT clock_timestamp()")[0][0]
        key = hashlib.md5(f"dags-folder:{file}".encode()).hexdigest()
        request = "INSERT INTO dag_priority_parsing_request (id, bundle_name, relative_fileloc)"
        self.query(f"{request} VALUES (:key, 'dags-folder', :file) ON CONFLICT DO NOTHING", key=key, file=file)
        outcomes = """
            SELECT stacktrace FROM import_error WHERE filename = :file AND timestamp > :now
            UNION ALL SELECT '' FROM dag WHERE relative_fileloc = :file AND last_parsed_time > :now"""
        return max(row[0] for row in until(lambda: self.query(outcomes, file=file, now=now), f"{file} to be parsed"))

    def trigger(self, dag_id, date=None, conf=None, run_id=None, **body):
        """Unpause a DAG and start a run. ``date`` is its logical date, like ``2013-02-08``, in UTC."""
        self.query("UPDATE dag SET is_paused = false WHERE dag_id = :dag", dag=dag_id)
        if date and "T" not in date:
            date += "T00:00:00Z"
        run_id = run_id or f"test_{secrets.token_hex(4)}"
        path = f"/dags/{quote(dag_id)}/dagRuns"
        self.api("POST", path, dag_run_id=run_id, logical_date=date, conf=conf or {}, **body)
        return DagRun(self, dag_id, run_id)

    def run(self, dag_id, date=None, conf=None):
        return self.trigger(dag_id, date, conf).wait()


@contextmanager
def component(home, env, name, *arguments):
    with (home / f"{name}.log").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = psutil.Popen([BIN / "airflow", name, *arguments], env=env, cwd=home, **streams)
    try:
        yield process
    finally:
        # Tasks lead process groups of their own, so the family is found by descent.
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.send_signal(signal.SIGKILL)
        process.wait()


@contextmanager
def run_airflow(postgres, home, **options):
    """Start a deployment in ``home``, with its database and its store on the given PostgreSQL."""
    with ExitStack() as stack:
        database, store = (stack.enter_context(postgres.new_database()) for _ in range(2))
        port = free_port()
        options = {
            "core__executor": "LocalExecutor",
            "core__parallelism": 6,
            "core__max_active_tasks_per_dag": 64,
            "core__min_serialized_dag_update_interval": 0,
            "core__execution_api_server_url": f"http://{HOST}:{port}/airflow/execution/",
            "core__simple_auth_manager_users": ",".join(f"{user}:{role}" for user, role in USERS.items()),
            "core__simple_auth_manager_passwords_file": home / "passwords.json",
            "core__auth_manager": "tests.support.auth.AuthManager",
            # Under a prefix, as behind a proxy, so that every test shows that nothing assumes the root.
            "api__base_url": f"http://{HOST}:{port}/airflow/",
            "api__secret_key": secrets.token_hex(32),
            "api_auth__jwt_secret": secrets.token_hex(64),
            # Files are parsed when a test asks, so an idle deployment does next to nothing.
            "dag_processor__min_file_process_interval": 86400,
            "dag_processor__refresh_interval": 86400,
            "dag_processor__dag_file_processor_timeout": PATIENCE,
            "dag_processor__stale_dag_threshold": PATIENCE,
            "core__dagbag_import_timeout": PATIENCE,
            "scheduler__scheduler_idle_sleep_time": 0.5,
            "scheduler__trigger_timeout_check_interval": 1,
            "triggerer__triggerer_health_check_threshold": PATIENCE,
            "triggerer__runner_health_check_threshold": PATIENCE,
            "workers__execution_api_timeout": 120,
            "dq__store_url": store.url,
            **options,
        }
        airflow = Airflow(home, environment(home, database.url, **options), store)
        stack.callback(airflow.database.dispose)
        (home / "passwords.json").write_text(json.dumps(dict.fromkeys(USERS, PASSWORD)))
        migration = airflow.cli("airflow", "db", "migrate")
        assert migration.returncode == 0, migration.stdout + migration.stderr
        commands = {
            "api-server": ["--host", HOST, "--port", str(port)],
            "scheduler": ["--skip-serve-logs"],
            "triggerer": ["--skip-serve-logs"],
            "dag-processor": [],
        }
        running = {name: stack.enter_context(component(home, airflow.env, name, *a)) for name, a in commands.items()}
        airflow.processes = running

        def ready():
            for name, process in running.items():
                assert process.poll() is None, f"{name} ended:\n{(home / f'{name}.log').read_text()[-4000:]}"
            with suppress(httpx.TransportError), airflow.client(None) as client:
                return client.get("/api/v2/version").is_success and len(airflow.query("SELECT id FROM job")) >= 3
            return False

        until(ready, "Airflow to start")
        yield airflow


@pytest.fixture(scope="session")
def airflow(postgres, tmp_path_factory):
    with run_airflow(postgres, tmp_path_factory.mktemp("airflow")) as deployment:
        yield deployment


class DagTest(_Home):
    """Airflow on SQLite with no server. Add connections to ``env``, and guards files to ``config_dir``."""

    def __call__(self, source, dag_id, date="2013-02-08"):
        """Run a DAG, given as text or a file, with ``airflow dags test``: that is ``dag.test()`` plus policies."""
        path = self.write_dags(dag_id, source)
        done = self.cli("airflow", "dags", "test", dag_id, date, "--dagfile-path", path)
        output = done.stdout + done.stderr
        runs = self.query("SELECT run_id FROM dag_run WHERE dag_id = :dag ORDER BY id DESC", dag=dag_id)
        assert runs, output
        return DagRun(self, dag_id, runs[0].run_id, output)


@pytest.fixture(scope="session")
def migrated_sqlite():
    """An empty Airflow database, to be copied. It is kept between sessions, for each version of Airflow."""
    cached = ROOT / ".pytest_cache" / f"airflow-{version('apache-airflow-core')}.db"
    if not cached.exists():
        cached.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
            made = Path(folder, "made.db")
            env = environment(Path(folder), f"sqlite:///{folder}/airflow.db")
            subprocess.run([BIN / "airflow", "db", "migrate"], env=env, check=True, capture_output=True)
            with sa.create_engine(f"sqlite:///{folder}/airflow.db", poolclass=sa.NullPool).connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(made),))  # One file, with no write-ahead log.
            made.replace(cached)
    return cached


@pytest.fixture
def dag_test(migrated_sqlite, tmp_path):
    home = tmp_path / "airflow"
    env = environment(home, f"sqlite:///{home}/airflow.db", dq__store_url=f"sqlite:///{home}/dq.db")
    shutil.copy(migrated_sqlite, home / "airflow.db")
    runner = DagTest(home, env)
    yield runner
    runner.database.dispose()
