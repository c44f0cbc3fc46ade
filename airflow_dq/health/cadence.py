"""How often a dataset arrives and when, inferred from the times at which it did."""

import calendar
import math
from bisect import bisect_left, bisect_right
from cmath import rect
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import accumulate, chain, pairwise, repeat
from math import floor, tau
from statistics import median
from typing import Literal, NamedTuple

import msgspec

from airflow_dq.health.metadata import DAY, HOUR, MINUTE, Arrival, gaps

Frequency = Literal["hourly", "several a day", "daily", "weekdays", "weekly", "monthly", "static", "unknown"]

_FEWEST = 3
_STATIC_AFTER = 45 * DAY
_SPREADS, _DELAYS = 6, 5
_LEAST_GRACE = {"hourly": 20 * MINUTE, "several a day": 45 * MINUTE, "weekly": 6 * HOUR, "monthly": DAY}
_EVERY_DAY = tuple(range(7))
_WORKWEEK = ("weekdays", 0, 0, 1, 2, 3, 4)
# Saturday and Sunday, or a day later or earlier, for a job that runs across midnight or in another zone.
_WEEKENDS = ((5, 6), (6, 0), (4, 5))
# Arithmetic on two floats is several times faster than on a float and an integer.
_DAY = float(DAY)
_EPOCH = datetime(1970, 1, 1)


class Due(NamedTuple):
    usual: float
    deadline: float


