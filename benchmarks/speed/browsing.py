"""How long one person waits for the app, in Chromium on the same machine as the server."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks.speed import cohorts
from benchmarks.speed.chromium import chromium, errors_on, new_page, settled, shown
from benchmarks.speed.measuring import Row, faster, seconds
from benchmarks.speed.release import RELEASE, unpack_release
from tests.browser.driving import running_app, sign_in

STARTS, ROUNDS, CASES, LOOK_MS = 5, 2, 30, 1500
PAGES = {
    "calibration": "Calibration",
    "performance": "Performance",
    "centres": "Centres",
    "utility": "Clinical utility",
    "cohort": "Cohort",
}
SPEED_UPS = {"calibration": 3, "performance": 2}
"""Over the release, in the view that each page opens on. With all methods on show, the target is 1.5."""


def waits(work: str, times: Sequence[float], *, within: float) -> Row:
    middle, slow = np.percentile(times, [50, 95])
    measured = f"{seconds(middle)}; 95th percentile {seconds(slow)}"
    return Row(work, measured, "", f"{middle / within:.2f} of the limit", seconds(within), middle <= within)


def first_case(browser: Browser, home: Path) -> float:
    with new_page(browser) as page:
        start = time.perf_counter()
        with running_app(home) as app:
            sign_in(page).goto(app.url)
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


def selections(page: Page, address: str, centres: Sequence[str]) -> list[float]:
    page.goto(address)
    settled(page)
    return [add_centre(page, centre) for centre in centres[:-1]]


def beside_release(browser: Browser, scratch: Path) -> Iterator[Row]:
    """The release always showed all methods. Each round has new servers, so that nothing is in a cache."""
    centres, release = cohorts.bags()["center"].unique(), unpack_release(scratch)
    versions = {"release": (release, ""), "default": (None, ""), "all": (None, "?all_methods=true")}
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for seed, (name, (code, query)) in product(range(ROUNDS), versions.items()):
        random = np.random.default_rng(seed)
        with running_app(scratch / f"home-{name}", cwd=code) as app, new_page(browser) as page:
            for path in SPEED_UPS:
                times[name, path] += selections(page, f"{app.url}/{path}{query}", random.permutation(centres))
    for path, target in SPEED_UPS.items():
        work, before = f"Adding a centre on *{PAGES[path]}*, beside {RELEASE}", median(times["release", path])
        yield faster(f"{work}: the default view", median(times["default", path]), before, at_least=target)
        yield faster(f"{work}: all methods", median(times["all", path]), before, at_least=1.5)


def rows(scratch: Path) -> Iterator[Row]:
    centres, random = cohorts.bags()["center"].unique(), np.random.default_rng(0)
    with chromium() as browser:
        yield from beside_release(browser, scratch)
        starts = [first_case(browser, scratch / "home") for _ in range(STARTS)]
        yield waits("From starting the server to the first case's image", starts, within=5)
        with running_app(scratch / "home") as app, new_page(browser) as page:
            page.goto(app.url)
            shown(page)
            steps = [next_case(page) for _ in range(CASES)]
            yield waits(f"The next case's image, after {LOOK_MS / 1000:g} s on each", steps, within=0.4)
            for path, title in PAGES.items():
                # A new order on each page, so that no selection is in a cache.
                changes = selections(page, f"{app.url}/{path}", random.permutation(centres))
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
