"""The state that the monitor stores for one dataset, and how a poll updates it."""

from collections.abc import Container, Sequence
from datetime import UTC, tzinfo
from functools import cached_property, lru_cache
from typing import Any, Literal
from zoneinfo import ZoneInfo

import msgspec

from airflow_dq.health.cadence import Cadence, Due, infer
from airflow_dq.health.metadata import DAY, Arrival, DatasetMetadata, merge
from airflow_dq.model.identity import Subject, text_digest
from airflow_dq.store.database import Store
from airflow_dq.store.features import health as records

State = Literal["gone", "unreadable", "late", "unhealthy", "healthy", "learning"]

_SCHEMA_SETTLES = 7 * DAY
_MOST_PENDING = 24
_VERSION = 1
_MUTABLE = {list, dict}
# A poll asks for a dataset's due time several times over.
_due = lru_cache(maxsize=1)(Cadence.due)


def state_label(state: str) -> str:
    return "not judged yet" if state == "learning" else state


def watch_key(namespace: str, name: str) -> str:
    return text_digest(namespace, name)


class LastResult(msgspec.Struct, array_like=True, frozen=True):
    """The last result of a check. `about` identifies the occurrence, so that each is recorded once."""

    status: str
    about: str
    problem: str = ""
    """The message, if something is wrong."""


