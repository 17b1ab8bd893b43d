"""A real server on loopback, and the system's Chromium."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import FLAGS, PATIENCE_MS, find_chromium, open_context, running_app

expect.set_options(timeout=PATIENCE_MS)

# Tabs share a process and its compiled scripts. A page lives too briefly to repay optimising or collecting.
_FOR_SHORT_VISITS = [
    "--process-per-site",
    "--js-flags=--no-maglev --no-turbofan --no-flush-bytecode --single-threaded-gc "
    "--min-semi-space-size=32 --max-semi-space-size=64 --initial-old-space-size=256",
]


@pytest.fixture(scope="session")
def browser():
    path = find_chromium()
    if path is None:
        reason = "needs Chromium on PATH, or its path in the CHROMIUM variable"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=[*FLAGS, *_FOR_SHORT_VISITS])
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def app_url(home):
    """One server for the whole run, on the tests' home folder."""
    with running_app(home) as app:
        yield app.url


@pytest.fixture(scope="session")
def spare_tab(browser, app_url):
    """Keeps one browser's process alive between tests, so that it compiles Streamlit's scripts only once."""
    with open_context(browser) as context:
        tab = context.new_page()
        tab.goto(f"{app_url}/_stcore/health")
        yield tab


@pytest.fixture
def new_page(browser, spare_tab):
    """Opens pages that share no cookies or sessions, as different people's browsers would."""
    warm, contexts = spare_tab.context, []
    warm.clear_cookies()
    spare_tab.evaluate("localStorage.clear()")

    def open_page(**options):
        contexts.append(open_context(browser, **options) if options or warm in contexts else warm)
        return contexts[-1].new_page()

    yield open_page
    for tab_or_context in {*warm.pages, *contexts} - {spare_tab, warm}:
        tab_or_context.close()


@pytest.fixture
def page(new_page):
    return new_page()
