"""Export, the static site, and copying between folders and stores."""

import pytest
from playwright.sync_api import expect

from tests.support.ui import Pages
from tests.ui.seeds import catalog, results

pytestmark = pytest.mark.slow


@pytest.fixture
def exported(catalog_command, tmp_path):
    site = Pages(f"sqlite:///{tmp_path / 'dq.db'}")
    results.seed(site)
    catalog.seed(site)
    assert catalog_command("export", "--to", tmp_path / "first").exit_code == 0
    return tmp_path / "first"


def content(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_an_export_goes_through_an_empty_store_unchanged(catalog_command, exported, empty_postgres, monkeypatch):
    types = {"configuration", "descriptions", "images", "lineage", "schemas", "statistics", "results"}
    assert {path.name for path in exported.iterdir()} == {*types, "index.html", "site"}
    planned = catalog_command("sync", exported, empty_postgres.url, "--dry-run").stdout
    assert catalog_command("sync", exported, empty_postgres.url).stdout == planned != ""
    for versions in ("newer", "latest", "all"):
        assert catalog_command("sync", exported, empty_postgres.url, "--versions", versions).stdout == ""
    monkeypatch.setenv("AIRFLOW__DQ__STORE_URL", empty_postgres.url)
    catalog_command("export", "--to", exported.with_name("second"))
    assert content(exported.with_name("second")) == content(exported)


def test_types_patterns_and_versions(catalog_command, exported, tmp_path):
    def moved(*options):
        return catalog_command("sync", "store", tmp_path / "part", "--type", "schemas", *options).stdout.splitlines()

    assert moved("--exclude", "*") == moved("--include", "nothing") == []
    assert len(moved("--versions", "latest")) == 1
    assert moved("--versions", "newer") == []
    assert len(moved("--versions", "all")) == 1


def test_a_broken_file_or_a_foreign_folder_is_refused(catalog_command, exported, tmp_path):
    (broken := next((exported / "lineage").rglob("*.json"))).write_text("{}")
    refused = catalog_command("sync", exported, tmp_path / "other")
    assert (refused.exit_code, str(broken) in refused.stderr, (tmp_path / "other").exists()) == (2, True, False)
    assert "no part of an export" in catalog_command("export", "--to", tmp_path).stderr


def test_the_site_opens_from_disk(exported, browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("requestfailed", faults.append)
    page.goto((exported / "index.html").as_uri())
    page.get_by_label("Search").fill("revenue")
    expect(page.locator("tbody tr:visible")).to_have_count(1)
    page.get_by_role("link", name="Daily totals").click()
    expect(page.locator(".lineage .node")).to_have_count(4)
    assert (page.locator("dq-markup").count(), faults) == (0, [])
