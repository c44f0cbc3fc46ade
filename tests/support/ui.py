"""The pages on a real store, with a stand-in for the Airflow around them. tests/ui/test_airflow.py has the real one."""

from dataclasses import dataclass, field
from functools import cached_property

import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient

from airflow_dq.ui.access import Access
from airflow_dq.ui.app import create_app


@dataclass
class User:
    """None stands for all."""

    name: str
    read: frozenset | None
    edit: frozenset | None
    connections: frozenset | None

    def get_id(self):
        return self.name

    get_name = get_id


@dataclass
class StandIn:
    store_url: str
    base_url: str = ""
    secret: str = "not a secret"
    users: dict = field(default_factory=dict)
    visitor: str | None = None
    conn_types: dict = field(default_factory=lambda: {"warehouse": "duckdb"})
    dags: dict = field(default_factory=dict)  # the task ids of each managed DAG
    states: dict = field(default_factory=dict)  # the state of every task in a run, if not "failed"
    stopped: list = field(default_factory=list)

    @cached_property
    def store(self):
        from airflow_dq.store.store import Store

        return Store(self.store_url)

    async def user(self, request):
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if (name := bearer or request.cookies.get("_token") or self.visitor) not in self.users:
            raise HTTPException(401, "Not authenticated")
        return self.users[name]

    def permitted_dags(self, user, method):
        return user.read if method == "GET" else user.edit

    def permits_connection(self, user, conn_id):
        return user.connections is None or conn_id in user.connections

    def connections(self, user):
        return {name: kind for name, kind in self.conn_types.items() if self.permits_connection(user, name)}

    def is_managed(self, dag_id):
        return dag_id in self.dags

    def managed_dags(self):
        return sorted(self.dags)

    def task_ids(self, dag_id):
        return self.dags.get(dag_id, [])

    def task_states(self, instances):
        return {instance: self.states.get(instance.run_id, "failed") for instance in instances}

    def stopped_by(self, instance):
        return self.stopped


class Pages:
    def __init__(self, store_url, base_url="", extra=()):
        self.host = StandIn(store_url, base_url)
        self.app = create_app(self.host, extra)
        self.server = FastAPI(root_path=base_url.rstrip("/"))
        self.server.mount("/dq", self.app)
        self.anonymous = TestClient(self.server)
        self.admin = self.user("admin")
        self.viewer = self.user("viewer", edit=(), connections=())
        self.denied = self.user("denied", read={"other"}, edit={"other"})

    @property
    def store(self):
        return self.host.store

    def user(self, name, read=None, edit=None, connections=None):
        rights = (None if names is None else frozenset(names) for names in (read, edit, connections))
        self.host.users[name] = user = User(name, *rights)
        token = Access(self.host, user).csrf_token
        return TestClient(self.server, cookies={"_token": name}, headers={"X-CSRF-Token": token})


@pytest.fixture
def ui(tmp_path):
    return Pages(f"sqlite:///{tmp_path / 'ui.db'}")
