"""What finished work handed to Airflow, kept through a block so that a recheck can hand it over again."""

import logging
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import attrs
from airflow.sdk import Asset, AssetAlias, Context

from airflow_dq.airflow_compat import xcoms
from airflow_dq.airflow_compat.moved import DownstreamTasksSkipped
from airflow_dq.airflow_compat.serializing import deserialize, serialize
from airflow_dq.model.boundary import best_effort

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskOutput:
    """How work that succeeded ended: with a value, or, for a branch, by naming the tasks to skip."""

    value: Any = None
    skip: DownstreamTasksSkipped | None = None

    def deliver(self) -> Any:
        if self.skip:
            raise self.skip
        return self.value


def keep(context: Context, output: TaskOutput, xcom_keys: list[str]) -> dict[str, Any]:
    """The output, the XComs and the Asset events, as JSON. Airflow wipes the XComs when the task starts again."""
    where = _where(context)

    def pack(key: str, value: Any) -> Any:
        # Through the XCom backend, so that one which keeps large values elsewhere does so here too.
        return None if value is None else xcoms.backend().serialize_value(value, key=f"dq_kept_{key}", **where)

    events: Any = context["outlet_events"]
    task: Any = context["task"]
    return {
        "value": pack("return_value", output.value if task.do_xcom_push else None),
        "skip": serialize(output.skip.tasks) if output.skip else None,
        # Pairs, since a database may reorder a mapping.
        "xcoms": [[key, pack(f"{n}", xcoms.backend().get_one(key=key, **where))] for n, key in enumerate(xcom_keys)],
        "events": [
            {
                "key": attrs.asdict(event.key),
                "extra": event.extra,
                "partitions": sorted(getattr(event, "partition_keys", ())),
                "added": [attrs.asdict(added) for added in event.asset_alias_events],
            }
            for event in events.values()
        ],
    }


def undo_branch(context: Context) -> None:
    """Airflow obeys a branch's XCom even if the branch failed, and a run whose last tasks are skipped is a success."""
    with best_effort("Tasks that this branch did not choose may be skipped, though it is blocked", logging.WARNING):
        if xcoms.backend().get_one(key=xcoms.branch_key(), **_where(context)) is not None:
            xcoms.backend().delete(key=xcoms.branch_key(), **_where(context))


def _where(context: Context) -> dict[str, Any]:
    return {name: getattr(context["ti"], name) for name in ("dag_id", "run_id", "task_id", "map_index")}


def restore(context: Context, kept: dict[str, Any]) -> TaskOutput:
    def unpack(value: Any) -> Any:
        return None if value is None else xcoms.backend().deserialize_value(SimpleNamespace(value=value))

    for key, value in kept["xcoms"]:
        context["ti"].xcom_push(key, unpack(value))
    known, cleared = {key for key, _ in kept["xcoms"]}, xcoms.cleared_keys(context)
    if lost := [key for key in cleared if key not in known and not key.startswith(("dq_", "_"))]:
        log.warning("These XComs were not pushed through the task instance, and cannot be restored: %s", lost)

    for saved in kept["events"]:
        key = saved["key"]
        event: Any = context["outlet_events"][Asset(**key) if "uri" in key else AssetAlias(**key)]
        event.extra = saved["extra"]
        if saved["partitions"]:
            event.partition_keys.update(saved["partitions"])
        for added in saved["added"]:
            asset_extra = added.get("dest_asset_extra", {})  # Airflow records it from 3.1.4.
            event.add(Asset(**added["dest_asset_key"], extra=asset_extra), added["extra"])
    skip = None if kept["skip"] is None else DownstreamTasksSkipped(tasks=deserialize(kept["skip"]))
    return TaskOutput(unpack(kept["value"]), skip)
