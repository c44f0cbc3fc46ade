from tests.support.health import lake

__all__ = ["lake"]
