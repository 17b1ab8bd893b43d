"""A study from files to pages at ten times the papers' size, beside the same at their size."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Browser

import milcore
from benchmarks.speed import cohorts
from benchmarks.speed.browsing import PAGES
from benchmarks.speed.chromium import chromium, errors_on, new_page, settled
from benchmarks.speed.measuring import Row, flat, say, slower, timed, tracked
from milcore.cohort.audit.checks import audit
from milcore.cohort.audit.inspection import inspect_files
from milcore.cohort.importing import import_cohort
from milcore.cohort.matching.folder import ImageFolder
from milcore.locations import home, user_studies
from milcore.tables.table import read_table
from tests.browser.driving import running_app

TRAINING = {"validation": "kfold", "epochs": 20}


@dataclass(frozen=True)
class Run:
    times: dict[str, float]
    encoding_memory: int


def check(table: Path) -> None:
    imported = import_cohort(read_table(table), ImageFolder(table.parent))
    audit(imported, inspect_files(imported.folder.root, imported.paths_by_bag))


def run(table: Path, settings: dict[str, object]) -> Run:
    moments: dict[str, list[float]] = defaultdict(list)
    memory, process = [], psutil.Process()

    def watch(progress: milcore.Progress) -> None:
        if progress.stage not in moments:
            say(progress.stage)
        moments[progress.stage].append(time.perf_counter())
        if progress.stage == "Encoding images":
            memory.append(process.memory_info().rss)

    out = user_studies() / table.parent.name
    study = milcore.train(table, out, settings=settings | TRAINING, on_progress=watch)
    fitting = moments["Fitting models"][-1] - moments["Fitting models"][0]
    evaluating = median(timed(lambda: milcore.evaluate(study)) for _ in range(3))
    return Run({"Training 7 methods on 5 folds": fitting, "Evaluating them": evaluating}, max(memory))


def page_loads(browser: Browser, study: str) -> dict[str, float]:
    """Each page's first load with the study, in a server and a browser that have shown it for another."""
    with running_app(home()) as app, new_page(browser) as page:

        def load(path: str, name: str) -> float:
            say(f"Loading /{path} for {name}")
            page.goto(f"{app.url}/{path}?study={name}")
            elapsed = settled(page)
            assert not errors_on(page)
            return elapsed

        for path in ("", *PAGES):
            load(path, "simulated-cornea")
        return {title: load(path, study) for path, title in ({"": "Cases"} | PAGES).items()}


def rows(scratch: Path) -> Iterator[Row]:
    settings, runs = cohorts.small_encoder(scratch), []
    tables = [cohorts.write_files(cohorts.bags(times), scratch / f"times-{times}") for times in (1, 10)]
    few, many = (timed(partial(check, table)) for table in tracked("Checking", tables))
    yield slower("Importing and auditing the files, at ten times the size", many, few, at_most=12)
    for table in tracked("Training", tables):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            runs.append(fresh.submit(run, table, settings).result())
    small, large = runs
    for work in small.times:
        yield slower(f"{work}, at ten times the size", large.times[work], small.times[work], at_most=12)
    yield flat("Extracting features, at ten times the size", large.encoding_memory, small.encoding_memory)
    with chromium() as browser:
        before, after = page_loads(browser, "times-1"), page_loads(browser, "times-10")
    worst = max(before, key=lambda title: after[title] / before[title])
    work = f"Loading *{worst}*, which slows most of {len(before)} pages, at ten times the size"
    yield slower(work, after[worst], before[worst], at_most=12)
