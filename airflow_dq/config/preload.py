"""What every guarded DAG file needs, loaded once in a process that forks to parse each."""

from typing import Any

from pydantic.dataclasses import rebuild_dataclass

from airflow_dq import metrics, rules
from airflow_dq.model.check import Check, Suite
from airflow_dq.model.dataset import Dataset


def preload() -> None:
    """Build the validators that are otherwise built on first use."""
    classes: list[Any] = [Dataset, Check, Suite]
    exported = [getattr(module, name) for module in (metrics, rules) for name in module.__all__]
    classes += [cls for cls in exported if hasattr(cls, "type")]
    for cls in classes:
        # Pydantic would replace the constructor that raises our own error messages.
        constructor = cls.__init__
        rebuild_dataclass(cls)
        cls.__init__ = constructor
    Dataset("preloaded", table="{{ ds }}")  # Jinja compiles its lexer on meeting its first template.
