"""Guards, guards files, resuming and the pages, on a real scheduler of whichever Airflow is installed.

CI runs this file on each supported version, so it has one task for each thing that differs between them.
"""

import re
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest
from playwright.sync_api import expect

from airflow_dq.airflow_compat import features
from airflow_dq.guards.resume.airflow_api import RecheckError
from airflow_dq.model.links import page_link, task_link
from airflow_dq.store.database import Store
from airflow_dq.store.features import audit
from tests.support.airflow import until
from tests.support.browser import log_in
from tests.support.guarded import add_dags, ask, journal, results
from tests.support.ui import text

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]

DAY = "2013-02-08"
RUN_ID = f"test__{DAY}T00:00:00+00:00"  # With the characters of a scheduled run's.
GUARDS_FILE = """
version: 1
guards:
  - dag: versions_resume
    task: from_file
    pre:
      - dataset: {name: versions_file, query: "SELECT '{{ ds }}' AS dt"}
        checks: [{metric: row_count, min: 2, action: block}]
"""


@pytest.fixture(scope="module")
def runs(airflow):
    (airflow.home / "versions.csv").write_text("id,x\n1,1\n2,\n")
    (airflow.config_dir / "versions.yaml").write_text(GUARDS_FILE)
    airflow.add_connection("versions", "generic", password="hunter23")
    airflow.api("POST", "/variables", key="versions_secret", value="hunter24")
    add_dags(airflow, "versions")
    names = ("versions_watch", "versions_resume", "versions_pair", "versions_secrets", "managed_versions")
    yield {name: airflow.trigger(name, DAY, run_id=RUN_ID) for name in names}
    (airflow.config_dir / "versions.yaml").unlink()


@pytest.fixture(scope="module")
def blocked(runs):
    return runs["versions_resume"].wait()


@pytest.fixture(scope="module")
def watched(airflow, runs):
    run = runs["versions_watch"]
    until(lambda: results(run, "released"), lambda: f"the alarm: {run.states}\n{run.log('released')}")
    (airflow.home / "versions_release").touch()
    return run.wait()


@pytest.fixture(scope="module")
def resumed(airflow, blocked):
    (airflow.home / "versions.csv").write_text("id,x\n1,1\n2,2\n")
    # Paused, so that no request waits for the scheduler.
    airflow.query("UPDATE dag SET is_paused = true WHERE dag_id = :dag", dag=blocked.dag_id)
    for arguments in (["load"], ["mapped", 0], ["branch"]):
        ask(blocked, *arguments)
    for name in ("operator", "from_file"):
        ask(blocked, name, override_reason="A known outage")
    airflow.query("UPDATE dag SET is_paused = false WHERE dag_id = :dag", dag=blocked.dag_id)
    return blocked.wait()


def test_checks_before_and_after_the_work_block_with_no_retry(blocked):
    for name in ("load", "mapped[0]", "branch", "operator", "from_file"):
        task_id = name.removesuffix("[0]")
        assert (blocked.states[name], blocked.tasks[name].try_number) == ("failed", 1), blocked.log(task_id)
        assert results(blocked, task_id)[-1].result.taken == "block", blocked.log(task_id)
    assert {blocked.states[name] for name in ("publish", "taken", "not_taken")} == {"upstream_failed"}
    assert [stored.result.status for stored in results(blocked, "load")] == ["passed", "failed"]
    assert (journal(blocked, "from_file"), blocked.asset_events("load")) == ([], [])


def test_the_pages_show_the_block(airflow, blocked):
    task = f"/dq/dags/{blocked.dag_id}?run_id={blocked.run_id}&task_id=load&map_index=-1"
    pages = {
        task: "publish",
        "/dq/": "versions_load",
        "/dq/blocks": "versions_load",
        "/dq/catalog": "versions_load",
        "/dq/configure/managed_versions": "work",
        "/dq/configure/managed_versions/check?task_id=work": "row_count",
    }
    with airflow.client(None) as browser:
        assert browser.get("/dq/api/v1/results").status_code == 401
        if version("apache-airflow-core") == "3.1.0":  # It reads no cookie, as the manual says.
            assert "need Airflow 3.1.1" in browser.get("/dq/").text
            browser.headers["Authorization"] = f"Bearer {airflow.token('admin')}"
        else:
            browser.cookies.set("_token", airflow.token("admin"))
        for address, expected in pages.items():
            response = browser.get(address)
            assert (response.status_code, expected in response.text) == (200, True), (address, text(response))
        assert "Re-check" in browser.get(task).text
    [plugin] = [each for each in airflow.api("GET", "/plugins")["plugins"] if each["name"] == "airflow_dq"]
    assert len(plugin["external_views"]) == 5
    links = airflow.api("GET", f"/dags/{blocked.dag_id}/dagRuns/{blocked.run_id}/taskInstances/load/links")
    assert links["extra_links"]["Data quality"].endswith("/plugin/task-instance-quality")


