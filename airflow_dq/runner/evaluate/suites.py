"""Evaluates a suite: each check, in each of its segments."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from airflow_dq.model.alert import Alert
from airflow_dq.model.boundary import best_effort
from airflow_dq.model.check import Action, Check, Suite
from airflow_dq.model.dataset import Dataset
from airflow_dq.model.definition import document
from airflow_dq.model.errors import DefinitionError, MeasurementError
from airflow_dq.model.evidence import Sample
from airflow_dq.model.identity import Subject, digest
from airflow_dq.model.metric import DataMetric, Measurement
from airflow_dq.model.period import Period, Phase
from airflow_dq.model.result import Result
from airflow_dq.model.run import Run
from airflow_dq.model.secrets import mask
from airflow_dq.model.tuning import NO_TUNINGS, Tunings
from airflow_dq.runner.evaluate import globs
from airflow_dq.runner.evaluate.baselines import Baselines, Series
from airflow_dq.runner.evaluate.evaluator import Case, Evaluator, with_values
from airflow_dq.runner.identity import fingerprints
from airflow_dq.runner.identity.histories import Histories, Identity
from airflow_dq.runner.identity.number_spellings import spellings
from airflow_dq.runner.measure.measurer import Batch, Item, Measured, Measurer, Plan, Segment
from airflow_dq.runner.measure.sources import Sources
from airflow_dq.runner.templates import Renderer
from airflow_dq.store.database import Store
from airflow_dq.store.results import history

log = logging.getLogger(__name__)

MAX_SAMPLES = 10
"""Each costs a query, so only a suite's first failures get one."""
SEGMENT_MEMORY = 7
"""A segment that has had no rows for this many periods is no longer expected."""
_SEGMENTS_TO_FIND_A_FAMILY = 20
_LONGEST_PLACE = 2000
_EMPTY_INTERVAL = (
    "no rows, as data_interval_start equals data_interval_end in this run. In place of that filter, give the dataset"
    " a window, like window: {column: updated_at}"
)
_NO_TIMES = "a window needs a column of dates or times, so as text all of '{}' must be ISO 8601, like 2013-02-08T09:00"


