"""How a measurement becomes the value that the check's range applies to. A rule reads nothing by itself."""

from typing import TYPE_CHECKING

from airflow_dq.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dq.model.registry import register as register
    from airflow_dq.model.rule import Evaluation as Evaluation
    from airflow_dq.model.rule import Rule as Rule
    from airflow_dq.rules.anomaly import Anomaly as Anomaly
    from airflow_dq.rules.change import Passthrough as Passthrough
    from airflow_dq.rules.change import PeriodOnPeriod as PeriodOnPeriod
    from airflow_dq.rules.change import YearOnYear as YearOnYear
    from airflow_dq.rules.custom import Python as Python
    from airflow_dq.rules.custom import Sql as Sql
    from airflow_dq.rules.window import MovingAverage as MovingAverage
    from airflow_dq.rules.window import ZScore as ZScore
else:
    _EXPORTS = {
        ".model.registry": ["register"],
        ".model.rule": ["Evaluation", "Rule"],
        "anomaly": ["Anomaly"],
        "change": ["Passthrough", "PeriodOnPeriod", "YearOnYear"],
        "custom": ["Python", "Sql"],
        "window": ["MovingAverage", "ZScore"],
    }
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
