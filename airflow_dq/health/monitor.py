"""One cycle of the monitor: list a source's datasets, poll them in batches, and report what has changed."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from airflow_dq.health import subscriptions
from airflow_dq.health.batch import Batch
from airflow_dq.health.changes import Changes, read_log
from airflow_dq.health.definitions import GuardedTasks, SourceDefinition
from airflow_dq.health.findings import Finding, NewResult, closing_result, review
from airflow_dq.health.header import Header, header_of
from airflow_dq.health.metadata import (
    DAY,
    Arrival,
    CursorSource,
    DatasetMetadata,
    FolderSource,
    Key,
    MetadataSource,
    Shard,
    moment,
)
from airflow_dq.health.state import HealthState, decode, encode, watch_key
from airflow_dq.model.formatting import storable
from airflow_dq.model.identity import Subject
from airflow_dq.model.result import Verdict
from airflow_dq.model.secrets import describe, mask
from airflow_dq.store.database import Store
from airflow_dq.store.features import health as records

# Each batch costs about ten queries. A larger one would keep the alerts of its first datasets waiting too long.
_BATCH = 1000
_FORGET_UNLISTED = 7 * DAY
# Recording in every cycle that a dataset is still listed would rewrite every row.
_SEEN_EVERY = 2 * DAY
# A source with a cursor lists a dataset only when it is written, which may be once a year.
_FORGET_UNWRITTEN = 400 * DAY
_GUARDED = GuardedTasks().name
_NOTHING = DatasetMetadata()


class SourceDown(Exception):
    """The source failed. An error of the store must not be reported as this."""


@contextmanager
def _source_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each source's client has exceptions of its own.
        raise SourceDown(describe(error)) from error


@dataclass
class Monitor:
    """Records results and queues alerts before it saves its state, so a crash may repeat them but loses none."""

    store: Store
    alerter: Callable[..., object]
    clock: Callable[[], float] = time.time

    def cycle(
        self, spec: SourceDefinition, opening: AbstractContextManager[MetadataSource], shard: Shard
    ) -> records.Poll:
        started = self.clock()
        before = next((poll for poll in records.last_polls(self.store, spec.name) if poll.shard == shard.index), None)
        cursor, count, error = before.cursor if before else {}, before.datasets if before else 0, None
        try:
            with ExitStack() as stack:
                with _source_errors():
                    source = stack.enter_context(opening)
                    if isinstance(source, CursorSource):
                        source.cursor = cursor
                    # The log is read first, so that a change made during this cycle is in the next one's part of it.
                    changes, position = read_log(source, spec, shard, cursor, started)
                    listed = set(source.datasets())
                count = self._poll_all(spec, source, shard, listed, changes)
                cursor = source.cursor if isinstance(source, CursorSource) else position
        except SourceDown as down:
            error = storable(str(down))
        poll = records.Poll(spec.name, shard.index, moment(started), self.clock() - started, count, error, cursor)
        if error and not (before and before.error):
            self._record_source(spec, Finding("source", "error", "", started, f"the source is down: {error}"))
        records.save_poll(self.store, poll, shard.count)
        # Read after saving, so that if two shards recover together, at least one sees that both have.
        if before and before.error and not any(other.error for other in records.last_polls(self.store, spec.name)):
            self._record_source(spec, Finding("source", "passed", "", started, "the source answers again"))
        return poll

    def review_subscriptions(self) -> None:
        """Handle the subscriptions that no poll reaches: those that were removed, and those to unknown datasets."""
        now = self.clock()
        removed = records.subscribed(self.store, removed=True)
        self._record([subscriptions.close_alarms(each, each.unmet, now) for each in removed], now)
        records.purge(self.store, [each.key for each in removed])
        # A dataset counts as unknown only once every active source has been listed since the subscription was made.
        polls = [poll for poll in records.last_polls(self.store) if poll.at > moment(now - DAY)]
        if polls and not any(poll.error for poll in polls):
            listed_at = min(poll.at for poll in polls)
            unknown = [each for each in records.subscribed(self.store, unwatched=True) if each.created_at <= listed_at]
            self._review_subscribers(unknown, {}, now)

    def _poll_all(
        self, spec: SourceDefinition, source: MetadataSource, shard: Shard, listed: set[Key], changes: Changes | None
    ) -> int:
        incremental = isinstance(source, CursorSource)
        partitions = source.partitions if isinstance(source, FolderSource) else ()
        now = self.clock()
        horizon = moment(now - (_FORGET_UNWRITTEN if incremental else _FORGET_UNLISTED))
        recently = moment(now - _SEEN_EVERY)
        stored = records.datasets_of(self.store, spec.name)
        if not listed and not incremental:
            expected = sum(
                state != "gone" and seen_at >= horizon and spec.covers(name) for _, name, seen_at, state in stored
            )
            if expected > 1:
                # A volume that is not mounted, or a login that has lost its rights, gives an empty list and no error.
                raise SourceDown(f"it lists none of its {expected:,} datasets. Check its mount or its permissions")
        listed = {key for key in listed if shard.holds(key[1])}
        silent, expired, seen = set(), [], []
        for namespace, name, seen_at, _ in stored:
            if (namespace, name) in listed:
                if seen_at < recently:
                    seen.append(watch_key(namespace, name))
            elif shard.holds(name):
                if seen_at < horizon or name in partitions:
                    expired.append(watch_key(namespace, name))
                elif spec.covers(name):
                    silent.add((namespace, name))
        records.mark_seen(self.store, seen, moment(now))
        keys, subscribed = sorted(listed | silent), records.with_subscribers(self.store)
        for start in range(0, len(keys), _BATCH):
            self._poll_batch(spec, source, keys[start : start + _BATCH], listed, subscribed, changes)
        for start in range(0, len(expired), _BATCH):
            self._forget(expired[start : start + _BATCH])
        return len(keys)

    def _poll_batch(
        self,
        spec: SourceDefinition,
        source: MetadataSource,
        names: Sequence[Key],
        listed: set[Key],
        subscribed: set[str],
        changes: Changes | None,
    ) -> None:
        # The time is taken before the poll, so that data is late only if it was missing after its deadline.
        now = self.clock()
        keys = {name: watch_key(*name) for name in names}
        batch = Batch(self.store, keys, now)
        own = {name: header for name, header in batch.headers.items() if header.source == spec.name}
        new = [name for name in names if name not in batch.headers]
        # Any other source takes over from guarded tasks. Otherwise the first source to find a dataset keeps it.
        taken = [name for name, each in batch.headers.items() if name not in own and each.source == _GUARDED]
        # A subscriber may need the data sooner than it is usually due.
        unread = {
            name: DatasetMetadata(unclear=header.unclear)
            for name, header in own.items()
            if changes and keys[name] not in subscribed and changes.can_skip(name[1], header, now)
        }
        known = dict.fromkeys(new + taken, ()) | batch.histories([n for n in own if n in listed and n not in unread])
        false_alarms = records.accepted(self.store, [each for header in own.values() for each in header.alarm_ids])
        incremental = isinstance(source, CursorSource)
        results: dict[Key, list[NewResult]] = {}
        changed, by_key, to_review = [], {}, {}

        def evaluate(name: Key, dataset: HealthState, metadata: DatasetMetadata) -> None:
            # State that was stored before the `exists` check may be of a dataset that has long been gone.
            old_news = set() if dataset.listed else {"exists"}
            before = dataset.values() if name in own and name not in batch.without_header else None
            dataset.timezone, dataset.listed = spec.timezone, incremental or name in listed
            old_news |= dataset.update(metadata, now)
            dataset.accept_false_alarms(false_alarms)
            results[name] = review(dataset, now, spec, old_news)
            header = header_of(dataset, now)
            if header != own.get(name) or dataset.values() != before:
                changed.append(_row(keys[name], dataset, header))
            if keys[name] in subscribed:
                by_key[keys[name]] = dataset

        to_read = {name: known[name] for name in names if name in known and name in listed}
        for name, metadata in _observe(source, batch, to_read, [*own, *new, *taken], unread):
            if name not in batch.headers:
                # At once, so that the whole histories of a batch are not all in memory.
                evaluate(name, HealthState(*name, spec.name, now), metadata)
            elif (
                name not in own
                or name in batch.without_header
                or keys[name] in subscribed
                or not own[name].is_unchanged(metadata, incremental or name in listed, spec.timezone, now)
                or not false_alarms.isdisjoint(own[name].alarm_ids)
            ):
                to_review[name] = metadata
        batch.fetch(to_review)
        for name, metadata in to_review.items():
            stored = batch.state(name)
            if stored and stored.source == spec.name:
                evaluate(name, stored, metadata)
            elif stored and name not in own:
                evaluate(name, HealthState(*name, spec.name, now, last_results=stored.last_results), metadata)
        self._record([results[name] for name in sorted(results)], now)
        records.save(self.store, changed, moment(now))
        if by_key:
            self._review_subscribers(records.subscribed(self.store, watch_keys=by_key.keys()), by_key, now)

    def _review_subscribers(
        self, found: list[records.Subscribed], datasets: dict[str, HealthState], now: float
    ) -> None:
        reviews = [(each, *subscriptions.review(each, datasets.get(each.watch_key), now)) for each in found]
        self._record([results for _, results, _ in reviews], now)
        records.save_reviews(self.store, [after for before, _, after in reviews if after != before])

    def _forget(self, keys: Sequence[str]) -> None:
        now = self.clock()
        datasets = map(decode, records.bodies(self.store, keys).values())
        message = "it is no longer monitored"
        closed = [[closing_result(each.subject, check, now, message) for check in each.problems] for each in datasets]
        self._record(closed, now)
        records.forget(self.store, keys)

    def _record_source(self, spec: SourceDefinition, finding: Finding) -> None:
        result = finding.result(Subject(spec.name), alerts=spec.alerts)
        self._record([[NewResult(result, alerts=True)]], finding.at)

    def _record(self, results: Sequence[Sequence[NewResult]], now: float) -> None:
        """Record one verdict for each list that is not empty, and send the alerts."""
        at = moment(now)
        groups = [each for each in results if each]
        verdicts = [
            Verdict(origin="health", results=tuple(item.result for item in each), started_at=at, ended_at=at)
            for each in groups
        ]
        self.store.record(*verdicts)
        if urgent := [v for v, each in zip(verdicts, groups, strict=True) if any(item.alerts for item in each)]:
            self.alerter(*urgent)


def _observe(
    source: MetadataSource,
    batch: Batch,
    to_read: dict[Key, Sequence[Arrival]],
    names: Sequence[Key],
    unread: Mapping[Key, DatasetMetadata],
) -> Iterator[tuple[Key, DatasetMetadata]]:
    """The metadata of each of `names`: first what the source reports, and then that of the others."""
    left = dict.fromkeys(names)
    try:
        with _source_errors():
            for name, metadata in source.observe(to_read):
                if name in left:
                    del left[name]
                    yield name, _masked(metadata)
    finally:
        if batch.error:
            raise batch.error
    yield from ((name, unread.get(name, _NOTHING)) for name in left)


def _masked(metadata: DatasetMetadata) -> DatasetMetadata:
    return replace(metadata, error=storable(mask(metadata.error))[:500]) if metadata.error else metadata


def _row(key: str, dataset: HealthState, header: Header) -> dict[str, Any]:
    due = dataset.due
    return {
        "key": key,
        "namespace": dataset.namespace,
        "name": dataset.name,
        "source": dataset.source,
        "state": dataset.state,
        "frequency": dataset.cadence.frequency,
        "timetable": dataset.timetable,
        "problem": " · ".join(dataset.problems.values()) or dataset.unclear,
        "arrived_at": moment(dataset.arrivals[-1].at) if dataset.arrivals else None,
        "due_at": due and moment(due.deadline),
        "body": encode(dataset),
        "header": encode(header),
    }
