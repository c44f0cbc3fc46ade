"""What the pages say of recorded results."""

import csv
import html
import io
import json
import re
from decimal import Decimal

import pytest

from airflow_dq.model.identity import Subject
from airflow_dq.model.links import page_path
from airflow_dq.model.snapshot import Snapshot
from airflow_dq.store.database import Store
from tests.support.ui import Pages, day_of, result, text, verdict

INSTANCE = "/dq/dags/flights?run_id=run_2013-02-08&task_id=load"


def items(ui, path, user="admin", **query):
    return getattr(ui, user).get(f"/dq/api/v1/{path}", params=query).raise_for_status().json()["items"]


def figures(answer):
    return [json.loads(html.unescape(found)) for found in re.findall(r"data-figure='([^']*)'", answer.text)]


@pytest.fixture
def week(ui):
    """Fine until the 6th, an alarm on the 7th, and blocked on the 8th."""
    for day in range(1, 9):
        taken = {7: "alarm", 8: "block"}.get(day, "ignore")
        rows = result(value=100 if taken == "ignore" else 0, taken=taken, day=day, sql=("SELECT count(*) FROM t",))
        ui.store.record(verdict(rows, result("keys", day=day)))
    return ui


def test_a_result_says_how_it_was_measured(ui):
    ui.store.record(verdict(result(day=8, definition={"method": "Parquet footers"})))
    assert "Measured from Parquet footers" in text(ui.admin.get(INSTANCE))


def test_a_run_is_found_whether_or_not_airflow_encoded_the_plus_in_its_id(ui):
    scheduled, spaced = "scheduled__2013-02-08T00:00:00+00:00", "by hand at 10:00"
    for name, run_id in {"of_the_schedule": scheduled, "of_a_person": spaced}.items():
        ui.store.record(verdict(result(name, day=8), run_id=run_id))
    addresses = {
        f"/dq/dags/flights?run_id={scheduled}&task_id=load": "of_the_schedule",
        page_path("", "/dags/flights", run_id=scheduled, task_id="load"): "of_the_schedule",
        page_path("", "/dags/flights", run_id=spaced, task_id="load"): "of_a_person",
    }
    assert [address for address, name in addresses.items() if name not in text(ui.admin.get(address))] == []


def test_a_blocked_task_says_what_failed_since_when_what_was_stopped_and_what_to_do(week):
    week.host.downstream = {"publish": "upstream_failed", "cleanup": "success"}
    page = text(week.admin.get(INSTANCE + "&map_index={MAP_INDEX}"))
    for words in (
        "Blocked after the work flights 2013-02-08: row_count is 0 · failing since 2013-02-07",
        "Downstream, publish did not run",
        "0 at least 1",
        "SELECT count(*) FROM t",
        "collected → evaluated",
        "Re-check or Override",
    ):
        assert words in page
    assert "Both need the right to edit" in text(week.viewer.get(INSTANCE))


def test_success_with_an_alarm_is_not_a_clean_success(week):
    week.host.states = {"run_2013-02-07": "success", "run_2013-02-06": "success"}
    assert "Succeeded with 1 alarm" in text(week.admin.get(INSTANCE.replace("-08", "-07")))
    assert "2 of 2 checks passed" in text(week.admin.get(INSTANCE.replace("-08", "-06")))
    outcomes = re.findall(r"(\w+) load (2013-02-0[678])", text(week.admin.get("/dq/dags/flights?task_id=load")))
    assert outcomes == [("blocked", "2013-02-08"), ("alarm", "2013-02-07"), ("clean", "2013-02-06")]


def test_a_later_try_lifts_the_block_and_both_attempts_stay(week):
    assert [each["name"] for each in items(week, "blocks")] == ["row_count"]
    week.store.record(verdict(result(day=8), result("keys", day=8), try_number=2))
    assert items(week, "blocks") == []
    page = text(week.admin.get(INSTANCE))
    assert "2 of 2 checks passed" in page
    assert "blocked flights 2013-02-08: row_count is 0" in page
    assert text(week.admin.get("/dq/dags/flights")).count("load 2013-02-08") == 1


