"""The calls to Airflow's REST API that resuming a task takes."""

from typing import Any
from urllib.parse import quote

import httpx


class RecheckError(Exception):
    """Why a task was not resumed, in words for the person who asked. ``status`` is that of Airflow's answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def call(client: httpx.Client, method: str, path: str, body: Any = None, *, optional: bool = False) -> Any:
    """The answer's JSON. None if it is empty or, where ``optional``, not found."""
    address = client.base_url.copy_with(userinfo=b"")
    try:
        response = client.request(method, path, json=body)
    except httpx.HTTPError as error:
        raise RecheckError(f"Airflow did not answer at {address}: {type(error).__name__}") from error
    status = response.status_code
    if status == 204 or (optional and status == 404):
        return None
    if status == 401:
        raise RecheckError("Airflow did not accept the token: it may have expired", status)
    if status == 403:
        raise RecheckError("Airflow refused: this takes a valid token of someone who may clear the DAG's tasks", status)
    try:
        answer = response.json()
    except ValueError:
        raise RecheckError(f"{address} did not answer as Airflow's API does (HTTP {status})", status) from None
    if not response.is_success:
        raise RecheckError(f"Airflow answered {status}: {answer.get('detail', answer)}", status)
    return answer


class TaskApi:
    """One task instance."""

    def __init__(self, client: httpx.Client, dag_id: str, run_id: str, task_id: str, map_index: int) -> None:
        self.client, self.run_id, self.task_id, self.map_index = client, run_id, task_id, map_index
        self.name = task_id if map_index < 0 else f"{task_id}[{map_index}]"
        self._dag = f"api/v2/dags/{quote(dag_id, safe='')}"
        self._run = f"{self._dag}/dagRuns/{quote(run_id, safe='')}"
        self.path = f"{self._run}/taskInstances/{quote(task_id, safe='')}"

    def instance(self) -> Any:
        return call(self.client, "GET", self.path if self.map_index < 0 else f"{self.path}/{self.map_index}")

    def run_state(self) -> Any:
        return call(self.client, "GET", self._run)["state"]

    def upstream_failed(self) -> list[Any]:
        """What its failure kept from running. Tasks that ran in spite of it are not run again."""
        own = {"task_id": self.task_id, "map_index": self.map_index}
        found = self._clear([own], dry_run=True, include_downstream=True)
        return [each for each in found if each["state"] == "upstream_failed"]

    def siblings_cleared_with(self, instances: list[Any]) -> list[int]:
        """The task's other map indexes that this clear would take too. Airflow 3.1.0 adds them to one of many tasks."""
        found = self._clear(instances, dry_run=True) if self.map_index >= 0 else []
        return sorted({each["map_index"] for each in found if each["task_id"] == self.task_id} - {self.map_index})

    def clear(self, instances: list[Any]) -> Any:
        """Clear those of the instances that are still failed. Gives them as they are afterwards."""
        return self._clear(instances, dry_run=False) if instances else []

    def _clear(self, instances: list[Any], **options: bool) -> Any:
        ids = [each["task_id"] if each["map_index"] < 0 else [each["task_id"], each["map_index"]] for each in instances]
        body = {"dag_run_id": self.run_id, "task_ids": ids, "only_failed": True, **options}
        return call(self.client, "POST", f"{self._dag}/clearTaskInstances", body)["task_instances"]


class ApiState:
    """A task instance's values in Airflow's task state store."""

    def __init__(self, task: TaskApi) -> None:
        self._task = task

    def get(self, key: str) -> Any:
        found = call(self._task.client, "GET", self._path(key), optional=True)
        return found and found["value"]

    def set(self, key: str, value: Any) -> None:
        call(self._task.client, "PUT", self._path(key), {"value": value})

    def _path(self, key: str) -> str:
        return f"{self._task.path}/state-store/{key}?map_index={self._task.map_index}"
