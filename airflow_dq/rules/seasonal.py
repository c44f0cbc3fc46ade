"""What a series is expected to do next: the arithmetic behind the `anomaly` rule and the volume check.

The history is walked once for each season that it may have, oldest first. Each point is forecast without itself, so
the band's width comes from errors that were really made, and a point well outside the band is kept out of everything
learned later. The level and the season are running means, which average out noise, held close to medians of the
last few points, which follow a real change quickly. It is plain Python: one forecast takes well under the time that
handing such short lists to numpy would.
"""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from statistics import median, median_high

from airflow_dq.rules.month_effects import month_effect
from airflow_dq.rules.series import DAY, FLAT, Observation, Season, Series, month_edge
from airflow_dq.rules.spread import FEWEST_ERRORS, Spread

SENSITIVITY = 4.0
TOLERANCE = 0.15
SETTLE = 5

# The points in the medians, the points in the means, and by how many times the noise a mean may leave its median.
_LEVEL_POINTS, _SLOT_POINTS = 5, 3
_LEVEL_MEAN_POINTS, _SLOT_MEAN_POINTS = 7, 10
_MEAN_ROOM = 1.7
_FEWEST_SLOPES = 10
# By how many times its square root a count may fall, rise, or appear in a period that is usually empty.
_COUNT_FALL, _COUNT_RISE, _COUNT_STRAY = 2.0, 2.5, 0.3
# The median size of a normal error, in deviations.
_MEDIAN_ERROR = 0.6745


@dataclass(frozen=True)
class Band:
    expected: float
    low: float
    high: float
    basis: str

    def score(self, value: float) -> float:
        """0 at the expected value, -1 and 1 at the band's edges."""
        if value == self.expected:
            return 0.0
        room = self.high - self.expected if value > self.expected else self.expected - self.low
        return (value - self.expected) / room if room > 0 else math.copysign(math.inf, value - self.expected)