def test_an_override_is_shown_beside_the_result(week):
    week.store.override([each["id"] for each in items(week, "blocks")], "ann", "a snow day")
    assert re.search(r"Overridden .* ann, .*: a snow day", text(week.admin.get(INSTANCE)))
    newest = items(week, "results", dataset="flights", status="failed")[0]
    assert (newest["status"], newest["overridden_by"], items(week, "blocks")) == ("failed", "ann", [])


def test_the_overview_counts_searches_filters_and_pages(week):
    week.store.record(verdict(result(dataset="100%_full", taken="alarm"), result(dataset="Weather"), dag_id="other"))
    assert re.search(r"Blocked now 1 .*Open alarms 1 .*Pass rate 83.3% .*Datasets 3", text(week.admin.get("/dq/")))
    assert re.search(r"Blocked now 0 .*Open alarms 1 .*Pass rate 50% .*Datasets 2", text(week.denied.get("/dq/")))

    def names(**query):
        return [each["name"] for each in items(week, "datasets", **query)]

    assert names() == ["flights", "100%_full", "Weather"]
    assert (names(q="%"), names(q="weath"), names(state="blocked")) == (["100%_full"], ["Weather"], ["flights"])
    assert names(limit=1, offset=1) == ["100%_full"]
    assert "No dataset matches" in text(week.admin.get("/dq/?q=zzz"))


def test_a_dataset_that_two_dags_check_shows_each_reader_only_their_part(week):
    week.store.record(verdict(result(value=77, day=3), dag_id="other"))
    assert [each["value"] for each in items(week, "results", "denied", dataset="flights")] == [77]
    assert re.findall(r'<a class="cell (\w+)', week.denied.get("/dq/dataset?name=flights").text) == ["passed"]
    assert figures(week.denied.get(f"/dq/check?key={result().check_key}"))[0]["data"][-1]["y"] == [77]


def test_the_heat_map_has_each_periods_last_attempt_and_goes_back_in_time(ui):
    ui.store.record(*(verdict(result(day=day, taken="block" if day > 48 else "ignore")) for day in range(1, 51)))
    ui.store.record(verdict(result(day=49), try_number=2))
    ui.store.record(verdict(result(day=49, taken="alarm"), try_number=3, phase="pre"))
    page = ui.admin.get("/dq/dataset?name=flights").text
    assert re.findall(r'<a class="cell (\w+)', page) == ["passed"] * 41 + ["failed"]
    earlier = html.unescape(re.search(r'href="([^"]+)">Earlier', page)[1])
    assert re.findall(r'<a class="cell (\w+)', ui.admin.get(earlier).text) == ["passed"] * 8


def test_a_checks_chart_has_its_baseline_band_and_failures_for_one_segment(ui):
    for day, value in enumerate([100, 104, 50], 1):
        change = {"baseline": 100, "evaluated": value / 100 - 1, "band_min": 80, "band_max": 120, "min": -0.2}
        eu = result(value=value, taken="alarm" if day == 3 else "ignore", day=day, segment={"region": "eu"}, **change)
        ui.store.record(verdict(eu, result(day=day, segment={"region": "us"})))
    page = ui.admin.get(f"/dq/check?key={eu.check_key}")
    measured, evaluated = ({trace.get("name"): trace["y"] for trace in each["data"]} for each in figures(page))
    assert measured == {
        None: [80] * 3,
        "Allowed": [120] * 3,
        "Baseline": [100] * 3,
        "Measured": [100, 104, 50],
        "Alarm": [50],
    }
    assert evaluated["Alarm"] == [-0.5]
    assert "region=eu (failing) region=us" in text(page)


