"""All that the pages ask of the Airflow API server that they run in."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import ConnectionDetails, DagDetails
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.configuration import conf
from airflow.models import Connection, DagModel
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_dq.model.links import task_link

if TYPE_CHECKING:
    from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
    from fastapi import Request

# No DAG can have this id, so only a grant on all DAGs covers it.
_ANY_DAG = "~"


class Host:
    @cached_property
    def base_url(self) -> str:
        return conf.get("api", "base_url", fallback="") or ""

    @cached_property
    def secret(self) -> str:
        return conf.get_mandatory_value("api", "secret_key")

    async def user(self, request: Request) -> BaseUser:
        """Raises HTTPException unless Airflow knows who is asking."""
        return await get_user(request, None, await bearer_scheme(request))

    def permitted_dags(self, user: BaseUser, method: Literal["GET", "PUT"]) -> frozenset[str] | None:
        """None when the user has that right on every DAG, deleted ones included."""
        manager, verb = get_auth_manager(), cast(Any, method)
        permitted = frozenset(manager.get_authorized_dag_ids(user=user, method=verb))
        if not manager.is_authorized_dag(method=verb, details=DagDetails(id=_ANY_DAG), user=user):
            return permitted
        with create_session(scoped=False) as session:
            return None if permitted.issuperset(session.scalars(select(DagModel.dag_id))) else permitted

    def permits_connection(self, user: BaseUser, conn_id: str) -> bool:
        details = ConnectionDetails(conn_id=conn_id, team_name=Connection.get_team_name(conn_id))
        return get_auth_manager().is_authorized_connection(method=cast(Any, "GET"), details=details, user=user)

    def connections(self, user: BaseUser) -> dict[str, str]:
        permitted = get_auth_manager().get_authorized_connections(user=user)
        with create_session(scoped=False) as session:
            rows = session.execute(select(Connection.conn_id, Connection.conn_type).order_by(Connection.conn_id))
            return {conn_id: conn_type for conn_id, conn_type in rows if conn_id in permitted}

    def extra_link(self, dag_id: str, run_id: str, task_id: str, map_index: int) -> str:
        return task_link(self.base_url, dag_id, run_id, task_id, map_index)
