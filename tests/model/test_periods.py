from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from airflow_dq.model.period import Period
from airflow_dq.model.run import Run

MOMENTS = st.datetimes(datetime(2001, 1, 1), datetime(2037, 1, 1), timezones=st.just(UTC))
NEAR_A_CLOCK_CHANGE = st.one_of(
    st.datetimes(datetime(2024, month, day), datetime(2024, month, day + 2), timezones=st.just(UTC))
    for month, day in ((3, 9), (3, 29), (10, 26), (11, 2), (9, 7), (4, 6))
)
GRAINS = st.sampled_from(["15min", "hour", "6h", "day", "week", "month", "quarter", "year"])
ZONES = st.sampled_from(["UTC", "America/Chicago", "Europe/Amsterdam", "Asia/Kolkata", "America/Santiago"])


@given(MOMENTS | NEAR_A_CLOCK_CHANGE, GRAINS, ZONES)
def test_periods_tile_time(moment, grain, zone):
    period = Period.of(moment, grain, zone)
    assert period.start <= moment < period.end
    assert period.next().previous() == period == period.previous().next()


@given(MOMENTS | NEAR_A_CLOCK_CHANGE, GRAINS, ZONES, st.integers(1, 14), st.booleans())
def test_a_shifted_run_is_in_the_period_that_it_was_shifted_to(moment, grain, zone, back, by_date):
    run = Run(**vars(Run.at(moment.date() if by_date else moment, zone)) | {"grain": grain})
    target = run.period().back(times=back)
    assert run.shifted(run.period(), target).period() == target