@pytest.mark.parametrize("value", [None, float("inf"), float("nan"), 10**38, Decimal("1E+350")], ids=str)
def test_a_value_that_cannot_be_drawn_breaks_no_page(ui, value):
    odd = result(value=value, taken="block", day=8, message="odd")
    ui.store.record(verdict(odd))
    for path in (INSTANCE, "/dq/dataset?name=flights", f"/dq/check?key={odd.check_key}", "/dq/api/v1/results"):
        assert ui.admin.get(path).status_code == 200


def test_a_timing_check_has_a_page_but_is_no_dataset(ui):
    late = result("run_duration", taken="alarm", subject=Subject(dag_id="flights", task_id="load"), unit="seconds")
    ui.store.record(verdict(late, phase="mid"))
    assert (items(ui, "datasets"), len(items(ui, "alarms"))) == ([], 1)
    assert "flights › load" in text(ui.admin.get(f"/dq/check?key={late.check_key}"))


def test_numbers_stay_exact_and_formulas_stay_text(ui):
    exact = Decimal("-12345678901234567890.123456789")
    ui.store.record(verdict(result("=1+1", exact, dataset="@rows", segment={"+a": "b"}, baseline=float("inf"))))
    answer = ui.viewer.get("/dq/api/v1/results").json(parse_float=Decimal)["items"][0]
    assert (answer["value"], answer["baseline"]) == (exact, "inf")
    (row,) = csv.DictReader(io.StringIO(ui.viewer.get("/dq/api/v1/results.csv").text))
    assert [row[key] for key in ("name", "dataset", "segment", "value")] == ["'=1+1", "'@rows", "'+a=b", str(exact)]


def test_results_are_filtered_and_exported_in_full(ui):
    ui.store.record(*(verdict(*(result(f"c{n}", day=day) for n in range(400))) for day in (1, 2, 3)))
    found = items(ui, "results", dataset="flights", name="c7", since="2013-02-02", until=day_of(3).isoformat())
    assert [each["run_id"] for each in found] == ["run_2013-02-03", "run_2013-02-02"]
    assert len(ui.admin.get("/dq/api/v1/results.csv?dag_id=flights").text.splitlines()) == 1201
    assert "1–50 Next" in text(ui.admin.get(INSTANCE.replace("-08", "-03")))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/dq/dataset?name=nothing", 404, "no such dataset"),
        ("/dq/check?key=nothing", 404, "no such check"),
        ("/dq/check?key=a&until=soon", 422, "until: This must be a date or a time"),
        ("/dq/?q=%00", 422, "NUL"),
        (INSTANCE, 200, "No check has run for this task instance"),
    ],
)
def test_a_wrong_address_is_explained(ui, path, status, words):
    answer = ui.admin.get(path)
    assert (answer.status_code, words in text(answer)) == (status, True)


@pytest.mark.parametrize("path", ["/dq/", "/dq/api/v1/results.csv"])
def test_a_store_that_cannot_be_opened_is_explained(ui, tmp_path, path):
    ui.host.store = Store(f"sqlite:///{tmp_path}")
    answer = ui.admin.get(path)
    assert (answer.status_code, "airflow-dq doctor" in answer.text) == (503, True)


@pytest.mark.slow
def test_every_page_works_on_postgresql(postgres):
    from tests.ui.seeds import sow, visits

    with postgres.new_database() as database:
        site = Pages(database.url)
        reads = [visit for visit in visits(site, sow(site)) if visit.method == "GET"]
        answers = {str(visit): visit.by(site.admin) for visit in reads}
        denied = {visit.by(site.denied).status_code for visit in reads}
        site.store.close()
    assert [name for name, a in answers.items() if a.status_code != 200 or "could not be shown" in a.text] == []
    assert denied <= {200, 403, 404}


def test_a_result_names_the_snapshot_that_it_read(ui):
    snapshot = Snapshot("iceberg", 2**62 + 1, 1360281600000).document()
    ui.store.record(verdict(result(day=8, definition={"metric": "row_count", "snapshot": snapshot})))
    assert f"Snapshot iceberg {2**62 + 1}, committed 2013-02-08T00:00:00+00:00" in text(ui.admin.get(INSTANCE))
