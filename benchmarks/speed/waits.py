"""The five waits that matter most: the first case, the next one alone and among others, and two checks."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from playwright.sync_api import Browser

from benchmarks.speed import cohorts, users
from benchmarks.speed.chromium import chromium, new_page, shown
from benchmarks.speed.measuring import Row, run_python, say, seconds, slower, tracked, within
from milcore.locations import home
from tests.browser.driving import running_app, sign_in

STARTS, CASES, PEOPLE, STEPS = 3, 15, 5, 12
ROWS, COLUMNS = 600, 2000


def from_start(browser: Browser, script: Path | None = None) -> float:
    """Time from starting a server to milcore's first image, or to the title of another `script`."""
    with new_page(browser) as page:
        start = time.perf_counter()
        with running_app(home(), script=script) as app:
            sign_in(page).goto(app.url)
            if script:
                page.evaluate("stopwatch.painted()")
            else:
                shown(page)
            return time.perf_counter() - start


def first_image(browser: Browser, scratch: Path) -> Row:
    empty = scratch / "empty.py"
    empty.write_text("import streamlit as st\n\nst.title('Empty')\n")
    times = [(from_start(browser), from_start(browser, empty)) for _ in tracked("Start", range(STARTS))]
    ours, theirs = np.median(times, axis=0)
    limit = 1.5 * theirs + 1
    work = "From starting the server to the first image, beside an empty Streamlit app's first paint"
    ratio, target = f"{ours / theirs:.2f}× the time", f"1.5× and 1 s: {seconds(limit)}"
    return Row(work, seconds(ours), seconds(theirs), ratio, target, ours <= limit)


def next_image(browser: Browser, url: str) -> Row:
    times = []
    with new_page(browser) as page:
        page.goto(url)
        shown(page)
        for _ in tracked("Case", range(CASES)):
            page.wait_for_timeout(1000 * users.LOOK)
            page.keyboard.press("n")
            times.append((shown(page), page.evaluate("stopwatch.caughtUp()")))
    images, numbers = np.transpose(times)
    work = f"The next case's image, after {users.LOOK:g} s on each (its numbers: {seconds(median(numbers))})"
    return within(work, images, limit=0.28)


def among_others(url: str) -> Row:
    """Everyone has cases of their own, so that no one gains from another's pictures."""
    first, *others = (f"SIM{200 * person + 100:04}" for person in range(PEOPLE + 1))
    say("One person")
    alone = median(users.step_together(url, home(), [first], STEPS)[:, 0])
    say(f"{PEOPLE} people")
    together = median(users.step_together(url, home(), others, STEPS)[:, 0])
    work = f"The server's time for the next case's image with {PEOPLE} people, beside one"
    return slower(work, together, alone, at_most=2)


def check(work: str, table: Path, *, limit: float) -> Row:
    """Count the CPU time of the whole command."""
    say(work)
    before = os.times()
    run_python("-m", "milcore", "check", table)
    after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    return within(f"{work}, in CPU time", [spent], limit=limit)


def wide_table(folder: Path) -> Path:
    """Write a cohort of one image a patient, with measurements, counts and answers as further columns."""
    table = cohorts.write_files(cohorts.bags().head(ROWS).assign(size=1), folder)
    random = np.random.default_rng(0)
    kinds = (
        lambda: random.normal(50, 10, ROWS).round(2),
        lambda: random.poisson(3, ROWS),
        lambda: random.choice(["yes", "no", ""], ROWS),
    )
    further = pd.DataFrame({f"v{column}": kinds[column % len(kinds)]() for column in range(COLUMNS)})
    pd.read_csv(table).join(further).to_csv(table, index=False)
    return table


def rows(scratch: Path) -> Iterator[Row]:
    with chromium() as browser:
        yield first_image(browser, scratch)
        with running_app(home()) as app:
            yield next_image(browser, app.url)
            yield among_others(app.url)
    yield check(
        "`check` on 8,821 small files", cohorts.write_files(cohorts.bags(), scratch / "many"), limit=11
    )
    yield check(f"`check` on {COLUMNS:,} columns and {ROWS} rows", wide_table(scratch / "wide"), limit=7)