def forecast(
    history: Sequence[Observation],
    start: datetime,
    *,
    sensitivity: float = SENSITIVITY,
    tolerance: float = TOLERANCE,
    settle: int = SETTLE,
    holidays: Container[date] = (),
    never_empty: bool = False,
) -> Band:
    """The band for the period at `start`, from at least two finite earlier readings, oldest first.

    With `never_empty`, a run of zeros is an outage however long it lasts, and is not settled on.
    """
    series = Series(history, start, holidays)
    if 0 * DAY < series.step < DAY:
        # A few odd hours are an incident. A shift has lasted only once it has been through whole days.
        settle = max(settle, 2 * DAY // series.step)
    options = sensitivity, tolerance, settle, never_empty
    best = _Model(series, series.seasons[0], *options)
    least = best.fit(math.inf)
    for season in series.seasons[1:]:
        # Without a season, a change from one period to the next costs an error of half its size on either side.
        if season is FLAT and least < series.mean_change / 2:
            break
        model = _Model(series, season, *options)
        if (loss := model.fit(least)) <= least:
            best, least = model, loss
    return best.band(start)


class _Model:
    """One seasonal model taken through the history: value = level + trend + the slot's offset."""

    def __init__(
        self, series: Series, season: Season, sensitivity: float, tolerance: float, settle: int, never_empty: bool
    ) -> None:
        self.series, self.scale, self.season = series, series.scale, season
        self.sensitivity, self.tolerance, self.settle, self.never_empty = sensitivity, tolerance, settle, never_empty
        self.slots, self.flats = list(map(season.slot, series.starts)), series.scaled
        self.slope = self._trend()
        if self.slope:
            self.flats = [value - self._drift(start) for start, value in zip(series.starts, self.flats, strict=True)]
        self._set_level([median(self.flats[:7])])
        self.offsets: dict[Hashable, list[float]] = defaultdict(list)
        # The offsets of each slot's first points by position, and the typical one of the slot's group.
        self.ahead: dict[Hashable, dict[int, float]] = {}
        self.typical: dict[Hashable, float] = {}
        self.latest: dict[Hashable, float] = {}
        # If few errors understate the spread, a count still has its square root. Other values have no such floor.
        self.spread = Spread(cautious=not series.counts)
        # How much better a forecast half way to the period before would have done, and that period's level and trend.
        self.lag, self.last = 0.0, self.level
        self.false_alarms: list[tuple[Hashable, float]] = []
        self.holiday_errors: list[float] = []
        self.edges: dict[str, dict[date, list[float | None]]] = defaultdict(lambda: defaultdict(list))
        self.run: list[float] = []
        self.slot_outliers: dict[Hashable, tuple[int, float]] = {}
        self.moved: dict[Hashable, float] = {}
        self.former: tuple[int, float] | None = None
        self.early_faults = () if season is FLAT else self._look_ahead()

    def fit(self, rival: float) -> float:
        """Learns the history, and returns the mean error. It gives up once that must be above a rival's."""
        # Missing a season costs far more than assuming one that is not there.
        weight = 1.1 if self.season is FLAT else 1.0
        total, count, largest = 0.0, 0, self.series.largest_change
        limit = rival * len(self.flats) / weight
        for position, reading in enumerate(self.series.history):
            if (miss := self._learn(position, reading)) is not None:
                total += miss if miss < largest else largest
                count += 1
                if total > limit and self._loss(total) > limit:
                    return math.inf
        return weight * self._loss(total) / count if count else math.inf

    def _loss(self, total: float) -> float:
        """A season must also beat a forecast that leans towards the period before, or it may only fit a drift."""
        return total - self.lag if self.season is FLAT and self.lag > 0 else total

    def _wanders(self) -> bool:
        """Whether the last period says something about the next. A count with a season returns to its timetable."""
        return self.lag > 0 and (self.season is FLAT or not self.series.counts)

    def _trend(self) -> float:
        """Change per second between like periods, when nearly all of the recent ones agree on it."""
        starts, scaled = self.series.starts, self.series.scaled
        pairs = self.series.like_periods(self.slots, 7 if self.season is FLAT else 1, max(28, 2 * len(set(self.slots))))
        slopes = [
            (scaled[b] - scaled[a]) / seconds
            for a, b in pairs
            if (seconds := (starts[b] - starts[a]).total_seconds()) > 0
        ]
        if len(slopes) < _FEWEST_SLOPES:
            return 0.0
        # A few pairs often share a direction by chance, so the fewer they are, the more they must agree on its size.
        slope = median(slopes)
        least = slope * slope * 4.5 / len(slopes)
        return slope if sum(each * slope > least for each in slopes) >= 0.8 * len(slopes) else 0.0

    def _drift(self, start: datetime) -> float:
        return self.slope * (start - self.series.starts[0]).total_seconds() if self.slope else 0.0

    def _look_ahead(self) -> set[int]:
        """Fits the first points of every slot together, and returns the positions of the faults among them.

        They have too little before them to be judged by, and a fault or a step among them would skew every slot.
        """
        series, slots, flats = self.series, self.slots, self.flats
        first: dict[Hashable, list[int]] = defaultdict(list)
        missing = _SLOT_POINTS * len(set(slots))
        for at, reading in enumerate(series.history):
            if not (reading.incident or series.near_holiday(reading.start)) and len(first[slots[at]]) < _SLOT_POINTS:
                first[slots[at]].append(at)
                if not (missing := missing - 1):
                    break
        if not first:
            return set()
        usual = {slot: median_high([flats[at] for at in like]) for slot, like in first.items()}
        base, order = median(usual.values()), sorted(at for like in first.values() for at in like)
        plain = [flats[at] - usual[slots[at]] + base for at in order]
        middles = [sorted(plain[n : n + 7])[3] for n in range(len(order) - 6)] or [median(plain)]
        levels = dict(zip(order, middles[:1] * 3 + middles + middles[-1:] * 3, strict=False))
        self._set_level(middles[:1])
        self.ahead = {slot: {at: flats[at] - levels[at] for at in like} for slot, like in first.items()}
        groups: dict[Hashable, list[Hashable]] = defaultdict(list)
        for slot, like in first.items():
            groups[self.season.group(series.starts[like[0]])].append(slot)
        for group in groups.values():
            self.typical |= dict.fromkeys(group, median([x for slot in group for x in self.ahead[slot].values()]))
        return self._drop_early_faults(levels)

    def _drop_early_faults(self, levels: dict[int, float]) -> set[int]:
        changes = sorted([abs(b - a) for like in self.ahead.values() for a, b in pairwise(like.values())])
        if len(changes) < FEWEST_ERRORS:
            return set()
        # Each fault spoils up to two of these few changes, so only their median can be trusted.
        width, faults = self.sensitivity * changes[len(changes) // 2] / _MEDIAN_ERROR, set()
        for slot, like in self.ahead.items():
            if max(offsets := list(like.values())) - min(offsets) <= width:
                continue
            offset, typical = self._middle(slot, offsets), self.typical[slot]
            majority = len(like) == _SLOT_POINTS
            for at in [at for at, own in like.items() if abs(own - offset) > width]:
                start, value, _, false_alarm = self.series.history[at]
                level = levels[at] + self._drift(start)
                low, high = self._edges_of(level + offset, width)
                # Of two points that disagree, one is right only if the other slots of its group bear it out.
                nearer = 4 * abs(offset - typical) < abs(like[at] - typical)
                outvoted = majority or (nearer and low <= self.scale.back(level + typical) <= high)
                if outvoted and not false_alarm and not low <= value <= high:
                    faults.add(at)
                    del like[at]
        return faults

    def _set_level(self, levels: Sequence[float]) -> None:
        self.levels = deque(levels, _LEVEL_POINTS)
        self.level = median(self.levels)

    def _middle(self, slot: Hashable, offsets: Sequence[float]) -> float:
        if not offsets or self.season is FLAT:
            return 0.0
        if len(offsets) >= _SLOT_POINTS:
            a, b, c = offsets[-_SLOT_POINTS:]
            middle = a if b <= a <= c or c <= a <= b else b if a <= b <= c or c <= b <= a else c
            recent, room = offsets[-_SLOT_MEAN_POINTS:], _MEAN_ROOM * self.spread.noise
            mean = sum(recent) / len(recent)
            return middle - room if mean < middle - room else middle + room if mean > middle + room else mean
        # Two points have no majority. If one was a fault, it is more likely the one that is unlike other slots.
        first, last, typical = offsets[0], offsets[-1], self.typical.get(slot, 0.0)
        return first if abs(first - typical) <= abs(last - typical) else last

    def _offset(self, start: datetime) -> float:
        slot = self.season.slot(start)
        return self._middle(slot, self.offsets.get(slot, ()))

    def _edges_of(self, centre: float, width: float) -> tuple[float, float]:
        """The band around a forecast, as values."""
        value = self.scale.back(centre)
        fall = rise = self.tolerance * abs(value)
        if self.series.counts:
            # Small counts wobble by about their square root. Half or twice the count is never a wobble.
            fall = max(fall, min(_COUNT_FALL * math.sqrt(value), 2.5 * fall, 0.45 * value))
            rise = max(rise, min(_COUNT_RISE * math.sqrt(value), 4 * rise, 0.9 * value))
        return min(self.scale.back(centre - width), value - fall), max(self.scale.back(centre + width), value + rise)

    def _is_outlier(self, value: float, centre: float, offset: float, width: float) -> bool:
        """Whether a value that raised no alarm is too far outside its band to learn from."""
        low, high = self._edges_of(centre, width)
        if self._wanders():
            near_last = self._edges_of(self.last + offset, width)
            low, high = min(low, near_last[0]), max(high, near_last[1])
        # The band that it passed had allowances that this one lacks.
        margin = (high - low) / 8
        return not low - min(margin, abs(low) / 4) <= value <= high + margin

    def _revert(self, position: int, flat: float, slot: Hashable) -> None:
        """Takes back a change just settled on if the series returns to where it was: that was a long incident."""
        level, offset = self.level, self._middle(slot, self.offsets[slot])
        miss = abs(flat - level - offset)
        if slot in self.moved and abs(flat - level - self.moved.pop(slot)) < miss:
            del self.offsets[slot][-2:]
        elif self.former and abs(flat - self.former[1] - offset) < miss / 2:
            self._set_level([self.former[1]] * _LEVEL_POINTS)
            self.former, self.latest = None, {}
        elif self.former and position - self.former[0] > 2 * self.settle:
            self.former = None

    def _learn(self, position: int, reading: Observation) -> float | None:
        """Returns the size of the error, if there was enough to forecast this period from."""
        start, value, incident, false_alarm = reading
        outlier = incident or position in self.early_faults
        series, slot, flat = self.series, self.slots[position], self.flats[position]
        if not outlier and (self.moved or self.former):
            self._revert(position, flat, slot)
        level, offsets = self.level, self.offsets[slot]
        own, others = flat - level, offsets
        if ahead := self.ahead.get(slot):
            own = ahead.pop(position, own)
            others = [*offsets, *ahead.values()]
        offset = 0.0 if self.season is FLAT else self._middle(slot, others)
        error = flat - level - offset
        if series.holidays != () and series.near_holiday(start):
            if not outlier:
                self.holiday_errors.append(error)
            return None
        size, spread = abs(error), self.spread
        miss, width = size if others else None, self.sensitivity * spread.deviation
        if size > width and not outlier and len(offsets) >= _SLOT_POINTS and spread.count >= FEWEST_ERRORS:
            outlier = self._is_outlier(value, level + offset + self._drift(start), offset, width)
        if outlier and self.never_empty and value == 0 and not false_alarm:
            return miss
        if edge := series.month_edges.get(position):
            self.edges[edge][start.date()].append(error if outlier else None)
        if false_alarm:
            # A false alarm with a small error widens every slot's band. One with a large error widens only its own.
            usual = self.scale.back(level + offset + self._drift(start))
            self.false_alarms.append((None if abs(value - usual) < 0.4 * abs(usual) else slot, error))
        # A value just inside the band does not end a run of outliers that it resembles.
        repeats = self.run and 2 * abs(flat - offset - self.run[-1]) < size
        if outlier or (repeats and 2 * size > width):
            if not repeats and spread.count >= FEWEST_ERRORS:
                # A series that has grown noisier widens its band step by step. An outage must not widen its own.
                spread.add(min(size, width))
            self._learn_outlier(position, slot, offset, error, width)
            return miss
        if others:
            spread.add(size)
            levels = self.levels
            self.lag += size - abs(error - (levels[-1] - level) / 2)
            self.last = series.scaled[position] - offset
            levels.append(flat - offset)
            middle = sorted(levels)[_LEVEL_POINTS // 2] if len(levels) == _LEVEL_POINTS else median(levels)
            mean, room = level + error / _LEVEL_MEAN_POINTS, _MEAN_ROOM * spread.noise
            self.level = middle - room if mean < middle - room else middle + room if mean > middle + room else mean
        offsets.append(own)
        self.latest[slot] = flat
        if self.run or self.slot_outliers:
            self.run.clear()
            self.slot_outliers.pop(slot, None)
        return miss

    def _learn_outlier(self, position: int, slot: Hashable, offset: float, error: float, width: float) -> None:
        level = self.level
        self.run.append(level + error)
        if len(self.run) >= self.settle:
            recent = self.run[-self.settle :]
            shift = median(recent) - level
            steady = sum(abs(x - level - shift) <= max(width, abs(shift) / 3) for x in self.run)
            if steady >= self.settle or len(self.run) >= 3 * self.settle:
                self._set_level(recent * 2)
                self.last = self.series.scaled[position] - offset
                self.former, self.run, self.slot_outliers, self.latest = (position, level), [], {}, {}
                return
        if self.season is not FLAT:
            # The same slot off by about as much twice running, with normal periods between: a new timetable.
            when, before = self.slot_outliers.get(slot, (position, 0.0))
            if position - when >= len(self.run) and abs(error - before) < abs(error + before) / 4:
                self.offsets[slot] += [offset + before, offset + error]
                self.moved[slot] = offset
            self.slot_outliers[slot] = (position, error)

    def _slot_doubts(self, start: datetime, centre: float) -> tuple[list[float], list[float]]:
        """What else this slot may hold, as the `also` and the `reach` of `band`."""
        series, slot, offset = self.series, self.season.slot(start), self._offset(start)
        offsets, usual = self.offsets.get(slot, []), self.scale.back(centre)
        also = [self.moved.get(slot, offset), *(offsets if len(offsets) < _SLOT_POINTS else ())]
        if len(offsets) < 2 and start.weekday() > 4:
            # One weekend says little, so each of its days may be like the other.
            also.append(self._middle(slot, [*offsets, self._offset(start + (DAY if start.weekday() == 5 else -DAY))]))
        also = [other - offset for other in also]
        reach = [other - offset for other in offsets[-_SLOT_POINTS:]]
        if slot in self.latest:
            # A slot need not follow the level, so its last value is never a surprise.
            reach.append(self.latest[slot] - self.level - offset)
        if series.by_day and (quiet := self._offset(start + (2 - start.weekday()) * DAY) - offset) > 0:
            # A quiet day is the least predictable. It may be quieter still, or like a working day short of doubling.
            also.append(-min(quiet, abs(self.scale.to(2 * abs(usual)) - centre)) / 8)
            working = self.scale.back(centre + quiet)
            busy = min(working + self.tolerance * abs(working), usual + 0.8 * abs(usual))
            reach.append(self.scale.to(busy) - centre)
        if series.counts:
            # A few rows in a period that is usually empty are nothing beside those of a busy one.
            busy = sorted(series.values)[3 * len(series.values) // 4]
            if (stray := min(self.tolerance * busy, _COUNT_STRAY * math.sqrt(busy))) > usual:
                reach.append(self.scale.to(stray) - centre)
        return also, reach

    def band(self, start: datetime) -> Band:
        slot, day, basis = self.season.slot(start), start.date(), [self.season.words]
        level, offset = self.level, self._offset(start)
        centre = level + offset + self._drift(start)
        # Other plausible values, as distances from the forecast. Those in `also` get a band around them.
        also, reach = ([], []) if self.season is FLAT else self._slot_doubts(start, centre)
        if self._wanders():
            also.append(self.last + offset - centre)
        if self.slope:
            basis.append("the trend")
        if self.former:
            also.append(self.former[1] - level)
            basis.append("a recent change of level")
        if self.series.by_day and (edge := month_edge(day)):
            effect, certain = month_effect(self.edges[edge], day)
            basis += [edge] if effect else []
            centre += effect
            also += [] if certain else [-effect]
        if false_alarms := [1.15 * error for where, error in self.false_alarms if where in (None, slot)]:
            reach += false_alarms
            basis.append("alarms marked false")
        expected = self.scale.back(centre)
        ends = [self.scale.back(centre + distance) for distance in reach]
        if self.series.near_holiday(start):
            also += [*(self._offset(start + n * DAY) - offset for n in range(7)), *self.holiday_errors]
            ends.append(expected - 0.6 * abs(expected))
            basis.append("a holiday")
        width = self.sensitivity * self.spread.deviation
        for distance in (min([0.0, *also]), max([0.0, *also])):
            ends += self._edges_of(centre + distance, width)
        least = min(self.scale.least, expected - self.tolerance * abs(expected))
        low = min(ends) if false_alarms else max(min(ends), least)
        if self.never_empty and low <= 0 and expected >= 30 and not false_alarms:
            low = 1.0
        return Band(expected, low, max(ends), ", ".join(basis))
