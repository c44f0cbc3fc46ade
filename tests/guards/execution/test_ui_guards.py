"""Checks from the UI on a dataset of the DAG's code."""

import pytest

from airflow_dq import Check, Dataset, Suite, guard
from airflow_dq import metrics as m
from airflow_dq.guards.execution.ui_guards import build_guards

pytestmark = pytest.mark.slow


def test_saved_sql_keeps_its_meaning_when_the_code_changes_the_dialect(checker):
    from airflow.sdk import DAG, BaseOperator

    dataset = Dataset("t", query="FROM (VALUES ('a'), ('b')) AS t(x)", dialect="duckdb")
    with DAG("dialects") as dag:
        guard(BaseOperator(task_id="load"), post=Suite(dataset, [Check(m.RowCount(), min=1)]))
    # In Spark SQL, "a" is text. DuckDB would look for a column of that name.
    counted = {"type": "row_count", "where": 'x = "a"'}
    source = {"name": "s", "query": "SELECT 'b' AS x"}
    metrics = [counted, {"type": "difference", "source": source, "metric": counted}, "row_count"]
    checks = [{"name": f"c{at}", "metric": metric, "min": 0} for at, metric in enumerate(metrics)]
    (built,), broken = build_guards({"post": [{"dataset": {"name": "t"}, "checks": checks}]}, dag, "load")
    (suite,) = built.suites("post")
    assert not broken and suite.checks[2].metric == m.RowCount()
    assert [each.value for each in checker.run(suite.dataset, *suite.checks)] == [1, 1, 2]
