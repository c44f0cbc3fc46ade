"""Tells other systems of a verdict: Airflow's Asset events, and OpenLineage."""

from importlib.util import find_spec
from typing import Any

from airflow.sdk import Asset, Context

from airflow_dq.airflow_compat.task_instance import can_nest_alias_extras
from airflow_dq.model.result import Verdict

_NAMED = 5


def mark_assets(context: Context, verdict: Verdict) -> None:
    """Only post-checks are about what the task made."""
    if verdict.phase != "post":
        return
    failing = [result.name for result in verdict.results if result.status in ("failed", "no_data", "error")]
    passed = sum(result.status == "passed" for result in verdict.results)
    summary = {
        "status": "failed" if failing else "passed" if passed else "unjudged",
        "checks": len(verdict.results),
        "failed": len(failing),
        "failing": list(dict.fromkeys(failing))[:_NAMED],
        "id": verdict.id,
    }
    events: Any = context["outlet_events"]
    for outlet in context["task"].outlets:
        if isinstance(outlet, Asset):
            # A new mapping, as the task's own code may have put one here that it still uses.
            events[outlet].extra = {**events[outlet].extra, "dq": summary}
    for event in events.values() if can_nest_alias_extras() else ():
        for added in event.asset_alias_events:
            added.extra = {**added.extra, "dq": summary}


def send_openlineage(context: Context, verdict: Verdict) -> None:
    if any(result.subject.dataset for result in verdict.results) and find_spec("airflow.providers.openlineage"):
        from airflow.providers.openlineage import conf

        if not conf.is_disabled():
            if not find_spec("airflow.providers.openlineage.api"):
                raise ImportError("the provider is older than 2.16: pip install 'airflow-provider-dq[openlineage]'")
            from airflow_dq.integrations.openlineage import send

            send(context, verdict, conf.execution_timeout())
