import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from airflow_dq.health.cadence import infer
from airflow_dq.health.metadata import DAY, HOUR, MINUTE, Arrival, merge
from benchmarks import arrivals as simulation

MONDAY = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def landed(periods, delay, jitter=4 * MINUTE, dated=False):
    rng = random.Random(1)
    times = [(MONDAY + period, MONDAY + period + delay + rng.uniform(-jitter, jitter)) for period in periods]
    return [Arrival(str(period), at, at, period if dated else None) for period, at in times]


def learn(arrivals, zone=UTC):
    return infer(merge({}, arrivals), zone, max(arrival.at for arrival in arrivals))


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(
    ("periods", "delay", "frequency", "following"),
    [
        (range(0, 3 * DAY, HOUR), 10 * MINUTE, "hourly", 3 * DAY),
        ([d * DAY + h * HOUR for d in range(19) if d % 7 < 5 for h in range(9, 18)], 0, "hourly", 21 * DAY + 9 * HOUR),
        (range(0, 5 * DAY, 6 * HOUR), HOUR, "several a day", 5 * DAY),
        (range(0, 4 * DAY, DAY), 6 * HOUR, "daily", 4 * DAY),
        (range(0, 20 * DAY, DAY), 0, "daily", 20 * DAY),
        ([d * DAY for d in range(19) if d % 7 < 5], 6 * HOUR, "weekdays", 21 * DAY),
        (range(0, 35 * DAY, 7 * DAY), 6 * HOUR, "weekly", 35 * DAY),
        ([0, 31 * DAY, 60 * DAY, 91 * DAY], 4 * DAY, "monthly", 121 * DAY),
        ([30 * DAY, 59 * DAY, 90 * DAY, 120 * DAY], 6 * HOUR, "monthly", 151 * DAY),
    ],
)
def test_the_frequency_and_the_next_arrival(periods, delay, frequency, following, dated):
    arrivals = landed(periods, delay, dated=dated)
    cadence = learn(arrivals)
    assert cadence.frequency == frequency
    assert cadence.due(arrivals[-1], UTC).usual == pytest.approx(MONDAY + following + delay, abs=5 * MINUTE)


@pytest.mark.parametrize("dated", [False, True])
def test_a_backfill_larger_than_the_history_changes_nothing(dated):
    burst = [MONDAY + 5.6 * DAY + n * 2 * MINUTE for n in range(90)]
    backfill = [Arrival(f"old{n}", at, at, MONDAY - (n + 1) * DAY if dated else None) for n, at in enumerate(burst)]
    cadence = learn(landed(range(0, 10 * DAY, DAY), 6.5 * HOUR, jitter=0, dated=dated) + backfill)
    assert cadence.describe() == "daily, at about 06:30"


def test_a_table_loaded_in_one_go_has_a_frequency_but_no_deadline():
    arrivals = [Arrival(str(n), MONDAY + n, MONDAY + n, MONDAY - (30 - n) * DAY) for n in range(30)]
    cadence = learn(arrivals)
    assert (cadence.frequency, cadence.due(arrivals[-1], UTC)) == ("daily", None)


def test_the_usual_time_follows_the_local_clock_into_summer_time():
    zone = ZoneInfo("America/Chicago")
    times = [datetime(2024, 3, day, 6, tzinfo=zone).timestamp() for day in range(1, 11)]
    arrivals = [Arrival(str(at), at, at) for at in times[:-1]]
    assert learn(arrivals, zone).due(arrivals[-1], zone).usual == times[-1] == times[-2] + 23 * HOUR


@pytest.mark.parametrize("first_day", [0, 1, 6])
def test_a_repair_on_a_day_off_does_not_make_it_a_working_day(first_day):
    days = [first_day + n for n in range(26) if n % 7 < 5]
    # The last run of the first week is repaired two days later, and the next one's too.
    periods = [day * DAY + (2 * DAY + 5 * HOUR) * (day - first_day in (4, 11)) for day in days]
    cadence = learn(landed(periods, 6 * HOUR))
    assert (cadence.frequency, set(cadence.weekdays)) == ("weekdays", {day % 7 for day in days})


def test_a_daily_job_that_missed_a_weekend_is_still_due_on_the_next():
    assert learn(landed([day * DAY for day in range(17) if day not in (5, 6)], 6 * HOUR)).weekdays == tuple(range(7))


def daily_grace(delays):
    times = [MONDAY + day * DAY + 6 * HOUR + delay * MINUTE for day, delay in enumerate(delays)]
    return learn([Arrival(str(at), at, at) for at in times]).grace


def test_a_tail_of_delays_lengthens_the_wait_but_early_runs_and_outages_do_not():
    usual = [-15, -10, -5, 0, 5, 10, 15] * 4
    assert daily_grace([*usual, 100, 120, 0]) > 1.5 * daily_grace([*usual, -100, -120, 0])
    assert daily_grace([*usual, 500, 600, 0]) < 1.2 * daily_grace(usual)


@pytest.mark.parametrize("seed", range(10))
def test_no_tail_of_delays_takes_more_than_a_third_of_the_time_between_runs(seed):
    rng = random.Random(seed)
    delays = [rng.uniform(300, 400) if n % 10 == 5 else rng.uniform(-50, 50) for n in range(40)]
    assert 7 * HOUR < daily_grace(delays) <= 8 * HOUR


def test_silence_is_static_only_if_it_came_before_the_watch_began():
    arrivals = landed(range(0, 20 * DAY, DAY), HOUR)
    assert infer(arrivals, UTC, MONDAY + 200 * DAY).frequency == "static"
    assert infer(arrivals, UTC, MONDAY + 10 * DAY).frequency == "daily"


def test_two_arrivals_are_too_few():
    assert learn(landed([0, DAY], HOUR)).frequency == "unknown"


@pytest.mark.slow
def test_simulated_arrivals():
    tally = simulation.run(datasets=96, seed=5)["all"]
    assert tally["right"] >= 0.98 * tally["datasets"]
    assert tally["real"] >= 0.98 * tally["alerts"]
    assert tally["caught"] >= 0.98 * tally["outages"] > 50
