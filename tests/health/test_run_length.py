import pytest

from airflow_dq.health.run_length import foresee, predict
from airflow_dq.health.signs import moment
from airflow_dq.model.identity import Subject
from airflow_dq.model.period import Period
from airflow_dq.model.result import Result, Verdict
from airflow_dq.model.run import TaskRef
from tests.support.health import at

LOAD = Subject(dag_id="etl", task_id="load")


def run(store, day, rows, seconds=None, limit=600, timeout=None):
    """Records a run, and gives what was foreseen at its start."""
    task, period = TaskRef("etl", "load", f"day{day}"), Period.of(moment(at(day)))
    shared = {"period": period, "status": "passed", "message": ""}
    pre = Verdict(
        phase="pre", task=task, results=(Result(name="n", subject=Subject("raw"), series_key="", rows=rows, **shared),)
    )
    store.record(pre)
    foreseen = foresee(store, pre, LOAD, period, timeout)
    key = LOAD.series_key("run_duration", period)
    took = Result(name="run_duration", subject=LOAD, series_key=key, value=seconds, band_max=limit, **shared)
    store.record(Verdict(phase="mid", task=task, results=(took,)))
    return foreseen


def test_a_fixed_cost_and_a_cost_by_row_are_told_apart_despite_one_slow_run():
    runs = [(rows, 300 + rows / 10) for rows in range(1000, 3000, 200)] + [(1500, 9000)]
    assert predict(runs, 10_000) == pytest.approx(1300, rel=0.05)


def test_a_large_input_warns_and_a_usual_one_passes(lake):
    assert [run(lake.store, day, 1000 + day, 400) for day in range(5)] == [None] * 5
    assert run(lake.store, 5, 2000, 800).status == "passed"
    warning = run(lake.store, 6, 10_000)
    assert (warning.status, warning.taken) == ("failed", "alarm")
    assert "10,000 rows" in warning.message
    assert "about 66 minutes, and its limit is 10 minutes" in warning.message


def test_a_task_whose_time_does_not_follow_its_input_is_not_warned(lake):
    for day in range(8):
        run(lake.store, day, 1000 * (day + 1), 400)
    assert run(lake.store, 8, 100_000).status == "passed"


def test_the_execution_timeout_is_a_limit_too(lake):
    for day in range(5):
        run(lake.store, day, 1000, 400, limit=None)
    assert run(lake.store, 5, 10_000, limit=None) is None
    assert run(lake.store, 6, 10_000, limit=None, timeout=900).status == "failed"
