"""The running task instance: its task, its state store, how it was resumed, and its timeout."""

import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import airflow
from airflow.sdk import BaseOperator, Context

from airflow_dq.airflow_compat import names
from airflow_dq.airflow_compat.moved import AirflowRescheduleException, TaskDeferred

PAUSES: tuple[type[BaseException], ...] = (
    TaskDeferred,
    AirflowRescheduleException,
    *([names.find("TaskAwaitingInput")] if names.has("TaskAwaitingInput") else []),
)
"""What a task raises to give up its process and go on later."""


def has_state_store() -> bool:
    """Whether Airflow keeps values for a task instance through a clear. It does from 3.3."""
    return "task_state_store" in Context.__annotations__


def can_nest_alias_extras() -> bool:
    """Before 3.1.3, Airflow fails a task whose event for an `AssetAlias` has a mapping or a list in its extra."""
    return not re.match(r"3\.1\.[012]\b", airflow.__version__)


def running_task(context: Context) -> Any:
    """The copy of the task whose templates are rendered. On Airflow 3.1.0, ``context["task"]`` is the original."""
    return context["ti"].task


def sql_of_hooks() -> list[tuple[str | None, str]]:
    """The connection and text of the SQL that the task's hooks reported.

    They only do where a plugin, such as OpenLineage's, reads hook lineage. Making a collector would load the plugins.
    """
    make = getattr(sys.modules.get("airflow.sdk.lineage"), "get_hook_lineage_collector", None)
    if make is None or (hasattr(make, "cache_info") and not make.cache_info().currsize):
        return []
    collector = make()
    reported = collector.collected_assets.extra if collector.has_collected else ()
    return [
        (each.context.get_conn_id(), each.value["sql"])
        for each in reported
        if each.key == "sql_job" and hasattr(each.context, "get_conn_id")
    ]


def resumed_from_deferral(arguments: dict[str, Any]) -> bool:
    """``arguments`` are those of ``execute`` or ``resume_execution``, whichever Airflow called."""
    return bool(arguments.get("next_method"))


def deferral_timed_out(arguments: dict[str, Any]) -> bool:
    error = (arguments.get("next_kwargs") or {}).get("error")
    failed = arguments.get("next_method") == names.find("TRIGGER_FAIL_REPR")
    return bool(failed and error == names.find("TriggerFailureReason.TRIGGER_TIMEOUT"))


@contextmanager
def timeout_paused(task: BaseOperator) -> Iterator[None]:
    """Stop the clock of ``execution_timeout``, which is an interval timer around the whole of ``execute``."""
    left = signal.setitimer(signal.ITIMER_REAL, 0)[0] if task.execution_timeout and on_main_thread() else 0
    try:
        yield
    finally:
        if left:
            signal.setitimer(signal.ITIMER_REAL, left)


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
