"""Since when a check has been failing. It is worked out from the results, whatever order they came in."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from airflow_dq.store.tables import FAILING, UtcTime, results, verdicts

_EARLIEST = sa.literal(datetime(1, 1, 2, tzinfo=UTC), UtcTime)


def _fails(table: sa.FromClause) -> sa.ColumnElement[bool]:
    return table.c.status.in_(FAILING) | (table.c.taken != "ignore")


def _task_id(table: sa.FromClause) -> sa.ColumnElement[Any]:
    own = verdicts.alias()
    return sa.select(own.c.task_id).where(own.c.id == table.c.verdict_id).correlate(table).scalar_subquery()


def _same_check(table: sa.FromClause) -> sa.ColumnElement[bool]:
    """Two tasks may give one check different ranges, so a pass in one says nothing about the other."""
    return sa.and_(
        table.c.check_key == results.c.check_key,
        table.c.phase == results.c.phase,
        table.c.dag_id.is_not_distinct_from(results.c.dag_id),
        _task_id(table).is_not_distinct_from(_task_id(results)),
    )


def _failing_since() -> sa.ColumnElement[Any]:
    passed, again, failed = results.alias(), results.alias(), results.alias()
    failed_again = sa.exists().where(
        _same_check(again), again.c.period == passed.c.period, again.c.recorded_at > passed.c.recorded_at, _fails(again)
    )
    last_pass = (
        sa.select(passed.c.period)
        .where(_same_check(passed), passed.c.period < results.c.period, passed.c.status == "passed", passed.c.final)
        .where(~failed_again.correlate(results, passed))
        .order_by(passed.c.period.desc())
        .limit(1)
    )
    after = sa.func.coalesce(last_pass.correlate(results).scalar_subquery(), _EARLIEST)
    first = sa.select(failed.c.period).where(_same_check(failed), failed.c.period > after, _fails(failed))
    first = first.order_by(failed.c.period).limit(1).correlate(results)
    return sa.case((_fails(results), first.scalar_subquery()))


FAILING_SINCE = _failing_since().label("failing_since")
"""For a row of `dq_results`, the first period of the run of failures that it is part of. NULL if it did not fail."""
