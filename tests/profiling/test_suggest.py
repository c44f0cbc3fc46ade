"""Checks are learned from the flights of January to March, and tried on the next three months."""

from datetime import date, timedelta

import pytest
from typer.testing import CliRunner

from airflow_dq import Dataset, DefinitionError, Suite
from airflow_dq.cli import app
from airflow_dq.config.loading import load_suite
from airflow_dq.model.definition import changed
from airflow_dq.profiling.suggest import suggest
from tests.support.checks import run_at

pytestmark = pytest.mark.slow

DAY = "dt = '2013-05-15'"
FAULTS = {
    "null_rate(arr_delay)": f"SELECT * REPLACE (IF({DAY}, NULL, arr_delay) AS arr_delay) FROM flights",
    "mean(distance)": f"SELECT * REPLACE (IF({DAY}, distance * 1.609, distance) AS distance) FROM flights",
    "row_count": f"FROM flights UNION ALL FROM flights WHERE {DAY}",
    "invalid_count(origin)": f"SELECT * REPLACE (IF({DAY} AND flight = 1, 'SWF', origin) AS origin) FROM flights",
}


@pytest.fixture(scope="module")
def suggested(all_flights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("suggested")
    file = folder / "flights.yaml"
    file.write_text(f"dataset: {{name: flights, path: '{all_flights}', partition: {{dt: '{{{{ ds }}}}'}}}}")
    arguments = ["suggest", str(file), "--from", "2013-01-01", "--to", "2013-03-31"]
    file.write_text(CliRunner().invoke(app, arguments, env={"AIRFLOW_HOME": str(folder)}).stdout)
    return load_suite(file)


def test_each_has_a_reason_and_none_blocks(suggested):
    assert len(suggested.checks) > 30
    assert all(check.description and check.action == "alarm" for check in suggested.checks)


def test_they_fail_on_under_one_percent_of_later_evaluations(suggested, checker):
    days = [date(2013, 4, 1) + timedelta(days=n) for n in range(91)]
    found = [
        each for verdict in checker.backfill(suggested.dataset, suggested.checks, days) for each in verdict.results
    ]
    failed = [each.message for each in found if each.status != "passed"]
    print(f"{len(suggested.checks)} checks: {len(failed)} of {len(found)} evaluations failed")
    assert len(failed) < len(found) / 100, failed


@pytest.mark.parametrize("check", FAULTS)
def test_they_catch_a_fault(suggested, checker, all_flights, tmp_path, check):
    import duckdb

    with duckdb.connect() as db:
        db.sql(f"CREATE VIEW flights AS FROM '{all_flights}' WHERE month = 5")
        db.sql(FAULTS[check]).write_parquet(str(tmp_path / "broken.parquet"))
    broken = changed(suggested.dataset, path=str(tmp_path / "broken.parquet"))
    assert {each.status for each in checker.run(broken, *suggested.checks, on="2013-05-14")} == {"passed"}
    assert check in [
        each.name for each in checker.run(broken, *suggested.checks, on="2013-05-15") if each.taken == "alarm"
    ]


def test_a_guess_that_fails_on_the_periods_kept_back_is_left_out(bench, duck):
    rows = [(f"2013-02-{day:02}", -1 if day == 9 else day % 3) for day in range(1, 10)] * 2
    dataset = duck.table({"dt": "date", "x": "int"}, [*rows, ("2013-02-01", 5), *[(dt, 4) for dt, _ in rows]])
    with bench.runner() as runner:
        found = suggest(runner, changed(dataset, partition={"dt": "{{ ds }}"}), [run_at(dt) for dt, _ in rows[:9]])
    assert "negative(x)" in found.dropped
    assert isinstance(found.suite, Suite)


def test_too_few_periods_or_no_dates_are_refused(bench, all_flights):
    runs = [run_at(f"2013-02-{day:02}") for day in range(1, 8)]
    with bench.runner() as runner:
        with pytest.raises(DefinitionError, match="rows in 2 periods"):
            suggest(runner, Dataset("f", path=all_flights, partition={"dt": "{{ ds }}"}), runs[:2])
        with pytest.raises(DefinitionError, match="give it a partition"):
            suggest(runner, Dataset("f", path=all_flights), runs)
