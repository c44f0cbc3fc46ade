"""Compare each month of Seattle's weather with the same month a year before.

This works on the first run, with an empty store: a baseline that was never recorded is measured on the spot.
The data is NOAA's, from the vega_datasets package, which the `demo` extra installs.
"""

from datetime import datetime
from importlib.metadata import distribution

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

from airflow_dq import Check, Dataset, Suite
from airflow_dq import metrics as m
from airflow_dq import rules as r
from airflow_dq.operators import PreCheckOperator

weather = Suite(
    Dataset(
        "seattle_weather",
        path=distribution("vega_datasets").locate_file("vega_datasets/_data/seattle-weather.csv"),
        where="date >= DATE '{{ ds }}' AND date < add_months(DATE '{{ ds }}', 1)",
    ),
    checks=[
        Check(m.RowCount(), min=28, max=31, action="block"),
        Check(m.Mean("temp_max"), rule=r.YearOnYear(), min=-0.25, max=0.25, name="warmth"),
        Check(m.Sum("precipitation"), rule=r.YearOnYear(), min=-0.75, max=0.75, name="rain"),
    ],
)

with DAG(
    "dq_seattle_weather",
    schedule="@monthly",
    start_date=datetime(2015, 1, 1),
    end_date=datetime(2015, 12, 1),
    catchup=True,
):
    publish = BashOperator(task_id="publish", bash_command="echo The weather of {{ ds[:7] }} is fit to publish.")
    # Here the checks are a task of their own, which comes before the one that it wraps.
    PreCheckOperator(task_id="check", wraps=publish, suites=[weather])
