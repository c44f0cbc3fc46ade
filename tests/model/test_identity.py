"""Every user's history hangs on these keys. If a test here fails, mend the code, not the test."""

from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import example, given
from hypothesis import strategies as st

from airflow_dq import Dataset
from airflow_dq import metrics as m
from airflow_dq.model.identity import Subject, digest, text_digest
from airflow_dq.model.period import Period

PERIOD = Period.of(datetime(2013, 2, 8, tzinfo=UTC))
FLIGHTS = Subject("flights", "dw", (("region", "eu"),))


def keys():
    orphans = m.OrphanCount("dest", Dataset("airports", table="a"), "faa")
    return [
        FLIGHTS.key,
        FLIGHTS.check_key("null_rate(dep_time)"),
        FLIGHTS.series_key(m.NullRate("dep_time"), PERIOD),
        FLIGHTS.series_key(m.InvalidCount("x", values=["a", 1.5], where="y > 0"), PERIOD),
        FLIGHTS.series_key(orphans, PERIOD),
        Subject(dag_id="d", task_id="t").series_key(m.RunDuration(), PERIOD),
    ]


def test_the_keys_are_pinned():
    assert keys() == [
        "2283d9e664e4ed7cd6cd16cd18f970bd",
        "53959e971d14e991739acdf459e137bf",
        "5e2267ab9147c2ca18e013f6281f170e",
        "9d5c290c350bf91230589b31a5cbe7d2",
        "8a91f4f8e6e26bab5b488f660cfbbf7d",
        "ef2ff4b2adbcd9166ba14838df5a485b",
    ]


def test_what_is_not_part_of_a_series():
    def orphans(**place):
        return m.OrphanCount("dest", Dataset("airports", **place), "faa")

    alike = [
        (m.Quantile("x", 0.5), m.Quantile("x", 0.5, approximate=False)),
        (m.InvalidCount("x", min=1), m.InvalidCount("x", min=Decimal("1.0"))),
        (orphans(table="a", conn_id="old"), orphans(path="a.csv")),
    ]
    for one, other in alike:
        assert FLIGHTS.series_key(one, PERIOD) == FLIGHTS.series_key(other, PERIOD.next())


def test_what_is():
    hourly, dutch = Period(PERIOD.start, "hour"), Period(PERIOD.start, "day", "Europe/Amsterdam")
    series = [(FLIGHTS, PERIOD), (FLIGHTS, hourly), (FLIGHTS, dutch), (FLIGHTS.within({"region": "us"}), PERIOD)]
    assert len({subject.series_key(m.RowCount(), period) for subject, period in series}) == len(series)


TEXT = st.text(st.characters(max_codepoint=0x80), max_size=8) | st.text(max_size=3)


@given(
    st.lists(TEXT | st.sampled_from([None, ()]) | st.dictionaries(TEXT, TEXT | st.booleans(), max_size=3), max_size=4)
)
@example(["".join(map(chr, range(0x7F)))])
@example(["\x7f"])
@example(["\udc80"])
def test_the_quick_digest_gives_the_same_keys(parts):
    assert text_digest(*parts) == digest(*parts)
