"""One cycle of the monitor: list a source's datasets, poll them in batches, and report what has changed."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace

from airflow_dq.health import subscriptions
from airflow_dq.health.batch import Batch
from airflow_dq.health.changes import Changes, read_log
from airflow_dq.health.definitions import SourceDefinition
from airflow_dq.health.findings import Finding, NewResult, closing_result, review
from airflow_dq.health.metadata import (
    DAY,
    CursorSource,
    DatasetMetadata,
    FolderSource,
    Key,
    MetadataSource,
    Shard,
    moment,
)
from airflow_dq.health.state import HealthState, decode, watch_key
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
_NOTHING = DatasetMetadata()


class SourceDown(Exception):
    """The source failed. An error of the store must not be reported as this."""


@contextmanager
def _source_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each source's client has exceptions of its own.
        raise SourceDown(describe(error)) from error


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """A batch briefly holds tens of thousands of objects, which would set off one full collection after another."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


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
            with _rare_garbage_collection(), ExitStack() as stack:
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
        batch = Batch(self.store, spec.name, names, now)
        # A subscriber may need the data sooner than it is usually due.
        unread = {
            name: DatasetMetadata(unclear=header.unclear)
            for name, header in batch.headers.items()
            if changes and batch.keys[name] not in subscribed and changes.can_skip(name[1], header, now)
        }
        alarm_ids = [result_id for header in batch.headers.values() for result_id in header.alarm_ids]
        false_alarms, incremental = records.accepted(self.store, alarm_ids), isinstance(source, CursorSource)
        results: dict[Key, list[NewResult]] = {}
        by_key, to_evaluate = {}, {}

        def evaluate(name: Key, metadata: DatasetMetadata) -> None:
            if dataset := batch.state(name):
                # State that was stored before the `exists` check may be of a dataset that has long been gone.
                known, before = set() if dataset.listed else {"exists"}, dataset.values()
                dataset.timezone, dataset.listed = spec.timezone, incremental or name in listed
                known |= dataset.update(metadata, now)
                dataset.accept_false_alarms(false_alarms)
                results[name] = review(dataset, now, spec, known)
                batch.put(name, dataset, before)
                if batch.keys[name] in subscribed:
                    by_key[batch.keys[name]] = dataset

        for name, metadata in _observe(source, batch, listed, unread):
            if name in batch.new:
                # At once, so that the whole histories of a batch are not in memory together.
                evaluate(name, metadata)
            elif not (
                (header := batch.saved_header(name))
                and header.is_unchanged(metadata, incremental or name in listed, spec.timezone, now)
                and false_alarms.isdisjoint(header.alarm_ids)
                and batch.keys[name] not in subscribed
            ):
                to_evaluate[name] = metadata
        batch.fetch(to_evaluate)
        for name, metadata in to_evaluate.items():
            evaluate(name, metadata)
        self._record([results[name] for name in sorted(results)], now)
        batch.save()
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
    source: MetadataSource, batch: Batch, listed: set[Key], unread: Mapping[Key, DatasetMetadata]
) -> Iterator[tuple[Key, DatasetMetadata]]:
    """The metadata of each dataset: first what the source reports, and then that of the others."""
    left = dict.fromkeys(batch.names)
    to_read = batch.histories([name for name in left if name in listed and name not in unread])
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
