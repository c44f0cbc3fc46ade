"""The metadata that a source reports. Times are seconds since the epoch, because a cycle handles millions of them."""

import zlib
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from fnmatch import fnmatchcase
from operator import sub
from statistics import median
from typing import Protocol, runtime_checkable

import msgspec

from airflow_dq.health.dates import Dated, Dates, dated, dates_in

MINUTE, HOUR, DAY = 60, 3600, 86400

# Enough for two weeks of an hourly dataset, which is what it takes to see its weekends twice.
KEPT_ARRIVALS = 400
# Less frequent datasets keep enough to see two month ends. Each new arrival rewrites all that are kept.
_KEPT_TIME, FEWEST_KEPT = 70 * DAY, 30
# The newest partitions are read again in every cycle, so that a repair is noticed.
REREAD = 3
# A placeholder such as 2099-12-31 would be the newest data for ever.
_FURTHEST_AHEAD = 35.0 * DAY

Key = tuple[str, str]
"""A dataset's namespace, or "", and its name."""

LogPosition = dict[str, int]


def gaps(times: Sequence[float]) -> list[float]:
    return list(map(sub, times[1:], times))


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


class Arrival(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A partition, with all the sub-partitions of its date, or a snapshot of a dataset that has no dates."""

    key: str
    # As `float`, whole seconds would be read back as floats, which take more room.
    at: int | float
    changed: int | float
    data_time: int | float | None = None
    size: int | None = None
    files: int | None = None
    rows: int | None = None
    from_commits: bool = False
    """It was read from a Delta table's log or an Iceberg table's manifests."""

    @property
    def is_snapshot(self) -> bool:
        return self.key.startswith("@")

    @property
    def time(self) -> float:
        """Its position in the dataset's time series."""
        return self.at if self.data_time is None else self.data_time


@dataclass(frozen=True)
class DatasetMetadata:
    """What one poll found for one dataset. `arrivals` needs to hold only those that are new or may have changed."""

    arrivals: Sequence[Arrival] = ()
    columns: dict[str, str] | None = None
    error: str | None = None
    unclear: str = ""
    """Why the dates in its names could not be read."""
    regrouped: bool = False
    """The same data now makes other arrivals, such as hours where there were days. They replace the stored ones."""


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    def holds(self, name: str) -> bool:
        # Not hash(), which differs between processes: every task must assign a dataset to the same shard.
        return zlib.crc32(name.encode()) % self.count == self.index


class MetadataSource(Protocol):
    """Lists datasets and reads their metadata. An exception from either method means that the source is down."""

    def datasets(self) -> Iterable[Key]: ...

    def observe(self, known: dict[Key, Sequence[Arrival]]) -> Iterator[tuple[Key, DatasetMetadata]]:
        """Read the metadata of a batch of datasets, each given with the arrivals that are already stored."""


@runtime_checkable
class CursorSource(MetadataSource, Protocol):
    """A source that continues from a cursor, and so lists only the datasets that have something new."""

    cursor: dict[str, int]


@runtime_checkable
class LoggedSource(MetadataSource, Protocol):
    """A source that lists all of its datasets, and may have a log that tells which of them have changed."""

    def changes(self, since: Mapping[str, int]) -> tuple[Container[str] | None, LogPosition]:
        """The names that changed since a position, or None if that is not known, and the position now, if any."""


@runtime_checkable
class FolderSource(MetadataSource, Protocol):
    partitions: set[str]
    """After `datasets`: the folders that it did not list because they are partitions of one that it did."""


@dataclass(frozen=True)
class DatasetFilter:
    include: Sequence[str] = ("*",)
    exclude: Sequence[str] = ()

    def takes(self, name: str) -> bool:
        return any(fnmatchcase(name, p) for p in self.include) and not any(fnmatchcase(name, p) for p in self.exclude)


def dated_keys(known: Sequence[Arrival]) -> list[str]:
    return [arrival.key for arrival in known if arrival.data_time is not None]


def partition_dates(partitions: Collection[str], known: Sequence[Arrival], zone: tzinfo) -> Dates:
    """Values that are nothing but a date come first. Without them, a date may be anywhere in a partition's name."""
    if exact := {partition: found for partition in partitions if (found := dated(partition, zone))}:
        return Dates(exact)
    return dates_in(partitions, dated_keys(known), zone)


@dataclass(frozen=True)
class Group:
    """The partitions that make one arrival. Without a key they are the whole dataset, a snapshot."""

    key: str | None
    data_time: float | None
    partitions: list[str]


def groups_to_read(partitions: Iterable[str], dates: Mapping[str, Dated], known: Sequence[Arrival]) -> list[Group]:
    """The partitions that a cycle must read: recent ones that are not stored yet, and the newest few."""
    groups: dict[str, Group] = {}
    undated = []
    for partition in partitions:
        if found := dates.get(partition):
            groups.setdefault(found[0], Group(*found, [])).partitions.append(partition)
        else:
            undated.append(partition)
    order: Callable[[Group], float] = lambda group: group.data_time or 0  # noqa: E731
    if not groups:
        numbers = {head: head.rpartition("=")[2] for head in (p.partition("/")[0] for p in undated)}
        if not all(number.isdecimal() for number in numbers.values()):
            return [Group(None, None, undated)]
        # Numbered batches follow one another as dates do.
        for partition in undated:
            head = partition.partition("/")[0]
            groups.setdefault(head, Group(head, None, [])).partitions.append(partition)
        order = lambda group: int(numbers[group.key or ""])  # noqa: E731
    newest = sorted(groups.values(), key=order)
    if len(known) >= FEWEST_KEPT and known[0].key in groups:
        newest = newest[newest.index(groups[known[0].key]) :]
    newest = newest[-_to_keep([group.data_time or 0 for group in newest]) :]
    settled = {arrival.key for arrival in known} - {group.key for group in newest[-REREAD:]}
    return [group for group in newest if group.key not in settled]


def combine(group: Group, pieces: Sequence[Arrival]) -> Arrival:
    """Combine partitions or files into one arrival. A total is unknown if it is unknown for any of them."""

    def total(values: list[int | None]) -> int | None:
        return None if None in values else sum(value or 0 for value in values)

    changed = max(piece.changed for piece in pieces)
    return Arrival(
        key=group.key or snapshot_key(changed),
        at=min(piece.at for piece in pieces) if group.key else changed,
        changed=changed,
        data_time=group.data_time,
        size=total([piece.size for piece in pieces]),
        files=total([piece.files for piece in pieces]),
        rows=total([piece.rows for piece in pieces]),
    )


def snapshot_key(changed: float) -> str:
    return f"@{changed:.0f}"


def merge(known: Mapping[str, Arrival], seen: Iterable[Arrival]) -> list[Arrival]:
    """Add polled arrivals to the stored ones, oldest data first. A rewritten partition keeps its first time."""
    merged = dict(known)
    for arrival in seen:
        if (date := arrival.data_time) is None or date <= arrival.at + _FURTHEST_AHEAD:
            first = merged.setdefault(arrival.key, arrival)
            if first is not arrival:
                merged[arrival.key] = msgspec.structs.replace(arrival, at=first.at)
    arrivals = list(merged.values())
    if (times := times_of(arrivals)) != (ordered := sorted(times)):
        arrivals = [arrivals[at] for at in sorted(range(len(times)), key=times.__getitem__)]
    return arrivals[-_to_keep(ordered) :]


def times_of(arrivals: Iterable[Arrival]) -> list[float]:
    """Each `Arrival.time`, without the cost of a call for each."""
    return [each.at if each.data_time is None else each.data_time for each in arrivals]


def _to_keep(times: Sequence[float]) -> int:
    step = median(gaps(times[-FEWEST_KEPT:]) or [0])
    return max(FEWEST_KEPT, min(KEPT_ARRIVALS, round(_KEPT_TIME / max(step, 1))))
