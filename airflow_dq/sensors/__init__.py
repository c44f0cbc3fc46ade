"""Tasks that wait for good data."""

from typing import TYPE_CHECKING

from airflow_dq.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dq.sensors.health import HealthSensor as HealthSensor
    from airflow_dq.sensors.result import ResultSensor as ResultSensor
    from airflow_dq.sensors.suite import SuiteSensor as SuiteSensor
else:
    # A DAG's parse pays only for the sensors that it names.
    _EXPORTS = {"health": ["HealthSensor"], "result": ["ResultSensor"], "suite": ["SuiteSensor"]}
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