@pytest.mark.skipif(version("apache-airflow-core") == "3.1.0", reason="it opens no page in a browser")
def test_an_alerts_link_and_a_reload_open_the_page_that_the_address_names(airflow, blocked, page):
    check_key = results(blocked, "load")[-1].result.check_key
    pages = log_in(page, task_link(airflow.url, blocked.dag_id, blocked.run_id, "load"))
    expect(pages.get_by_role("alert")).to_contain_text("null_count(x) is 1")
    page.goto(page_link(airflow.url, "/check", key=check_key))
    heading = pages.get_by_role("heading", level=1)
    expect(heading).to_contain_text("null_count(x)")
    pages.get_by_role("link", name="Catalog", exact=True).click()
    expect(page).to_have_url(page_link(airflow.url, "/catalog"))
    page.reload()
    expect(heading).to_have_text("Catalog")
    pages.get_by_role("navigation", name="Quality").get_by_role("link").first.click()
    expect(heading).to_have_text("Data quality")


def test_secrets_that_the_users_own_code_read_are_not_in_a_result(runs):
    [stored] = results(runs["versions_secrets"].wait(), "work")
    assert stored.result.message.endswith("no login with *** or ***")


def test_the_catalog_and_the_audit_are_kept(airflow, blocked):
    assert not re.search("not in the audit|catalog|were not added", blocked.log("load"))
    with closing(Store(airflow.store_url)) as store:
        [entry] = audit.find(store, dag_id=blocked.dag_id, task_id="load", try_number=1)
    assert entry.rendered["op_args"] == [DAY]


def test_a_recheck_hands_over_what_the_work_made(resumed):
    assert {name for name, state in resumed.states.items() if state != "success"} == {"not_taken"}, resumed.log("load")
    assert resumed.states["not_taken"] == "skipped"
    assert journal(resumed, "load") == ["truncate", "work"]
    assert journal(resumed, "mapped") == journal(resumed, "branch") == ["work"]
    assert (resumed.xcom("load"), resumed.xcom("load", "batch"), resumed.xcom("mapped", map_index=0)) == (DAY, "a", 7)
    summaries = {extra["rows"]: "dq" in extra for extra in resumed.asset_events("load")}
    assert summaries == {2: True, 3: version("apache-airflow-core") not in ("3.1.0", "3.1.1", "3.1.2")}


def test_resuming_one_mapped_instance_leaves_the_other_alone(runs):
    run = runs["versions_pair"].wait()
    if version("apache-airflow-core") == "3.1.0":  # It would clear both, as the manual says.
        with pytest.raises(RecheckError, match=r"would also clear pair\[1\]"):
            ask(run, "pair", 0, override_reason="A known outage")
    else:
        ask(run, "pair", 0, override_reason="A known outage")
        assert run.wait().states["pair[0]"] == "success"
    assert (run.wait().states["pair[1]"], run.tasks["pair[1]"].try_number) == ("failed", 1)


def test_an_override_lets_the_task_through_and_is_recorded(resumed):
    assert journal(resumed, "from_file") == ["work"]
    for name in ("operator", "from_file"):
        first, second = results(resumed, name)
        assert (first.override.who, first.override.reason) == ("editor", "A known outage")
        assert (second.result.status, second.result.taken) == ("failed", "ignore")


def test_mid_checks_stop_running_deferred_and_watched_work(watched):
    for name in ("stubborn", "deferred", "mid", "watched"):
        assert (watched.states[name], watched.tasks[name].try_number) == ("failed", 1), watched.log(name)
        assert "run_duration" in watched.log(name)
    assert journal(watched, "stubborn", at_least=1) == ["on_failure"]
    assert journal(watched, "deferred") == ["work", "job cancelled"]


def test_a_deferred_task_goes_on_after_an_alarm_and_a_sensor_sees_its_result(watched):
    assert (watched.states["released"], watched.states["sensor"]) == ("success", "success"), watched.log("sensor")
    assert (watched.xcom("released"), journal(watched, "released")) == ("fired 7", ["work"])
    assert results(watched, "released")[0].result.taken == "alarm"


def test_a_managed_task_records_its_timings(runs):
    run = runs["managed_versions"].wait()
    assert run.state == "success", run.log("work")
    assert {stored.result.name for stored in results(run, "work")} == {"start_delay", "run_duration", "end_delay"}


def test_the_command_finds_the_tasks_of_a_guards_file(airflow, runs):
    done = airflow.cli("airflow-dq", "validate", airflow.config_dir / "versions.yaml")
    assert (done.returncode, "versions_resume.from_file" in done.stdout) == (0, True), done.stdout + done.stderr


def test_the_manual_names_each_feature_that_this_version_lacks():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "airflow-versions.md").read_text()
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in re.search(r"^\| Feature .*?\n\n", page, re.DOTALL | re.MULTILINE)[0].strip().splitlines()
    )
    column = header.index(".".join(version("apache-airflow-core").split(".")[:2]))
    lacking = {row[0].replace("`", "").lower() for row in rows if row[column] == "No"}
    assert lacking == {name.lower() for name in features.missing_features()}
