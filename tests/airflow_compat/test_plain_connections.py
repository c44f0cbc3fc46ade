"""A connection that is read without Airflow is the one that Airflow and its hook would open."""

import json
from contextlib import closing
from dataclasses import replace
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_dq.airflow_compat.plain_connections import parse
from tests.support.new_process import check

DATASET = "{name: t, query: SELECT current_setting('application_name') AS name, dialect: postgres, conn_id: plain}"
NAMED = "{{metric: {{type: invalid_count, column: name, values: [{}]}}, max: 0}}"
TEXTS = st.text(max_size=6).map(lambda text: quote(text, safe=":!$&*+,;="))
URIS = st.builds(
    "{}://{}{}{}{}{}".format,
    st.sampled_from(["postgres", "postgresql"]),
    st.just("") | st.builds("{}u@".format, TEXTS) | st.builds("{}:{}p@".format, TEXTS, TEXTS),
    st.sampled_from(["127.0.0.1", "LocalHost"]),
    st.sampled_from(["", ":5432"]),
    st.just("") | st.text(max_size=6).map(lambda text: f"/{quote(text, safe='')}"),
    st.just("") | st.builds(lambda name: f"?{urlencode({'application_name': f'a{name}'})}", st.text(max_size=6)),
)


@pytest.mark.slow
@given(URIS)
def test_a_plain_uri_has_the_parts_that_airflow_finds(uri):
    from airflow.sdk import BaseHook

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_PLAIN", uri)
        # Or Airflow would mask these short passwords in every later test.
        patch.setattr("airflow.sdk.log.mask_secret", lambda *_: None)
        theirs = BaseHook.get_connection("plain")
        ours = parse("plain", uri)._asdict()
        assert ours == {name: getattr(theirs, name) for name in ours}


@pytest.mark.parametrize(
    "uri",
    [
        "",
        '{"conn_type": "postgres", "host": "127.0.0.1"}',
        "mysql://127.0.0.1/shop",
        "postgres://127.0.0.1/shop?iam=true",
        "postgres://127.0.0.1/shop?cursor=dictcursor",
        "postgres://127.0.0.1/shop?__extra__=%7B%7D",
        "postgres://127.0.0.1:99999/shop",
        "postgres://%2Ftmp%2Fsockets/shop",
        "postgres://https://127.0.0.1/shop",
        "postgres://ann:a@b@127.0.0.1/shop",
        "postgres://ann:@127.0.0.1/shop",
    ],
)
def test_anything_else_is_left_to_airflow(uri):
    assert parse("plain", uri) is None


@pytest.mark.slow
def test_the_driver_is_given_what_the_hook_gives_it(postgres, monkeypatch):
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    extra = "sslmode=disable&application_name=a+b&connect_timeout=7&options=-c%20search_path%3Dshop"
    monkeypatch.setenv("AIRFLOW_CONN_PLAIN", uri := replace(postgres, extra=extra).uri)
    with closing(parse("plain", uri).get_conn()) as ours, closing(PostgresHook("plain").get_conn()) as theirs:
        settings = "SELECT current_user, current_database(), current_setting('search_path')"
        assert _dsn(ours) == _dsn(theirs)
        assert ours.execute(settings).fetchone() == (postgres.login, postgres.database, "shop")


def _dsn(connection):
    """Older providers connect with psycopg 2."""
    found = connection.get_dsn_parameters() if hasattr(connection, "get_dsn_parameters") else None
    found = found or connection.info.get_parameters()
    return [found[key] for key in ("host", "port", "user", "dbname", "sslmode", "application_name", "connect_timeout")]


@pytest.mark.slow
@pytest.mark.parametrize("absent", ["psycopg", "psycopg2"])
def test_a_check_of_postgres_loads_no_airflow_with_either_driver(postgres, tmp_path, monkeypatch, absent):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules['{absent}'] = None")
    monkeypatch.syspath_prepend(tmp_path)
    uri = replace(postgres, extra="application_name=environment").uri
    values, loaded = check(tmp_path, NAMED.format("environment"), DATASET, AIRFLOW_CONN_PLAIN=uri)
    assert (values, "airflow" in loaded) == ([0], False)


@pytest.mark.slow
def test_a_secrets_backend_comes_before_the_environment(postgres, tmp_path):
    (tmp_path / "secrets.env").write_text(f"plain={replace(postgres, extra='application_name=backend').uri}")
    environment = {
        "AIRFLOW_CONN_PLAIN": replace(postgres, extra="application_name=environment").uri,
        "AIRFLOW__SECRETS__BACKEND": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
        "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps({"connections_file_path": str(tmp_path / "secrets.env")}),
    }
    assert check(tmp_path, NAMED.format("backend"), DATASET, **environment)[0] == [0]


@pytest.mark.slow
def test_the_password_is_masked(postgres, tmp_path):
    # The server's refusal names the database, which here is the password too.
    uri = replace(postgres, database=postgres.password).uri
    with pytest.raises(AssertionError, match=r"\*\*\*.* does not exist") as refusal:
        check(tmp_path, NAMED.format("any"), DATASET, AIRFLOW_CONN_PLAIN=uri)
    assert postgres.password not in str(refusal.value)
