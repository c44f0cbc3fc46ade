"""A history as the seasonal models read it, and the seasons that it may have."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from airflow_dq.rules.scales import choose_scale

DAY = timedelta(days=1)


class Observation(NamedTuple):
    """One earlier period. `start` is in the dataset's own zone, since people's weeks and days are."""

    start: datetime
    value: float
    incident: bool = False
    false_alarm: bool = False


class Season(NamedTuple):
    words: str
    slot: Callable[[datetime], Hashable]
    group: Callable[[datetime], Hashable] = lambda start: 0
    """The slots of one group are mostly alike, as the same hour of different days is."""


def _clock(start: datetime) -> int:
    return 60 * start.hour + start.minute


FLAT = Season("recent periods", lambda start: 0)
_WEEKLY = Season("the day of the week", datetime.weekday)
_HOURLY = Season("the time of day", _clock)
_WORKDAY = Season("the time of day and weekends", lambda start: (max(start.weekday(), 4), _clock(start)), _clock)
_WEEK_HOURLY = Season("the day and time of the week", lambda start: (start.weekday(), _clock(start)), _clock)
_YEARLY = Season("the month of the year", lambda start: start.month)


def _seasons(step: timedelta, span: timedelta) -> list[Season]:
    """The seasons that a history of this length can show, the one with the most slots first."""
    if step < 0.9 * DAY:
        options = [(_WEEK_HOURLY, 15), (_WORKDAY, 6), (_HOURLY, 2)]
    elif step < 4 * DAY:
        options = [(_WEEKLY, 13)]
    else:
        options = [(_YEARLY, 720)] if 27 * DAY < step < 32 * DAY else []
    return [*(season for season, days in options if span >= days * DAY), FLAT]


def month_edge(day: date) -> str | None:
    if day.day == 1:
        return "the start of the month"
    if day.day < 26:
        return None
    last_workday = day.weekday() == 4 and (day + 3 * DAY).month != day.month
    return "the end of the month" if last_workday or (day + DAY).month != day.month else None


class Series:
    """The history before `start`, with what every model needs to know of it."""

    def __init__(self, history: Sequence[Observation], start: datetime, holidays: Container[date]) -> None:
        self.history, self.starts = history, [reading.start for reading in history]
        steps = sorted([b - a for a, b in pairwise(self.starts[-30:])])
        self.step = (steps[len(steps) // 2] + steps[(len(steps) - 1) // 2]) / 2
        self.by_day = self.step < 4 * DAY
        self.seasons = _seasons(self.step, start - self.starts[0])
        self.holidays = holidays if self.by_day else ()
        days = enumerate(self.starts if self.by_day else ())
        self.month_edges = {at: month_edge(start.date()) for at, start in days if not 1 < start.day < 26}
        self.values = values = [reading.value for reading in history]
        self.counts = min(values) >= 0 and not any(value % 1 for value in values)
        seasonal = self.seasons[0] is not FLAT and not self.counts
        like = self.like_periods(list(map(self.seasons[0].slot, self.starts))) if seasonal else []
        self.scale = choose_scale(
            [reading.value for reading in history if not reading.incident] or values,
            [
                (values[a] - values[a - 1], values[b] - values[b - 1])
                for a, b in like
                if a and not (history[a - 1].incident or history[b - 1].incident)
            ],
            counts=self.counts,
            negatives=len({value for value in values if value < 0}),
        )
        self.scaled = list(map(self.scale.to, values))
        changes = sorted([abs(b - a) for a, b in pairwise(self.scaled)])
        # Only a fault is further than this from the period before it.
        usual = int(0.97 * (len(changes) - 1))
        self.largest_change = changes[usual]
        self.mean_change = sum(changes[: usual + 1]) / len(changes)

    def like_periods(self, slots: Sequence[Hashable], lag: int = 1, last: int = 0) -> list[tuple[int, int]]:
        """The positions of normal periods that are `lag` apart in their slot, newest first: all, or the `last` few."""
        later: dict[Hashable, list[int]] = defaultdict(list)
        pairs = []
        for position in reversed(range(len(slots))):
            if not self.history[position].incident:
                like = later[slots[position]]
                like.append(position)
                if len(like) > lag:
                    pairs.append((position, like[-lag - 1]))
                    if len(pairs) == last:
                        break
        return pairs

    def near_holiday(self, start: datetime) -> bool:
        if self.holidays == ():
            return False
        day = start.date()
        return day in self.holidays or day - DAY in self.holidays or day + DAY in self.holidays
