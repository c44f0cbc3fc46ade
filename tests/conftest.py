import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.servers",
    "tests.support.lakehouse",
    "tests.support.engines",
    "tests.support.checks",
    "tests.support.airflow",
    "tests.support.records",
    "tests.support.channels",
]

# Airflow reads its settings when it is first imported. They must not be those of whoever runs the tests.
_HOME = tempfile.TemporaryDirectory(prefix="dq-airflow-home-")
for name in [name for name in os.environ if name.startswith(("AIRFLOW", "KUBERNETES_SERVICE_HOST"))]:
    del os.environ[name]
os.environ |= {"AIRFLOW_HOME": _HOME.name, "AIRFLOW__CORE__LOAD_EXAMPLES": "false", "GX_ANALYTICS_ENABLED": "false"}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures, so they go to one worker. So do all the files that use the one Airflow."""
    with_airflow = {item.path for item in items if "airflow" in item.fixturenames}
    for item in items:
        if "airflow" in item.fixturenames:
            item.add_marker(pytest.mark.scheduler)
        item.add_marker(pytest.mark.xdist_group("airflow" if item.path in with_airflow else item.nodeid.split("::")[0]))
