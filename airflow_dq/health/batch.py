"""The stored state of a batch of datasets. Their headers are read at once, and the rest only if it is needed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from airflow_dq.health.header import Header, decode_header, header_of
from airflow_dq.health.metadata import Arrival, Key
from airflow_dq.health.state import HealthState, decode
from airflow_dq.store.database import Store
from airflow_dq.store.features import health as records


class Batch:
    def __init__(self, store: Store, keys: Mapping[Key, str], now: float) -> None:
        self._store, self._keys = store, keys
        self._bodies: dict[str, bytes] = {}
        self._states: dict[Key, HealthState] = {}
        self._fetched: set[Key] = set()
        self._offered: Collection[Key] = ()
        self.error: Exception | None = None
        """What the store raised while a source read a history. The source may have taken it for its own."""
        stored = records.headers(store, keys.values())
        self.headers = {name: decode_header(found) for name, key in keys.items() if (found := stored.get(key))}
        self.without_header = {name for name, key in keys.items() if key in stored and name not in self.headers}
        """Those that an earlier release stored."""
        self.fetch(self.without_header)
        self.headers |= {name: header_of(state, now) for name in self.without_header if (state := self.state(name))}

    def fetch(self, names: Collection[Key]) -> None:
        if wanted := [name for name in names if name not in self._fetched]:
            self._bodies |= records.bodies(self._store, [self._keys[name] for name in wanted])
            self._fetched.update(wanted)

    def state(self, name: Key) -> HealthState | None:
        """The state of a dataset that was fetched, or None if it has been forgotten since its header was read."""
        if name in self._states:
            return self._states.pop(name)
        body = self._bodies.get(self._keys[name])
        return decode(body) if body else None

    def histories(self, names: Collection[Key]) -> dict[Key, Sequence[Arrival]]:
        """The stored arrivals of these datasets, for their source."""
        self._offered = names
        return {name: _History(self, name, self.headers[name]) for name in names}

    def arrivals(self, name: Key) -> list[Arrival]:
        try:
            if name not in self._fetched:
                # A source that needs one whole history is likely to need the others.
                self.fetch(self._offered)
            state = self.state(name)
        except Exception as error:
            self.error = error
            raise
        if not state:
            return []
        self._states[name] = state
        return state.arrivals


class _History(Sequence[Arrival]):
    """A dataset's arrivals. Its header has their number and the newest, and any other use reads them all."""

    __slots__ = ("_batch", "_header", "_name")

    def __init__(self, batch: Batch, name: Key, header: Header) -> None:
        self._batch, self._name, self._header = batch, name, header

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
