"""How long one person waits for the app, in Chromium on the same machine as the server."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks.speed import cohorts
from benchmarks.speed.chromium import chromium, errors_on, new_page, settled, shown
from benchmarks.speed.measuring import Row, seconds
from tests.browser.driving import running_app

STARTS, CASES, LOOK_MS = 5, 30, 1500
PAGES = {
    "calibration": "Calibration",
    "performance": "Performance",
    "centres": "Centres",
    "utility": "Clinical utility",
    "cohort": "Cohort",
}


def waits(work: str, times: Sequence[float], *, within: float) -> Row:
    middle, slow = np.percentile(times, [50, 95])
    measured = f"{seconds(middle)}; 95th percentile {seconds(slow)}"
    return Row(work, measured, "", f"{middle / within:.2f} of the limit", seconds(within), middle <= within)


def first_case(browser: Browser, home: Path) -> float:
    with new_page(browser) as page:
        start = time.perf_counter()
        with running_app(home) as app:
            page.goto(app.url)
            shown(page)
            return time.perf_counter() - start


def next_case(page: Page) -> float:
    page.wait_for_timeout(LOOK_MS)
    page.keyboard.press("n")
    return shown(page)


def add_centre(page: Page, centre: str) -> float:
    box = page.locator(".st-key-centres").get_by_role("combobox")
    box.fill(centre)
    settled(page)
    box.press("Enter")
    elapsed = settled(page)
    assert not errors_on(page)
    return elapsed


def rows(scratch: Path) -> Iterator[Row]:
    centres, random = cohorts.bags()["center"].unique(), np.random.default_rng(0)
    with chromium() as browser:
        starts = [first_case(browser, scratch / "home") for _ in range(STARTS)]
        yield waits("From starting the server to the first case's image", starts, within=5)
        with running_app(scratch / "home") as app, new_page(browser) as page:
            page.goto(app.url)
            shown(page)
            steps = [next_case(page) for _ in range(CASES)]
            yield waits(f"The next case's image, after {LOOK_MS / 1000:g} s on each", steps, within=0.4)
            for path, title in PAGES.items():
                page.goto(f"{app.url}/{path}")
                settled(page)
                # A new order on each page, so that no selection is in a cache.
                changes = [add_centre(page, centre) for centre in random.permutation(centres)[:-1]]
                yield waits(f"Adding a centre to the selection on *{title}*", changes, within=1)
            loaded = any("libtorch" in each.path for each in psutil.Process(app.process.pid).memory_maps())
            yield Row(
                "torch in the server after all that",
                "loaded" if loaded else "absent",
                "",
                "",
                "absent",
                not loaded,
            )
