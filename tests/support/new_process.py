"""`airflow-dq check` in a process of its own, to see what it imports."""

import json
import subprocess
import sys

HEAVY = {"airflow", "apprise", "pandas", "numpy", "jinja2", "pendulum", "fsspec", "alembic", "sqlalchemy.orm"}
HEAVY |= {"airflow_dq.engines.spark", "airflow_dq.sql.dialects.trino", "airflow_dq.store.dashboards.browse"}
HEAVY |= {"airflow_dq.metrics.validity", "airflow_dq.rules.window", "airflow_dq.runner.measure.failed_rows"}


def check(folder, checks, dataset="{name: t, path: t.csv}", **environment):
    """The exit code and the values of a check in a new process, and the heavy libraries that it loaded."""
    (folder / "t.csv").write_text("x\n1\n")
    (folder / "t.yaml").write_text(f"dataset: {dataset}\nchecks: [{checks}]")
    program = (
        "import atexit, sys; from airflow_dq.cli import main;"
        f"atexit.register(lambda: print(*sorted({HEAVY} & sys.modules.keys()))); main()"
    )
    environment |= {"AIRFLOW_HOME": str(folder), "PYTHONPATH": ":".join(sys.path)}
    command = [sys.executable, "-c", program, "check", "t.yaml", "--json"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    answer, loaded = done.stdout.splitlines()
    return [each["value"] for each in json.loads(answer)["results"]], loaded.split()
