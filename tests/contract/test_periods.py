"""Baselines measured on the spot, segments and backfills, on every engine."""

import math

import pytest

from airflow_dq import Check
from airflow_dq import metrics as m
from airflow_dq import rules as r

COLUMNS = {"dt": "date", "region": "string", "amount": "int"}
ROWS = [
    *(("2012-02-08", "eu", 5),) * 2,
    *(("2013-02-06", region, amount) for region, amount in (("eu", 10), ("us", 20), ("EU", 1), (None, 7))),
    *(("2013-02-07", region, amount) for region, amount in (("eu", 10), ("eu", 10), ("us", 30), ("us", 30))),
    *(("2013-02-08", region, amount) for region, amount in (("eu", 30), ("asia", 30), ("asia", 30))),
]
DAILY = {"partition": {"dt": "{{ ds }}"}}
CHANGE = {"min": -0.2, "max": 0.2}


def test_baselines_are_measured_on_the_spot(warehouse, checker):
    daily, yearly, window, absent, undated = checker.run(
        warehouse.table(COLUMNS, ROWS, **DAILY),
        Check(m.RowCount(), rule=r.PeriodOnPeriod(), **CHANGE, name="daily"),
        Check(m.Sum("amount"), rule=r.YearOnYear(), **CHANGE),
        Check(m.Max("amount"), rule=r.MovingAverage(2), **CHANGE),
        Check(m.RowCount(), rule=r.PeriodOnPeriod("7d"), **CHANGE, name="weekly"),
        Check(m.Sql("SELECT 5"), rule=r.PeriodOnPeriod(), **CHANGE, name="undated"),
    )
    assert (daily.status, daily.baseline, daily.evaluated) == ("failed", 4, -0.25)
    assert (yearly.baseline, yearly.evaluated) == (10, 8)
    assert (window.status, window.baseline, window.evaluated) == ("passed", 25, 0.2)
    assert (absent.status, absent.taken, undated.status) == ("no_baseline", "ignore", "no_baseline")
    assert "same as today's" in undated.message


def test_segments_share_a_scan_have_their_own_history_and_are_missed(warehouse, checker):
    table = warehouse.table(COLUMNS, ROWS, **DAILY)
    checks = [
        Check(m.Sum("amount"), rule=r.PeriodOnPeriod(), max=0.4, by="region"),
        Check(m.RowCount(), min=1, by="region"),
        Check(m.DuplicateCount("amount"), max=0, by="region"),
    ]
    checker.run(table, *checks, on="2013-02-07")
    results = checker.run(table, *checks)
    assert [(dict(each.subject.segment)["region"], each.status, each.evaluated) for each in results] == [
        *(("asia", "no_baseline", None), ("eu", "failed", 0.5), ("us", "no_data", None)),
        *(("asia", "passed", 2), ("eu", "passed", 1), ("us", "failed", 0)),
        *(("asia", "failed", 1), ("eu", "passed", 0), ("us", "no_data", None)),
    ]
    assert results[0].sql == results[3].sql
    assert "it had some on 2013-02-07" in results[2].message


def test_null_and_letter_case_make_segments_of_their_own(warehouse, checker):
    check = Check(m.Sql("SELECT sum(amount) FROM {{ dataset }}"), min=0, by="region", name="total")
    results = checker.run(warehouse.table(COLUMNS, ROWS, **DAILY), check, on="2013-02-06")
    assert {each.subject.segment[0][1]: each.value for each in results} == {"EU": 1, "eu": 10, "us": 20, None: 7}


@pytest.mark.parametrize(
    "period",
    [DAILY, {"where": "dt >= DATE '{{ data_interval_start | ds }}' AND dt < DATE '{{ data_interval_end | ds }}'"}],
    ids=["partition", "range"],
)
def test_a_backfill_is_one_grouped_scan(warehouse, checker, period):
    checks = [Check(m.RowCount(), min=1), Check(m.Mean("amount"), min=0)]
    verdicts = checker.backfill(
        warehouse.table(COLUMNS, ROWS, **period), checks, [f"2013-02-0{d}" for d in range(5, 9)]
    )
    assert [[each.value for each in verdict.results] for verdict in verdicts] == [[0, None], [4, 9.5], [4, 20], [3, 30]]
    assert len({sql for verdict in verdicts for each in verdict.results for sql in each.sql}) == 1


def test_drift_and_novelty(warehouse, checker):
    table = warehouse.table(COLUMNS, ROWS, **DAILY)
    metrics = [m.Drift("region"), m.Drift("amount"), m.Drift("region", "7d"), m.NoveltyRate("region")]
    region, amount, absent, new, *windows = checker.values(
        table, *metrics, m.NoveltyRate("amount", window=1), m.NoveltyRate("amount", window=2, where="region = 'eu'")
    )
    assert region == pytest.approx((math.log2(0.8) / 3 + 2 / 3 + math.log2(1.2) / 2 + 1 / 2) / 2)
    assert amount == pytest.approx((math.log2(4 / 3) + math.log2(2 / 3) / 2 + 1 / 2) / 2)
    assert (absent, new, windows) == ("no_baseline", pytest.approx(2 / 3), [0, 1])
    assert checker.values(table, m.NoveltyRate("region"), on="2012-02-08") == ["no_baseline"]
