"""The small part of a dataset's state that every cycle reads. It tells whether a poll needs the rest."""

from hashlib import blake2b
from importlib.metadata import version

import msgspec

from airflow_dq.health.findings import has_news
from airflow_dq.health.metadata import REREAD, Arrival, DatasetMetadata
from airflow_dq.health.state import HealthState

_RELEASE = version("airflow-provider-dq")
_encode_sorted = msgspec.msgpack.Encoder(order="deterministic").encode


class Header(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """It is made from the state, and saved with it. A migration that empties the column lets these fields change."""

    release: str
    """Another release may judge the same state differently."""
    source: str
    timezone: str
    listed: bool
    error: str | None
    unclear: str
    count: int
    newest: list[Arrival]
    """The last few of its `count` arrivals."""
    columns: bytes
    alarm_ids: list[str]
    """The results of volume alarms that nobody has marked false."""
    pending: bool
    deadline: float | None
    overdue: bool
    settled: bool
    """The same metadata again would change nothing, as long as the clock stays on the same side of the deadline."""

    def is_unchanged(self, metadata: DatasetMetadata, listed: bool, timezone: str, now: float) -> bool:
        """Whether a poll that found this would leave the state as it is, and record no result."""
        seen = metadata.arrivals
        return (
            self.settled
            and (self.release, self.timezone, self.listed, self.error, self.unclear, False)
            == (_RELEASE, timezone, listed, metadata.error, metadata.unclear, metadata.regrouped)
            and (not seen or seen == self.newest[-len(seen) :])
            and (not metadata.columns or _digest(metadata.columns) == self.columns)
            and _is_overdue(self.deadline, now) == self.overdue
        )


def header_of(dataset: HealthState, now: float) -> Header:
    overdue = _is_overdue(deadline := dataset.deadline, now)
    return Header(
        _RELEASE,
        dataset.source,
        dataset.timezone,
        dataset.listed,
        dataset.error,
        dataset.unclear,
        len(dataset.arrivals),
        dataset.arrivals[-REREAD:],
        _digest(dataset.columns),
        [result_id for key, result_id in dataset.volume_alarms.items() if key not in dataset.false_alarms],
        bool(dataset.pending),
        deadline,
        bool(overdue),
        overdue is not None and dataset.is_settled and not has_news(dataset, now),
    )


def _is_overdue(deadline: float | None, now: float) -> bool | None:
    """None within a second of the deadline, where rounding decides."""
    if deadline is None:
        return False
    return now > deadline if abs(now - deadline) > 1 else None


def _digest(columns: dict[str, str] | None) -> bytes:
    return blake2b(_encode_sorted(columns), digest_size=16).digest()


decode_header = msgspec.msgpack.Decoder(Header).decode
