"""What the start or the end of a month adds to a series."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from statistics import median

from airflow_dq.rules.series import DAY


def month_effect(outliers: Mapping[date, Sequence[float | None]], day: date) -> tuple[float, bool]:
    """What this edge of the month added in two of the last three months, and whether `day` must have that effect too.

    `outliers` has the forecast error of each period at this edge of a month, or None if the period was ordinary.
    """
    months: dict[tuple[int, int], list[Sequence[float | None]]] = defaultdict(list)
    for earlier, errors in outliers.items():
        if (earlier.year, earlier.month) != (day.year, day.month):
            months[earlier.year, earlier.month].append(errors)
    recent = list(months.values())[-3:]
    effects = [max((median([error or 0.0 for error in errors]) for errors in days), key=abs) for days in recent]
    typical = median(effects) if len(effects) > 1 else 0.0
    agreeing = sum(abs(effect - typical) <= abs(typical) / 4 for effect in effects)
    if agreeing < 2:
        return 0.0, False
    # When a month ends on a weekend, some systems close it on the Friday and some on the day.
    movable = day.day > 1 and (day.weekday() > 4 or (day + DAY).month == day.month)
    # Two months may agree by chance if the third was ordinary, or if they are dips, as many holidays and faults are.
    ordinary = any(all(error is None for errors in days for error in errors) for days in recent)
    return typical, not movable and (agreeing > 2 or (typical > 0 and not ordinary))
