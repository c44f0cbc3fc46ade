"""Registers the pages, their tabs and the extra link. Every worker imports this, so it builds nothing."""

from __future__ import annotations

import asyncio
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperatorLink

from airflow_dq.airflow_compat.masking import mask_in_tasks_too
from airflow_dq.airflow_compat.moved import AirflowPlugin, conf
from airflow_dq.model.links import PREFIX, ROUTES, page_path

if TYPE_CHECKING:
    from airflow.sdk.types import TaskInstanceKey
    from fastapi import FastAPI
    from starlette.types import Receive, Scope, Send

# A worker loads plugins before it renders a task's templates, which may read the first secret.
mask_in_tasks_too()

_BASE_URL = conf.get("api", "base_url", fallback="") or ""
_BUILDING = threading.Lock()
_VIEWS = {
    "nav": "/",
    "dag": "/dags/{DAG_ID}",
    "dag_run": "/dags/{DAG_ID}?run_id={RUN_ID}",
    "task": "/dags/{DAG_ID}?task_id={TASK_ID}",
    "task_instance": "/dags/{DAG_ID}?run_id={RUN_ID}&task_id={TASK_ID}&map_index={MAP_INDEX}",
}


def _app() -> FastAPI:
    with _BUILDING:
        return _build()


@cache
def _build() -> FastAPI:
    from airflow_dq.ui.app import create_app
    from airflow_dq.ui.host import Host

    return create_app(Host())


class LazyApp:
    """Builds the application at its first request."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # In a thread, because this event loop also serves the running tasks' heartbeats.
        app = await asyncio.to_thread(_app)
        await app({**scope, "airflow": scope["app"]}, receive, send)


class QualityLink(BaseOperatorLink):
    """Global, so that it is worked out in the API server and costs a task no XCom."""

    name = "Data quality"

    def get_link(self, operator: Any, *, ti_key: TaskInstanceKey) -> str:
        from airflow_dq.store.dashboards.attempts import Instance
        from airflow_dq.ui.host import Host

        return Host().extra_link(Instance(ti_key.dag_id, ti_key.run_id, ti_key.task_id, ti_key.map_index))


class QualityPlugin(AirflowPlugin):
    name = "airflow_dq"
    fastapi_apps = [{"name": "Data quality", "app": LazyApp(), "url_prefix": PREFIX}]  # noqa: RUF012
    global_operator_extra_links = [QualityLink()]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Quality",
            "destination": destination,
            "url_route": ROUTES[destination],
            "href": page_path(_BASE_URL, path),
            "icon": page_path(_BASE_URL, "/static/icon-light.svg"),
            "icon_dark_mode": page_path(_BASE_URL, "/static/icon-dark.svg"),
            "nav_top_level": True,
        }
        for destination, path in _VIEWS.items()
    ]
