"""Recall and precision of the `anomaly` rule's defaults on real series with faults put in.

    python -m benchmarks.anomaly [--seeds 10] [--baseline DIR] [--tuning]

Each series is replayed in order, as a backfill would: a period is evaluated on the earlier ones only, faults included,
and the rule is told nothing but its own earlier verdicts.

While you change the rule, run only `--tuning`, which has series and seeds of its own. The others are held out, and
are for the final measurement.
"""

import argparse
import random
import runpy
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path
from statistics import fmean, pstdev

import holidays
import pandas as pd
from rich.console import Console
from rich.table import Table

from airflow_dq.rules.seasonal import forecast
from airflow_dq.rules.series import Observation
from benchmarks import anomaly_series

WARM_UP = 14
FEDERAL = holidays.country_holidays("US", years=range(1985, 2017))
UNSCORED = {pd.Timestamp(day) + pd.Timedelta(days=n) for day in FEDERAL for n in (-1, 0, 1)}
# People travel differently on these days too, so an alarm there may be about a real event. They are scored both ways.
NEAR_HOLIDAYS = {day + timedelta(days=n) for day in FEDERAL for n in range(-3, 4)}
HOLIDAY_WEEKENDS = {day for day in NEAR_HOLIDAYS if day.weekday() > 4}


def severe(value, rng):
    return rng.choice([0, value * rng.uniform(0.2, 0.6), value * 2])


def mild(value, rng):
    return value * (1 - rng.uniform(0.15, 0.35))


def fahrenheit(value, rng):
    return value * 1.8 + 32


def numbered(kind, first, end):
    return [f"{kind} {number}" for number in range(first, end, 2)]


def highs_and_lows(*cities):
    return [f"{city} {end}" for city in cities for end in ("high", "low")]


TUNING = [
    ("Daily flights of an airport and four carriers", ["EWR", "UA", "EV", "US", "WN"], severe),
    ("Daily flights to eight destinations", numbered("destination", 0, 16), severe),
    ("Daily flights of an airport and a carrier", ["EWR", "UA"], mild),
    ("Hourly flights of an airport, in autumn", ["EWR hourly"], severe),
    ("Daily miles flown from an airport", ["EWR miles"], severe),
    ("Daily mean air time from an airport", ["EWR air time"], severe),
    ("New York's daily highs and lows", ["EWR high", "JFK high", "LGA high", "JFK low"], fahrenheit),
    ("Seattle's daily low and high, in the two earlier years", ["Seattle low", "Seattle high"], fahrenheit),
    ("Daily mean wind speed", ["JFK wind", "Seattle wind"], severe),
    ("US monthly employment in construction", ["construction jobs"], severe),
    ("Daily flights to eight smaller destinations", numbered("destination", 16, 32), severe),
    ("Daily entries at ten Chicago rail stations, 2013", numbered("station", 0, 20), severe),
    ("Daily births in eight large US states, 1986", numbered("state", 0, 16), severe),
    ("Daily births in four small US states, 1986", numbered("state", 32, 40), severe),
    (
        "Highs and lows of four cities",
        [*highs_and_lows("Auckland", "Chicago", "San Diego"), "Melbourne high"],
        fahrenheit,
    ),
]
# A long series has only one start, which is when the rule is weakest. These are 45 days of one, from a given day.
STARTS = [
    (name, day) for _, names, fault in TUNING if fault is fahrenheit for name in names for day in range(0, 320, 30)
]
TUNING.append(("Those temperatures, started anew each month", STARTS, fahrenheit))
HELD_OUT = [
    ("Daily flights in all, by airport and carrier", ["all", "JFK", "LGA", "B6", "DL", "AA", "MQ", "9E"], severe),
    ("Daily flights to eight other destinations", numbered("destination", 1, 16), severe),
    ("Daily flights in all and by airport", ["all", "EWR", "JFK", "LGA"], mild),
    ("Hourly flights", ["hourly"], severe),
    ("Daily miles flown", ["miles"], severe),
    ("Daily mean air time", ["air time"], severe),
    ("Seattle's daily high", ["temperature"], fahrenheit),
    ("US monthly employment", ["jobs"], severe),
    ("Daily flights to eight smaller destinations", numbered("destination", 17, 32), severe),
    ("Daily entries at ten Chicago rail stations, 2015", numbered("station", 1, 20), severe),
    ("Daily births in eight large US states, 1988", numbered("state", 1, 16), severe),
    ("Daily page views of a blog", ["page views"], severe),
    ("Highs and lows of three cities", highs_and_lows("Beijing", "Clemson", "Mumbai"), fahrenheit),
]


