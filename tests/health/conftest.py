from tests.support.health import lake
from tests.support.ui import empty_store_file

__all__ = ["empty_store_file", "lake"]
