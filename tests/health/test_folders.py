"""The whole monitor on real folders."""

import shutil

import pytest

from airflow_dq.health import Files
from airflow_dq.health.batch import _row
from airflow_dq.health.cadence import infer
from airflow_dq.health.expectations import healthy_arrival
from airflow_dq.health.header import header_of
from airflow_dq.health.metadata import HOUR, Arrival, Shard, moment, snapshot_key
from airflow_dq.health.state import HealthState, LastResult, watch_key
from airflow_dq.store.alerts import incidents
from airflow_dq.store.features import health as records
from tests.support.health import DAILY, Folders, at, only

pytestmark = pytest.mark.thorough


def stored_by_first_release(folders, arrivals, name="orders", **fields):
    since = at(-13)
    state = HealthState("lake", name, "lake", since, arrivals=arrivals, **fields)
    state.cadence = infer(arrivals, state.zone, since)
    row = _row(watch_key("lake", name), state, header_of(state, since)) | {"header": None}
    records.save(folders.lake.store, [row], moment(at(-1)))


@pytest.fixture
def folders(lake, tmp_path):
    return Folders(lake, tmp_path / "lake")


@pytest.mark.parametrize(
    "name",
    [
        DAILY,
        "%Y-%m-%d-sales.csv",
        "sales_%Y_%m_%d.csv",
        "sales_%d.%m.%Y_%H%M%S.csv",
        "export_%Y_%m_%d/part-0.csv",
        "region=eu/sales-%Y%m%d.csv",
        "%Y/%m/sales-%Y-%m-%d.csv",
    ],
)
def test_dated_names_are_daily_and_a_short_day_is_reported(folders, name):
    folders.fill(name, days=range(-35, 0))
    assert folders.cycle(-1, "12:00") == []
    assert (folders.watch().state, folders.watch().cadence.frequency) == ("healthy", "daily")
    folders.write(name, at(0, "06:00"), size=10)
    only(folders.cycle(0, "06:05"), "10 bytes (-99%)")
    assert len(folders.watch().arrivals) == 36


def hourly(folders):
    for hour in range(-72, 0):
        folders.write("ev_%Y%m%d_%H00.csv", at(0, "00:05") + hour * HOUR)


def test_a_file_an_hour_is_hourly(folders):
    hourly(folders)
    assert folders.cycle(-1, "23:10") == []
    assert (folders.watch().state, folders.watch().cadence.frequency) == ("healthy", "hourly")
    only(folders.cycle(0, "00:30"), "25 minutes late", "20240407_2300 arrived")


@pytest.mark.parametrize("name", [DAILY, "dt=%Y-%m-%d/part.csv", "part.csv"])
def test_stray_files_change_nothing(folders, name):
    folders.fill(name)
    folders.cycle(-1, "12:00")
    before = folders.watch()
    beside = name.rpartition("/")[0] or "."
    for stray in ["README", "README.md", "Thumbs.db", "sales-%Y-%m-%d.csv.part", "spec-%Y-%m-%d.pdf"]:
        folders.write(f"{beside}/{stray}", at(-1, "13:00"), size=30_000)
    if name != "part.csv":
        folders.write("latest.csv", at(-1, "13:00"))
    assert folders.cycle(-1, "13:05") == []
    assert folders.watch() == before


@pytest.mark.parametrize("stray", ["backup_%Y-%m-%d/old.csv", "2023/old.csv", "archive/sales-%Y-%m-%d.csv"])
def test_a_stray_dated_folder_does_not_take_the_place_of_the_files(folders, stray):
    folders.fill()
    folders.write(stray, at(-1, "07:00"), size=5)
    folders.cycle(-1, "12:00")
    assert [arrival.size for arrival in folders.watch().arrivals] == [1000] * 12


def test_text_files_beside_one_table_are_still_data(folders):
    folders.fill("app-%Y-%m-%d.log")
    folders.write("index.csv", at(-1, "07:00"))
    folders.cycle(-1, "12:00")
    assert len(folders.watch().arrivals) == 12


@pytest.mark.parametrize("others", [[], ["users"]])
def test_a_deleted_folder_is_gone_at_once_and_recovers_when_it_is_back(folders, others):
    for dataset in ["orders", *others]:
        folders.fill(dataset=dataset)
    folders.cycle(-1, "12:00")
    shutil.rmtree(folders.root / "orders")
    only(folders.cycle(-1, "12:05"), "lake/orders: it is gone")
    assert folders.states() == {"orders": "gone"} | dict.fromkeys(others, "healthy")
    assert "gone" in healthy_arrival(folders.watch(), at(-1, "12:05"), partition="2024-04-07", since=0)
    assert folders.cycle(-1, "12:10") == []
    folders.fill()
    only(folders.cycle(-1, "12:15"), "is back")
    assert folders.watch().state == "healthy"


def test_a_scratch_folder_that_is_deleted_alerts_nobody(folders):
    folders.write("part.csv", at(-1, "11:00"))
    folders.cycle(-1, "12:00")
    shutil.rmtree(folders.root / "orders")
    assert (folders.cycle(-1, "12:05"), folders.states()) == ([], {"orders": "gone"})


