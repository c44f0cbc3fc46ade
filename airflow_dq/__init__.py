"""Data quality checks before, during and after any Airflow task."""

from importlib import import_module
from typing import TYPE_CHECKING

from airflow_dq.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dq import metrics as metrics
    from airflow_dq import rules as rules
    from airflow_dq.config.expectations import from_expectations as from_expectations
    from airflow_dq.guards.api import describe as describe
    from airflow_dq.guards.api import guard as guard
    from airflow_dq.model.about import About as About
    from airflow_dq.model.alert import Alert as Alert
    from airflow_dq.model.check import Check as Check
    from airflow_dq.model.check import Suite as Suite
    from airflow_dq.model.dataset import Dataset as Dataset
    from airflow_dq.model.errors import DefinitionError as DefinitionError
    from airflow_dq.model.result import Result as Result
    from airflow_dq.model.result import Verdict as Verdict
    from airflow_dq.quarantine.frames import quarantine as quarantine
else:
    # Airflow imports this package while it discovers providers, before it can be imported itself.
    _EXPORTS = {
        "metrics": ["metrics"],
        "rules": ["rules"],
        "config.expectations": ["from_expectations"],
        "guards.api": ["describe", "guard"],
        "model.about": ["About"],
        "model.alert": ["Alert"],
        "model.check": ["Check", "Suite"],
        "model.dataset": ["Dataset"],
        "model.errors": ["DefinitionError"],
        "model.result": ["Result", "Verdict"],
        "quarantine.frames": ["quarantine"],
    }
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)

# `quarantine` is both a public function and a package. Python binds a package to its parent only on its first import,
# so importing it now and removing that binding leaves the name to the function.
import_module(f"{__name__}.quarantine")
del globals()["quarantine"]
