"""Turns the aggregates that metrics declared into as few queries as can be, and keeps their failures apart."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from airflow_dq.model.errors import Cancelled, ConnectionFault, MeasurementError
from airflow_dq.model.numbers import from_driver
from airflow_dq.model.table import Aggregate, Duplicates
from airflow_dq.runner.measure.multi_period import PeriodGroups
from airflow_dq.runner.measure.table import PeriodTable
from airflow_dq.sql.builder import fill

MAX_SEGMENTS = 1000
LEAST_HASHED = 1_000_000
"""Fewer values of one column are grouped too quickly for a second way to pay."""
_EXTRA_ROWS, _REPEATED_KEYS = "coalesce(sum(n - 1), 0)", "count(IF(n > 1, 1, NULL))"

Cell = tuple[int, tuple[str | None, ...]]
"""A period's number in the span, and the values of the `by` columns."""


class TooManySegments(MeasurementError):
    pass


@dataclass
class Answer:
    values: dict[Cell, Any] = field(default_factory=dict)
    absent: Any = None
    """The value in a cell that has no rows."""
    sql: tuple[str, ...] = ()
    seconds: float = 0.0
    error: MeasurementError | None = None


Answers = Mapping[Aggregate | Duplicates, Answer]


class Scans:
    def __init__(self, table: PeriodTable, span: PeriodGroups, by: Sequence[str]) -> None:
        self._table, self._span = table, span
        self._by = [table.segment_key(name) for name in by]
        self._groups = [*span.keys, *self._by]
        self._answers: dict[Aggregate | Duplicates, Answer] = {}
        self._count = Aggregate(fill("count(*)", {}))

    def run(self, needs: Iterable[Aggregate | Duplicates], known: Answers | None = None) -> Answers:
        """The answers to the needs that are not `known` already."""
        known = known or {}
        wanted = [need for need in dict.fromkeys(needs) if need not in known]
        aggregates = [need for need in wanted if isinstance(need, Aggregate)]
        self._scan(each for each in aggregates if not each.keys)  # These count the rows that the keys have.
        grouped_anyway = {(each.keys, each.filter) for each in aggregates}
        grouped = {
            need: Aggregate(fill(_REPEATED_KEYS if need.distinct else _EXTRA_ROWS, {}), need.keys, need.filter)
            for need in wanted
            if isinstance(need, Duplicates)
            and ((need.keys, need.filter) in grouped_anyway or not self._proves_unique(need, known))
        }
        self._scan(each for each in dict.fromkeys((*aggregates, *grouped.values())) if each.keys)
        for need, aggregate in grouped.items():
            self._answers[need] = self._answers[aggregate]
            self._answers[need].absent = 0
        return self._answers

    def _scan(self, needs: Iterable[Aggregate]) -> None:
        scans: dict[tuple[Any, ...], list[Aggregate]] = defaultdict(list)
        for need in needs:
            scans[need.keys, need.filter].append(need)
        for aggregates in scans.values():
            size = self._table.engine.max_aggregates
            for start in range(0, len(aggregates), size):
                self._isolate(aggregates[start : start + size])

    def _proves_unique(self, need: Duplicates, known: Answers) -> bool:
        """Most keys are unique, which an engine may be able to show without grouping them."""
        count = need.rows and (known.get(need.rows) or self._answers.get(need.rows))
        if count and count.error:
            return False
        # With several keys for a period, the scan also reads combinations that are of no period, and are not counted.
        at_most = sum(count.values.values()) if count and len(self._span.keys) < 2 else math.inf
        if len(need.keys) == 1 and at_most < LEAST_HASHED:
            return False
        table, started = self._table, time.monotonic()
        logged = len(table.log)
        keys = [key.as_(f"k{at}") for at, key in enumerate((*self._groups, *need.keys))]
        answer = Answer(absent=0)
        try:
            if not table.engine.proves_unique(table, table.scan(keys, *self._span.filters, need.filter), at_most):
                return False
        except Cancelled as error:
            answer.error = error
        except MeasurementError:  # Not every type or server has a hash. After a connection fault, grouping retries.
            return False
        answer.sql, answer.seconds = tuple(table.log[logged:]), time.monotonic() - started
        self._answers[need] = answer
        return True

    def _isolate(self, aggregates: list[Aggregate]) -> None:
        """One broken aggregate fails its whole query, so the query is halved until the others have their values."""
        try:
            sql = self._table.engine.sql(self._query(aggregates))
        except MeasurementError as error:
            # Finding the ones that cannot be translated needs no scan.
            valid = [each for each in aggregates if self._can_translate(each)]
            if 0 < len(valid) < len(aggregates):
                self._isolate(valid)
            else:
                self._answers |= {each: Answer(error=error) for each in valid}
            return
        failure = self._fetch(aggregates, sql)
        if (
            failure is None
            or len(aggregates) == 1
            or isinstance(failure, Cancelled | ConnectionFault | TooManySegments)
        ):
            return
        if self._count not in self._answers or self._answers[self._count].sql == (sql,):
            self._isolate([self._count])
        if self._answers[self._count].error is None:
            rest = [each for each in aggregates if each != self._count]
            for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
                self._isolate(half)

    def _can_translate(self, aggregate: Aggregate) -> bool:
        try:
            self._table.engine.sql(self._query([aggregate]))
        except MeasurementError as error:
            self._answers[aggregate] = Answer(error=error)
            return False
        return True

    def _fetch(self, aggregates: list[Aggregate], sql: str) -> MeasurementError | None:
        started, failure = time.monotonic(), None
        cells: dict[Cell, Sequence[Any]] = {}
        try:
            cells = self._cells(self._table.source.fetch(sql, self._most_rows + 1))
        except MeasurementError as error:
            failure = error
        seconds = time.monotonic() - started
        for at, each in enumerate(aggregates):
            counts = isinstance(each.expression, exp.Count) or "count" in each.expression.name.lower()
            values = {cell: row[at] for cell, row in cells.items()}
            if isinstance(each.expression, exp.Count):  # Where it is a DECIMAL, drivers differ in what they give.
                values = {cell: int(from_driver(value)) for cell, value in values.items()}
            self._answers[each] = Answer(values, 0 if counts else None, (sql,), seconds, failure)
        return failure

    @property
    def _most_rows(self) -> int:
        return (MAX_SEGMENTS if self._by else 1) * max(len(self._span.values), 1)

    def _cells(self, rows: list[tuple[Any, ...]]) -> dict[Cell, Sequence[Any]]:
        if not self._groups:
            return {(0, ()): rows[0]}
        if len(rows) > self._most_rows:
            raise TooManySegments(f"'by' gives more than {MAX_SEGMENTS:,} segments: use columns with fewer values")
        width = 1 + len(self._by)
        cells: dict[Cell, Sequence[Any]] = {(row[0], tuple(row[1:width])): row[width:] for row in rows}
        if len(cells) < len(rows):
            raise TooManySegments(
                "two values of a 'by' or partition column are written alike, so they cannot be told apart"
            )
        return cells

    def _query(self, aggregates: list[Aggregate]) -> exp.Select:
        keys, condition = aggregates[0].keys, aggregates[0].filter
        groups = [key.as_(f"g{at}") for at, key in enumerate(self._groups)]
        names = [exp.column(f"g{at}") for at in range(len(groups))]
        values = [each.expression.as_(f"m{at}") for at, each in enumerate(aggregates)]
        if keys:
            inner = [*groups, *(key.as_(f"k{at}") for at, key in enumerate(keys)), self._count.expression.as_("n")]
            counted = self._table.scan(inner, *self._span.filters, condition).group_by(*self._groups, *keys)
            query = exp.select(*names, *values).from_(counted.subquery("counted", copy=False), copy=False)
            query.group_by(*(name.copy() for name in names), copy=False)
        else:
            query = self._table.scan([*groups, *values], *self._span.filters, condition)
            query.group_by(*(key.copy() for key in self._groups), copy=False)
        if not groups:
            return query
        dates = len(self._span.keys)
        period = self._span.index(names[:dates]) if dates else exp.Literal.number(0)
        segment = [fill(f"CAST(:key AS STRING) AS s{at}", {"key": name}) for at, name in enumerate(names[dates:])]
        outer = exp.select(period.as_("p"), *segment, *(exp.column(each.alias) for each in values))
        outer.from_(query.subquery("cells", copy=False), copy=False)
        if dates > 1:
            # Each key is among its own values, but the combination may be of no period.
            outer.where(fill(":period IS NOT NULL", {"period": period}), copy=False)
        return outer.limit(self._most_rows + 1, copy=False)
