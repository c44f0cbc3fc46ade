"""The store's main class: it connects, records verdicts, and reads results back."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sa

from airflow_dq.model.boundary import best_effort
from airflow_dq.model.errors import StoreError
from airflow_dq.model.identity import digest
from airflow_dq.model.period import Period
from airflow_dq.model.result import Step, Verdict, now
from airflow_dq.model.secrets import describe
from airflow_dq.store import bulk, tables
from airflow_dq.store.engine import explain, is_refusal, open_engine, parse_url
from airflow_dq.store.results import evidence, history, holds, rows, summaries
from airflow_dq.store.results.rows import OverrideKind, Stored
from airflow_dq.store.spool import Spool
from airflow_dq.store.tables import batches, insert, upsert

T = TypeVar("T")
Columns = TypeVarTuple("Columns")
log = logging.getLogger(__name__)

# After a slow failure the store is not tried again for a while, so that a task waits only once.
_SLOW, _PAUSE = 3, 20
# One task records at most this many spooled verdicts. The next task continues with the rest.
_DELIVERIES = 100


class Store:
    """Connects on first use, and then creates or upgrades its tables.

    Making one never fails. A wrong address or a missing driver is a `StoreError` of each use, just as an outage is.
    `fallback` is the spool of a user who cannot write to `spool`.
    """

    def __init__(
        self, url: str | sa.URL | Callable[[], str | sa.URL], spool: Path | None = None, fallback: Path | None = None
    ) -> None:
        self.spool = Spool(spool, fallback) if spool else None
        self.problem: str | None = None
        """Why the last call of `keep` did not record its verdicts."""
        self._address = url
        self._engine: sa.Engine | None = None
        self._outage: tuple[float, str] = (0, "")

    @cached_property
    def url(self) -> sa.URL:
        with self._explained(None, opening=True):
            return parse_url(self._address() if callable(self._address) else self._address)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """For reading."""
        with self._explained(url := self.url, opening=True):
            self._engine = self._engine or open_engine(url)
            connection = self._engine.connect()
        with connection, self._explained(url, opening=False):
            yield connection

    @contextmanager
    def _explained(self, url: sa.URL | None, *, opening: bool) -> Iterator[None]:
        """Turn the store's own faults into `StoreError`. Once it is open, other errors are the caller's."""
        if time.monotonic() < self._outage[0]:
            raise StoreError(self._outage[1])
        started = time.monotonic()
        try:
            yield
        except Exception as error:  # A secrets backend, a driver or the file system may raise anything.
            if not opening and (not isinstance(error, sa.exc.DBAPIError) or is_refusal(error)):
                raise
            message = explain(error, url)
            if time.monotonic() - started > _SLOW:
                self._outage = (time.monotonic() + _PAUSE, message)
            raise StoreError(message) from None

    @contextmanager
    def begin(self) -> Iterator[sa.Connection]:
        """For writing: one transaction."""
        with self.connect() as connection:
            if connection.dialect.name == "sqlite":
                # A transaction that reads first would fail, not wait, on meeting another writer.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def read(self, query: sa.Select[*Columns] | sa.CompoundSelect[*Columns]) -> sa.Result[*Columns]:
        """Run one query and fetch all its rows."""
        with self.connect() as connection:
            return connection.execute(query).freeze()()

    def scalar(self, query: sa.Select[T]) -> T | None:
        return self.read(query).scalar()

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()

    def record(self, *verdicts: Verdict) -> None:
        """Record all the verdicts in one transaction. One that is already recorded is left unchanged."""
        if not verdicts:
            return
        with self.begin() as connection:
            ids = bulk.insert_missing(connection, tables.verdicts, list(map(rows.verdict_row, verdicts)))
            new = [verdict for verdict in verdicts if verdict.id in ids]
            found = [row for verdict in new for row in rows.result_rows(verdict)]
            key_of = cache(digest)
            texts = {key_of(text): text for row in found for text in row["sql"]}
            used = [{"key": key, "text": texts[key], "used_at": now()} for key in sorted(texts)]
            upsert(connection, tables.texts, used, keep=["text"])
            for row in found:
                row["sql"] = tuple(map(key_of, row["sql"]))
            bulk.insert(connection, tables.results, found)
            if steps := [row for verdict in new for row in rows.step_rows(verdict.id, verdict.steps)]:
                connection.execute(tables.steps.insert(), steps)
            summaries.update(connection, *new)
            for verdict in new:
                evidence.record(connection, verdict)

    def keep(self, *verdicts: Verdict) -> bool:
        """Record the verdicts and return True, or else write them to the spool and return False. Never raises."""
        try:
            self.record(*verdicts)
        except Exception as error:  # Even a verdict that the store refuses must not fail the task, or be lost.
            self.problem = describe(error)
            for verdict in verdicts:
                self._write_to_spool(verdict)
            return False
        self.problem = None
        self.catch_up()
        return True

    def _write_to_spool(self, verdict: Verdict) -> None:
        log.error("The results were not recorded: %s", self.problem)
        if self.spool:
            with best_effort("They could not be kept on disk either, so they are only in this log"):
                log.warning("They wait in %s, and will be recorded later", self.spool.put(verdict).parent)

    def catch_up(self, limit: int = _DELIVERIES) -> None:
        """`deliver` for use in a task: it does a limited amount of work, and never raises."""
        with best_effort("The results in the spool could not be recorded yet", logging.WARNING):
            self.deliver(limit)

    def standby(self, create: bool = False) -> "closing[Store] | None":
        """The SQLite store in the spool that holds alerts during an outage. None if there is none."""
        if self.spool and (path := self.spool.alerts_database(create=create)):
            return closing(Store(sa.URL.create("sqlite", database=str(path))))
        return None

    def deliver(self, limit: int | None = None) -> int:
        """Record the verdicts in this machine's spool, and return how many were recorded."""
        return self.spool.deliver(self.record, limit) if self.spool else 0

    def add_steps(self, verdict_id: str, *steps: Step) -> None:
        if steps:
            with self.begin() as connection:
                connection.execute(tables.steps.insert(), rows.step_rows(verdict_id, steps))

    def override(
        self,
        result_ids: Collection[str],
        who: str,
        reason: str,
        kind: OverrideKind = "override",
        at: datetime | None = None,
    ) -> None:
        """Record that a person accepts these results, or did so `at` an earlier time. The results are not changed."""
        if kind == "override" and not reason.strip():
            raise ValueError("an override needs a reason")
        if not result_ids:
            return
        note = {"kind": kind, "who": who, "reason": reason, "at": at or now()}
        with self.begin() as connection:
            statement = insert(connection, tables.overrides).on_conflict_do_nothing()
            connection.execute(statement, [{"result_id": each, **note} for each in sorted(result_ids)])
            (summaries.overridden if kind == "override" else summaries.tolerate)(connection, result_ids)

    def results(
        self,
        *,
        ids: Collection[str] | None = None,
        period: Period | datetime | None = None,
        since: datetime | None = None,
        limit: int | None = 1000,
        health: bool = True,
        **equal: str | int | None,
    ) -> list[Stored]:
        """Newest period first, then newest attempt. `equal` names columns of results or verdicts; None is any."""
        r = tables.results.c
        columns = rows.SELECT.selected_columns
        where: list[Any] = [columns[name] == value for name, value in equal.items() if value is not None]
        if equal.get("dag_id") is not None:
            where.append(tables.verdicts.c.dag_id == equal["dag_id"])
        if period is not None:
            where.append(r.period == (period.start if isinstance(period, Period) else period))
        if not health:  # Without the health monitor's results.
            where.append(tables.verdicts.c.origin != "health")
        if since is not None:
            where.append(r.period >= since)
        query = rows.SELECT.where(*where).order_by(r.period.desc(), r.recorded_at.desc(), r.position).limit(limit)
        queries = [query] if ids is None else [query.where(r.id.in_(batch)) for batch in batches(ids)]
        with self.connect() as connection:
            return rows.stored(connection, [row for each in queries for row in connection.execute(each)])

    def verdict(self, verdict_id: str) -> Verdict | None:
        in_order = rows.SELECT.where(tables.results.c.verdict_id == verdict_id).order_by(tables.results.c.position)
        with self.connect() as connection:
            found = rows.stored(connection, connection.execute(in_order))
            row = connection.execute(tables.verdicts.select().filter_by(id=verdict_id)).mappings().first()
            query = tables.steps.select().filter_by(verdict_id=verdict_id).order_by(tables.steps.c.id)
            steps = connection.execute(query).mappings().all()
        return rows.verdict_of(row, (each.result for each in found), steps) if row else None

    def blocking(self, dag_id: str, task_id: str, run_id: str, map_index: int = -1) -> list[Stored]:
        """The results that currently block a task instance."""
        instance = {"dag_id": dag_id, "task_id": task_id, "run_id": run_id, "map_index": map_index}
        ids = self.read(sa.select(holds.h.result_id).filter_by(**instance).where(holds.IN_FORCE)).scalars().all()
        return self.results(ids=ids, limit=None)

    def history(
        self,
        series_keys: Collection[str],
        since: datetime,
        before: datetime,
        lookups: Mapping[str, history.Lookup] | None = None,
    ) -> dict[str, dict[Period, history.RecordedReading]]:
        with self.connect() as connection:
            return history.readings(connection, series_keys, since, before, lookups)
