import os

from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.servers",
    "tests.support.engines",
    "tests.support.checks",
    "tests.support.airflow",
    "tests.support.records",
    "tests.support.channels",
]

os.environ["GX_ANALYTICS_ENABLED"] = "false"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
