"""Tasks that wait for good data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_dq.sensors.health import HealthSensor
    from airflow_dq.sensors.result import ResultSensor
    from airflow_dq.sensors.suite import SuiteSensor

__all__ = [
    "HealthSensor",
    "ResultSensor",
    "SuiteSensor",
]

# A DAG's parse pays only for the sensors that it names.
_HOMES = {
    "HealthSensor": "health",
    "ResultSensor": "result",
    "SuiteSensor": "suite",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
