import math
import random
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dq.rules.seasonal import forecast
from airflow_dq.rules.series import Observation

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


def week(start):
    return 400 if start.weekday() > 4 else 1000


def series(shape, count, step=DAY, noise=0.02):
    rng = random.Random(7)
    starts = [MONDAY + n * step for n in range(count)]
    return [Observation(start, shape(start) * rng.gauss(1, noise)) for start in starts]


def flagged(readings, since, **options):
    """The positions that fail when the series is replayed, with each failure fed back as an incident."""
    history, failed = list(readings[:since]), []
    for position, reading in enumerate(readings[since:], since):
        odd = abs(forecast(history, reading.start, **options).score(reading.value)) > 1
        failed += [position] * odd
        history.append(reading._replace(incident=odd))
    return failed


def scaled(readings, factor, positions):
    return [r._replace(value=r.value * factor) if n in positions else r for n, r in enumerate(readings)]


def test_a_weekend_volume_is_normal_only_on_a_weekend():
    readings = series(week, 50)
    assert flagged(readings, 14) == []
    assert flagged(scaled(readings, 0.4, [30]), 14) == [30]
    assert flagged(scaled(readings, 2.5, [33]), 14) == [33]


def test_the_time_of_day_and_the_weekend_are_both_learned():
    history = series(lambda start: week(start) * (1 if 8 <= start.hour < 18 else 0.1), 24 * 21, HOUR)
    for hours, usual, wrong in [(3, 100, 1000), (12, 1000, 400), (5 * 24 + 12, 400, 100)]:
        band = forecast(history, MONDAY + 21 * DAY + hours * HOUR)
        assert abs(band.score(usual)) < 1 < abs(band.score(wrong))


def test_a_trend_is_followed_and_a_stall_in_it_is_caught():
    readings = series(lambda start: week(start) * 1.05 ** (start - MONDAY).days, 60, noise=0.01)
    assert flagged(readings, 21) == []
    band = forecast(readings[:58], readings[58].start)
    assert band.expected == pytest.approx(readings[58].value, rel=0.04)
    assert band.score(readings[51].value) < -1


def test_a_month_end_peak_is_learned_and_is_still_odd_in_mid_month():
    readings = series(lambda start: week(start) * (3 if (start + DAY).day == 1 else 1), 122)
    assert flagged(readings, 62) == []
    assert flagged(scaled(readings, 3, [105]), 100) == [105]
    assert flagged(scaled(readings, 1 / 3, [120]), 119) == [120]


def test_two_faults_on_the_first_of_a_month_do_not_fail_the_next_one():
    february, march, april = 31, 60, 91
    assert flagged(scaled(series(week, 92), 0.4, [february, march]), 91) == []
    assert flagged(scaled(series(week, 122), 2, [march, april]), 121) == []


def test_a_month_end_peak_that_was_missing_once_is_still_required():
    history = series(lambda start: week(start) * (3 if (start + DAY).day == 1 else 1), 120)
    history[59] = history[59]._replace(value=1000.0, incident=True)
    assert forecast(history, MONDAY + 120 * DAY).score(1000) < -1


def test_an_incident_does_not_spoil_the_same_day_a_week_later():
    assert flagged(scaled(series(week, 50), 0.5, [30]), 14) == [30]
    assert flagged(scaled(series(week, 60), 0.5, [30, 37]), 14) == [30, 37]


def test_an_outage_fails_on_each_of_its_days_and_the_repair_passes():
    assert flagged(scaled(series(week, 50), 0.5, range(30, 34)), 14) == [30, 31, 32, 33]


def test_the_repair_of_an_outage_long_enough_to_be_settled_on_passes():
    assert flagged(scaled(series(week, 60), 0.5, range(30, 38)), 14) == [30, 31, 32, 33, 34]


def test_a_lasting_shift_is_settled_on_and_a_drop_from_the_new_level_is_caught():
    readings = scaled(scaled(series(week, 70), 2, range(30, 70)), 0.5, [58])
    assert flagged(readings, 14) == [30, 31, 32, 33, 34, 58]


def test_an_outage_does_not_widen_its_own_band():
    readings = scaled(series(lambda _: 1000, 24 * 8 + 20, HOUR, noise=0.05), 0.5, range(24 * 8, 24 * 9))
    history = [r._replace(incident=n >= 24 * 8) for n, r in enumerate(readings)]
    assert forecast(history, readings[-1].start + HOUR).score(500) < -1


def test_a_new_level_at_the_edge_of_the_band_is_settled_on():
    assert flagged(plain([14] * 40 + [7, 8, 8, 9, 8, 7, 8, 9, 7, 8]), 40) == [40, 41, 42, 44]


def test_emptiness_never_becomes_normal_where_rows_are_counted():
    readings = scaled(series(week, 70), 0, range(30, 70))
    assert flagged(readings, 14, never_empty=True) == list(range(30, 70))


