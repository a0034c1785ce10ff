import os
import shutil
from contextlib import ExitStack

import pytest

from tests.web.shop import Shop
from tests.web.workshop import Workshop

_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MS = 60_000
SCREENS = {
    "desktop": {"viewport": {"width": 1366, "height": 860}},
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
}


@pytest.fixture
def open_shop(tmp_path):
    with ExitStack() as stack:
        yield lambda drawings, **web: Shop(stack, tmp_path / "state", drawings, **web)


@pytest.fixture
def open_workshop(tmp_path):
    with ExitStack() as stack:
        yield lambda drawings, name="saw", **options: Workshop(stack, tmp_path / name, drawings, **options)


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    return path


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on any script error or any request to another host."""
    faults = []
    with ExitStack() as stack:

        def open_page(shop, part="live", screen="desktop", **options):
            page = stack.enter_context(browser.new_context(locale="en-GB", **SCREENS[screen] | options)).new_page()
            page.set_default_timeout(_PATIENCE_MS)
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith((shop.url, "data:")) or faults.append(request))
            page.goto(f"{shop.url}#{part}")
            return page

        yield open_page
    assert not faults