def load():
    """Each series as (start, value, whether it is scored). Only flights and other US counts have days that are not."""
    american = anomaly_series.flight_series() | anomaly_series.rail_series() | anomaly_series.birth_series()
    others = anomaly_series.other_series() | anomaly_series.page_view_series() | anomaly_series.temperature_series()
    whole = {
        name: [(start.to_pydatetime(), value, start.normalize() not in unscored) for start, value in values.items()]
        for series, unscored in [(american, UNSCORED), (others, ())]
        for name, values in series.items()
    }
    return whole | {(name, day): whole[name][day : day + 45] for name, day in STARTS}


def outside_band(forecast):
    return lambda history, start, value: abs(forecast(history, start).score(value)) > 1


def z_score(history, start, value):
    """Three deviations from the last 14 periods."""
    values = [reading.value for reading in history[-14:]]
    return abs(value - fmean(values)) > 3 * pstdev(values)


def is_hourly(series):
    return (series[1][0] - series[0][0]).days < 1


def replay(series, fault, detect, seed):
    rng, tally, history = random.Random(seed), Counter(), []
    window, warm_up = (24 * 35, 24 * 7) if is_hourly(series) else (130, WARM_UP)
    for start, true, scored in series:
        value = fault(true, rng) if rng.random() < 0.03 else true
        value = round(value) if isinstance(true, int) else value
        flagged = len(history) >= warm_up and detect(history[-window:], start, value)
        if len(history) >= warm_up and scored:
            tally[value != true, flagged] += 1
            tally[value != true, flagged, "ordinary"] += start.date() not in HOLIDAY_WEEKENDS
        history.append(Observation(start, float(value), incident=flagged))
    return tally


def measure(series, names, fault, detect, seeds):
    """Recall, precision, and precision without the weekends around holidays, each with its counts."""
    seeds = seeds[:2] if is_hourly(series[names[0]]) else seeds
    tally = sum((replay(series[name], fault, detect, f"{name}{seed}") for name in names for seed in seeds), Counter())
    shares = [(tally[True, True], tally[True, False]), (tally[True, True], tally[False, True])]
    shares.append((tally[True, True, "ordinary"], tally[False, True, "ordinary"]))
    return [f"{right / max(1, right + wrong):.3f} ({right}/{right + wrong})" for right, wrong in shares]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--baseline", type=Path, help="A checkout of an earlier version, to measure its rule too.")
    parser.add_argument("--tuning", action="store_true", help="The series for tuning, and not the held-out ones.")
    given = parser.parse_args()
    rows, first_seed = (TUNING, 0) if given.tuning else (HELD_OUT, 100)
    seeds, series = range(first_seed, first_seed + given.seeds), load()
    methods = {"anomaly": outside_band(forecast), "z-score": z_score}
    if given.baseline:
        earlier = runpy.run_path(str(given.baseline / "airflow_dq/rules/seasonal.py"))
        methods["baseline"] = outside_band(earlier["forecast"])
    table, seconds = Table("Series", "Faults", "Method", "Recall", "Precision", "Without holiday weekends"), Counter()
    for title, names, fault in rows:
        for method, detect in methods.items():
            before = time.process_time()
            table.add_row(title, fault.__name__, method, *measure(series, names, fault, detect, seeds))
            seconds[method] += time.process_time() - before
        table.add_section()
    Console(width=160).print(table)
    print("CPU:", ", ".join(f"{method} {total:.0f} s" for method, total in seconds.items()))


if __name__ == "__main__":
    main()
