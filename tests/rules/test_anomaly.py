from datetime import UTC, datetime

import pytest

from airflow_dq import Check, DefinitionError
from airflow_dq.config.loading import build
from airflow_dq.model.period import Period
from airflow_dq.model.rule import Reading
from airflow_dq.rules import Anomaly


def day(month, number):
    return Period.of(datetime(2024, month, number, tzinfo=UTC))


def history(period, count, **marks):
    earlier = [period.back(times=back) for back in range(count, 0, -1)]
    rows = {each: 400 if each.local.weekday() > 4 else 1000 for each in earlier}
    return {each: Reading(each, value, value, **marks) for each, value in rows.items()}


def test_it_needs_no_range_and_gives_its_band():
    assert build(Check, {"metric": "row_count", "rule": "anomaly"}).range == (-1, 1)
    found = Anomaly().evaluate(500, day(6, 12), history(day(6, 12), 28))
    assert (found.baseline, *found.band) == pytest.approx((1000, 850, 1150))
    assert found.value < -1
    assert found.note == "500 where 850 to 1,150 was expected, going by the day of the week"


def test_too_little_history_says_how_much_is_missing_and_asks_for_it():
    today, known = day(6, 12), history(day(6, 12), 3)
    found = Anomaly().evaluate(1000, today, known)
    assert (found.value, found.note) == (None, "needs 14 earlier periods, 11 missing")
    assert {day(6, 8), day(5, 29)} <= set(Anomaly().missing(today, known))
    assert not Anomaly().missing(today, history(today, 28))


def test_periods_from_before_the_dataset_began_are_not_zeros():
    today = day(6, 12)
    before = {each: Reading(each, 0, 0, recorded=False) for each in history(today, 20)}
    assert Anomaly().evaluate(1000, today, before | history(today, 5)).value is None


def test_a_holiday_calendar_by_name_or_by_date():
    known = history(day(7, 4), 28)
    assert Anomaly().evaluate(450, day(7, 4), known).value < -1
    for holidays in ("US", ["2024-07-04"]):
        assert Anomaly(holidays=holidays).evaluate(450, day(7, 4), known).value > -1


def test_a_holiday_dip_does_not_fail_the_normal_day_a_week_later():
    known = history(day(7, 11), 28) | {day(7, 4): Reading(day(7, 4), 450, 450, failed=True)}
    assert abs(Anomaly().evaluate(1000, day(7, 11), known).value) < 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"holidays": "Narnia"}, "neither a date nor a holiday calendar"),
        ({"tolerance": 15}, "a share from 0 up to 1"),
        ({"window": 5, "min_history": 9}, "never be a baseline"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(DefinitionError, match=words):
        Anomaly(**options)
