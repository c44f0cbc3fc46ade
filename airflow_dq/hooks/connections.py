"""From a dataset and its Airflow connection to the engine that reads it. Nothing here opens a connection.

Airflow is imported only for a dataset that needs it, as that costs more than a small check does.
"""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from airflow_dq.airflow_compat import moved, plain_connections
from airflow_dq.engines.connection import Connection
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.errors import MeasurementError
from airflow_dq.model.secrets import also_mask_with, describe, remember

if TYPE_CHECKING:
    from airflow_dq.engines.base import Engine

_FIELDS = ("conn_id", "conn_type", "host", "port", "login", "password", "schema")
_SECRET_WORDS = (
    "password",
    "secret",
    "token",
    "key",
    "credential",
    "private_key_content",
    "keyfile_dict",
    "authorization",
    "connection-string",
)
_BIGQUERY = ("airflow.providers.google.cloud.hooks.bigquery:BigQueryHook", {"use_legacy_sql": False})
# Where the connection's own hook runs no SQL, or needs arguments.
_SQL_HOOKS: dict[str, tuple[str, dict[str, Any]]] = {
    "databricks": ("airflow.providers.databricks.hooks.databricks_sql:DatabricksSqlHook", {}),
    "gcpbigquery": _BIGQUERY,
    "google_cloud_platform": _BIGQUERY,
}


def engine_for(dataset: Dataset, writable: bool = False) -> Engine:
    """A new engine for the rendered dataset. It connects on first use."""
    from airflow_dq.engines.registry import create_engine

    try:
        connection, store_id = None, None
        if dataset.conn_id and not hasattr(type(dataset.frame), "sparkSession"):
            found = find_connection(dataset.conn_id)
            connection = engine_connection(found)
            store_id = None if found.conn_type == "duckdb" else dataset.conn_id
        engine = create_engine(dataset, connection, lambda: file_system(dataset.path or "", store_id))
    except MeasurementError:
        raise
    except Exception as error:  # From a secrets backend, a provider or an installed engine.
        raise MeasurementError(describe(error)) from None
    engine.writable = writable
    return engine


def engine_connection(found: Any) -> Connection:
    """An Airflow connection as the engines take it."""
    is_metastore = found.conn_type == "hive_metastore"
    metastore = found.conn_id if is_metastore else found.extra_dejson.get("metastore_conn_id")
    return Connection(
        **{name: getattr(found, name) for name in _FIELDS},
        extra=found.extra_dejson,
        hook=lambda: _sql_hook(found),
        metastore=(lambda: _metastore(metastore)) if metastore else None,
    )


def find_connection(conn_id: str) -> Any:
    """The Airflow connection, whose secrets are masked from now on."""
    connection: Any = plain_connections.find(conn_id)
    if connection is None:
        from airflow.sdk import BaseHook

        connection = BaseHook.get_connection(conn_id)
    extra = connection.extra_dejson.items()
    remember(connection.password, *(str(value) for key, value in extra if key.lower().endswith(_SECRET_WORDS)))
    return connection


def mask_airflows_secrets() -> None:
    """Mask what Airflow masks, such as the values of secret Variables."""
    also_mask_with(_redact)


def _redact(text: str) -> str:
    # Until Airflow is imported, none of its secrets has been read.
    return str(moved.redact(text)) if "airflow" in sys.modules else text


def file_system(path: str, conn_id: str | None) -> Any:
    """The fsspec file system of a path such as s3://bucket/key, or None for a local one."""
    scheme, remote, _ = path.partition("://")
    if not remote or scheme == "file":
        return None
    import fsspec
    from airflow.sdk.io import get_fs, has_fs

    connection = find_connection(conn_id) if conn_id else None
    if has_fs(scheme):
        return get_fs(scheme, conn_id)
    options = fsspec.get_filesystem_class(scheme)._get_kwargs_from_urls(path)
    if connection is not None:
        given = {"host": connection.host, "port": connection.port}
        given |= {"username": connection.login, "password": connection.password}
        options |= {key: value for key, value in given.items() if value} | connection.extra_dejson
    return fsspec.filesystem(scheme, skip_instance_cache=True, **options)


def _metastore(conn_id: str) -> Any:
    find_connection(conn_id)
    from airflow.providers.apache.hive.hooks.hive import HiveMetastoreHook

    return HiveMetastoreHook(conn_id).get_conn()


def _sql_hook(connection: Any) -> Any:
    if isinstance(connection, plain_connections.PlainConnection):
        return connection

    from airflow.providers.common.sql.hooks.sql import DbApiHook

    from airflow_dq.hooks.mysql import PyMySqlHook

    kind = connection.conn_type
    if kind == "mariadb" or (kind == "mysql" and not find_spec("airflow.providers.mysql")):
        return PyMySqlHook(connection.conn_id)
    what = f"the connection '{connection.conn_id}' is of type {kind}"
    try:
        if kind in _SQL_HOOKS:
            hook_class, arguments = resolve_name(_SQL_HOOKS[kind][0]), _SQL_HOOKS[kind][1]
            return hook_class(**{hook_class.conn_name_attr: connection.conn_id}, **arguments)
        hook = connection.get_hook()
    except Exception as error:  # A provider can fail in any way.
        raise MeasurementError(f"{what}, whose Airflow provider does not load: {describe(error)}") from None
    if not isinstance(hook, DbApiHook):
        raise MeasurementError(f"{what}, which runs no SQL. For files in a store, start 'path' with its scheme: s3://")
    return hook