class HealthState(msgspec.Struct, omit_defaults=True, dict=True):
    namespace: str
    name: str
    source: str
    since: float
    timezone: str = "UTC"
    arrivals: list[Arrival] = []
    cadence: Cadence = Cadence()
    on_time_count: int = msgspec.field(default=0, name="punctual")
    """The number of arrivals since the cadence was inferred. All of them were on time."""
    columns: dict[str, str] | None = None
    accepted_columns: dict[str, str] | None = None
    columns_changed: float = 0
    error: str | None = None
    listed: bool = True
    pending: list[str] = msgspec.field(default_factory=list, name="unjudged")
    """Arrivals whose volume has not been evaluated yet."""
    volume_alarms: dict[str, str] = msgspec.field(default_factory=dict, name="odd")
    """Arrivals whose volume failed, each with its result's id."""
    false_alarms: list[str] = msgspec.field(default_factory=list, name="forgiven")
    last_results: dict[str, LastResult] = msgspec.field(default_factory=dict, name="said")
    unclear: str = ""
    """Why the dates in its names could not be read."""
    version: int = 0
    """At 0, the stored sizes include files that are not data."""

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.name, self.namespace or None)

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)

    @property
    def due(self) -> Due | None:
        return _due(self.cadence, self.arrivals[-1], self.zone) if self.arrivals else None

    @property
    def deadline(self) -> float | None:
        """When it is late, or has been silent for too long, if nothing more arrives."""
        if due := self.due:
            return due.deadline
        return self.arrivals[-1].at + self.cadence.max_gap if self.arrivals and self.cadence.max_gap else None

    @property
    def grain(self) -> str:
        return "hour" if self.cadence.frequency in ("hourly", "several a day") else "day"

    @property
    def timetable(self) -> str:
        return self.cadence.describe() + (f" {self.timezone}" if self.cadence.slots else "")

    @property
    def problems(self) -> dict[str, str]:
        return {check: last.problem for check, last in self.last_results.items() if last.problem}

    @property
    def not_judged(self) -> str:
        """Why the monitor cannot tell yet whether the dataset is healthy, or "" if it can."""
        cadence, volume = self.cadence, self.last_results.get("volume")
        if self.unclear:
            return self.unclear
        if not self.arrivals:
            return "nothing has arrived"
        if cadence.frequency == "static":
            return ""
        if not (cadence.slots or cadence.max_gap):
            return "too few arrivals have been seen to know when the next is due"
        return (
            "too few arrivals have been seen to know their usual volume"
            if volume and volume.status == "no_baseline"
            else ""
        )

    @property
    def state(self) -> State:
        if not self.listed:
            return "gone"
        if self.error:
            return "unreadable"
        if problems := self.problems:
            return "late" if problems.keys() & {"arrival", "freshness"} else "unhealthy"
        return "learning" if self.not_judged else "healthy"

    @property
    def is_settled(self) -> bool:
        """Whether `update` would change nothing, at any time, if it were given what the state already has."""
        if self.error:
            return True
        mixed = self.arrivals and self.arrivals[-1].data_time is not None and self._has_undated()
        return self.version == _VERSION and self.columns == self.accepted_columns and not mixed

    def _has_undated(self) -> bool:
        return bool([arrival for arrival in self.arrivals if arrival.data_time is None])

    def values(self) -> list[Any]:
        """A copy of the fields, to tell later whether any has changed. That is far cheaper than encoding them."""
        return [each.copy() if type(each) in _MUTABLE else each for each in msgspec.structs.astuple(self)]

    def accept_false_alarms(self, result_ids: Container[str]) -> None:
        """Learn from the volume alarms that people have marked false."""
        for key, result_id in self.volume_alarms.items():
            if result_id in result_ids and key not in self.false_alarms:
                self.false_alarms.append(key)
                self.pending.append(key)

    def update(self, metadata: DatasetMetadata, now: float) -> set[str]:
        """Returns the keys of arrivals that hold no new data, and differ only because they are read in a new way."""
        self.error = metadata.error
        if metadata.error:
            return set()
        before = self.arrivals
        reread = bool(metadata.arrivals and before) and self._forget_incomparable(metadata, now)
        self.unclear, self.version = metadata.unclear, _VERSION
        altered = bool(self.columns and metadata.columns and metadata.columns != self.columns)
        newest = self.arrivals[-1].key if self.arrivals else None
        if metadata.arrivals and metadata.arrivals != self.arrivals[-len(metadata.arrivals) :]:
            self._add(self._ignoring_alter(metadata.arrivals, altered))
        if altered:
            self.columns_changed = now
        elif (newest and newest != self.arrivals[-1].key) or now - self.columns_changed > _SCHEMA_SETTLES:
            # More data has arrived with the new columns, so the change was intended.
            self.accepted_columns = self.columns
        self.columns = metadata.columns or self.columns
        self.accepted_columns = self.accepted_columns or self.columns
        if not reread:
            return set()
        until = max(arrival.changed for arrival in before)
        old = {arrival.key for arrival in self.arrivals if arrival.changed <= until} - self.volume_alarms.keys()
        self.pending = [key for key in self.pending if key not in old or key == self.arrivals[-1].key]
        return old

    def _forget_incomparable(self, metadata: DatasetMetadata, now: float) -> bool:
        """Drop the history that these arrivals cannot be compared with. Returns whether there was any."""
        seen, stored = metadata.arrivals, self.arrivals
        if seen[-1].from_commits and not stored[-1].from_commits:
            # Commits give other volumes and type names than files or the metastore do, so the table is learned again.
            self.columns, self.accepted_columns, self.since = None, None, now
            self._keep([])
        elif metadata.regrouped:
            self._keep([])
        elif seen[-1].data_time is not None and self._has_undated():
            self._keep([arrival for arrival in stored if arrival.data_time is not None])
        elif self.version < _VERSION and (with_strays := _with_strays(stored, seen)):
            # Every partition, or the one snapshot, had such files, so the earlier sizes include them too.
            if len(with_strays) == len(seen) and all(new < 0.9 * old for old, new in with_strays):
                self.arrivals = [msgspec.structs.replace(arrival, size=None) for arrival in stored]
        else:
            return False
        if len(self.arrivals) < len(stored):
            self.cadence = infer(self.arrivals, self.zone, self.since)
        return True

    def _keep(self, arrivals: list[Arrival]) -> None:
        if self.volume_alarms or self.false_alarms:
            keys = {arrival.key for arrival in arrivals}
            self.volume_alarms = {key: result for key, result in self.volume_alarms.items() if key in keys}
            self.false_alarms = [key for key in self.false_alarms if key in keys]
        self.arrivals = arrivals

    def _ignoring_alter(self, seen: Sequence[Arrival], altered: bool) -> Sequence[Arrival]:
        """ALTER TABLE updates the modification time as a write does, but must not count as a new snapshot."""
        if not self.arrivals or not seen[-1].is_snapshot:
            return seen
        new, last = seen[-1], self.arrivals[-1]
        same = (new.size, new.files, new.rows) == (last.size, last.files, last.rows)
        return (
            [msgspec.structs.replace(new, key=last.key)] if new.changed <= last.changed or (altered and same) else seen
        )

    def _add(self, seen: Sequence[Arrival]) -> None:
        before = {arrival.key: arrival for arrival in self.arrivals}
        arrivals = merge(before, seen)
        if arrivals == self.arrivals:
            return
        # When a dataset is discovered, its history is only a baseline, and just the newest arrival is evaluated.
        recent = arrivals[-_MOST_PENDING:] if before else arrivals[-1:]
        self.pending = [a.key for a in recent if a != before.get(a.key) or a.key in self.pending]
        if new := [arrival.key for arrival in arrivals if arrival.key not in before]:
            due = self.due
            on_time = due and new == [arrivals[-1].key] and abs(arrivals[-1].at - due.usual) <= 3 * self.cadence.spread
            self.on_time_count += 1
            # Inferring is costly, and a few more on-time arrivals would not change the cadence.
            if not on_time or self.on_time_count > min(len(arrivals) // 10, 6):
                self.cadence, self.on_time_count = infer(arrivals, self.zone, self.since), 0
        self._keep(arrivals)


def _with_strays(stored: Sequence[Arrival], seen: Sequence[Arrival]) -> list[tuple[int, int]]:
    """The stored size and the present size of each arrival that has fewer files, though nothing was written."""
    by_key = {arrival.key: arrival for arrival in stored}
    pairs = ((stored[-1] if new.is_snapshot else by_key.get(new.key), new) for new in seen)
    return [
        (old.size or 0, new.size or 0)
        for old, new in pairs
        if old and new.changed <= old.changed and (new.files or 0) < (old.files or 0)
    ]


encode = msgspec.msgpack.encode
decode = msgspec.msgpack.Decoder(HealthState).decode


def find_state(store: Store, namespace: str, name: str) -> HealthState | None:
    return next(map(decode, records.bodies(store, [watch_key(namespace, name)]).values()), None)
