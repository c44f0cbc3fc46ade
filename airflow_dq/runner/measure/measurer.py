"""Measures a dataset's metrics, for one run or many, with the scans shared among them all."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from airflow_dq import metrics
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.definition import changed
from airflow_dq.model.errors import ConnectionFault, MeasurementError, Missing
from airflow_dq.model.evidence import Faults
from airflow_dq.model.metric import DataMetric, Measurement
from airflow_dq.model.numbers import as_number, simplest
from airflow_dq.model.run import Run
from airflow_dq.model.secrets import describe
from airflow_dq.model.snapshot import Snapshot
from airflow_dq.model.table import Aggregate, Duplicates, Need, Query
from airflow_dq.runner.measure.multi_period import PeriodGroups, group_periods
from airflow_dq.runner.measure.scans import MAX_SEGMENTS, Answer, Scans, TooManySegments
from airflow_dq.runner.measure.sources import Sources
from airflow_dq.runner.measure.table import PeriodTable
from airflow_dq.runner.templates import Renderer
from airflow_dq.store.database import Store

Segment = tuple[tuple[str, str | None], ...]
Measured = dict[Segment, Measurement]
"""By the values of the `by` columns. The empty segment stands for the whole, where there is no other."""
Previous = Callable[["Item", Segment, Run], Mapping[str, Any] | None]

NO_ROWS = Measurement(None, "no rows", rows=0)
_NO_SUCH_TABLE = re.compile(r"(?i)not.found|does(n't| not) exist|no such table")


@dataclass(frozen=True, eq=False)
class Item:
    metric: DataMetric
    by: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Job:
    """One item in one run."""

    item: Item
    metric: DataMetric
    """The item's metric, rendered."""
    table: PeriodTable
    into: Measured
    nested: bool = False
    """Whether the metric is an argument of another."""


@dataclass(frozen=True)
class Batch:
    """The items of one run, rendered. One that could not be rendered has an error in `measured`, and no job."""

    run: Run
    measured: dict[Item, Measured]
    jobs: dict[Item, _Job]


@dataclass(frozen=True)
class Plan:
    """What the jobs need of one table. Those with the same `by` columns share their scans."""

    table: PeriodTable
    periods: tuple[PeriodGroups, list[int]] | None
    """For a scan of many periods: their groups, and the group of each run."""
    needs: dict[tuple[str, ...], list[tuple[list[_Job], dict[str, Need]]]] = field(default_factory=dict)

    def fail(self, jobs: list[_Job], error: Exception) -> None:
        """What fails for many periods together is left to be tried for each alone, unless the engine is down."""
        if self.periods is None or isinstance(error, ConnectionFault):
            for job in jobs:
                job.into[()] = failure(error)


def failure(error: Exception) -> Measurement:
    text = describe(error)
    absent = isinstance(error, Missing) or (type(error) is MeasurementError and bool(_NO_SUCH_TABLE.search(text)))
    return Measurement(None, text, "error", absent=absent)


