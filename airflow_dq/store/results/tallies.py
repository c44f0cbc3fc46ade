"""How many checks passed and failed, by day and DAG. A check that is run again counts once, with its last outcome."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from airflow_dq.model.period import Period
from airflow_dq.model.result import Result, Verdict
from airflow_dq.store.results.holds import INSTANCE
from airflow_dq.store.tables import FAILING, batches, insert, metadata, results, verdicts

r, v = results.c, verdicts.c

tallies = sa.Table(
    "dq_tallies",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("dag_id", sa.Text, primary_key=True),
    sa.Column("passed", sa.BigInteger, nullable=False),
    sa.Column("failed", sa.BigInteger, nullable=False),
    sa.Index("dq_tallies_dag", "dag_id", "day"),
)


def only_timed(result: Result) -> bool:
    """A managed task records its timings under checks that cannot fail. They must not count as passed checks."""
    return result.subject.dataset is None and result.action == "ignore" and result.max is None and result.min == 0


ONLY_TIMED = sa.and_(r.dataset.is_(None), r.action == "ignore", r.max.is_(None), r.min == 0)


class _Evaluation(NamedTuple):
    key: tuple[Any, ...]
    """The same for each attempt: the task instance, the phase, the check and the period."""
    at: datetime
    day: date
    passed: bool


def update(connection: sa.Connection, oldest_first: Sequence[Verdict]) -> None:
    counted = {each.key: each for each in sorted(_earlier(connection, oldest_first), key=lambda each: each.at)}
    days: dict[tuple[date, str], Counter[bool]] = defaultdict(Counter)
    for verdict in oldest_first:
        dag_id = verdict.task.dag_id if verdict.task else ""
        for result in filter(_counts, verdict.results):
            day, passed = result.period.local.date(), result.status == "passed"
            if verdict.origin == "health":
                # The health monitor never repeats itself: each of its results is a new finding.
                days[day, dag_id][passed] += 1
                continue
            instance = (getattr(verdict.task, name, None) for name in INSTANCE)
            key = (*instance, verdict.phase, result.check_key, result.period.start)
            new = _Evaluation(key, verdict.ended_at, day, passed)
            if old := counted.get(new.key):
                if old.at > new.at:
                    continue
                days[old.day, dag_id][old.passed] -= 1
            days[new.day, dag_id][new.passed] += 1
            counted[new.key] = new
    rows = [
        {"day": day, "dag_id": dag, "passed": n[True], "failed": n[False]} for (day, dag), n in sorted(days.items())
    ]
    if rows:
        statement = insert(connection, tallies)
        sums = {name: tallies.c[name] + statement.excluded[name] for name in ("passed", "failed")}
        connection.execute(statement.on_conflict_do_update(index_elements=["day", "dag_id"], set_=sums), rows)


def _counts(result: Result) -> bool:
    """A running task that is still in time has not passed yet."""
    return (result.status in FAILING or (result.status == "passed" and result.final)) and not only_timed(result)


def _earlier(connection: sa.Connection, new: Sequence[Verdict]) -> Iterator[_Evaluation]:
    """What was counted before for the checks and periods of these verdicts."""
    own = {verdict.id for verdict in new}
    found = [result for verdict in new if verdict.origin != "health" for result in verdict.results]
    if not found:
        return
    starts = [result.period.start for result in found]
    key = (*(v[name] for name in INSTANCE), r.phase, r.check_key, r.period)
    query = sa.select(*key, r.verdict_id, r.recorded_at, r.grain, r.timezone, r.status)
    query = query.join_from(results, verdicts, r.verdict_id == v.id).where(r.period.between(min(starts), max(starts)))
    query = query.where(r.status.in_(FAILING) | ((r.status == "passed") & r.final))
    for keys in batches({result.check_key for result in found}):
        for row in connection.execute(query.where(r.check_key.in_(keys))):
            if row.verdict_id not in own:
                day = Period(row.period, row.grain, row.timezone).local.date()
                yield _Evaluation(row[: len(key)], row.recorded_at, day, row.status == "passed")
