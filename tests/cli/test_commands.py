"""The command line, as programs and people use it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import duckdb
import pytest
from typer.testing import CliRunner

from airflow_dq.airflow_compat.features import missing_features
from airflow_dq.cli.commands import COMMANDS, app
from airflow_dq.sql.dialects.duckdb import DuckDb
from airflow_dq.store.spool import Spool
from tests.support.servers import free_port
from tests.support.verdicts import verdict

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


def test_every_command_takes_a_folder_or_a_glob_and_params(dq, tmp_path):
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks" / "shop.yaml").write_text("""
        defaults: {dataset: {path: ../sales.csv}}
        suites:
          - dataset: {name: daily, window: {column: day}}
            checks: [{metric: row_count, min: "{{ params.least }}", action: block}]
          - dataset: {name: whole}
            checks: [{metric: row_count, min: 1}]
    """)
    checked = dq("check", "checks", "checks/*.yaml", "--date", "2013-02-08", "--param", "least=3", "--json")
    found = [(each["dataset"], each["value"], each["min"]) for each in json.loads(checked.stdout)["results"]]
    assert (checked.exit_code, found) == (1, [("daily", 2, 3), ("whole", 4, 1)])
    assert dq("check", "checks", "--param", "least").exit_code == dq("check", "none/*.yaml").exit_code == 2
    days = ("--from", "2013-02-06", "--to", "2013-02-07")
    filled = dq("backfill", "checks/*", *days, "--param", "least=1", "--json")
    assert [each["results"][0]["status"] for each in json.loads(filled.stdout)] == ["passed", "passed"]
    assert "whole cannot be backfilled" in filled.stderr
    assert len(json.loads(dq("history", "checks", "--json").stdout)) == 4
    assert [each["rows"] for each in json.loads(dq("profile", "checks", "--date", "2013-02-08", "--json").stdout)] == [
        2,
        4,
    ]
    assert json.loads(dq("validate", "check*/*.yaml", "--json").stdout)["valid"]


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
        "airflow": "ok" if not missing_features() else "warning",
        **{"store": "warning", "plugin": "ok", "policy": "ok", "alerts": "ok"},
        **{"connection up": "ok", "connection down": "fault"},
    }
    assert "CeleryExecutor RUNS TASKS ON OTHER MACHINES" in findings["store"]["note"]
    assert (done.exit_code, len(webhook.messages)) == (1, 1)
    assert "s3cret-word" not in done.output


def test_doctor_tests_the_metrics_on_a_connection(dq, tmp_path, monkeypatch):
    duckdb.connect(tmp_path / "empty.db").close()
    before = (tmp_path / "empty.db").read_bytes()
    monkeypatch.setenv("AIRFLOW_CONN_DUCK", json.dumps({"conn_type": "duckdb", "host": "empty.db"}))
    done = dq("doctor", "--conn", "duck")
    assert done.exit_code == 0
    assert re.search(r"^(\d+) cases on duck: \1 ok$", done.stdout, re.MULTILINE)
    monkeypatch.setattr(DuckDb, "templates", {**DuckDb.templates, "length": "STRLEN({0})"})
    done = dq("doctor", "--conn", "duck")
    assert done.exit_code == 1
    assert re.search(r"wrong +invalid_count +length in characters +5 +7", done.stdout)
    assert (tmp_path / "empty.db").read_bytes() == before
    assert not list(tmp_path.glob("home/**/*.db"))
    assert dq("doctor", "--conn", "undefined").exit_code == 3
    assert dq("doctor", "--conn", "duck", "--send-alert").exit_code == 2


@pytest.mark.parametrize(
    ("variable", "name", "own_need"),
    [
        ("MWAA_AIRFLOW_COMPONENT", "Amazon MWAA", "set [dq] config_dir"),
        ("COMPOSER_ENVIRONMENT", "Cloud Composer", "set [dq] config_dir"),
        ("ASTRONOMER_ENVIRONMENT", "Astronomer", ""),
        ("KUBERNETES_SERVICE_HOST", "Kubernetes", "mount a volume"),
    ],
)
def test_doctor_says_what_a_platform_needs(dq, postgres, tmp_path, monkeypatch, variable, name, own_need):
    def finding():
        return next(each for each in json.loads(dq("doctor", "--json").stdout) if each["what"] == name)

    monkeypatch.setattr("airflow_dq.cli.doctor._plugin", lambda: "")
    monkeypatch.setattr("os.path.ismount", lambda path: False)
    monkeypatch.setenv(variable, "set")
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(tmp_path / "dags"))
    monkeypatch.setenv("AIRFLOW__DQ__CONFIG_DIR", str(tmp_path / "elsewhere"))
    note = finding()["note"]
    assert [need for need in ("set [dq] store_conn_id", "set [api] base_url", own_need) if need not in note] == []
    monkeypatch.setattr("os.path.ismount", lambda path: path.name == "dq-spool")
    monkeypatch.setenv("AIRFLOW__DQ__STORE_URL", postgres.url)
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://airflow.example.com")
    monkeypatch.setenv("AIRFLOW__DQ__CONFIG_DIR", str(tmp_path / "dags" / "dq"))
    assert finding()["state"] == "ok"


def test_doctor_says_whether_the_tasks_user_can_write_to_the_store(dq, tmp_path, monkeypatch):
    monkeypatch.setattr("airflow_dq.cli.doctor._plugin", lambda: "")
    monkeypatch.setenv("AIRFLOW__CORE__DEFAULT_IMPERSONATION", "nobody")
    assert "nobody cannot write to" in json.loads(dq("doctor", "--json").stdout)[-1]["note"]
    for path in (tmp_path / "home", tmp_path / "home" / "dq.db"):
        path.chmod(0o777)
    assert json.loads(dq("doctor", "--json").stdout)[-1]["state"] == "ok"


def test_help_lists_every_command(dq):
    listed = dq("--help").stdout
    assert [name for name in COMMANDS if name not in listed] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"STORE_CONN_ID": "absent"}, "connection 'absent' cannot be read"),
        ({"STORE_URL": "nonsense"}, "URL is not like"),
        ({"STORE_URL": "postgresql+nodriver://127.0.0.1/dq"}, "nodriver"),
        ({"STORE_URL": "sqlite://", "STORE_CONN_ID": "absent"}, "not both"),
    ],
)
def test_a_store_that_cannot_be_opened_turns_no_check_off(dq, monkeypatch, caplog, options, cause):
    with monkeypatch.context() as wrong:
        for name, value in options.items():
            wrong.setenv(f"AIRFLOW__DQ__{name}", value)
        assert dq("check", "suite.yaml", "--date", "2013-02-08").exit_code == 1
    assert cause in caplog.text
    assert "Recorded 1 verdict " in dq("db", "upgrade").stdout


def test_a_corrupt_store_gives_the_remedy(dq, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "dq.db").write_bytes(b"not a database" * 500)
    for command in ("history sales", "backfill suite.yaml --from 2013-02-07 --to 2013-02-07", "db upgrade", "db clean"):
        done = dq(*command.split())
        assert (done.exit_code, "Traceback" in done.output) == (3, False)
        assert "dq.db is damaged. Restore it from a backup" in done.stderr
    assert dq("check", "suite.yaml", "--date", "2013-02-08").exit_code == 1


def test_damaged_spool_files_are_not_counted_as_recorded(dq, tmp_path):
    spool = Spool(tmp_path / "home" / "dq-spool", None)
    spool.put(verdict())
    for number, content in enumerate((b"", b"\xff\x00", b'{"results": [1], "evidence": []}')):
        (spool.folder / f"{number}.json").write_bytes(content)
    done = dq("db", "upgrade")
    assert "Recorded 1 verdict " in done.stdout
    assert f"3 verdicts in {spool.folder}: set aside as damaged" in done.stderr


def test_a_latin_1_byte_in_a_message_is_printed_and_recorded(dq, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_PLACE", os.fsdecode(b"caf\xe9"))
    suite = "dataset: {name: t, path: '{{ var.value.place }}.csv'}\nchecks: [{metric: row_count, min: 1}]"
    (tmp_path / "suite.yaml").write_text(suite)
    for command in (["check", "suite.yaml"], ["history", "t"]):
        done = dq(*command, "--json")
        assert (done.exit_code != 1, "caf\\\\udce9" in done.stdout) == (True, True), done.output
    assert "caf\\udce9" in dq("check", "suite.yaml").stdout


@pytest.mark.parametrize(("error", "code"), [(KeyError("bug"), 3), (SystemExit(1), 3), (BrokenPipeError(), 141)])
def test_a_crash_never_exits_as_a_block(dq, monkeypatch, error, code):
    monkeypatch.setattr("airflow_dq.cli.check.build_runner", Mock(side_effect=error))
    done = dq("check", "suite.yaml")
    assert (done.exit_code, "the command crashed" in done.stderr) == (code, code == 3)


def test_escape_codes_in_a_segment_are_shown_as_text(dq, tmp_path):
    (tmp_path / "sales.csv").write_text("day,shop\n2013-02-08,a\x1b[2Jb\x9b\n")
    dataset = "dataset: {name: t, path: sales.csv, partition: {day: '{{ ds }}'}}"
    (tmp_path / "suite.yaml").write_text(f"{dataset}\nchecks: [{{metric: row_count, by: shop, min: 2}}]")
    days = "--from 2013-02-08 --to 2013-02-08"
    for command in ("check suite.yaml --date 2013-02-08", f"backfill suite.yaml {days}", "history t"):
        assert r"shop=a\x1b[2Jb\x9b" in dq(*command.split()).stdout
    assert "\x1b" not in dq("profile", "suite.yaml", "--date", "2013-02-08").stdout
