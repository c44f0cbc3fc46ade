"""Small tables that hold the current state, so that no page has to read every result.

They change in the transaction that records a verdict. A writer first locks the `dq_standings` rows that it will
change, in a fixed order, so that writers neither deadlock nor overwrite each other's counts.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import IntEnum
from itertools import filterfalse
from typing import Any

import sqlalchemy as sa

from airflow_dq.model.check import Action, Status
from airflow_dq.model.identity import text_digest
from airflow_dq.model.period import Period
from airflow_dq.model.result import Result, Verdict
from airflow_dq.store import bulk
from airflow_dq.store.results import holds, precedence, tallies
from airflow_dq.store.results.tallies import only_timed
from airflow_dq.store.tables import FAILING, KEY, UtcTime, batches, metadata

Row = dict[str, Any]


class Severity(IntEnum):
    FINE = 0
    TOLERATED = 1
    """Failing, but ignored or overridden."""
    ALARM = 2
    BLOCKED = 3


# One row for each dataset and task that checks it, and for each timed task (whose dataset is ""). A missing DAG, task
# or namespace is "" too, so that the columns compare and group alike on every database.
standings = sa.Table(
    "dq_standings",
    metadata,
    sa.Column("key", KEY, primary_key=True),
    sa.Column("namespace", sa.Text, nullable=False),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("dag_id", sa.Text, nullable=False),
    sa.Column("task_id", sa.Text, nullable=False),
    sa.Column("monitored", sa.Boolean, nullable=False),
    sa.Column("checks", sa.Integer, nullable=False),
    sa.Column("alarms", sa.Integer, nullable=False),
    # Of the newest results, those that blocked when they were recorded. `dq_holds` has what is blocked now.
    sa.Column("blocks", sa.Integer, nullable=False),
    sa.Column("checked_at", UtcTime),
    sa.Index("dq_standings_dataset", "dataset", "namespace"),
    sa.Index("dq_standings_dag", "dag_id"),
    info={"expires": "checked_at"},
)

# The newest result of each check, for each row of `dq_standings`.
latest = sa.Table(
    "dq_latest",
    metadata,
    sa.Column("standing", KEY, primary_key=True),
    sa.Column("check_key", KEY, primary_key=True),
    sa.Column("result_id", KEY, nullable=False),
    sa.Column("level", sa.Integer, nullable=False),
    sa.Column("cohort", KEY, nullable=False),
    sa.Column("post", sa.Boolean, nullable=False),
    sa.Column("period", UtcTime, nullable=False),
    sa.Column("checked_at", UtcTime, nullable=False),
    sa.Index("dq_latest_level", "level", "checked_at"),
    sa.Index("dq_latest_result", "result_id"),
    info={"expires": "checked_at"},
)


def update(connection: sa.Connection, *new: Verdict) -> None:
    """Add verdicts that were just recorded. Call it once per transaction, to keep the order of locks."""
    ordered = sorted(new, key=lambda verdict: verdict.ended_at)
    arrivals: dict[str, list[tuple[Verdict, Result]]] = defaultdict(list)
    rows: dict[str, Row] = {}
    for verdict in ordered:
        for result in filterfalse(only_timed, verdict.results):
            row = _summary_row(verdict, result)
            rows[row["key"]] = row
            arrivals[row["key"]].append((verdict, result))
    outdated: dict[str, dict[str, Period]] = defaultdict(dict)
    for other, key in _related_rows(connection, rows):
        rows.setdefault(other["key"], other)
        for _, result in arrivals[key]:
            # Another task may merely be slower than this one, so it is given a period's grace.
            keep_from = result.period.previous() if other["dag_id"] else result.period.next()
            outdated[other["key"]][result.check_key] = keep_from
    for keys in batches(sorted(rows)):
        inserted = bulk.insert_or_lock(connection, standings, [rows[key] for key in keys])
        before = _latest(connection, keys)
        after = {key: _merge(key, before[key], arrivals[key], outdated.get(key, {})) for key in keys}
        changed = [row for key in keys for check, row in after[key].items() if row is not before[key].get(check)]
        bulk.upsert(connection, latest, changed)
        for key in keys:
            if gone := before[key].keys() - after[key].keys():
                for checks in batches(sorted(gone)):
                    connection.execute(latest.delete().where(latest.c.standing == key, latest.c.check_key.in_(checks)))
        _count(connection, after, {key: rows[key] for key in inserted})
    holds.update(connection, ordered)
    tallies.update(connection, ordered)


def overridden(connection: sa.Connection, result_ids: Collection[str]) -> None:
    tolerate(connection, result_ids)
    holds.remove(connection, result_ids)


def tolerate(connection: sa.Connection, result_ids: Collection[str]) -> None:
    """Stop counting these results as alarms or blocks."""
    groups = list(batches(sorted(result_ids)))
    owners = (sa.select(latest.c.standing).where(latest.c.result_id.in_(ids)) for ids in groups)
    keys = sorted({key for query in owners for key in connection.scalars(query)})
    for key in keys:
        connection.execute(standings.update().where(standings.c.key == key).values(checks=standings.c.checks))
    for ids in groups:
        accepted = latest.update().where(latest.c.result_id.in_(ids), latest.c.level > int(Severity.TOLERATED))
        connection.execute(accepted.values(level=int(Severity.TOLERATED)))
    for batch in batches(keys):
        _count(connection, _latest(connection, batch), {})


def level(status: Status, taken: Action, accepted: bool = False) -> Severity:
    if taken != "ignore" and not accepted:
        return Severity.BLOCKED if taken == "block" else Severity.ALARM
    return Severity.TOLERATED if status in FAILING or taken != "ignore" else Severity.FINE


def _summary_row(verdict: Verdict, result: Result) -> Row:
    subject = result.subject
    row: Row = {
        "namespace": subject.namespace or "",
        "dataset": subject.dataset or "",
        "dag_id": verdict.task.dag_id if verdict.task else "",
        "task_id": verdict.task.task_id if verdict.task else "",
        "monitored": verdict.origin == "health",
    }
    # These are the counts of most datasets that the health monitor finds, so their new rows need no update.
    counts = {"checks": 1, "alarms": 0, "blocks": 0, "checked_at": verdict.ended_at}
    return {**row, **counts, "key": text_digest(row, subject.task_id)}


def _related_rows(connection: sa.Connection, rows: dict[str, Row]) -> list[tuple[Row, str]]:
    """For each task's summary row, the other rows of its dataset that are in the same DAG or in no DAG.

    A check that was run by hand, or by a task since renamed, is outdated by the task that runs it now.
    """
    own: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows.values():
        if row["dag_id"] and row["dataset"] and not row["monitored"]:
            own[row["dataset"], row["namespace"]].append(row)
    return [
        (dict(other), row["key"])
        for names in batches({name for name, _ in own})
        for other in connection.execute(standings.select().where(standings.c.dataset.in_(names))).mappings()
        for row in own.get((other["dataset"], other["namespace"]), ())
        if other["key"] != row["key"] and other["dag_id"] in ("", row["dag_id"]) and not other["monitored"]
    ]


def _latest(connection: sa.Connection, keys: Sequence[str]) -> dict[str, dict[str, Row]]:
    found: dict[str, dict[str, Row]] = {key: {} for key in keys}
    query, names = latest.select().where(bulk.among(connection, latest.c.standing, keys)), latest.c.keys()
    for values in connection.execute(query).all():
        row = dict(zip(names, values, strict=True))
        found[row["standing"]][row["check_key"]] = row
    return found


def _merge(
    standing: str, known: dict[str, Row], arrivals: list[tuple[Verdict, Result]], outdated: dict[str, Period]
) -> dict[str, Row]:
    merged = {key: row for key, row in known.items() if key not in outdated or row["period"] >= outdated[key].start}
    last_periods = {}
    for verdict, result in arrivals:
        check_key = result.check_key
        old = merged.get(check_key)
        rank = precedence.rank(result.period.start, verdict.phase, verdict.ended_at)
        # A skipped check says nothing new, so it does not end an alarm, unless it is switched off.
        says_nothing = result.status == "skipped" and not result.detail.get("off")
        if old and (rank < (old["period"], old["post"], old["checked_at"]) or says_nothing):
            continue
        # The checks that are run together.
        cohort = text_digest(verdict.phase, result.family_key or result.subject.key)
        merged[check_key] = {
            "standing": standing,
            "check_key": check_key,
            "result_id": result.id,
            "level": int(level(result.status, result.taken)),
            "cohort": cohort,
            "post": rank[1],
            "period": rank[0],
            "checked_at": verdict.ended_at,
        }
        if verdict.origin == "task":
            last_periods[cohort] = result.period
    if not last_periods:
        return merged
    # A check that its task has not run for two periods was removed, and must not stay an open alarm.
    cutoffs = {cohort: period.previous().start for cohort, period in last_periods.items()}
    return {key: row for key, row in merged.items() if row["period"] >= cutoffs.get(row["cohort"], row["period"])}


def _count(connection: sa.Connection, checks: dict[str, dict[str, Row]], stored: dict[str, Row]) -> None:
    """`stored` has the rows of `dq_standings` whose present values are known."""
    changed = []
    for key, rows in checks.items():
        if rows:
            levels = [row["level"] for row in rows.values()]
            counts = {
                "key": key,
                "checks": len(rows),
                "alarms": levels.count(Severity.ALARM),
                "blocks": levels.count(Severity.BLOCKED),
                "checked_at": max([row["checked_at"] for row in rows.values()]),
            }
            if key not in stored or not counts.items() <= stored[key].items():
                changed.append(counts)
    bulk.update(connection, standings.c.key, changed)
    if empty := [key for key, rows in checks.items() if not rows]:
        connection.execute(standings.delete().where(standings.c.key.in_(empty)))
