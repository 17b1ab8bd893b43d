"""A real server on loopback, and the system's Chromium."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import FLAGS, PATIENCE_MS, find_chromium, open_context, running_app

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    path = find_chromium()
    if path is None:
        reason = "needs Chromium on PATH, or its path in the CHROMIUM variable"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def app_url(home):
    """One server for the whole run, on the tests' home folder."""
    with running_app(home) as app:
        yield app.url


@pytest.fixture
def new_page(browser):
    """Opens pages that share no cookies or sessions, as different people's browsers would."""
    contexts = []

    def open_page(**options):
        contexts.append(open_context(browser, **options))
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(new_page):
    return new_page()