@pytest.mark.parametrize("mount_point", [True, False])
def test_an_unmounted_root_is_one_incident_and_no_dataset_is_gone(folders, mount_point):
    names, shards = ["a", "b", "c", "d"], [Shard(index, 2) for index in range(2)]
    for dataset in names:
        folders.fill(dataset=dataset)
    assert [folders.cycle(-1, "12:00", shard) for shard in shards] == [[], []]
    away = folders.root.rename(folders.root.with_name("away"))
    if mount_point:
        folders.root.mkdir()
    only([sent for shard in shards for sent in folders.cycle(-1, "12:05", shard)], "the source is down")
    assert folders.states() == dict.fromkeys(names, "unreadable")
    away.rename(folders.root)
    only([sent for shard in shards for sent in folders.cycle(-1, "12:10", shard)], "answers again")
    assert folders.states() == dict.fromkeys(names, "healthy")


def test_another_depth_does_not_make_datasets_gone(folders):
    folders.fill(f"eu/{DAILY}")
    folders.cycle(-1, "12:00")
    folders.lake.place = Files(folders.root, namespace="lake", depth=2)
    assert (folders.cycle(-1, "12:05"), folders.states()) == ([], {"orders": "healthy", "orders/eu": "healthy"})


@pytest.mark.parametrize("name", [DAILY, "dt=%Y-%m-%d/part.csv", "%Y/%m/%d/part.csv", "export_%Y-%m-%d/part.csv"])
def test_the_dated_folder_itself_is_one_dataset(folders, name):
    folders.fill(name)
    folders.write("README.md", at(-1))
    folders.lake.place = Files(folders.root / "orders", namespace="lake")
    assert (folders.cycle(-1, "12:00"), folders.states()) == ([], {"orders": "healthy"})
    assert len(folders.watch().arrivals) == 12


def test_ambiguous_dates_are_not_judged_until_a_name_settles_them(folders):
    for day in range(-7, 5):
        folders.write("sales_%d-%m-%Y.csv", at(day, "06:00"))
        assert folders.cycle(day, "06:05") == []
    (shown,) = records.datasets(folders.lake.store)
    assert (shown.state, "which part of 12-04-2024 is the day" in shown.problem) == ("learning", True)
    folders.write("sales_%d-%m-%Y.csv", at(5, "06:00"), size=10)
    only(folders.cycle(5, "06:05"), "13-04-2024 has 10 bytes")


def test_a_dataset_with_a_schedule_but_no_usual_volume_is_not_healthy_yet(folders):
    folders.fill(days=range(-5, 0))
    folders.cycle(-1, "12:00")
    assert (folders.watch().state, folders.watch().cadence.frequency) == ("learning", "daily")


def snapshots(size):
    times = [at(day, "06:00") for day in range(-12, 0)]
    return [Arrival(snapshot_key(time), time, time, size=size, files=2) for time in times]


def test_an_upgrade_learns_dates_and_hours_and_alerts_only_about_new_data(folders):
    folders.fill(dataset="dated")
    folders.write(DAILY, at(-1, "06:00"), size=10, dataset="dated")
    stored_by_first_release(folders, snapshots(12_000), "dated")
    hourly(folders)
    days = [Arrival(f"{moment(at(d)):%Y%m%d}", at(d, "00:05"), at(d, "23:05"), at(d), 24_000, 24) for d in (-3, -2, -1)]
    stored_by_first_release(folders, days)
    folders.fill("part.csv", "with_readme")
    folders.write("README.md", at(-20), size=30_000, dataset="with_readme")
    stored_by_first_release(folders, snapshots(31_000), "with_readme")
    stored_by_first_release(folders, snapshots(5), "deleted", listed=False)

    assert folders.cycle(-1, "23:10") == folders.cycle(-1, "23:15") == []
    assert folders.states() == {"deleted": "gone", "dated": "unhealthy", "with_readme": "learning", "orders": "healthy"}
    assert (folders.watch().cadence.frequency, len(folders.watch().arrivals)) == ("hourly", 72)
    for hour in range(7):
        folders.write("ev_%Y%m%d_%H00.csv", at(0, "00:05") + hour * HOUR)
    folders.write("part.csv", at(0, "06:00"), dataset="with_readme")
    folders.write(DAILY, at(0, "06:00"), size=20, dataset="dated")
    only(folders.cycle(0, "06:10"), "lake/dated: 2024-04-08 has 20 bytes")


def test_an_upgrade_drops_the_alarm_about_a_readme_and_keeps_the_history(folders):
    folders.fill("sales_%Y-%m-%d.csv", days=range(-2, 0))
    times = [(day, at(day, "06:00")) for day in range(-12, 0)]
    dated = [Arrival(f"{moment(time):%F}", time, time, at(day), 1000, 1) for day, time in times]
    readme = Arrival("@9", at(-1, "11:00"), at(-1, "11:00"), size=30_000, files=3)
    folders.write("README.md", readme.at, size=28_000)
    alarm = {"volume_alarms": {"@9": "id"}, "last_results": {"volume": LastResult("failed", "@9 30000", "+2900%")}}
    stored_by_first_release(folders, [*dated, readme], **alarm)
    assert (folders.cycle(-1, "12:00"), folders.watch().state, folders.watch().arrivals) == ([], "healthy", dated)


def test_an_upgrade_forgets_partitions_that_were_taken_for_datasets(folders):
    folders.fill("dt=%Y-%m-%d/part.csv")
    for partition in (folders.root / "orders").iterdir():
        stored_by_first_release(folders, snapshots(1000)[:1], partition.name)
    folders.lake.place = Files(folders.root / "orders", namespace="lake")
    assert (folders.cycle(-1, "12:00"), folders.states()) == ([], {"orders": "healthy"})
    assert incidents.find(folders.lake.store, open=True) == []
