"""How a measurement becomes the value that the check's range applies to. A rule reads nothing by itself."""

from airflow_dq.model.registry import register
from airflow_dq.model.rule import Evaluation, Rule
from airflow_dq.rules.anomaly import Anomaly
from airflow_dq.rules.change import Passthrough, PeriodOnPeriod, YearOnYear
from airflow_dq.rules.custom import Python, Sql
from airflow_dq.rules.window import MovingAverage, ZScore

__all__ = [
    "Anomaly",
    "Evaluation",
    "MovingAverage",
    "Passthrough",
    "PeriodOnPeriod",
    "Python",
    "Rule",
    "Sql",
    "YearOnYear",
    "ZScore",
    "register",
]