def test_a_holiday_may_be_quiet_but_not_empty_and_teaches_nothing():
    holiday = {date(2024, 1, 31)}
    assert flagged(scaled(series(week, 50), 0.45, [30]), 14, holidays=holiday) == []
    assert flagged(scaled(series(week, 50), 0, [30]), 14, holidays=holiday) == [30]
    assert flagged(scaled(series(week, 50), 0.45, [30, 37]), 14, holidays=holiday) == [37]


def test_a_false_alarm_widens_the_band_on_its_own_side_only():
    history = scaled(series(week, 38), 0.7, [30])
    start = MONDAY + 38 * DAY
    assert forecast(history, start).score(700) < -1
    history[30] = history[30]._replace(incident=True, false_alarm=True)
    band = forecast(history, start)
    assert abs(band.score(700)) < 1 < min(band.score(1300), -band.score(400))


def test_a_constant_series_fails_on_any_real_change():
    assert forecast(series(lambda _: 100, 20, noise=0), MONDAY + 20 * DAY).score(0) < -1
    band = forecast(series(lambda _: 0, 20), MONDAY + 20 * DAY)
    assert (band.score(0), band.score(5)) == (0, float("inf"))


def plain(values, step=DAY):
    return [Observation(MONDAY + n * step, float(value)) for n, value in enumerate(values)]


def wandering(seed, levels, noise=2.0):
    rng, drift = random.Random(seed), 0.0
    return plain([level + (drift := 0.7 * drift + rng.gauss(0, noise)) for level in levels])


@pytest.mark.parametrize("seed", range(4))
def test_a_measurement_may_pass_through_zero_and_a_wrong_unit_is_caught_there(seed):
    readings = wandering(seed, [30 - n / 4 for n in range(140)])
    assert min(r.value for r in readings[95:]) < 0
    readings[120] = readings[120]._replace(value=readings[120].value * 1.8 + 32)
    assert flagged(readings, 95) == [120]


@pytest.mark.parametrize("seed", range(4))
def test_a_drifting_measurement_may_near_zero_though_it_was_noisier_higher_up(seed):
    rng = random.Random(seed)
    history = plain([level + rng.gauss(0, 0.45 * level**0.5) for level in (25 - n / 7 for n in range(126))])
    assert abs(forecast(history, MONDAY + 126 * DAY).score(2.5)) < 1


def test_a_few_negative_values_show_that_a_short_series_has_a_sign():
    values = [4.5, 1.2, 2.1, 4.4, 7.3, 9.1, 8.2, 9.9, 13.5, 8.8, 3.9, 2.8, 7.7, 1.6, 11.2, -1.1, -3.3, -4.1, -2.6, -5.2]
    assert set(flagged(plain(values), 14)) <= {15, 16}


@pytest.mark.parametrize("seed", range(8))
def test_a_noisy_amount_may_not_be_zero_or_negative(seed):
    rng = random.Random(seed)
    history = plain([100 * rng.lognormvariate(0, 0.5) for _ in range(100)])
    history[80] = history[80]._replace(value=-1.0, incident=True)
    assert forecast(history, MONDAY + 100 * DAY).low > 0


def test_a_short_noisy_measurement_may_near_zero_and_cross_it_only_from_close_by():
    values = [9.4, 11.1, 12.8, 10.6, 8.3, 6.1, 7.2, 10.0, 13.3, 12.2, 8.9, 6.7, 9.4, 11.7, 8.3, 5.6, 7.8, 5.0]
    band = forecast(plain(values), MONDAY + 18 * DAY)
    assert band.score(0) < -1 < band.score(0.6) and band.score(5.0 * 1.8 + 32) > 1
    assert abs(forecast(plain([*values, 3.3, 1.1]), MONDAY + 20 * DAY).score(-1.7)) < 1


def test_a_rise_in_the_second_week_is_not_taken_for_a_trend():
    values = [5.0, 4.4, 5.6, 6.1, 5.0, 4.4, 6.1, 8.9, 10.6, 12.2, 11.7, 13.3, 12.8, 13.9]
    assert "trend" not in forecast(plain(values), MONDAY + 14 * DAY).basis


def test_the_band_of_a_wandering_series_leans_towards_its_last_value():
    history = wandering(1, [0] * 100)
    expected = forecast(history, MONDAY + 100 * DAY).expected
    band = forecast([*history, Observation(MONDAY + 100 * DAY, expected - 7)], MONDAY + 101 * DAY)
    assert band.expected - band.low > 1.3 * (band.high - band.expected)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 13), st.sampled_from([0, 0.2, 3]), st.integers(21, 35))
def test_a_fault_before_the_first_verdict_hides_no_later_one(position, factor, today):
    readings = series(week, today + 1)
    band = forecast(scaled(readings[:today], factor, [position]), readings[today].start)
    usual = readings[today].value
    assert abs(band.score(usual)) < 1 < min(-band.score(0.6 * usual), band.score(2 * usual))


