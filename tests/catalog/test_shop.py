"""The example of three DAGs, on a real scheduler and in Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.airflow import ROOT, DagRun, until
from tests.support.browser import log_in
from tests.support.channels import Webhook

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "example_dags"
CAUSE = re.compile(r"shop_orders .*: max\(amount\) is 9,900, above 500")


def flow(airflow, count, **conf):
    """Run the first DAG, and wait for the third's run number `count`."""
    first = airflow.run("dq_shop_ingest", conf=conf)
    ended = "SELECT run_id FROM dag_run WHERE dag_id = 'dq_shop_report' AND state = 'success' ORDER BY id"
    runs = until(lambda: airflow.query(ended)[count - 1 :], lambda: first.log("load_orders"))
    return first, DagRun(airflow, "dq_shop_report", runs[0].run_id)


@pytest.fixture(scope="module")
def fault(airflow):
    shutil.copytree(EXAMPLES / "datasets", airflow.home / "dags" / "datasets")
    settings = shutil.copy(EXAMPLES / "catalog.yaml", airflow.config_dir)
    with Webhook() as channels:
        for name in ("sms", "phone", "analytics", "finance"):
            airflow.add_connection(f"dq_shop_{name}", "apprise", extra={"config": {"path": channels.url + name}})
        airflow.add_dags("shop", EXAMPLES / "shop.py")
        airflow.query("UPDATE dag SET is_paused = false WHERE dag_id LIKE 'dq_shop_%'")
        flow(airflow, 1)
        assert channels.messages == []
        yield *flow(airflow, 2, in_cents=True), channels.messages
    Path(settings).unlink()


def test_the_level_picks_the_channel_and_each_owner_downstream_is_told_once(fault):
    first, _, messages = fault
    told = {message["path"]: message for message in messages}
    assert sorted(message["path"] for message in messages) == ["/analytics", "/finance", "/sms"]
    assert "high" in told["/sms"]["title"].lower()
    assert "For finance: this is upstream of dq_shop_report.file_tax" in told["/finance"]["message"]
    assert all(CAUSE.search(message["message"]) for message in messages)
    (event,) = first.asset_events("load_orders")
    assert (event["dq"]["status"], event["dq"]["failing"]) == ("failed", ["max(amount)"])


def test_the_third_dags_page_shows_the_cause(airflow, fault, page):
    run = fault[1]
    tab = log_in(page, f"{airflow.url}/dags/{run.dag_id}/runs/{run.run_id}/tasks/file_tax/plugin/task-instance-quality")
    expect(tab.locator("[data-cause]")).to_contain_text(CAUSE)


def test_search_and_column_lineage(airflow, fault, page):
    pages = log_in(page, f"{airflow.url}/plugin/quality")
    pages.get_by_role("link", name="Catalog", exact=True).click()
    pages.get_by_placeholder("Search names, columns").fill("value added")
    pages.get_by_placeholder("Search names, columns").press("Enter")
    expect(pages.locator("tbody tr")).to_have_count(1)
    pages.get_by_role("link", name="vat", exact=True).click()
    expect(pages.locator(".column.traced text")).to_have_text(["amount", "revenue", "vat"])
    expect(pages.locator(".node.alarm[data-name=shop_orders]")).to_be_attached()
    pages.get_by_label("Columns of shop_orders").click()
    expect(pages.locator("[data-name=shop_orders] .column text")).to_have_text(["id", "region", "amount"])
