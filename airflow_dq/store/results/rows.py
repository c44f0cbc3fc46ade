"""Verdicts to rows of the tables, and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal

import sqlalchemy as sa

from airflow_dq.model.identity import Subject
from airflow_dq.model.period import Period, Phase
from airflow_dq.model.result import Result, Step, Verdict
from airflow_dq.model.run import TaskRef
from airflow_dq.store.results import holds
from airflow_dq.store.tables import batches, overrides, results, texts, verdicts

Row = Mapping[Any, Any]
OverrideKind = Literal["override", "false_alarm"]

_TASK = tuple(item.name for item in fields(TaskRef))
_NO_TASK = dict.fromkeys(_TASK)
_NOT_COPIED = ("subject", "period", "sql", "alerts", "evidence", "columns")
_COPIED = tuple(item.name for item in fields(Result) if item.name not in _NOT_COPIED)
_copied_values = attrgetter(*_COPIED)

SELECT = sa.select(results, *(verdicts.c[name] for name in _TASK if name != "dag_id")).join_from(
    results, verdicts, results.c.verdict_id == verdicts.c.id
)
"""What `stored` reads."""


@dataclass(frozen=True)
class RecordedOverride:
    kind: OverrideKind
    who: str
    reason: str
    at: datetime


@dataclass(frozen=True)
class Stored:
    """A result, with the verdict and task that recorded it, and its override if it has one."""

    result: Result
    verdict_id: str
    phase: Phase
    task: TaskRef | None
    recorded_at: datetime
    override: RecordedOverride | None = None
    blocking: bool = False
    """Its task is still blocked by it."""


def verdict_row(verdict: Verdict) -> dict[str, Any]:
    task = verdict.task
    return {
        "id": verdict.id,
        "phase": verdict.phase,
        "origin": verdict.origin,
        "blocked": verdict.blocked,
        "started_at": verdict.started_at,
        "ended_at": verdict.ended_at,
        **({name: getattr(task, name) for name in _TASK} if task else _NO_TASK),
        "alarmed": bool(verdict.alarms),
    }


def result_rows(verdict: Verdict) -> list[dict[str, Any]]:
    """Each row's `sql` still holds the statements, not yet the keys of `dq_texts`."""
    return [_row(verdict, position, result) for position, result in enumerate(verdict.results)]


def step_rows(verdict_id: str, steps: Iterable[Step]) -> list[dict[str, Any]]:
    return [{"verdict_id": verdict_id, "name": step.name, "note": step.note, "at": step.at} for step in steps]


def _row(verdict: Verdict, position: int, result: Result) -> dict[str, Any]:
    subject = result.subject
    row = {
        "verdict_id": verdict.id,
        "phase": verdict.phase,
        "dag_id": verdict.task and verdict.task.dag_id,
        "recorded_at": verdict.ended_at,
        "position": position,
        "namespace": subject.namespace,
        "dataset": subject.dataset,
        "segment": subject.segment,
        "timed": (subject.dag_id, subject.task_id, subject.map_index) if subject.dataset is None else None,
        "subject_key": subject.key,
        "check_key": result.check_key,
        "period": result.period.start,
        "grain": result.period.grain,
        "timezone": result.period.timezone,
        "sql": result.sql,
    }
    row.update(zip(_COPIED, _copied_values(result), strict=True))
    return row


def subject_of(row: Row) -> Subject:
    segment = tuple((key, value) for key, value in row["segment"])
    return Subject(row["dataset"], row["namespace"], segment, *(row["timed"] or ()))


def result_of(row: Row, sql: Iterable[str]) -> Result:
    period = Period(row["period"], row["grain"], row["timezone"])
    # A spool file or an export of an earlier release lacks the newer fields.
    copied = {name: row[name] for name in _COPIED if name in row}
    return Result(subject=subject_of(row), period=period, sql=tuple(sql), **copied)


def verdict_of(row: Row, found: Iterable[Result], steps: Iterable[Row]) -> Verdict:
    return Verdict(
        task=_task(row),
        results=tuple(found),
        steps=tuple(Step(step["name"], step["note"], step["at"]) for step in steps),
        **{name: row[name] for name in ("id", "phase", "origin", "started_at", "ended_at")},
    )


def stored(connection: sa.Connection, rows: Iterable[sa.Row[Any]]) -> list[Stored]:
    """Rows of `SELECT`, with their SQL, overrides and holds."""
    found: Sequence[Row] = [row._mapping for row in rows]
    sql: dict[str, str] = {}
    for keys in batches({key for row in found for key in row["sql"]}):
        sql |= {row.key: row.text for row in connection.execute(texts.select().where(texts.c.key.in_(keys)))}
    accepted: dict[str, Any] = {}
    for ids in batches(row["id"] for row in found if row["status"] != "passed"):
        # If a result has both an override and a false alarm, the override is shown.
        query = overrides.select().where(overrides.c.result_id.in_(ids)).order_by(overrides.c.kind)
        accepted |= {
            row.result_id: RecordedOverride(row.kind, row.who, row.reason, row.at) for row in connection.execute(query)
        }
    blocking = holds.blocking(connection, [row["id"] for row in found if row["taken"] == "block"])
    return [
        Stored(
            result_of(row, (sql[key] for key in row["sql"] if key in sql)),
            row["verdict_id"],
            row["phase"],
            _task(row),
            row["recorded_at"],
            accepted.get(row["id"]),
            row["id"] in blocking,
        )
        for row in found
    ]


def _task(row: Row) -> TaskRef | None:
    return TaskRef(*(row[name] for name in _TASK)) if row["dag_id"] else None
