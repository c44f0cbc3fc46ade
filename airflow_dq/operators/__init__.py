"""Checks as tasks of their own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_dq.operators.checks import PostCheckOperator, PreCheckOperator
    from airflow_dq.operators.mid import MidCheckOperator

__all__ = [
    "MidCheckOperator",
    "PostCheckOperator",
    "PreCheckOperator",
]

# A DAG's parse pays only for the operators that it names.
_HOMES = {
    "MidCheckOperator": "mid",
    "PostCheckOperator": "checks",
    "PreCheckOperator": "checks",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
