"""A real browser, and a stopwatch inside its page."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.speed.measuring import PATIENCE
from tests.browser.driving import FLAGS, sign_in

# `settled` gives the time from the user's last key or click to the page's last change, once the script has
# finished and the page has been still for half a second. `shown` waits for a new case's image, and
# `caughtUp` then for its numbers.
_STOPWATCH = """
const viewer = () => [...document.querySelectorAll(".st-key-case-viewer *")]
  .map((element) => element.shadowRoot?.querySelector(".viewer")?.viewer).find(Boolean);
const onShow = () => ({ id: (viewer()?.ahead || viewer()?.data)?.case, image: viewer()?.stage.source });
const idle = () => document.querySelector('[data-test-script-state="notRunning"] [data-testid="stMain"] h1');
const until = async (done) => {
  const deadline = performance.now() + 1000 * PATIENCE;
  while (!done()) {
    if (performance.now() > deadline) throw new Error(`Waited ${PATIENCE} s for ${done}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
};
let [pressed, changed, before] = [0, 0, {}];
for (const type of ["pointerdown", "keydown"]) {
  addEventListener(type, (event) => ([pressed, before] = [event.timeStamp, onShow()]), true);
}
// Outside the app lies an unseen log for screen readers, which drops each message seconds after its click.
const inApp = ({ target }) => target.parentElement?.closest('[data-testid="stApp"]');
new MutationObserver((changes) => changes.some(inApp) && (changed = performance.now()))
  .observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
window.stopwatch = {
  painted: () => until(() => document.querySelector("h1")),
  async settled() {
    await until(() => idle() && performance.now() - Math.max(changed, pressed) > 500);
    return (changed - pressed) / 1000;
  },
  async caughtUp() {
    await until(() => !viewer().ahead);
    return (performance.now() - pressed) / 1000;
  },
  async shown() {
    await until((now = onShow()) => now.image && now.image !== before.image && now.id !== before.id);
    return (performance.now() - pressed) / 1000;
  },
};
"""


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if path is None:
        raise SystemExit("This benchmark needs Chromium on PATH, or its path in the CHROMIUM variable.")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=path, args=FLAGS) as browser:
        yield browser


def new_page(browser: Browser) -> Page:
    """With cookies and a cache of its own, as another person's browser has."""
    page = browser.new_page(viewport={"width": 1366, "height": 800})
    page.set_default_timeout(1000 * PATIENCE)
    page.add_init_script(f"{{const PATIENCE = {PATIENCE};{_STOPWATCH}}}")
    return sign_in(page)


def settled(page: Page) -> float:
    return page.evaluate("stopwatch.settled()")


def shown(page: Page) -> float:
    return page.evaluate("stopwatch.shown()")


def errors_on(page: Page) -> int:
    return page.locator('[data-testid="stException"], [data-testid="stAlertContentError"]:visible').count()
