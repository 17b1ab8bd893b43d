"""How long one person waits for a change of selection, in Chromium on the same machine as the server."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page

from benchmarks.speed import cohorts
from benchmarks.speed.chromium import chromium, errors_on, new_page, settled
from benchmarks.speed.measuring import Row, tracked, within
from tests.browser.driving import running_app

PAGES = {
    "calibration": "Calibration",
    "performance": "Performance",
    "centres": "Centres",
    "utility": "Clinical utility",
    "cohort": "Cohort",
}


def add_centre(page: Page, centre: str) -> float:
    box = page.locator("[class*=st-key-select-centres]").get_by_role("combobox")
    box.fill(centre)
    settled(page)
    box.press("Enter")
    elapsed = settled(page)
    assert not errors_on(page)
    return elapsed


def selections(page: Page, address: str, centres: Sequence[str]) -> list[float]:
    page.goto(address)
    settled(page)
    return [add_centre(page, centre) for centre in tracked(address, centres[:-1])]


def rows(scratch: Path) -> Iterator[Row]:
    centres, random = cohorts.bags()["center"].unique(), np.random.default_rng(0)
    with chromium() as browser, running_app(scratch / "home") as app, new_page(browser) as page:
        page.goto(app.url)
        settled(page)
        for path, title in PAGES.items():
            # A new order on each page, so that no selection is in a cache.
            changes = selections(page, f"{app.url}/{path}", random.permutation(centres))
            yield within(f"Adding a centre to the selection on *{title}*", changes, limit=1)
        loaded = any("libtorch" in file.path for file in psutil.Process(app.process.pid).memory_maps())
        found = "loaded" if loaded else "absent"
        yield Row("torch in the server after all that", found, "", "", "absent", not loaded)
