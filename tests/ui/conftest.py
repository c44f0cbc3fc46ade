from tests.support.browser import browser, page
from tests.support.ui import ui

__all__ = ["browser", "page", "ui"]
