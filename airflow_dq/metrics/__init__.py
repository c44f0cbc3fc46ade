"""What to measure. A metric declares what it needs, and the runner shares scans among all that do."""

from typing import TYPE_CHECKING

from airflow_dq.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dq.metrics.balance import Difference as Difference
    from airflow_dq.metrics.balance import Imbalance as Imbalance
    from airflow_dq.metrics.balance import MismatchCount as MismatchCount
    from airflow_dq.metrics.counts import DistinctCount as DistinctCount
    from airflow_dq.metrics.counts import DuplicateCount as DuplicateCount
    from airflow_dq.metrics.counts import NanCount as NanCount
    from airflow_dq.metrics.counts import NullCount as NullCount
    from airflow_dq.metrics.counts import NullRate as NullRate
    from airflow_dq.metrics.counts import RowCount as RowCount
    from airflow_dq.metrics.custom import FailedRows as FailedRows
    from airflow_dq.metrics.custom import Python as Python
    from airflow_dq.metrics.custom import Sql as Sql
    from airflow_dq.metrics.distribution import Entropy as Entropy
    from airflow_dq.metrics.distribution import MutualInformation as MutualInformation
    from airflow_dq.metrics.distribution import Skew as Skew
    from airflow_dq.metrics.drift import Drift as Drift
    from airflow_dq.metrics.drift import NoveltyRate as NoveltyRate
    from airflow_dq.metrics.expectations.metric import Expectation as Expectation
    from airflow_dq.metrics.freshness import Freshness as Freshness
    from airflow_dq.metrics.rows import ValidRate as ValidRate
    from airflow_dq.metrics.schema import Schema as Schema
    from airflow_dq.metrics.statistics import Correlation as Correlation
    from airflow_dq.metrics.statistics import Max as Max
    from airflow_dq.metrics.statistics import Mean as Mean
    from airflow_dq.metrics.statistics import Min as Min
    from airflow_dq.metrics.statistics import Quantile as Quantile
    from airflow_dq.metrics.statistics import Stddev as Stddev
    from airflow_dq.metrics.statistics import Sum as Sum
    from airflow_dq.metrics.timing import EndDelay as EndDelay
    from airflow_dq.metrics.timing import RunDuration as RunDuration
    from airflow_dq.metrics.timing import StartDelay as StartDelay
    from airflow_dq.metrics.validity import InvalidCount as InvalidCount
    from airflow_dq.metrics.validity import InvalidRate as InvalidRate
    from airflow_dq.metrics.validity import OrphanCount as OrphanCount
    from airflow_dq.metrics.validity import ViolationCount as ViolationCount
    from airflow_dq.metrics.validity import ViolationRate as ViolationRate
    from airflow_dq.model.metric import DataMetric as DataMetric
    from airflow_dq.model.metric import Measurement as Measurement
    from airflow_dq.model.registry import register as register
else:
    _EXPORTS = {
        "balance": ["Difference", "Imbalance", "MismatchCount"],
        "counts": ["DistinctCount", "DuplicateCount", "NanCount", "NullCount", "NullRate", "RowCount"],
        "custom": ["FailedRows", "Python", "Sql"],
        "distribution": ["Entropy", "MutualInformation", "Skew"],
        "drift": ["Drift", "NoveltyRate"],
        "expectations.metric": ["Expectation"],
        "freshness": ["Freshness"],
        "rows": ["ValidRate"],
        "schema": ["Schema"],
        "statistics": ["Correlation", "Max", "Mean", "Min", "Quantile", "Stddev", "Sum"],
        "timing": ["EndDelay", "RunDuration", "StartDelay"],
        "validity": ["InvalidCount", "InvalidRate", "OrphanCount", "ViolationCount", "ViolationRate"],
        ".model.metric": ["DataMetric", "Measurement"],
        ".model.registry": ["register"],
    }
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
