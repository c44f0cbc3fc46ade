"""Which engine and which SQL dialect a type of connection stands for."""

from collections.abc import Callable
from importlib.metadata import distributions, entry_points
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import sqlglot

from airflow_dq.engines.base import Engine
from airflow_dq.engines.connection import Connection
from airflow_dq.engines.duckdb import DuckDbEngine
from airflow_dq.engines.lakehouse.opening import CATALOG_TYPES
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.errors import MeasurementError

ENTRY_POINT_GROUP = "airflow_dq.engines"
# An engine is named here and not imported, since a check needs only one of them.
# By connection type: the engine, our extra that installs its driver, and the modules of which it needs one.
_BUILT_IN: dict[str, tuple[str, str, list[str]]] = {
    "postgres": ("dbapi.postgres:PostgresEngine", "postgres", ["airflow.providers.postgres"]),
    "mysql": ("dbapi.mysql:MySqlEngine", "mysql", ["pymysql", "airflow.providers.mysql"]),
    "mariadb": ("dbapi.mysql:MySqlEngine", "mysql", ["pymysql"]),
    "hiveserver2": ("dbapi.hive:HiveEngine", "hive", ["pyhive"]),
    "trino": ("dbapi.trino:TrinoEngine", "trino", ["airflow.providers.trino"]),
    "clickhouse": ("dbapi.clickhouse:ClickHouseEngine", "clickhouse", ["airflow.providers.clickhousedb"]),
    "spark": ("spark:SparkEngine", "spark", ["pyspark"]),
    "spark_connect": ("spark:SparkEngine", "spark-client", ["pyspark"]),
}
# These need only the provider that the connection's type comes from.
_CLOUD = {
    "snowflake": "dbapi.snowflake:SnowflakeEngine",
    "gcpbigquery": "bigquery:BigQueryEngine",
    "google_cloud_platform": "bigquery:BigQueryEngine",
    "databricks": "dbapi.databricks:DatabricksEngine",
    "redshift": "dbapi.redshift:RedshiftEngine",
    "athena": "dbapi.athena:AthenaEngine",
}
_GENERIC = "dbapi:DbApiEngine"
# Connection types that sqlglot knows by another name.
_DIALECTS = {"mssql": "tsql", "mariadb": "mysql", "gcpbigquery": "bigquery", "google_cloud_platform": "bigquery"}
_DIALECTS |= dict.fromkeys(("hive_cli", "hiveserver2"), "hive")
_DIALECTS |= dict.fromkeys(("spark_sql", "spark_connect"), "spark")


def dialect_name(conn_type: str) -> str | None:
    """The name of the SQL that this type of connection takes, if sqlglot knows it."""
    name = _DIALECTS.get(conn_type, conn_type)
    return name if sqlglot.Dialect.get(name) else None


def create_engine(
    dataset: Dataset, connection: Connection | None = None, file_system: Callable[[], Any] = lambda: None
) -> Engine:
    """A new engine for the rendered dataset. `file_system` makes the fsspec file system of its path, if remote."""
    if hasattr(type(dataset.frame), "sparkSession"):
        from airflow_dq.engines.spark import SparkEngine

        return SparkEngine(session=dataset.frame.sparkSession)  # type: ignore[union-attr]
    if connection is None:
        return _engine_class("spark")() if dataset.engine == "spark" else DuckDbEngine(None, file_system())
    kind = connection.conn_type
    if kind in ("spark", "spark_connect") and dataset.engine != "duckdb":
        return _engine_class(kind).from_connection(connection)
    if kind in CATALOG_TYPES and dataset.engine != "spark":
        return DuckDbEngine(catalog=connection)
    if dataset.engine != "spark" and (kind == "duckdb" or "://" in (dataset.path or "")):
        return DuckDbEngine(_duckdb_file(connection) if kind == "duckdb" else None, file_system())
    if dataset.engine is not None:
        raise MeasurementError(
            f"the connection '{dataset.conn_id}' is of type {kind}, which 'engine: {dataset.engine}' cannot use:"
            " leave one of them out"
        )
    engine = _engine_class(kind)
    return _generic(connection) if engine is _load(_GENERIC) else engine.from_connection(connection)


def _load(name: str) -> type[Engine]:
    return resolve_name(f"{__package__}.{name}")  # type: ignore[no-any-return]


def _engine_class(conn_type: str) -> type[Engine]:
    """The built-in engine, else that of an installed package, else the generic one."""
    if conn_type in _CLOUD:
        return _load(_CLOUD[conn_type])
    if conn_type not in _BUILT_IN:
        return next((each.load() for each in entry_points(group=ENTRY_POINT_GROUP, name=conn_type)), _load(_GENERIC))
    engine, extra, modules = _BUILT_IN[conn_type]
    if not any(map(_is_installed, modules)):
        raise MeasurementError(f"this engine needs an extra: pip install 'airflow-provider-dq[{extra}]'")
    return _load(engine)


def _is_installed(module: str) -> bool:
    if module.startswith("airflow."):  # `find_spec` would import Airflow.
        return any(distributions(name=f"apache-{module.replace('.', '-')}"))
    return find_spec(module) is not None


def _duckdb_file(connection: Connection) -> str:
    database = connection.host or connection.schema
    if not (database and Path(database).is_file()):
        raise MeasurementError(f"the host of the connection '{connection.conn_id}' must be a DuckDB file: {database}")
    return database


def _generic(connection: Connection) -> Engine:
    from airflow_dq.engines.dbapi import DbApiEngine

    hook, dialect = connection.hook(), dialect_name(connection.extra.get("dialect") or connection.conn_type)
    if dialect is None:
        what = f"the connection '{connection.conn_id}' is of type {connection.conn_type}"
        raise MeasurementError(f'{what}: name its SQL in the extra, as sqlglot does, like {{"dialect": "tsql"}}')
    return DbApiEngine(hook.get_conn, dialect, lambda table, schema: hook.inspector.get_columns(table, schema))
