"""The manual is true: its code runs, its YAML loads, its links lead somewhere, and its references are current."""

import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from airflow_dq.catalog.settings import read_settings
from airflow_dq.config.guards import read_guards
from airflow_dq.config.loading import load_suite
from airflow_dq.health.subscriptions import read_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SUITE = "dataset: {name: t, table: t}\nchecks: [{metric: row_count, min: 1}]\n"
READERS = {
    "checks": load_suite,
    "guards": lambda path: [entry.load() for entry in read_guards(path)],
    "subscriptions": read_file,
    "catalog": read_settings,
}


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{at}")
        for page in PAGES
        for at, text in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    ]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the suites that the examples name."""
    for name in ("raw_flights.yaml", "flights.yaml"):
        (tmp_path / name).write_text(SUITE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("code", blocks("python"))
def test_python_runs(code, folder, monkeypatch):
    (folder / "example.py").write_text(code)
    monkeypatch.syspath_prepend(folder)
    try:
        assert any(not name.startswith("__") for name in vars(import_module("example")))
    finally:
        sys.modules.pop("example", None)


@pytest.mark.parametrize("text", blocks("yaml"))
def test_yaml_loads(text, folder):
    (folder / "example.yaml").write_text(text)
    (kind,) = READERS.keys() & yaml.safe_load(text).keys()
    assert READERS[kind](folder / "example.yaml")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_references_are_made_from_todays_model():
    for path, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["pages"]():
        assert path.read_text() == text, "Run: make docs"
