"""Checks as tasks of their own."""

from typing import TYPE_CHECKING

from airflow_dq.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dq.operators.balance import BalanceOperator as BalanceOperator
    from airflow_dq.operators.checks import PostCheckOperator as PostCheckOperator
    from airflow_dq.operators.checks import PreCheckOperator as PreCheckOperator
    from airflow_dq.operators.control import ControlOperator as ControlOperator
    from airflow_dq.operators.health import health_dag as health_dag
    from airflow_dq.operators.mid import MidCheckOperator as MidCheckOperator
    from airflow_dq.operators.profile import ProfileOperator as ProfileOperator
    from airflow_dq.operators.quarantine import QuarantineOperator as QuarantineOperator
    from airflow_dq.operators.slices import SettleOperator as SettleOperator
    from airflow_dq.operators.slices import SliceOperator as SliceOperator
else:
    # A DAG's parse pays only for the operators that it names.
    _EXPORTS = {
        "balance": ["BalanceOperator"],
        "checks": ["PostCheckOperator", "PreCheckOperator"],
        "control": ["ControlOperator"],
        "health": ["health_dag"],
        "mid": ["MidCheckOperator"],
        "profile": ["ProfileOperator"],
        "quarantine": ["QuarantineOperator"],
        "slices": ["SettleOperator", "SliceOperator"],
    }
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
