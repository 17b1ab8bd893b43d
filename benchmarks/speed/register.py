"""The Register page with 20,000 entries, beside the same with 2,000."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import milcore
from benchmarks.speed.chromium import chromium, errors_on, new_page, settled
from benchmarks.speed.measuring import Row, race, slower, timed
from milcore.cases.register.store import Register
from milcore.locations import home
from tests.browser.driving import running_app
from tests.cases.register.filling import fill

SIZES = {"simulated": 20_000, "own": 2_000}


def rows(scratch: Path) -> Iterator[Row]:
    study = milcore.open_study("simulated-ovarian")
    for name, count in SIZES.items():
        fill(Register(study, is_demo=name == "simulated"), count, pending=count // 10)
    with chromium() as browser, running_app(home()) as app, new_page(browser) as page:

        def load(view: str, name: str) -> None:
            page.goto(f"{app.url}/register?register={name}&view={view}")
            settled(page)
            assert not errors_on(page)

        page.goto(f"{app.url}/calibration")  # Loads what only a first figure waits for.
        settled(page)
        for view, work in (("Entries", "Opening a register"), ("Watch", "Opening its watch")):
            large, small = (partial(load, view, name) for name in SIZES)
            few, many = timed(small), timed(large)
            if view == "Watch":
                yield slower(f"{work} after a change, with 20,000 entries and 2,000", many, few, at_most=2)
            yield slower(f"{work}, with 20,000 entries and 2,000", *race(large, small, rounds=3), at_most=2)
