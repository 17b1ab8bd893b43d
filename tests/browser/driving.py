"""Starting the app and waiting for it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from milcore.access import OWNER_TOKEN_FILE, TOKEN_VARIABLE
from milcore.pipelines.jobs.job import Job
from milcore.ui.accounts import can_identify_visitors

PATIENCE_MS = 60_000

# An emulated GPU, and the web pages behind each window's address bar, cost a third of a page's first load.
_UNUSED = "InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup"
# Chromium heeds only the last list of features to disable, so this one repeats Playwright's.
_OFF_IN_PLAYWRIGHT = (
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning"
)
FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    f"--disable-features={_UNUSED},{_OFF_IN_PLAYWRIGHT}",
]

# Without a GPU, a pulsing placeholder or a spinner takes a whole core for as long as the page is waiting.
_KEEP_STILL = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`*, ::before, ::after {
    animation-duration: 0s !important;
    animation-iteration-count: 1 !important;
    transition: none !important;
    caret-color: transparent !important;
  }`);
  document.adoptedStyleSheets.push(sheet);
}"""

# A page that polls the server is drawn again each time. `await_job` holds that.
_HOLD_TIMERS = """{
  const repeat = setInterval;
  window.setInterval = (act, ...rest) => repeat((...given) => window.holdsTimers || act(...given), ...rest);
}"""

_private_apps = {}
"""The home folder of each app that is running unshared, by its address."""


@dataclass(frozen=True)
class RunningApp:
    url: str
    process: subprocess.Popen


def find_chromium():
    """Prefer the headless shell: the same engine without a window loads a page in half of the CPU time."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, (os.environ.get("CHROMIUM", ""), *names))), None)


def open_context(browser, **options):
    """Open a laptop's browser with no cookies, in which every animation is at its end."""
    context = browser.new_context(viewport={"width": 1366, "height": 800}, **options)
    context.set_default_timeout(PATIENCE_MS)
    context.add_init_script(_KEEP_STILL + _HOLD_TIMERS)
    return context


@contextmanager
def running_app(home, *, port=None, env=None, script=None):
    """Serve milcore itself, or another Streamlit `script`."""
    if port is None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
    command = [sys.executable, "-m", "milcore", "app", "--port", str(port), "--home", str(home)]
    if script:
        options = ["--server.address", "127.0.0.1", "--server.port", str(port)]
        command = [sys.executable, "-m", "streamlit", "run", str(script), *options]
    variables = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"} | (env or {})
    process = subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}"
    try:
        _wait_for(port, process)
        if not (script or TOKEN_VARIABLE in variables):
            _private_apps[url] = Path(home)
        yield RunningApp(url, process)
    finally:
        _private_apps.pop(url, None)
        process.kill()
        process.wait()


def sign_in(page):
    """Present the owner's token to the running apps, on a system that cannot recognise their owner."""
    if can_identify_visitors():
        return page
    for url, home in _private_apps.items():
        page.request.get(f"{url}/_stcore/health")  # Once it answers, it has written its token.
        if (token := home / OWNER_TOKEN_FILE).exists():
            page.request.get(f"{url}/_stcore/health", params={"token": token.read_text().strip()})
    return page


def settle(page):
    """Wait until the page's script has finished, and check that it raised nothing."""
    idle = '[data-testid="stApp"][data-test-script-state="notRunning"]'
    page.wait_for_selector('[data-testid="stMain"] :is(h1, [data-testid="stAlert"])')
    # A click starts its rerun a moment later, so idle has to last.
    for _ in range(2):
        page.wait_for_timeout(150)
        page.wait_for_selector(idle)
    assert page.get_by_test_id("stException").all_inner_texts() == []


def await_reconnection(page):
    """After a restart of the server, until the page that was left open is in touch again."""
    page.wait_for_selector('[data-testid="stApp"][data-test-connection-state="CONNECTED"]')
    settle(page)


def await_job(page, folder):
    """Wait until a job has finished. The page has yet to notice.

    A job yields to every other process, so beside other tests it takes a minute. A page that followed it
    all that time would cost more than the job.
    """
    page.evaluate("window.holdsTimers = true")
    for _ in range(5 * PATIENCE_MS // 200):
        if (folder / "status.json").exists() and not Job(folder).status().active:
            break
        page.wait_for_timeout(200)
    assert (status := Job(folder).status()).state == "finished", status
    page.evaluate("window.holdsTimers = false")


def visit(page, url):
    sign_in(page).goto(url)
    settle(page)


def choose(page, combobox, option):
    """Pick from a list. One that opens while the page is still scrolling closes again, so it is reopened."""
    entry = page.get_by_role("option", name=option)
    for _ in range(10):
        combobox.scroll_into_view_if_needed()
        settle(page)
        if not entry.is_visible():
            combobox.click()
            page.wait_for_timeout(300)
        if entry.is_visible():
            break
    entry.click()


def _wait_for(port, process):
    for _ in range(PATIENCE_MS // 20):
        assert process.poll() is None, "the server stopped while starting"
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise TimeoutError("the server did not start")
