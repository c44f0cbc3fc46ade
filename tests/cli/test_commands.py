"""The command line, as programs and people use it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from airflow_dq.cli import COMMANDS, app
from tests.support.servers import free_port

pytestmark = pytest.mark.slow

SUITE = """\
dataset: {name: sales, path: sales.csv, partition: {day: "{{ macros.ds_add(ds, 0) }}"}}
checks:
  - {metric: {type: null_rate, column: amount}, max: 25%, action: block}
  - {name: growth, metric: {type: sum, column: amount}, rule: period_on_period, max: 0.5}
"""
SALES = "day,amount\n2013-02-06,0\n2013-02-07,5\n2013-02-08,5\n2013-02-08,NA\n"


@pytest.fixture
def dq(tmp_path, monkeypatch):
    (tmp_path / "suite.yaml").write_text(SUITE)
    (tmp_path / "sales.csv").write_text(SALES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("AIRFLOW__DQ__STORE_URL", raising=False)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_check_needs_no_airflow_database_and_prints_only_json(dq, tmp_path):
    command = [Path(sys.executable).with_name("airflow-dq"), "check", "suite.yaml", "--date", "2013-02-08", "--json"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW__")}
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["period"], answer["blocked"]) == (1, "2013-02-08T00:00:00+00:00", True)
    keys = ("name", "status", "action", "value", "baseline", "evaluated")
    assert [[each[key] for key in keys] for each in answer["results"]] == [
        ["null_rate(amount)", "failed", "block", 0.5, None, 0.5],
        ["growth", "passed", "alarm", 5, 5, 0],
    ]
    assert (tmp_path / "home" / "dq.db").exists()


def test_exit_codes(dq, tmp_path):
    alarmed = dq("check", "suite.yaml", "--date", "2013-02-07")
    assert alarmed.exit_code == 0
    assert "growth is infinite, above +50%" in alarmed.stdout
    assert dq("check", "suite.yaml", "--date", "7/2/2013").exit_code == 2
    (tmp_path / "suite.yaml").write_text(SUITE.replace("sum, column: amount", "sum, column: amont"))
    assert dq("check", "suite.yaml", "--date", "2013-02-07").exit_code == 3
    (tmp_path / "suite.yaml").write_text(SUITE.replace("max:", "maxi:"))
    refused = dq("check", "suite.yaml", "--json")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "suite.yaml:3" in refused.stderr


def test_backfill_then_history(dq, webhook, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_APPRISE_DEFAULT", webhook.connection())
    done = dq("backfill", "suite.yaml", "--from", "2013-02-06", "--to", "2013-02-08", "--json")
    periods = json.loads(done.stdout)
    assert (done.exit_code, [each["blocked"] for each in periods]) == (0, [False, False, True])
    assert [each["results"][1]["evaluated"] for each in periods] == [None, "inf", 0]
    assert webhook.messages == []
    assert [each["value"] for each in json.loads(dq("history", "sales", "--check", "growth", "--json").stdout)] == [
        0,
        5,
        5,
    ]
    assert "50%" in dq("history", "suite.yaml").stdout
    assert dq("backfill", "suite.yaml", "--from", "2013-02-08", "--to", "2013-02-06").exit_code == 2


def test_an_hourly_backfill_of_the_day_that_the_clocks_go_back(dq, tmp_path):
    dataset = "{name: t, query: 'SELECT {{ ts_nodash[9:11] | int }} AS x', grain: hour, timezone: America/Chicago}"
    (tmp_path / "suite.yaml").write_text(f"dataset: {dataset}\nchecks: [{{metric: {{type: max, column: x}}, min: 0}}]")
    periods = json.loads(dq("backfill", "suite.yaml", "--from", "2024-11-03", "--to", "2024-11-03", "--json").stdout)
    assert [each["results"][0]["value"] for each in periods] == [hour % 24 for hour in range(5, 30)]


def test_validate(dq, tmp_path):
    assert dq("validate", "suite.yaml").exit_code == 0
    (tmp_path / "bad.yaml").write_text(SUITE.replace("null_rate", "nul_rate"))
    done = dq("validate", ".", "--json")
    assert done.exit_code == 2
    assert "Did you mean 'null_rate'?" in json.loads(done.stdout)["files"][0]["problem"]


def test_db(dq):
    assert "is at version" in dq("db", "upgrade").stdout
    dq("check", "suite.yaml", "--date", "2013-02-07")
    assert json.loads(dq("db", "clean", "--json").stdout) == {}


def test_doctor(dq, webhook, postgres, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_APPRISE_DEFAULT", webhook.connection())
    monkeypatch.setenv("AIRFLOW_CONN_UP", postgres.uri)
    monkeypatch.setenv("AIRFLOW_CONN_DOWN", f"postgres://dq:s3cret-word@127.0.0.1:{free_port()}/dq")
    monkeypatch.setenv("AIRFLOW__CORE__EXECUTOR", "CeleryExecutor")
    done = dq("doctor", "--conn-id", "up", "--conn-id", "down", "--send-alert", "--json")
    findings = {each["what"]: each for each in json.loads(done.stdout)}
    assert {what: each["state"] for what, each in findings.items()} == {
        **{"store": "warning", "plugin": "ok", "policy": "ok", "alerts": "ok"},
        **{"connection up": "ok", "connection down": "fault"},
    }
    assert "CeleryExecutor RUNS TASKS ON OTHER MACHINES" in findings["store"]["note"]
    assert (done.exit_code, len(webhook.messages)) == (1, 1)
    assert "s3cret-word" not in done.output


def test_help_lists_every_command(dq):
    listed = dq("--help").stdout
    assert [name for name in COMMANDS if name not in listed] == []
