import pytest

from airflow_dq.health.run_length import predict
from tests.support.health import timed_run as run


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