class Cadence(msgspec.Struct, frozen=True, omit_defaults=True):
    """A dataset's timetable. `slots` are local times, in seconds from midnight (from the 1st, if it is monthly).

    A slot may lie a little outside its day, when a nightly job runs across midnight. If there are no slots, the
    arrivals are irregular, and `max_gap` is the longest wait for one that is still normal.
    """

    frequency: Frequency = "unknown"
    slots: tuple[float, ...] = ()
    weekdays: tuple[int, ...] = _EVERY_DAY
    spread: float = 0
    grace: float = 0
    lag: float | None = None
    max_gap: float | None = msgspec.field(default=None, name="patience")

    def times(self, after: float, zone: tzinfo) -> Iterator[float]:
        """The usual arrival times later than `after`, without end."""
        monthly, local = self.frequency == "monthly", _local(after, zone)
        day = int(local // DAY) - (40 if monthly else 2)
        while self.slots:
            if (_EPOCH + timedelta(days=day)).day == 1 if monthly else (day + 3) % 7 in self.weekdays:
                # A slot that is a little earlier on the clock can be later in fact, if the clock changes.
                for slot in self.slots[bisect_left(self.slots, local - day * DAY - 3 * HOUR) :]:
                    if (time := _instant(day * DAY + slot, zone)) > after:
                        yield time
            day += 1

    def due(self, newest: Arrival, zone: tzinfo) -> Due | None:
        """When the arrival after `newest` is expected, and when it is late."""
        if not self.slots:
            return None
        # A dated partition counts for the slot of its date, however early or late it arrived.
        came = newest.at if self.lag is None or newest.data_time is None else newest.data_time + self.lag
        times = self.times(came, zone)
        first, second = next(times), next(times)
        nearest = min([second - first, *gaps(self.slots)])
        if self.frequency not in ("weekly", "monthly"):
            nearest = min(nearest, DAY)
        early = min(self.grace, nearest / 2) if self.lag is None else nearest / 2
        usual = second if first - came <= early else first
        return Due(usual, usual + self.grace)

    def describe(self) -> str:
        if not self.slots:
            return self.frequency + (", at no regular time" if self.max_gap else "")
        clock = [f"{int(slot % DAY // HOUR):02}:{int(slot % HOUR // MINUTE):02}" for slot in self.slots]
        shift = int(self.slots[0] // DAY) if len(self.slots) == 1 else 0
        if self.frequency == "monthly":
            when = f"on day {shift + 1}" if shift >= 0 else f"{-shift} days before the 1st"
            return f"monthly, {when} at about {clock[0]}"
        on = ""
        if self.weekdays != _EVERY_DAY and (self.frequency, shift, *self.weekdays) != _WORKWEEK:
            on = f" ({', '.join(calendar.day_abbr[(day + shift) % 7] for day in self.weekdays)})"
        if self.frequency == "hourly":
            return f"hourly{on}, at about {sorted(time[3:] for time in clock)[len(clock) // 2]} minutes past"
        return f"{self.frequency}{on}, at about {', '.join(sorted(clock))}"


def infer(arrivals: Sequence[Arrival], zone: tzinfo, first_seen: float) -> Cadence:
    """Infer the cadence of arrivals, which are sorted by the time of their data.

    The time since the last arrival is ignored, or an outage would come to look normal. A dataset is static only if
    it had been idle for a long time when it was first seen.
    """
    if not arrivals:
        return Cadence()
    times = [arrival.at for arrival in arrivals]
    last, regular, waits = max(times), arrivals, sorted(gaps(times))
    step = _date_step(arrivals)
    if waits and (waits[0] <= 0 or waits[0] <= _burst(step, waits)):
        regular = _without_backfills(arrivals, step)
        times = [arrival.at for arrival in regular]
        waits = sorted(gaps(times))
    gap = _usual_gap(waits)
    if first_seen - last > max(_STATIC_AFTER, 3 * gap):
        return Cadence("static")
    # Recent arrivals are enough, and let a new timetable take over.
    start = bisect_right(times, last - max(42 * DAY, 20 * gap))
    regular, times = regular[start:], times[start:]
    if len(regular) < _FEWEST:
        return Cadence(_from_dates(step))
    local = times if zone is UTC else [_local(time, zone) for time in times]
    cadence = _monthly(local) if gap > 20 * DAY else _within_weeks(local, gap)
    if cadence is None or not cadence.slots:
        waits = sorted(gaps(local))
        max_gap = max(3 * waits[int(0.9 * len(waits))], 1.5 * waits[-1], HOUR) if len(waits) >= 10 else None
        return Cadence(cadence.frequency if cadence else "unknown", max_gap=max_gap)
    lags = [arrival.at - arrival.data_time for arrival in regular[-30:] if arrival.data_time is not None]
    if lags and cadence.frequency != "monthly":
        lag, near = median(lags), min(cadence.grace, gap / 2)
        # If the lag varies, as when Friday's data arrives on Monday, the date does not identify the slot.
        if len([other for other in lags if -near <= other - lag <= near]) >= 0.87 * len(lags):
            return msgspec.structs.replace(cadence, lag=lag)
    return cadence


def _local(time: float, zone: tzinfo) -> float:
    """The time as the zone's clock shows it, in seconds from 1970."""
    if zone is UTC:
        return time
    return time + (datetime.fromtimestamp(time, zone).utcoffset() or timedelta()).total_seconds()


def _instant(local: float, zone: tzinfo) -> float:
    return local if zone is UTC else (_EPOCH + timedelta(seconds=local)).replace(tzinfo=zone).timestamp()


def _usual_gap(waits: list[float]) -> float:
    """The lower quartile of sorted gaps, weighted by length, so that neither bursts nor outages count for much."""
    if len(waits) > 2:
        waits = [*waits[:-1], waits[-2]]
    totals = list(accumulate(waits))
    return waits[bisect_left(totals, totals[-1] / 4)] if waits else 0


def _date_step(arrivals: Sequence[Arrival]) -> float | None:
    dates = [arrival.data_time for arrival in arrivals if arrival.data_time is not None]
    return median(gaps(dates)) if len(dates) >= _FEWEST else None


def _burst(step: float | None, waits: list[float]) -> float:
    """The longest gap between arrivals that count as one."""
    return step / 4 if step else min(_usual_gap(waits) / 8, HOUR)


def _without_backfills(arrivals: Sequence[Arrival], step: float | None) -> list[Arrival]:
    """The arrivals that brought the newest data. Of several in quick succession, only the last is kept."""
    fresh: list[Arrival] = []
    earliest = math.inf
    for arrival in reversed(arrivals):
        if arrival.at < earliest:
            fresh.append(arrival)
            earliest = arrival.at
    fresh.reverse()
    burst = _burst(step, sorted(gaps([arrival.at for arrival in fresh])))
    return [a for a, b in pairwise(fresh) if b.at - a.at > burst] + fresh[-1:]


def _from_dates(step: float | None) -> Frequency:
    """A dataset loaded in one go has no arrival times to learn from, but its dates give its frequency."""
    limits: list[tuple[float, Frequency]] = [
        (HOUR, "hourly"),
        (12 * HOUR, "several a day"),
        (25 * HOUR, "daily"),
        (8 * DAY, "weekly"),
        (32 * DAY, "monthly"),
    ]
    return next((frequency for limit, frequency in limits if step and step <= limit), "unknown")


def _spread_and_grace(frequency: Frequency, misses: Sequence[float], room: float) -> tuple[float, float] | None:
    """The spread of arrivals around their slots, and the grace period. None if they are too scattered."""
    ordered = sorted(map(abs, misses))
    spread = max(1.4826 * median(ordered), ordered[int(0.8 * (len(ordered) - 1))] / 1.28)
    if spread > room / 5:
        return None
    # Delays have a long tail, so the late arrivals are measured on their own too, without those of outages.
    outage = min(2 * _SPREADS * spread, room / 3)
    delays = [miss for miss in misses if 0.0 < miss < outage]
    late = math.hypot(*delays) / math.sqrt(len(delays)) if delays else 0
    # A few arrivals understate the spread. A tail never earns so long a wait that a missed run could go unnoticed.
    few = 1 + 6 / len(ordered)
    grace = max(_LEAST_GRACE.get(frequency, HOUR), _SPREADS * spread * few, min(_DELAYS * late * few, room / 3))
    return spread, min(grace, 0.8 * room)


def _monthly(local: Sequence[float]) -> Cadence | None:
    if not 25 * DAY < median(gaps(local)) < 36 * DAY:
        return None
    since, until = [], []
    for time in local:
        day = _EPOCH + timedelta(days=time // DAY)
        since.append((day.day - 1) * DAY + time % DAY)
        until.append(since[-1] - calendar.monthrange(day.year, day.month)[1] * DAY)
    nearest = [min(pair, key=abs) for pair in zip(since, until, strict=True)]
    offsets = min(since, nearest, key=lambda values: sum(abs(value - median(values)) for value in values))
    slot = median(offsets)
    allowed = _spread_and_grace("monthly", [offset - slot for offset in offsets], 28 * DAY)
    if not allowed:
        return None
    # A job that has never run on a weekend may be waiting for a working day.
    waits = all((time // DAY + 3) % 7 < 5 for time in local)
    return Cadence("monthly", (slot,), spread=allowed[0], grace=max(allowed[1], 3 * DAY if waits else 0))


def _within_weeks(local: Sequence[float], gap: float) -> Cadence | None:
    # Days are cut where arrivals are rarest, so that one just before midnight and one just after are alike.
    clock = sorted([time % _DAY for time in local])
    turn = sum([rect(1.0, tau * time / _DAY) for time in clock])
    if abs(turn) > 0.5 * len(clock):
        cut = math.atan2(turn.imag, turn.real) % tau / tau * DAY - DAY / 2
    else:
        early = [time - DAY for time in clock if time > 21 * HOUR] + [time for time in clock if time < 3 * HOUR]
        edges = [-3 * HOUR, *early, 3 * HOUR]
        before, after = max(pairwise(edges), key=lambda pair: pair[1] - pair[0] - abs(pair[0] + pair[1]) / 8)
        cut = (before + after) / 2
    by_day: dict[int, list[float]] = {}
    for time in local:
        day = floor((time - cut) / _DAY)
        by_day.setdefault(day, []).append(time - day * DAY)
    if local[-1] - local[0] < 1.75 * DAY:
        return None if gap > 1.5 * HOUR or len(local) < 12 else Cadence("hourly")
    weekdays = _weekdays(by_day, once_a_day=gap > 0.75 * DAY)
    if not weekdays:
        return None
    days = list(by_day.values())
    if weekdays != _EVERY_DAY:
        days = [times for day, times in by_day.items() if (day + 3) % 7 in weekdays]
    # The first and the last day may be incomplete.
    whole = days[1:-1] if len(days) > 2 else days
    per_day = sorted(map(len, whole))[len(whole) // 2]
    if len(days) < _FEWEST and per_day < 2:
        return None
    frequency = _frequency(per_day, gap, weekdays)
    slots, misses = _slots(days, per_day, gap)
    if per_day <= 30 and len(slots) >= 0.7 * per_day:
        between = gaps([*slots, slots[0] + DAY])
        if allowed := _spread_and_grace(frequency, misses, min(between)):
            return Cadence(frequency, tuple(slots), weekdays, *allowed)
    return Cadence(frequency) if per_day > 1 or len(weekdays) > 4 else None


def _weekend(by_day: dict[int, list[float]], chances: Sequence[int]) -> tuple[int, ...]:
    """Two days in a row on which a daily job hardly ever delivers at its usual time, if it has such days.

    Data that comes then at another time is a repair or a backfill.
    """
    usual = median([times[-1] for times in by_day.values()])
    misses = {day: min([abs(time - usual) for time in times]) for day, times in by_day.items()}
    far = max(_SPREADS * median(misses.values()), 30 * MINUTE)
    came = [(day + 3) % 7 for day, miss in misses.items() if miss <= far]
    days = min(_WEEKENDS, key=lambda days: sum(map(came.count, days)))
    return days if sum(chances[day] for day in days) >= 4 * max(1, sum(map(came.count, days))) else ()


def _weekdays(by_day: dict[int, list[float]], once_a_day: bool) -> tuple[int, ...]:
    """The days of the week on which data arrives, or none if there is no pattern. Day 0 was a Thursday."""
    first, last = min(by_day), max(by_day)
    chances = [len(range(first + (day - first - 3) % 7, last + 1, 7)) for day in range(7)]
    came = [0] * 7
    for day in by_day:
        came[(day + 3) % 7] += 1
    if came == chances and last - first >= 6:
        return _EVERY_DAY
    often = [day for day in range(7) if came[day] >= 0.5 * chances[day]]
    if len(often) >= 4:
        # An outage may hit the same day in two weeks of three, so a weekday is a day off only if it rarely has data.
        often = [
            day
            for day in range(7)
            if day in often
            or (came[day] > 0.25 * chances[day] and day < 5)
            or (chances[day] < 2 and day < 5 and {5, 6} <= set(often))
        ]
    # Most datasets have five days, or data on nearly every day, and need no closer look.
    if once_a_day and len(often) > 5 and len(by_day) < 0.95 * sum(chances):
        weekend = _weekend(by_day, chances)
        often = [day for day in often if day not in weekend]
    expected = sum(chances[day] for day in often)
    regular = sum(came[day] for day in often)
    return tuple(often) if regular >= 0.7 * expected and regular >= 0.7 * len(by_day) else ()


def _frequency(per_day: int, gap: float, weekdays: Sequence[int]) -> Frequency:
    if per_day > 1:
        return "hourly" if per_day >= 18 or (per_day >= 6 and gap < 1.25 * HOUR) else "several a day"
    return "daily" if len(weekdays) > 5 else "weekdays" if len(weekdays) > 3 else "weekly"


def _slots(days: Sequence[Sequence[float]], per_day: int, gap: float) -> tuple[list[float], list[float]]:
    """The times of day at which most days have an arrival, and how far the arrivals were from them."""
    left = sorted(chain.from_iterable(days))
    if per_day == 1:
        middle = median(left)
        misses = [min([t - middle for t in times], key=abs) if len(times) > 1 else times[0] - middle for times in days]
        usual = median(misses)
        return [middle + usual], [miss - usual for miss in misses]
    between = sorted(chain.from_iterable(map(gaps, days)))
    reach = min(between[len(between) // 3], gap) / 2
    ends = map(bisect_left, repeat(left), [time + reach for time in left])
    fewest, apart = max(2, 0.5 * (len(days) - 1)), 1.2 * reach
    clusters = [(end - index, index) for index, end in enumerate(ends) if end - index >= fewest]
    slots: list[float] = []
    for size, index in sorted(clusters, reverse=True):
        slot = left[index + size // 2]
        at = bisect_left(slots, slot)
        if (at < len(slots) and slots[at] - slot <= apart) or (at and slot - slots[at - 1] <= apart):
            continue
        # The first and the last slot are neighbours across midnight.
        if not slots or max(slot - slots[0], slots[-1] - slot) < DAY - apart:
            slots.insert(at, slot)
    if not slots:
        return [], []
    misses, start = [], 0
    for slot, following in pairwise([*slots, math.inf]):
        end = bisect_left(left, True, start, key=lambda time: time - slot > following - time)
        misses += [time - slot for time in left[start:end]]
        start = end
    return slots, misses
