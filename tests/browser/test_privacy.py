"""What leaves the browser, and what a visitor to a shared app can reach. Every server is on loopback."""

import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from milcore.access import TOKEN_VARIABLE, ReaderPass, owner_token, reader_token
from tests.browser.driving import running_app, settle, visit
from tests.browser.network import watch_hosts

pytestmark = pytest.mark.browser

TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="module")
def shared_url(home):
    with running_app(home, env={TOKEN_VARIABLE: TOKEN}) as app:
        yield app.url


def test_a_shared_app_asks_for_its_token_and_then_follows_the_deep_link(page, shared_url):
    assert page.request.get(f"{shared_url}/media/scan.png").status == 401
    assert page.request.put(f"{shared_url}/_stcore/upload_file/session/file").status == 401
    assert page.goto(f"{shared_url}/studies").status == 401
    page.get_by_label("Access token").fill(TOKEN)
    page.get_by_role("button", name="Open milcore").click()
    settle(page)
    expect(page.get_by_role("heading", name="Studies", exact=True)).to_be_visible()
    assert TOKEN not in page.url


def test_the_owners_link_opens_the_app_and_leaves_no_token_in_the_address(page, app_url):
    page.request.get(app_url)
    visit(page, f"{app_url}/studies?token={owner_token()}")
    expect(page.get_by_role("heading", name="Studies", exact=True)).to_be_visible()
    assert owner_token() not in page.url + page.evaluate("document.cookie")


@pytest.mark.skipif(sys.platform != "linux" or os.getuid(), reason="needs root, to act as another account")
def test_another_account_needs_the_owners_token(app_url):
    # The account is changed after the imports, since it may not be allowed to read this Python.
    script = (
        "import encodings.idna, http.client, os, sys; os.setuid(12345)\n"
        "for path in sys.argv[2:]:\n"
        "    server = http.client.HTTPConnection(sys.argv[1]); server.request('GET', path)\n"
        "    print(server.getresponse().status)"
    )
    paths = ["/", "/media/scan.png", "/?token=wrong", f"/?token={owner_token()}"]
    printed = subprocess.check_output([sys.executable, "-c", script, urlsplit(app_url).netloc, *paths])
    assert printed.split() == [b"401", b"401", b"401", b"303"]


def test_a_readers_link_opens_no_other_page(page, shared_url):
    link = f"{shared_url}/read/{reader_token(ReaderPass('no such study', 'nobody'))}"
    visit(page, f"{link}/studies")
    expect(page.get_by_role("heading", name="Studies", exact=True)).to_have_count(0)
    expect(page.get_by_test_id("stSidebarNavLink")).to_have_count(0)
    expect(page.get_by_test_id("stSelectbox")).to_have_count(0)
    assert page.request.get(f"{link}/media/scan.png").status == 403
    assert page.goto(shared_url).status == 401


def test_the_browser_is_told_to_refuse_other_hosts(page, shared_url):
    hosts = watch_hosts(page)
    page.goto(f"{shared_url}/_stcore/health?token={TOKEN}")
    # The same server under its other name stands in for another host.
    other = shared_url.replace("127.0.0.1", "localhost")
    fetch = "url => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'refused')"
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        assert page.evaluate(fetch, other) == "refused"
    page.wait_for_timeout(200)
    assert hosts == {urlsplit(url).netloc for url in (shared_url, other)}
