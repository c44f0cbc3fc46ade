"""The tables of results, and the column types that all of the store's tables use."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

from airflow_dq.model import numbers
from airflow_dq.model.formatting import to_json

T = TypeVar("T")

metadata = sa.MetaData()
KEY = sa.String(32)
FAILING = ("failed", "no_data", "error")
"""The statuses of a result that fails."""


class UtcTime(sa.TypeDecorator[datetime]):
    """An instant. SQLite keeps no zone, so both databases are given UTC without one."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and datetime.combine((utc := value.astimezone(UTC)).date(), utc.time())

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Exact(sa.TypeDecorator[numbers.Number]):
    """A number as text: no numeric type of both databases holds 38 digits and infinity."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: numbers.Number | None, dialect: sa.Dialect) -> str | None:
        return numbers.dump(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> numbers.Number | None:
        return numbers.load(value)


class Json(sa.TypeDecorator[Any]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else to_json(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else _DECODER.decode(value)


def _fraction(text: str) -> float | Decimal:
    return float(text) if len(text) < 17 or Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


_DECODER = json.JSONDecoder(parse_float=_fraction)

verdicts = sa.Table(
    "dq_verdicts",
    metadata,
    sa.Column("id", KEY, primary_key=True),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("dag_id", sa.Text),
    sa.Column("task_id", sa.Text),
    sa.Column("run_id", sa.Text),
    sa.Column("map_index", sa.Integer),
    sa.Column("try_number", sa.Integer),
    sa.Column("blocked", sa.Boolean, nullable=False),
    sa.Column("alarmed", sa.Boolean, nullable=False),
    sa.Column("started_at", UtcTime, nullable=False),
    sa.Column("ended_at", UtcTime, nullable=False),
    sa.Index("dq_verdicts_run", "dag_id", "run_id", "task_id"),
    sa.Index("dq_verdicts_time", "dag_id", "ended_at"),
)

results = sa.Table(
    "dq_results",
    metadata,
    sa.Column("id", KEY, primary_key=True),
    sa.Column("verdict_id", KEY, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    # Copied from the verdict, so that history and access rules need no join.
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("dag_id", sa.Text),
    sa.Column("recorded_at", UtcTime, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("namespace", sa.Text),
    sa.Column("dataset", sa.Text),
    sa.Column("segment", Json, nullable=False),
    # The DAG, task and map index whose clock a timing check read.
    sa.Column("timed", Json),
    sa.Column("subject_key", KEY, nullable=False),
    sa.Column("check_key", KEY, nullable=False),
    sa.Column("series_key", KEY, nullable=False),
    sa.Column("family_key", KEY),
    sa.Column("period", UtcTime, nullable=False),
    sa.Column("grain", sa.Text, nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("taken", sa.Text, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    *(sa.Column(name, Exact) for name in ("value", "baseline", "evaluated", "min", "max", "band_min", "band_max")),
    sa.Column("unit", sa.Text, nullable=False),
    sa.Column("evaluated_unit", sa.Text, nullable=False),
    sa.Column("rows", sa.BigInteger),
    sa.Column("final", sa.Boolean, nullable=False),
    sa.Column("definition", Json, nullable=False),
    sa.Column("detail", Json, nullable=False),
    # Keys of `texts`.
    sa.Column("sql", Json, nullable=False),
    sa.Column("seconds", sa.Float, nullable=False),
    sa.Column("measured_from", sa.Text),
    sa.Index("dq_results_verdict", "verdict_id"),
    sa.Index("dq_results_series", "series_key", "period"),
    sa.Index("dq_results_check", "check_key", "period"),
    sa.Index("dq_results_dataset", "dataset", "period"),
    sa.Index("dq_results_time", "recorded_at"),
)


def _partial(name: str, where: str, *columns: str) -> None:
    # The migrations give PostgreSQL's index the same condition. Naming it here would import that dialect on SQLite too.
    sa.Index(name, *(results.c[each] for each in columns), sqlite_where=sa.text(where))


_partial("dq_results_family", "family_key IS NOT NULL", "family_key", "period")
_partial("dq_results_blocks", "taken = 'block'", "subject_key", "period")

steps = sa.Table(
    "dq_steps",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("verdict_id", KEY, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("note", sa.Text, nullable=False),
    sa.Column("at", UtcTime, nullable=False),
    sa.Index("dq_steps_verdict", "verdict_id"),
)

overrides = sa.Table(
    "dq_overrides",
    metadata,
    sa.Column("result_id", KEY, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("who", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("at", UtcTime, nullable=False),
)

# One scan serves many results, so its SQL is kept once.
texts = sa.Table(
    "dq_texts",
    metadata,
    sa.Column("key", KEY, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("used_at", UtcTime, nullable=False),
)


def insert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return dialect_insert(connection.dialect.name, table)


def dialect_insert(dialect: str, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


def upsert(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]], keep: Collection[str] = ()
) -> None:
    """Insert the rows. Where the primary key exists already, update all the given columns except those in `keep`."""
    if rows:
        connection.execute(or_update(insert(connection, table), rows[0].keys() - keep), rows)


def or_update(statement: Any, names: Collection[str], where: sa.ColumnElement[bool] | None = None) -> Any:
    """The INSERT, changed to update these columns where the primary key exists already."""
    table = statement.table
    new = {each.name: statement.excluded[each.name] for each in table.c if each.name in names and not each.primary_key}
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=new, where=where)


def matching(table: sa.FromClause, equal: Mapping[str, Any]) -> list[sa.ColumnElement[bool]]:
    """A condition for each column that `equal` gives a value. None matches any value."""
    return [table.c[name] == value for name, value in equal.items() if value is not None]


def batches(items: Iterable[T], size: int = 1000) -> Iterator[list[T]]:
    """Split the items into lists that fit any database's limit on parameters."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
