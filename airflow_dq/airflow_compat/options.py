"""Airflow's options. Importing Airflow costs more than a small check, so a plainly written one is read without it."""

import configparser
import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from airflow_dq.airflow_compat import names

# Airflow still reads an option under its former name.
_FORMER = {("api", "base_url"): ("webserver", "base_url"), ("api", "port"): ("webserver", "web_server_port")}
# Airflow expands variables, the home folder and interpolations.
_EXPANDED = re.compile(r"[$%{}]|^~")
_INDIRECT = ("_cmd", "_secret")


class _NotPlain(Exception):
    """Only Airflow's own reader is sure to give the value that a task gets."""


def get(section: str, key: str) -> str | None:
    """The option's value. If it is not set, None or else Airflow's default, so the caller must know that default."""
    if "airflow" not in sys.modules:
        try:
            return _plain(section, key)
        except (_NotPlain, configparser.Error, UnicodeError):
            pass
    conf = names.find("conf")
    # Airflow 3.1 ignores these forms of a provider's option until it has loaded the providers, as its own commands do.
    if not getattr(conf, "providers_configuration_loaded", True) and any(
        conf.has_option(section, key + suffix) for suffix in _INDIRECT
    ):
        names.find("ProvidersManager")().initialize_providers_configuration()
    value: str | None = conf.get(section, key, fallback=None)
    return value


def extend_import_path() -> None:
    """Make users' modules importable as importing Airflow does, and load their `airflow_local_settings`."""
    if "airflow" in sys.modules:
        return
    plugins = get("core", "plugins_folder")
    if "airflow" not in sys.modules:
        folders = (str(_home() / "config"), plugins or str(_home() / "plugins"))
        sys.path += [folder for folder in folders if folder not in sys.path]
    # That module may set options or register metrics.
    if find_spec("airflow_local_settings"):
        import_module("airflow")


def _home() -> Path:
    return Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()


def _plain(section: str, key: str) -> str | None:
    path = os.environ.get("AIRFLOW_CONFIG", str(_home() / "airflow.cfg"))
    file = configparser.ConfigParser(interpolation=None)
    file.optionxform = str  # type: ignore[assignment,method-assign]  # As in Airflow, keys keep their case.
    file.read(path)

    def written(section: str, key: str) -> str | None:
        return os.environ.get(f"AIRFLOW__{section}__{key}".upper(), file.get(section, key, fallback=None))

    others = [*((section, key + suffix) for suffix in _INDIRECT), *filter(None, [_FORMER.get((section, key))])]
    value, in_test_mode = written(section, key), (written("core", "unit_test_mode") or "false").lower() != "false"
    if in_test_mode or any(written(*each) is not None for each in others):
        raise _NotPlain
    if _EXPANDED.search(path) or _EXPANDED.search(value or ""):
        raise _NotPlain
    return value