def test_several_faults_before_the_first_verdict_hide_no_later_one():
    readings = scaled(scaled(series(week, 22), 2, [2, 10]), 0.3, [8])
    band = forecast(readings, MONDAY + 22 * DAY)
    assert abs(band.score(1000)) < 1 < min(-band.score(600), band.score(2000))


def test_noise_is_averaged_out_of_the_forecast():
    rng = random.Random(3)
    readings = plain([round(rng.gauss(week(MONDAY + n * DAY) / 5, 14)) for n in range(140)])
    weekdays = [n for n in range(100, 140) if n % 7 < 5]
    errors = [forecast(readings[:n], readings[n].start).expected - 200 for n in weekdays]
    assert math.hypot(*errors) / math.sqrt(len(errors)) < 14 * 0.7


def test_a_step_in_the_first_week_does_not_hide_the_season():
    readings = scaled(series(week, 40), 0.6, range(4))
    assert flagged(scaled(readings, 0.6, [30]), 21) == [30]


def test_a_quiet_day_may_be_as_busy_as_a_working_day_but_no_busier():
    band = forecast(series(lambda start: 700 if start.weekday() > 4 else 1000, 33), MONDAY + 33 * DAY)
    assert abs(band.score(1050)) < 1 < band.score(1300)


def test_a_quiet_day_that_is_below_its_forecast_may_not_double():
    band = forecast(series(lambda start: 800 if start.weekday() > 4 else 1000, 68, noise=0.05), MONDAY + 68 * DAY)
    assert band.score(2 * 0.85 * band.expected) > 1 > band.score(1000)
    assert band.high < 1200


def test_a_weekend_need_not_follow_the_working_days_up():
    rises = [1000] * 4 + [1120, 1270]
    readings = series(lambda start: 600 if start.weekday() > 4 else rises[(start - MONDAY).days // 7], 42, noise=0.002)
    assert flagged(readings, 28) == []


def test_a_new_timetable_is_learned_from_two_periods_that_roughly_agree():
    readings = scaled(scaled(series(week, 55), 0.6, [33]), 0.7, [40, 47, 54])
    assert flagged(readings, 30) == [33, 40]


def office(start):
    closes = {5: 13, 6: 20}.get(start.weekday(), 18)
    return 40 if 8 <= start.hour < closes else 0


def test_saturday_and_sunday_have_their_own_hours():
    history = series(office, 24 * 14, HOUR, noise=0)
    saturday, sunday = (forecast(history, MONDAY + day * DAY + 15 * HOUR) for day in (19, 20))
    assert (saturday.score(0), sunday.score(40)) == pytest.approx((0, 0), abs=0.01)
    assert min(saturday.score(40), -sunday.score(0)) > 1


def test_a_stray_row_at_night_passes_but_not_in_a_series_that_is_always_empty():
    start = MONDAY + 8 * DAY + 3 * HOUR
    band = forecast(series(office, 24 * 8, HOUR, noise=0), start)
    assert band.score(1) < 1 < band.score(5)
    assert forecast(plain([0] * 24 * 8, HOUR), start).score(1) > 1


@pytest.mark.parametrize("count", [2, 5, 10, 20, 50])
def test_a_small_count_may_gain_one_but_not_lose_two_fifths_or_double(count):
    band = forecast(plain([count] * 20), MONDAY + 20 * DAY)
    assert band.score(count + 1) < 1 < min(-band.score(0.6 * count), band.score(2 * count))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.floats(-1e18, 1e18) | st.integers(0, 9).map(float), st.booleans()), min_size=2, max_size=40),
    st.sampled_from([HOUR, DAY, 7 * DAY, 30 * DAY]),
)
def test_any_history_gives_a_band_that_holds_its_expected_value(points, step):
    history = [Observation(MONDAY + n * step, value, incident) for n, (value, incident) in enumerate(points)]
    band = forecast(history, MONDAY + len(points) * step)
    assert band.low <= band.expected <= band.high


@pytest.mark.parametrize("tolerance", [0.15, 0.3, 0.45])
@pytest.mark.parametrize("count", [2, 6, 16])
def test_a_small_count_that_halves_or_doubles_is_beyond_a_smaller_tolerance(count, tolerance):
    band = forecast(series(lambda start: count, 30, noise=0), MONDAY + 30 * DAY, tolerance=tolerance)
    assert band.score(count / 2) < -1 and band.score(count * 2) > 1


def test_the_tolerance_holds_when_a_trend_takes_the_forecast_below_zero():
    values = [11.8, 14.9, 13.4, 9.3, 8.2, 13.4, 6.0, 11.6, 3.8, 4.7, 8.3, 3.6, 4.9, 0, 1.6, 0, 2.1, 0.1, 0.8, 2.3]
    band = forecast([Observation(MONDAY + n * DAY, value) for n, value in enumerate(values)], MONDAY + 20 * DAY)
    assert band.expected < 0 and -1 < band.score(1.1 * band.expected) < 0