class Measurer:
    """Metrics and drivers may be third-party code. Whatever one raises becomes the `error` of its own checks."""

    def __init__(
        self, sources: Sources, dataset: Dataset, previous: Previous | None = None, store: Store | None = None
    ) -> None:
        """With a `store`, the partial results of files are kept in it."""
        self._sources, self._dataset, self._previous, self._store = sources, dataset, previous, store
        self.scanned: PeriodTable | None = None
        """The last period that was measured alone."""
        self.snapshot: Snapshot | None = None
        """What the last scan read, if the dataset is a Delta or Iceberg table."""

    def measure(self, runs: Sequence[Run], items: Sequence[Item]) -> list[dict[Item, Measured]]:
        """Render, plan and scan for each run, oldest first, sharing scans between runs where that is possible."""
        batches = [self.render(run, items) for run in runs]
        if len(runs) > 1:
            self._together([batch.jobs for batch in batches])
        for batch in batches:
            if plan := self.plan(batch):
                self.scan(plan)
        return [batch.measured for batch in batches]

    def render(self, run: Run, items: Sequence[Item]) -> Batch:
        batch, renderer, table = Batch(run, {item: {} for item in items}, {}), Renderer(run, self._dataset), None
        for item, into in batch.measured.items():
            try:
                table = table or self.table(run)
                batch.jobs[item] = _Job(item, renderer.metric(item.metric), table, into)
            except Exception as error:  # A third party's metric may not survive being copied.
                into[()] = failure(error)
        return batch

    def plan(self, batch: Batch) -> Plan | None:
        """None if everything in the batch has its measurement already."""
        if not (pending := [job for job in batch.jobs.values() if not job.into]):
            return None
        self.scanned = pending[0].table
        return self._plan(self.scanned, None, [[job] for job in pending])

    def measure_within(self, table: PeriodTable, metric: DataMetric) -> Measurement:
        """Measure a metric that is an argument of another, and so is rendered already and has no history."""
        job, inner = _Job(Item(metric), metric, table, {}, nested=True), Measurer(self._sources, table.written)
        inner.scan(inner._plan(table, None, [[job]]))
        return job.into[()]

    def failed_keys(self, table: PeriodTable, metric: DataMetric) -> Faults:
        from airflow_dq.runner.measure.failed_rows import gather

        return gather(table, metric)

    def table(self, run: Run, metric: DataMetric | None = None) -> PeriodTable:
        return replace(PeriodTable.of(self._sources, self._dataset, run, metric), measurer=self)

    def fingerprint(self, run: Run, item: Item) -> str | None:
        """The same for two runs in which the item would measure the same thing. None if it cannot be rendered."""
        renderer = Renderer(run, self._dataset)
        try:
            metric = renderer.metric(item.metric)
            dataset = metric.reads_dataset and renderer.dataset(self._dataset)
            return repr((metric, dataset, metric.reads_period and run.period(self._dataset)))
        except MeasurementError:
            return None

    def is_dated(self, run: Run, item: Item) -> bool:
        """Whether the item reads other rows in another period. True if that cannot be told."""
        period, today = run.period(self._dataset), self.fingerprint(run, item)
        # Between them, these two differ from the period in every part of the date and the time.
        others = (run.shifted(period, each) for each in (period.previous(), period.back("400d")))
        return today is None or any(self.fingerprint(each, item) != today for each in others)

    def _together(self, jobs: list[dict[Item, _Job]]) -> None:
        """Measure many periods in one scan. What fails is left for each period alone, so one bad day fails no other."""
        items = [
            item
            for item, first in jobs[0].items()
            if not item.metric.needs_previous and all(item in own and own[item].metric == first.metric for own in jobs)
        ]
        if not items:
            return
        tables = [own[items[0]].table for own in jobs]
        first = tables[0].dataset
        fixed = {k: v for k, v in first.partition.items() if all(each.dataset.partition[k] == v for each in tables)}
        whole = replace(tables[0], dataset=changed(first, partition=fixed, where=None, window=None))
        if any(changed(each.dataset, partition=fixed, where=None, window=None) != whole.dataset for each in tables):
            return
        tables = [replace(table, schema_of=whole) for table in tables]
        try:
            # Hourly runs may share a daily partition.
            numbers = {filters: at for at, filters in enumerate(dict.fromkeys(tuple(each.filters) for each in tables))}
            span = group_periods(list(numbers)) if len(numbers) > 1 else PeriodGroups(tables[0].filters)
        except MeasurementError:
            return
        if span:
            series = [[replace(own[item], table=t) for own, t in zip(jobs, tables, strict=True)] for item in items]
            self.scan(self._plan(whole, (span, [numbers[tuple(each.filters)] for each in tables]), series))

    def _plan(
        self, table: PeriodTable, periods: tuple[PeriodGroups, list[int]] | None, series: list[list[_Job]]
    ) -> Plan:
        """Each of `series` is one item's jobs, one for each period."""
        plan = Plan(table, periods)
        for jobs in series:
            try:
                needs = self._declare(jobs[0], table)
                plan.needs.setdefault(jobs[0].item.by, []).append((jobs, needs))
            except Exception as error:  # From a metric or a driver.
                plan.fail(jobs, error)
        return plan

    def scan(self, plan: Plan) -> None:
        """Run the plan's queries, and give each job its measurement."""
        table, periods = plan.table, plan.periods
        self.snapshot = table.snapshot
        for by, planned in plan.needs.items():
            shared = [need for _, needs in planned for need in needs.values() if not isinstance(need, Query)]
            answers: dict[Aggregate | Duplicates, Answer] = {}
            methods: Mapping[Aggregate | Duplicates, str] = {}
            failed = None
            try:
                if shared and not periods:
                    answers, methods = self._shortcuts(table, by, planned)
                if any(need not in answers for need in shared):
                    scans = Scans(table, periods[0] if periods else PeriodGroups(table.filters), by)
                    answers.update(scans.run(shared, answers))
            except Exception as error:  # From a driver. Metrics that need only their own queries still run.
                failed = error
            for jobs, needs in planned:
                try:
                    if failed and any(not isinstance(need, Query) for need in needs.values()):
                        raise failed
                    own = {name: answers[need] for name, need in needs.items() if not isinstance(need, Query)}
                    if error_of_one := next((each.error for each in own.values() if each.error), None):
                        sql = tuple(dict.fromkeys(text for each in own.values() if each.error for text in each.sql))
                        plan.fail(jobs, error_of_one)
                        jobs[0].into.update({key: replace(each, sql=sql) for key, each in jobs[0].into.items()})
                        continue
                    method = _method([methods.get(need) for need in needs.values() if not isinstance(need, Query)])
                    self._finish(jobs, periods[1] if periods else [0], own, len(own) < len(needs), method)
                except Exception as error:  # From a metric or a driver.
                    plan.fail(jobs, error)

    def _shortcuts(
        self, table: PeriodTable, by: Sequence[str], planned: list[tuple[list[_Job], dict[str, Need]]]
    ) -> tuple[dict[Aggregate | Duplicates, Answer], Mapping[Aggregate | Duplicates, str]]:
        """The answers that need no full scan, and how each was found."""
        # The result of a metric that holds others could not say how they were measured.
        if not self._dataset.shortcuts or planned[0][0][0].nested or not (files := table.source.data_files()):
            return {}, {}
        from airflow_dq.runner.measure.shortcuts.planner import Shortcuts

        needs = [(jobs[0].metric, name, need) for jobs, own in planned for name, need in own.items()]
        timed = {need for metric, name, need in needs if isinstance(metric, metrics.Freshness) and name != "rows"}
        shortcuts = Shortcuts(table, files, by, self._store)
        shortcuts.run([need for _, _, need in needs if isinstance(need, Aggregate)], timed)
        return shortcuts.answers, shortcuts.methods

    def _declare(self, job: _Job, table: PeriodTable) -> dict[str, Need]:
        metric = job.metric
        table = replace(table, metric=job.item.metric, schema_of=table)
        needs: dict[str, Need] = {}
        if job.item.by or metric.reads_dataset or (job.table.dated and _readable(table)):
            if table.blank:
                return {"rows": replace(table, metric=None).count()} if not job.item.by else {}
            needs["rows"] = table.count()
        return {**needs, **metric.needs(table)}

    def _finish(
        self, jobs: list[_Job], numbers: list[int], answers: dict[str, Answer], has_queries: bool, method: str | None
    ) -> None:
        by = jobs[0].item.by
        segments = defaultdict(list)
        for number, values in answers["rows"].values if by and "rows" in answers else ():
            segments[number].append(values)
        if any(len(each) > MAX_SEGMENTS for each in segments.values()):
            raise TooManySegments(f"'by' gives more than {MAX_SEGMENTS:,} segments")
        scans = {answer.sql: answer.seconds for answer in answers.values()}
        scanned = [text for sql in scans for text in sql]
        for job, number in zip(jobs, numbers, strict=True):
            for values in sorted(segments[number], key=lambda each: [(v is None, v or "") for v in each]) or [()]:
                segment = tuple(zip(by, values, strict=False))
                found = {name: answer.values.get((number, values), answer.absent) for name, answer in answers.items()}
                schema_of = job.table.schema_of or job.table
                table = replace(job.table, metric=job.item.metric, segment=segment, schema_of=schema_of, log=[])
                started = time.monotonic()
                try:
                    measurement = self._measurement(job, table, found, has_queries)
                except Exception as error:  # From a metric or a driver.
                    measurement = failure(error)
                job.into[segment] = replace(
                    measurement,
                    rows=found.get("rows"),
                    sql=(*scanned, *table.log),
                    method=None if table.log else method,
                    seconds=sum(scans.values()) + time.monotonic() - started,
                )

    def _measurement(self, job: _Job, table: PeriodTable, found: dict[str, Any], has_queries: bool) -> Measurement:
        metric = job.metric
        if (job.item.by or metric.reads_dataset) and table.blank:
            found["rows"] = 0
            missing = table.faults(metric) if isinstance(metric, metrics.MismatchCount) else None
            return replace(NO_ROWS, value=metric.without_rows, evidence=missing)
        if found.get("rows") == 0 and metric.needs_rows:
            return NO_ROWS
        if has_queries:
            queries = {name: need for name, need in metric.needs(table).items() if isinstance(need, Query)}
            found |= {name: table.fetch(query.tree, query.limit) for name, query in queries.items()}
        if metric.needs_previous:
            found["previous"] = self._previous and self._previous(job.item, table.segment, table.run)
        measurement = metric.measurement(found, table)
        if measurement.value is None:
            return measurement
        value = as_number(measurement.value)
        # Python code gets a file's numbers as floats, where one holds all the digits. Another metric gets them exact.
        if isinstance(value, Decimal) and not job.nested and "rows" in found and any(c.inferred for c in table.columns):
            value = simplest(value)
        return replace(measurement, value=value)


def _method(methods: Sequence[str | None]) -> str | None:
    """How a metric was measured, from how its aggregates were. None if one of them took a full scan."""
    found = dict.fromkeys(part for each in methods if each for part in each.split("; "))
    longest = (each for each in found if not any(other.startswith(f"{each} ") for other in found))
    return "; ".join(longest) if found and all(methods) else None


def _readable(table: PeriodTable) -> bool:
    """A query that names its own tables does not need the dataset. Its rows only tell whether a period was empty."""
    try:
        return bool(table.filters) or not table.blank
    except MeasurementError:
        return False
