"""Made-up verdicts, for tests of the store itself."""

from datetime import UTC, datetime, timedelta

from airflow_dq.model.identity import Subject
from airflow_dq.model.period import Period
from airflow_dq.model.result import Result, Step, Verdict
from airflow_dq.model.run import TaskRef


def result(name="rows", day=0, dataset="flights", **more):
    subject, period = Subject(dataset), Period(datetime(2013, 2, 1, tzinfo=UTC) + timedelta(days=day))
    given = {"status": "passed", "message": name, "value": 1, "rows": 1, "sql": ("SELECT 1",)} | more
    return Result(name=name, subject=subject, period=period, series_key=subject.series_key(name, period), **given)


def verdict(*results, task_id="load", **more):
    given = {"task": TaskRef("etl", task_id, "run"), "steps": (Step("collected"), Step("evaluated"))} | more
    return Verdict(results=results or (result(),), **given)
