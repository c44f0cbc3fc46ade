"""The stored state of a batch of datasets. Their headers are read at once, and the rest only if it is needed."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from airflow_dq.health.definitions import GuardedTasks
from airflow_dq.health.header import Header, decode_header, header_of
from airflow_dq.health.metadata import Arrival, Key, moment
from airflow_dq.health.state import HealthState, decode, encode, watch_key
from airflow_dq.store.database import Store
from airflow_dq.store.features import health as records

_GUARDED = GuardedTasks().name


class Batch:
    def __init__(self, store: Store, source: str, names: Sequence[Key], now: float) -> None:
        self._store, self._source, self._now = store, source, now
        self._bodies: dict[str, bytes] = {}
        self._decoded: dict[Key, HealthState] = {}
        self._fetched: set[Key] = set()
        self._offered: Collection[Key] = ()
        self._changed: list[records.Row] = []
        self.error: Exception | None = None
        """What the store raised while a source read a history. The source may have taken it for its own."""
        self.keys = {name: watch_key(*name) for name in names}
        stored = records.headers(store, self.keys.values())
        self.new = {name for name, key in self.keys.items() if key not in stored}
        headers = {name: decode_header(found) for name, key in self.keys.items() if (found := stored.get(key))}
        self._headless = self.keys.keys() - self.new - headers.keys()
        self.fetch(self._headless)
        headers |= {name: header_of(state, now) for name in self._headless if (state := self._stored(name))}
        self.headers = {name: header for name, header in headers.items() if header.source == source}
        """Those of the datasets that this source has stored before."""
        # Any other source takes over from guarded tasks. Otherwise the first source to find a dataset keeps it.
        self.names = [n for n in names if n in self.new or (n in headers and headers[n].source in (source, _GUARDED))]

    def fetch(self, names: Collection[Key]) -> None:
        """Read the rest of these datasets' state, in one query."""
        if wanted := [name for name in names if name not in self._fetched]:
            self._bodies |= records.bodies(self._store, [self.keys[name] for name in wanted])
            self._fetched.update(wanted)

    def saved_header(self, name: Key) -> Header | None:
        """None if the dataset is new to this source, or was stored by a release without headers."""
        return None if name in self._headless else self.headers.get(name)

    def state(self, name: Key) -> HealthState | None:
        """The state of a new or a fetched dataset. None if another task has just taken it over or forgotten it."""
        if name in self.new:
            return HealthState(*name, self._source, self._now)
        stored = self._stored(name)
        if stored and stored.source == _GUARDED != self._source:
            return HealthState(*name, self._source, self._now, last_results=stored.last_results)
        return stored if stored and stored.source == self._source else None

    def put(self, name: Key, dataset: HealthState, before: list[Any]) -> None:
        """Have `save` write the dataset, if it has changed since its `values()` were `before`."""
        header = header_of(dataset, self._now)
        if header != self.saved_header(name) or dataset.values() != before:
            self._changed.append(_row(self.keys[name], dataset, header))

    def save(self) -> None:
        records.save(self._store, self._changed, moment(self._now))

    def histories(self, names: Collection[Key]) -> dict[Key, Sequence[Arrival]]:
        """The stored arrivals of these datasets, for their source."""
        self._offered = [name for name in names if name in self.headers]
        return {name: _History(self, name) if name in self.headers else () for name in names}

    def arrivals(self, name: Key) -> list[Arrival]:
        try:
            if name not in self._fetched:
                # A source that needs one whole history is likely to need the others.
                self.fetch(self._offered)
            if not (state := self._stored(name)):
                return []
        except Exception as error:
            self.error = error
            raise
        self._decoded[name] = state
        return state.arrivals

    def _stored(self, name: Key) -> HealthState | None:
        if name in self._decoded:
            return self._decoded.pop(name)
        body = self._bodies.get(self.keys[name])
        return decode(body) if body else None


class _History(Sequence[Arrival]):
    """A dataset's arrivals. Its header has their number and the newest, and any other use reads them all."""

    __slots__ = ("_batch", "_header", "_name")

    def __init__(self, batch: Batch, name: Key) -> None:
        self._batch, self._name, self._header = batch, name, batch.headers[name]

    def __len__(self) -> int:
        return self._header.count

    def __getitem__(self, at: Any) -> Any:
        newest = self._header.newest
        return newest[at] if isinstance(at, int) and -len(newest) <= at < 0 else self._all()[at]

    def __iter__(self) -> Iterator[Arrival]:
        return iter(self._all())

    def __reversed__(self) -> Iterator[Arrival]:
        return reversed(self._all())

    def _all(self) -> list[Arrival]:
        header = self._header
        return header.newest if header.count == len(header.newest) else self._batch.arrivals(self._name)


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
