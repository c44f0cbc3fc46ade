"""Options that are read without Airflow are those that Airflow would give."""

import pytest

from airflow_dq.airflow_compat import options
from tests.support.new_process import check

URL, VARIABLE = ("dq", "store_url"), "AIRFLOW__DQ__STORE_URL"
PLAIN = [
    ("", {}, None),
    ("[dq]\nstore_url = sqlite:////a.db ; kept\n", {}, "sqlite:////a.db ; kept"),
    ("[dq]\nSTORE_URL: a\n", {}, None),
    ("[DEFAULT]\nstore_url = a\n[dq]\n", {}, "a"),
    ("[dq]\nstore_url = a\n", {VARIABLE: "b"}, "b"),
    ("[dq]\nstore_url = a\n", {VARIABLE: ""}, ""),
    ("[core]\nunit_test_mode = False\n[dq]\nstore_url =\n", {}, ""),
]


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def apply(file, environment):
        (tmp_path / "airflow.cfg").write_text(file)
        for name, value in {"AIRFLOW_HOME": str(tmp_path), **environment}.items():
            monkeypatch.setenv(name, value)

    monkeypatch.delenv(VARIABLE, raising=False)
    return apply


@pytest.mark.slow
@pytest.mark.parametrize(("file", "environment", "expected"), PLAIN)
def test_a_plain_option_is_what_airflow_reads(configure, tmp_path, file, environment, expected):
    from airflow.configuration import AirflowConfigParser

    configure(file, environment)
    parser = AirflowConfigParser()
    parser.read(tmp_path / "airflow.cfg")
    assert options._plain(*URL) == parser.get(*URL, fallback=None) == expected


@pytest.mark.parametrize(
    ("option", "file", "environment"),
    [
        (URL, "[dq]\nstore_url_cmd = echo a\n", {}),
        (URL, "[dq]\nstore_url_secret = a\n", {}),
        (URL, "[dq]\nstore_url = a\n", {f"{VARIABLE}_CMD": "echo b"}),
        (URL, "", {f"{VARIABLE}_SECRET": "a"}),
        (URL, "", {VARIABLE: "sqlite:///$HOME/a"}),
        (URL, "[dq]\nstore_url = a%%40b\n", {}),
        (URL, "[core]\nunit_test_mode = True\n", {}),
        (URL, "", {"AIRFLOW_CONFIG": "$HOME/airflow.cfg"}),
        (("api", "base_url"), "[webserver]\nbase_url = a\n", {}),
    ],
)
def test_anything_else_is_left_to_airflow(configure, option, file, environment):
    configure(file, environment)
    with pytest.raises(options._NotPlain):
        options._plain(*option)


@pytest.mark.slow
def test_a_check_of_a_file_loads_no_airflow_and_finds_the_plugins_folder(tmp_path):
    (tmp_path / "airflow.cfg").write_text(f"[dq]\nstore_url = sqlite:///{tmp_path}/named.db\n")
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/own.py").write_text("def seven(*arguments, **more):\n    return 7\n")
    checks = "{metric: row_count, min: 1}, {name: own, metric: {type: python, callable: own.seven}, min: 1}"
    # The first check also declares every table, to create the store.
    assert check(tmp_path, checks) == ([1, 7], ["airflow_dq.store.dashboards.browse"])
    assert check(tmp_path, checks) == ([1, 7], [])
    assert (tmp_path / "named.db").exists()


@pytest.mark.slow
def test_a_variable_and_an_option_from_a_command_come_from_airflow(tmp_path):
    environment = {"AIRFLOW_VAR_LEAST": "1", f"{VARIABLE}_CMD": f"printf sqlite:///{tmp_path}/told.db"}
    values, loaded = check(tmp_path, '{metric: row_count, min: "{{ var.value.least }}", action: block}', **environment)
    assert (values, "airflow" in loaded, (tmp_path / "told.db").exists()) == ([1], True, True)
