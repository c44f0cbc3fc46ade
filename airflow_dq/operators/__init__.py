"""Checks as tasks of their own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_dq.operators.balance import BalanceOperator
    from airflow_dq.operators.checks import PostCheckOperator, PreCheckOperator
    from airflow_dq.operators.control import ControlOperator
    from airflow_dq.operators.health import health_dag
    from airflow_dq.operators.mid import MidCheckOperator
    from airflow_dq.operators.profile import ProfileOperator
    from airflow_dq.operators.quarantine import QuarantineOperator
    from airflow_dq.operators.slices import SettleOperator, SliceOperator

__all__ = [
    "BalanceOperator",
    "ControlOperator",
    "MidCheckOperator",
    "PostCheckOperator",
    "PreCheckOperator",
    "ProfileOperator",
    "QuarantineOperator",
    "SettleOperator",
    "SliceOperator",
    "health_dag",
]

# A DAG's parse pays only for the operators that it names.
_HOMES = {
    "BalanceOperator": "balance",
    "ControlOperator": "control",
    "ProfileOperator": "profile",
    "QuarantineOperator": "quarantine",
    "SettleOperator": "slices",
    "SliceOperator": "slices",
    "MidCheckOperator": "mid",
    "PostCheckOperator": "checks",
    "PreCheckOperator": "checks",
    "health_dag": "health",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
