from tests.support.browser import browser
from tests.support.ui import ui

__all__ = ["browser", "ui"]
