import pytest
from typer.testing import CliRunner

from airflow_dq.cli import app
from tests.support.browser import browser, page
from tests.support.ui import ui

__all__ = ["browser", "page", "ui"]


@pytest.fixture
def catalog_command(tmp_path, monkeypatch):
    """`airflow-dq catalog`, with `tmp_path` as Airflow's home."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    return lambda *arguments: CliRunner().invoke(app, ["catalog", *map(str, arguments)], catch_exceptions=False)
