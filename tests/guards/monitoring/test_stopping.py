"""A block in the middle really stops the work. How soon it does is measured in benchmarks/guards.py."""

from contextlib import suppress

import psutil
import pytest

from airflow_dq.airflow_compat.task_instance import has_state_store
from tests.support.airflow import until
from tests.support.guarded import LIMIT, add_dags, journal, results

pytestmark = pytest.mark.slow

FROM_3_3 = pytest.mark.skipif(not has_state_store(), reason="async XComs and tasks' process groups need Airflow 3.3")
HEEDFUL = ["sleep", "catches_exception", "duckdb_query", "returns_when_stopped", "children"]
DEAF = ["catches_everything", "sqlite_query"]


@pytest.fixture(scope="module")
def run(airflow):
    add_dags(airflow, "stops")
    return airflow.run("stops")


def left_running(run):
    """Every process that a task starts inherits the id of its run."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("AIRFLOW_CTX_DAG_RUN_ID") == run.run_id:
                found.append(process.cmdline())
    return found


@pytest.mark.parametrize("name", [*HEEDFUL, pytest.param("coroutine", marks=FROM_3_3), *DEAF])
def test_the_task_fails_once_with_the_checks_message(run, name):
    assert (run.tasks[name].state, run.tasks[name].try_number) == ("failed", 1), run.log(name)
    assert run.states[f"after_{name}"] == "upstream_failed"
    [stored] = results(run, name)
    assert stored.result.taken == "block"
    assert stored.result.value > LIMIT
    assert stored.result.message in run.log(name)
    assert run.xcom(name, "dq_mid")["blocked"]
    assert run.xcom(name) is None
    until(lambda: not psutil.pid_exists(run.tasks[name].pid), "the task's process to end")
    assert journal(run, name).count("on_failure") == 1


@FROM_3_3
def test_nothing_is_left_running(run):
    until(lambda: not left_running(run), lambda: f"these to end: {left_running(run)}", timeout=30)
    assert "started" in journal(run, "children")


def test_the_works_own_clean_up_runs(run):
    assert "cleaned up" in journal(run, "children")


@pytest.mark.parametrize("name", DEAF)
def test_work_that_heeds_nothing_ends_with_its_process(run, name):
    assert "the task's process is ending itself" in run.log(name)


@pytest.mark.full
def test_fifty_blocks_on_a_task_busy_with_xcom_calls_never_hang(airflow, run):
    busy = airflow.run("stops_busy")
    assert [(row.state, row.try_number) for row in busy.tasks.values()] == [("failed", 1)] * 50
    assert [stored.result.taken for stored in results(busy, "busy")] == ["block"] * 50
    # Each was interrupted between two calls, and so could still use its line to the supervisor.
    assert all(busy.xcom("busy", "dq_mid", index)["blocked"] for index in range(50))
