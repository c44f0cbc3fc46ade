"""The one place where other features hear of a task's verdicts."""

from __future__ import annotations

import logging
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_dq.model.result import Verdict

log = logging.getLogger(__name__)

# Each is "module:function", and is called with (task, context, verdict) on the task's main thread, once a phase has
# been recorded and before a block is raised. They are named, not imported, so that parsing a DAG loads none of them.
OBSERVERS: tuple[str, ...] = ("airflow_dq.sidecar.run_length:warn",)


def notify(context: Context, verdict: Verdict) -> None:
    for name in OBSERVERS:
        try:
            resolve_name(name)(context["task"], context, verdict)
        except (Exception, SystemExit):
            log.exception("%s failed. The task and its verdict are not affected", name)
