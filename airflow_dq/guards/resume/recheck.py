"""Ask Airflow, as a person, to resume a task that a check blocked. This runs in the API server.

A request is a value in the task's state plus a clear, and the two cannot share a transaction. So, under a lock in the
store, the request is written as pending, the task is cleared, and the request is confirmed only if this very call
cleared it. The worker waits while a request is pending, and runs nothing if it stays so.

The clear goes through the REST API, so Airflow decides who may do it and logs who did.
"""

import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

import httpx
from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_attempt, stop_after_delay, wait_fixed

from airflow_dq.airflow_compat.task_instance import has_state_store
from airflow_dq.guards.resume.airflow_api import ApiState, RecheckError, TaskApi
from airflow_dq.guards.resume.request import BLOCK_KEY, REQUEST_KEY, WITHDRAWN, Override, Request
from airflow_dq.model.boundary import best_effort
from airflow_dq.model.errors import StoreError
from airflow_dq.model.result import Step
from airflow_dq.store.dashboards.attempts import Instance, add_request
from airflow_dq.store.database import Store
from airflow_dq.store.features.task_state import StoredState

MAX_REASON = 1000

_LEASE = timedelta(minutes=2)
_SCHEDULER_PASS = 15.0
# For calls that are safe to repeat, and whose failure would leave a request half made.
_INSIST = Retrying(stop=stop_after_attempt(3), wait=wait_fixed(0.2), reraise=True)
_UNSETTLED = "The request may be half made. If so, the task's next try runs nothing and fails: then ask again"


def recheck(
    client: httpx.Client, store: Store, instance: Instance, who: str, override_reason: str | None = None
) -> list[str]:
    """Have a blocked task run its checks again, or with a reason pass them, without repeating finished work.

    ``client`` has Airflow's address and the token of ``who``. Gives the ids of the tasks that were cleared.
    """
    override, asked = None, Step("recheck_requested", f"by {who}")
    if override_reason is not None:
        if not 0 < len(override_reason.strip()) <= MAX_REASON:
            raise RecheckError(f"An override needs a reason, of at most {MAX_REASON} characters")
        override = Override(who=who, at=asked.at, reason=override_reason.strip())
        asked = Step("override_requested", f"by {who}: {override.reason}", asked.at)
    task, stored = TaskApi(client, *instance), StoredState(store, *instance)
    deadline = time.monotonic() + _LEASE.total_seconds() / 2
    try:
        with stored.resume_lock(_LEASE) as locked:
            if not locked:
                raise RecheckError(f"Another request is resuming {task.name}, so this one changed nothing")
            was_running = task.run_state() == "running"
            cleared = _request(task, ApiState(task) if has_state_store() else stored, who, override, deadline)
    except StoreError as error:
        raise RecheckError(f"{task.name} was not resumed: {error}") from None
    # The task is resumed by now, so nothing from here on may be reported as a refusal.
    with best_effort("The request is not shown among the task's steps"):
        add_request(store, instance, asked)
    if was_running:
        with best_effort(f"Tasks after {task.name} may still be upstream_failed"):
            cleared += _INSIST.copy()(_clear_late_failures, task)
    return list(dict.fromkeys([task.task_id, *sorted(each["task_id"] for each in cleared)]))


def _request(
    task: TaskApi, state: ApiState | StoredState, who: str, override: Override | None, deadline: float
) -> list[Any]:
    """Gives the task instances that were cleared."""

    def write(request: Request) -> None:
        try:
            _INSIST.copy()(state.set, REQUEST_KEY, request.model_dump(mode="json", exclude_defaults=True))
        except (RecheckError, StoreError) as error:
            raise RecheckError(f"{error}. {_UNSETTLED}") from None

    blocked = _blocked_instance(task, state)
    # A dry run of the clear, so that someone who may not clear is refused before anything is written.
    to_clear = [blocked, *task.upstream_failed()]
    if siblings := task.siblings_cleared_with(to_clear):
        raise RecheckError(
            f"{task.name} was not resumed, because this Airflow would also clear {task.task_id}[{siblings[0]}], whose"
            " work would then run again. Upgrade Airflow, or clear them all"
        )
    request = Request(after_try=blocked["try_number"], override=override, who=who, pending=True)
    # An interrupted request stays pending even if this one fails, as its clear may yet arrive.
    earlier = Request.model_validate(state.get(REQUEST_KEY) or WITHDRAWN)
    withdrawn = earlier if earlier.pending else WITHDRAWN
    _require_time(deadline)
    write(request)
    try:
        _require_time(deadline)
        cleared: list[Any] = task.clear(to_clear)
    except RecheckError as error:
        if not _changed_nothing(task, blocked, error):
            raise RecheckError(f"{error}. {_UNSETTLED}") from None
        write(withdrawn)
        raise
    key = (task.task_id, task.map_index)
    own = next((each for each in cleared if (each["task_id"], each["map_index"]) == key), None)
    if not own:
        write(withdrawn)
        raise RecheckError(f"{task.name} was cleared or marked in Airflow meanwhile, so this request was not applied")
    if own["try_number"] != request.after_try:
        raise RecheckError(f"{task.name} ran again meanwhile. {_UNSETTLED}")
    write(request.model_copy(update={"pending": False, "try_id": own["id"]}))
    return cleared


def _blocked_instance(task: TaskApi, state: ApiState | StoredState) -> Any:
    instance, name = task.instance(), task.name
    if instance["state"] != "failed":
        raise RecheckError(f"{name} is not blocked: its state is {instance['state'] or 'none'}")
    if not (block := state.get(BLOCK_KEY)):
        raise RecheckError(f"{name} failed, but no check's block is on record for it. Clear it to run it again")
    if not block.get("resumable", True):  # Absent where a worker's own backend holds the state.
        raise RecheckError(f"What {name} returned could not be kept, so it cannot be resumed. Clear it to run it again")
    return instance


def _require_time(deadline: float) -> None:
    """Once the lock's lease has run out, another request may be under way."""
    if time.monotonic() > deadline:
        raise RecheckError("Airflow was too slow to answer, so the task was not resumed. Ask again", 408)


def _changed_nothing(task: TaskApi, blocked: Any, error: RecheckError) -> bool:
    """Whether a clear that failed is known to have had no effect. One that was not answered may still be running."""
    if error.status is None:
        return False
    if 400 <= error.status < 500:
        return True
    with suppress(RecheckError):
        return bool(task.instance()["id"] == blocked["id"])
    return False


def _clear_late_failures(task: TaskApi) -> Any:
    """The scheduler may be passing the old failure downstream right now. Once it has seen the clear, it is done."""
    poll = Retrying(retry=retry_if_not_result(bool), wait=wait_fixed(0.5), stop=stop_after_delay(_SCHEDULER_PASS))
    with suppress(RetryError):
        poll(lambda: task.instance()["state"])
    return task.clear(task.upstream_failed())
