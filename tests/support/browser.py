"""Chromium, and the quick application on a loopback port for it to look at."""

import shutil
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import PASSWORD, require

PATIENCE = 60_000  # milliseconds

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture(scope="module")
def browser():
    """For one module, because Playwright's event loop would break any later test that starts its own."""
    executable = require(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    expect.set_options(timeout=PATIENCE)
    with browser.new_context(viewport={"width": 1500, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


def log_in(page, link):
    """Gives our frame, on the page that the link names."""
    page.goto(link)
    page.locator("input[name=username]").fill("admin")
    page.locator("input[name=password]").fill(PASSWORD)
    page.locator("button[type=submit]").click()
    return page.frame_locator("iframe")


@contextmanager
def serve(ui, user="admin"):
    """Gives the address of `ui`'s application, where every visitor is `user`."""
    ui.host.visitor = user
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(ui.server, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
            ui.host.visitor = None


def charts_drawn(frame):
    for chart in frame.locator("[data-figure]").all():
        chart.locator(".main-svg").first.wait_for(state="attached", timeout=120_000)


def screenshot(page, url, path, dark=False):
    page.emulate_media(color_scheme="dark" if dark else "light")
    page.goto(url, timeout=120_000)
    charts_drawn(page)
    page.screenshot(path=path, full_page=True, timeout=120_000)
