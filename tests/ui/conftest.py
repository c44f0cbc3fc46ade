from tests.support.browser import browser
from tests.support.ui import empty_store_file, ui

__all__ = ["browser", "empty_store_file", "ui"]
