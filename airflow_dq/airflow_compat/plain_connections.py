"""A PostgreSQL connection that is plainly written in `AIRFLOW_CONN_<ID>`, read without importing Airflow.

Whatever Airflow or its `PostgresHook` might read in another way is left to them.
"""

import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from airflow_dq.airflow_compat import options

_URI = r"postgres(ql)?://([\w.~%:!$&*+,;=-]+@)?[\w.-]+(:\d+)?(/[\w.~%-]*)?(\?[\w.~%/+=&-]+)?"
# The hook hands these to the driver as they are. Others, such as `iam`, are its own.
_EXTRAS = {"sslmode", "sslrootcert", "sslcert", "sslkey", "application_name", "connect_timeout", "options"}
_SECRETS_BACKENDS = (("secrets", "backend"), ("workers", "secrets_backend"))


class PlainConnection(NamedTuple):
    """The attributes of Airflow's `Connection`, and the `get_conn` of its hook."""

    conn_id: str
    host: str | None
    port: int | None
    login: str | None
    password: str | None
    schema: str
    extra_dejson: dict[str, str]
    conn_type: str = "postgres"

    def __repr__(self) -> str:
        return f"PlainConnection({self.conn_id!r})"  # Without the password.

    def get_conn(self) -> Any:
        driver = import_module("psycopg" if find_spec("psycopg") else "psycopg2")
        address = {"host": self.host, "port": self.port, "dbname": self.schema}
        return driver.connect(user=self.login, password=self.password, **address, **self.extra_dejson)


def find(conn_id: str) -> PlainConnection | None:
    """None if Airflow must be asked, or is imported already."""
    if "airflow" in sys.modules or "___" in conn_id:  # Three underscores set off the name of a team.
        return None
    if not (found := parse(conn_id, os.environ.get(f"AIRFLOW_CONN_{conn_id.upper()}", ""))):
        return None
    options.extend_import_path()
    # A secrets backend comes before the environment. Reading the options may itself import Airflow.
    has_backend = any(options.get(*each) for each in _SECRETS_BACKENDS)
    return None if has_backend or "airflow" in sys.modules else found


def parse(conn_id: str, uri: str) -> PlainConnection | None:
    if not re.fullmatch(_URI, uri, re.ASCII):
        return None
    parts = urlsplit(uri)
    try:
        port = parts.port
    except ValueError:
        return None
    extra = dict(parse_qsl(parts.query, keep_blank_values=True))
    # Airflow 3.1 reads an empty password as none, which lets `PGPASSWORD` apply. Later versions keep it.
    if extra.keys() - _EXTRAS or parts.password == "":
        return None
    login, password = (each and unquote(each) for each in (parts.username, parts.password))
    return PlainConnection(conn_id, parts.hostname, port, login, password, unquote(parts.path[1:]), extra)
