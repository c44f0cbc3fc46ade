from tests.support.health import lake  # noqa: F401
