"""Results over time, for the pages: a check's history, a dataset's heat map, and plain lists."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_dq.model.period import Period
from airflow_dq.store.dashboards.attempts import MARKS, Mark, read_marks
from airflow_dq.store.dashboards.browse import Dags, by_id, visible
from airflow_dq.store.database import Store
from airflow_dq.store.results import rows
from airflow_dq.store.results.precedence import COUNTS_LAST
from airflow_dq.store.results.rows import Stored
from airflow_dq.store.tables import FAILING, results, verdicts

r, v = results.c, verdicts.c


@dataclass(frozen=True)
class Grid:
    periods: list[Period]
    """Oldest first."""
    cells: dict[tuple[str, datetime], Mark]
    """By check and period."""
    rechecked: dict[str, Mark]
    """For the id of a cell's result, the failure of an earlier try that it replaced."""
    earlier: datetime | None
    """The period before these, if there is one."""


def heat_map(
    store: Store, dags: Dags, dataset: str, check_keys: Collection[str], periods: int, until: datetime | None
) -> Grid:
    # `+ ""` stops the database using the check's index, which it would read in full, instead of the dataset's.
    found_by = (r.dataset == dataset, (r.check_key + "").in_(check_keys))
    return _grid(store, dags, found_by, check_keys, periods, until)


def history(
    store: Store, dags: Dags, check_key: str, periods: int, until: datetime | None
) -> tuple[list[Stored], Grid]:
    """One result a period, oldest first."""
    grid = _grid(store, dags, (r.check_key == check_key,), [check_key], periods, until)
    ids = [grid.cells[check_key, period.start].id for period in grid.periods]
    return list(by_id(store, ids).values()), grid


def _grid(
    store: Store, dags: Dags, found_by: tuple[Any, ...], check_keys: Collection[str], count: int, until: datetime | None
) -> Grid:
    """A cell shows the result that counts. If several tasks ran the check, it shows the worst of theirs."""
    seen = [visible(r.dag_id + "", dags), *([r.period <= until] if until else [])]
    newest = sa.select(r.period).where(*found_by, *seen).group_by(r.period).order_by(r.period.desc())
    with store.connect() as connection:
        starts = connection.scalars(newest.limit(count + 1)).all()
        if not starts:
            return Grid([], {}, {}, None)
        query = MARKS.where(r.check_key.in_(check_keys), r.period >= starts[:count][-1], *seen)
        found = read_marks(connection, query.order_by(*COUNTS_LAST))
    last = {(mark.check_key, mark.start, _task(mark)): mark for mark in found}
    worst_last = sorted(last.values(), key=lambda mark: (bool(mark.instance), mark.level))
    cells = {(mark.check_key, mark.start): mark for mark in worst_last}
    # Another run of the task may have checked the period since, while the first one is still blocked.
    cells |= {(mark.check_key, mark.start): mark for mark in found if mark.blocking}
    rechecked = {
        cell.id: mark
        for mark in found
        if mark.level
        and (cell := cells[mark.check_key, mark.start]).instance
        and (cell.instance, cell.phase) == (mark.instance, mark.phase)
        and cell.try_number > mark.try_number
    }
    periods = [mark.period for mark in {mark.start: mark for mark in found}.values()]
    return Grid(periods, cells, rechecked, starts[count] if len(starts) > count else None)


def _task(mark: Mark) -> tuple[str, str] | None:
    return mark.instance and (mark.instance.dag_id, mark.instance.task_id)


def find(store: Store, dags: Dags, *, limit: int, offset: int = 0, **filters: Any) -> list[Stored]:
    with store.connect() as connection:
        return rows.stored(connection, connection.execute(_query(dags, **filters).limit(limit).offset(offset)))


def stream(store: Store, dags: Dags, **filters: Any) -> Iterator[Stored]:
    """All that `find` would give, a few at a time."""
    with store.connect() as connection:
        for batch in connection.execute(_query(dags, **filters).execution_options(yield_per=1000)).partitions():
            yield from rows.stored(connection, batch)


def _query(
    dags: Dags, *, failing: bool = False, since: datetime | None = None, until: datetime | None = None, **equal: str
) -> sa.Select[Any]:
    """Newest first, in the order of an index: by period within a dataset or a check, and else by time of recording."""
    columns = {**dict(r.items()), **{name: v[name] for name in ("dag_id", "run_id", "task_id")}}
    where = [visible(r.dag_id, dags), *(columns[name] == value for name, value in equal.items())]
    if failing:
        where.append(r.status.in_(FAILING))
    if since:
        where.append(r.period >= since)
    if until:
        where.append(r.period <= until)
    if equal.keys() & {"dataset", "check_key"}:
        order = [r.period.desc(), r.recorded_at.desc()]
    else:
        order = [(v.ended_at if "dag_id" in equal else r.recorded_at).desc()]
    return rows.SELECT.where(*where).order_by(*order, r.verdict_id, r.position)