class SuiteEvaluator(Evaluator):
    """The stages from render to evaluate, for one suite. `pipeline.check_suite` calls them in order."""

    _dataset: Dataset

    def __init__(
        self,
        store: Store,
        sources: Sources,
        suite: Suite,
        phase: Phase,
        action: Action | None = None,
        alert: Alert | None = None,
        same_phase: Sequence[Dataset] = (),
        tunings: Tunings = NO_TUNINGS,
    ) -> None:
        """`same_phase` is all the datasets that the task checks in this phase."""
        super().__init__(store, action, suite.alert, alert, tunings=tunings)
        self._dataset, self._sources, self._phase, self._same_phase = suite.dataset, sources, phase, same_phase
        self._checks = suite.checks
        self._items: list[tuple[Check, Item]] = []
        self._all: list[Item] = []
        self._settled: dict[Item, Measurement] = {}
        """The outcomes of the checks that are not measured."""
        self._measurer = Measurer(sources, suite.dataset, self._previous, store)
        self._baselines = Baselines(store, self._measurer, self._rows_key)
        self._ahead: dict[Period, dict[Item, Measured]] = {}
        self._identities: dict[Item, Identity] = {}

    def _list_items(self, runs: Sequence[Run]) -> None:
        """The checks, with their globs matched. Those that evaluate one series in different ways share its item."""
        has_globs = any(check.each_column for check in self._checks)
        matched = globs.match(self._checks, self._column_names(runs) if has_globs else ())
        shared: dict[str, Item] = {}
        for check, settled in (*matched, *self._mended_globs(runs[-1], {check.label for check, _ in matched})):
            assert isinstance(check.metric, DataMetric)
            item = Item(check.metric, tuple(check.by))
            self._items.append((check, shared.setdefault(check.label if settled else repr(item), item)))
            if settled:
                self._settled[item] = settled
        self._all = list(shared.values())

    def _column_names(self, runs: Sequence[Run]) -> list[str]:
        """Those of the latest period that has any. If none has, measuring the checks says why."""
        for run in reversed(runs):
            with best_effort("The dataset's columns could not be read", logging.DEBUG):
                if not (table := self._measurer.table(run)).blank:
                    return [column.name for column in table.columns]
        return []

    def _mended_globs(self, run: Run, labels: Collection[str]) -> Iterator[globs.Matched]:
        """A glob has a result of its own only while it matches nothing. One more then ends its incident."""
        for check in (each for each in self._checks if each.each_column and each.label not in labels):
            with best_effort("The glob's last result could not be read", logging.DEBUG):
                own = check.for_column(*check.each_column or ())
                key = Histories(self.store, self._dataset, run).of(own.metric).subject.check_key(own.label)
                if any(last.result.taken != "ignore" for last in self.store.results(check_key=key, limit=1)):
                    yield own, Measurement(None, "its columns are checked again", "skipped", detail={"closes": True})

    def measure_ahead(self, runs: Sequence[Run]) -> None:
        """For a backfill. A metric that depends on the period before it is measured later, period by period."""
        self._list_items(runs)
        # Such a check would record today's rows in place of each earlier period's.
        self._all = [item for item in self._all if self._measurer.is_dated(runs[0], item)]
        if not self._all:
            raise DefinitionError(
                f"{self._dataset.label} cannot be backfilled: it does not depend on the date, so every period would get"
                " today's rows. Give it a 'window', or put a template like {{ ds }} in its 'partition', 'where',"
                " 'path' or 'query'"
            )
        if undated := [check.label for check, item in self._items if item not in self._all]:
            log.warning("These checks do not depend on the date, and are not backfilled: %s", ", ".join(undated))
        self._items = [(check, item) for check, item in self._items if item in self._all]
        self._baselines.backfill_periods = periods = [run.period(self._dataset) for run in runs]
        items = [item for item in self._all if not item.metric.needs_previous and item not in self._settled]
        self._ahead = dict(zip(periods, self._measurer.measure(runs, items), strict=True))

    def render(self, run: Run) -> Batch:
        if not self._items:
            self._list_items([run])
        if not self._identities:  # They are the same in each period of a backfill.
            histories = Histories(self.store, self._dataset, run, self._phase, self._same_phase)
            self._identities = {item: histories.of(item.metric) for item in self._all}
        known = self._ahead.pop(run.period(self._dataset), {})
        known |= {item: {(): outcome} for item, outcome in self._settled.items()}
        needed = {item for check, item in self._items if not self.tunings.is_off(check, self._identities[item].subject)}
        known |= {item: {(): Measurement(None, status="skipped")} for item in self._all if item not in needed}
        batch = self._measurer.render(run, [item for item in self._all if item not in known])
        batch.measured.update(known)
        return batch

    def plan(self, batch: Batch) -> Plan | None:
        return self._measurer.plan(batch)

    def measure(self, batch: Batch, plan: Plan | None) -> list[Case]:
        if plan:
            self._measurer.scan(plan)
        # Read now, before measuring the baselines moves on to other periods.
        self._columns = self._measurer.scanned.seen if self._measurer.scanned else ()
        self._snapshot = self._measurer.snapshot
        return [
            case for check, item in self._items for case in self._cases(batch.run, check, item, batch.measured[item])
        ]

    def load_baselines(self, run: Run, cases: Sequence[Case]) -> list[Case]:
        """Gives the cases, and one more for each segment that had rows in an earlier period and has none now."""
        period = run.period(self._dataset)
        self._baselines.fill(run, period, with_values(cases))
        by_check: dict[str, list[Case]] = {check.label: [] for check, _ in self._items}
        for case in cases:
            by_check[case.check.label].append(case)
        vanished: list[Case] = []
        for check, item in self._items:
            own = by_check[check.label]
            if item.by and not any(not case.series.segment and case.measured.status == "error" for case in own):
                gone = self._cases(run, check, item, self._vanished(item, period, own))
                own += gone
                vanished += gone
        self._baselines.fill(run, period, with_values(vanished))
        return [case for own in by_check.values() for case in own]

    def evaluate(self, run: Run, cases: Sequence[Case], *, samples: bool) -> list[Result]:
        results = self._results(run, run.period(self._dataset), cases)
        read = {"window": self._window(run), "snapshot": self._snapshot and self._snapshot.document()}
        if read := {key: value for key, value in read.items() if value}:
            results = [replace(each, definition={**each.definition, **read}) for each in results]
        place = self._place(run)
        for at, each in enumerate(results):
            if place and (at == 0 or each.status != "passed"):
                results[at] = replace(each, definition={**each.definition, "place": place})
        results[:1] = [replace(first, columns=self._columns) for first in results[:1]]
        failed = [at for at, each in enumerate(results) if samples and each.status == "failed" and not each.evidence]
        for at in failed[:MAX_SAMPLES]:
            results[at] = replace(results[at], evidence=self._sample(run, cases[at]))
        return results

    def _place(self, run: Run) -> str | None:
        """Where the rows are in this run, for whoever must repair them."""
        with best_effort("The dataset's place could not be rendered", logging.DEBUG):
            renderer = Renderer(run, self._dataset)
            dataset = renderer.dataset(self._dataset)
            if place := dataset.table or dataset.path or dataset.query:
                rows = [*(f"{key}={value}" for key, value in dataset.partition.items()), *filter(None, [dataset.where])]
                place += f" ({', '.join(rows)})" if rows else ""
                if self._phase == "post" and run.task and (staging := renderer.staging(self._dataset)):
                    place += f", staged in {staging.place}"
                return mask(place)[:_LONGEST_PLACE]
        return None

    def _window(self, run: Run) -> dict[str, str] | None:
        """It is shown with the results, and the task's next run without a data interval starts from it."""
        try:
            window = self._dataset.window and run.window(self._dataset.window, self._dataset)
        except MeasurementError:
            return None
        return {key: str(value) for key, value in document(window).items()} if window else None

    def _hinted(self, run: Run, item: Item, measured: Measurement) -> Measurement:
        if measured.rows == 0 and run.data_interval and run.data_interval[0] == run.data_interval[1]:
            written = repr((self._dataset, item.metric))
            if "data_interval_start" in written and "data_interval_end" in written:
                return replace(measured, note=_EMPTY_INTERVAL)
        if (window := self._dataset.window) and measured.status == "error" and "cannot be cast to" in measured.note:
            types = {name.casefold(): kind for name, kind in self._columns}
            if types.get(window.column.casefold(), "STRING").startswith(("STRING", "VARCHAR", "CHAR")):
                return replace(measured, note=f"{measured.note}; {_NO_TIMES.format(window.column)}")
        return measured

    def _cases(self, run: Run, check: Check, item: Item, found: Measured) -> list[Case]:
        period, identity = run.period(self._dataset), self._identities[item]
        whole, ownership = identity.subject, identity.ownership
        family = digest("family", whole.check_key(check.label), period.grain, period.timezone) if item.by else None
        measured_from = ownership.measured_from(self._rows_key(item, run) or "") if ownership else None
        cases, names = [], self._stored_names(item, period, found)
        for segment, measurement in found.items():
            subject = whole.within(dict(names[segment]))
            key = plain_key = subject.series_key(check.metric, period)
            if identity.plain != whole:
                plain_key = identity.plain.within(dict(names[segment])).series_key(check.metric, period)
            series = Series(check.rule, key, item, segment, history.Lookup(plain_key, ownership) if ownership else None)
            series.other_spellings = [each for each in spellings(segment, self._dataset) if each not in found]
            cases.append(Case(check, subject, self._hinted(run, item, measurement), series, family, measured_from))
        return cases

    def _stored_names(self, item: Item, period: Period, segments: Collection[Segment]) -> dict[Segment, Segment]:
        """For each segment, the spelling under which it last had rows, unless another of these is spelt that way."""
        whole, names = self._identities[item].subject, {segment: segment for segment in segments}
        choices = {
            segment: {whole.within(dict(each)).series_key(item.metric, period): each for each in (segment, *others)}
            for segment in segments
            if (others := [each for each in spellings(segment, self._dataset) if each not in segments])
        }
        if choices:
            with best_effort("The segments' names cannot be looked up", logging.DEBUG), self.store.connect() as db:
                last = history.last_periods(db, [key for keys in choices.values() for key in keys])
                for segment, keys in choices.items():
                    key = max((key for key in keys if key in last), key=last.__getitem__, default=None)
                    if key and keys[key] not in names.values():
                        names[segment] = keys[key]
        return names

    def _rows_key(self, item: Item, run: Run) -> str | None:
        identity = self._identities[item]
        try:
            varies = identity.varies or item.metric.reads_period
            return fingerprints.of_rows(item.metric, self._dataset, run) if varies else None
        except MeasurementError:
            return None

    def _sample(self, run: Run, case: Case) -> Sample | None:
        # Checks that pass do without these.
        from airflow_dq.metrics.custom import FailedRows
        from airflow_dq.metrics.rows import checks_rows
        from airflow_dq.runner.measure.failed_rows import sample

        metric = case.check.metric
        if checks_rows(metric) or isinstance(metric, FailedRows):
            with best_effort(f"No sample of the rows that fail {case.check.label} is kept", logging.WARNING):
                table = replace(self._measurer.table(run, metric), segment=case.series.segment)
                return sample(table, Renderer(run, self._dataset).metric(metric))
        return None

    def _vanished(self, item: Item, period: Period, present: Sequence[Case]) -> Measured:
        since, whole = period.back(times=SEGMENT_MEMORY), self._identities[item].subject
        measured = self._baselines.measured_segments(item, since, period)
        names = self._stored_names(item, period, measured)
        last_seen = {names[segment]: last.start for segment, last in measured.items() if segment}
        recorded: dict[Subject, datetime | None] = {}
        with best_effort("Segments that vanished cannot be noticed in this run", logging.WARNING):
            keys = [case.series.key for case in present[:_SEGMENTS_TO_FIND_A_FAMILY]]
            with self.store.connect() as connection:
                recorded = history.segments(connection, present[0].family_key or "", keys, since.start, period.start)
        for subject, start in recorded.items():
            values = dict(subject.segment)
            segment = tuple((name, values[name]) for name in item.by if name in values)
            if len(segment) == len(item.by) and whole.within(dict(segment)) == subject:
                if start is None:
                    last_seen.pop(segment, None)
                else:
                    last_seen[segment] = max(start, last_seen.get(segment, start))
        here = {case.series.segment for case in present}
        return {
            segment: Measurement(
                item.metric.without_rows, f"no rows, but it had some on {replace(period, start=at)}", rows=0
            )
            for segment, at in last_seen.items()
            # Two spellings that had rows in the same period are two segments.
            if segment not in here
            and not any(each in here and last_seen.get(each) != at for each in spellings(segment, self._dataset))
        }

    def _previous(self, item: Item, segment: Segment, run: Run) -> Mapping[str, Any] | None:
        period = run.period(self._dataset)
        name = self._stored_names(item, period, [segment])[segment]
        key = self._identities[item].subject.within(dict(name)).series_key(item.metric, period)
        with self.store.connect() as connection:
            return history.last_detail(connection, key, period.start)
