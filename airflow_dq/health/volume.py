"""The volume that an arrival is expected to have, based on earlier arrivals."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from datetime import datetime
from statistics import median

from airflow_dq.health.metadata import DAY, HOUR, MINUTE, Arrival, times_of
from airflow_dq.health.state import HealthState
from airflow_dq.rules.seasonal import Band, forecast
from airflow_dq.rules.series import Observation, month_edge

Amount = Callable[[Arrival], int | None]

# Users did not opt in to this check, so it is more tolerant than the `anomaly` rule's default.
_TOLERANCE = 0.25
_ALIKE = 0.2
_WEEK = 7 * DAY


def expect(dataset: HealthState, earlier: Sequence[Arrival], arrival: Arrival, amount: Amount) -> Band:
    """The allowed band for `arrival`. `earlier` has several arrivals, each with a known amount."""
    zone = dataset.zone
    start = datetime.fromtimestamp(arrival.time, zone)
    if not month_edge(start.date()) and (band := _weekly_band(dataset, earlier, arrival, amount)):
        return band
    failed, accepted = dataset.volume_alarms, dataset.false_alarms
    readings = [
        Observation(datetime.fromtimestamp(a.time, zone), amount(a) or 0, a.key in failed, a.key in accepted)
        for a in earlier
    ]
    if len(readings) >= 14 and (start - readings[0].start).days >= 14:
        return forecast(readings, start, tolerance=_TOLERANCE, never_empty=True)
    # There is too little history for a weekly pattern, so only a value far outside all earlier ones fails.
    values = [reading.value for reading in readings if not reading.incident] or [readings[-1].value]
    weekend = start.weekday() > 4 and not any(reading.start.weekday() == start.weekday() for reading in readings)
    low = min(min(values), 1) if weekend else 0.65 * min(values)
    return Band(median(values), low, 1.6 * max(values), "the range of its first arrivals")


def _weekly_band(dataset: HealthState, earlier: Sequence[Arrival], arrival: Arrival, amount: Amount) -> Band | None:
    """A shortcut for an arrival that resembles the same time in recent weeks. A forecast costs far more."""
    near, now = 30 * MINUTE if dataset.grain == "hour" else 6 * HOUR, arrival.time
    # No more than this many are within three weeks, unless they are more frequent than daily.
    times = times_of(recent := earlier[-24:])
    if times[0] >= now - 3 * _WEEK - near:
        times = times_of(recent := earlier)
    oldest = bisect_left(times, now - 3 * _WEEK - near)
    if dataset.volume_alarms and any(other.key in dataset.volume_alarms for other in recent[oldest:]):
        return None
    alike = []
    for then in (now - _WEEK, now - 2 * _WEEK, now - 3 * _WEEK):
        for other in recent[bisect_right(times, then - near) : bisect_right(times, then + near)]:
            alike.append(amount(other) or 0)
    value = amount(arrival) or 0
    if len(alike) < 2 or not all(abs(value - other) < _ALIKE * other for other in alike):
        return None
    usual = median(alike)
    return Band(usual, usual * (1 - _TOLERANCE), usual * (1 + _TOLERANCE), "the same time in recent weeks")
