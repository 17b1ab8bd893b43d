"""Ten people upload a case each and browse 500 more between them, while a study trains."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import psutil
from playwright.sync_api import Page

from benchmarks.speed import cohorts
from benchmarks.speed.browsing import PAGES
from benchmarks.speed.chromium import chromium, errors_on, new_page, settled, shown
from benchmarks.speed.measuring import PATIENCE, Row, flat, megabytes, say, tracked
from milcore.cohort import read_cohort
from milcore.locations import home
from milcore.mil.recipe import load_recipe
from milcore.pipelines.jobs.job import Job, training_job
from milcore.study import ImageLibrary, open_study
from tests.browser.driving import running_app

PEOPLE, CASES_EACH, WARMING_ROUNDS = 10, 50, 10
MOST_MEMORY = 2 * 10**9


@contextmanager
def endless_training(scratch: Path) -> Iterator[Job]:
    """Start a job as the Studies page does, and wait until it is fitting models."""
    cohort = read_cohort(cohorts.write_files(cohorts.bags().head(200), scratch / "cohort"))
    settings = cohorts.small_encoder(scratch) | {"optimiser": "adamw", "learning_rate": 1e-5, "epochs": 10**6}
    job = training_job("endless", cohort, {"endless": load_recipe("fast", settings)})
    job.start()
    try:
        deadline = time.monotonic() + PATIENCE
        while (status := job.status()).stage != "Fitting models":
            assert status.active and time.monotonic() < deadline, status
            say(f"Training: {status.stage}")
            time.sleep(5)
        yield job
    finally:
        job.cancel()


def everyone_opens(people: list[Page], titles: list[str]) -> int:
    """Returns the errors that they see."""
    say(f"Opening {', '.join(dict.fromkeys(titles))}")
    for page, title in zip(people, titles, strict=True):
        page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    return everyone_waits(people)


def everyone_waits(people: list[Page]) -> int:
    for page in people:
        settled(page)
    return sum(errors_on(page) for page in people)


def others_uploads(people: list[Page]) -> int:
    """How many see anything other than their own upload."""
    seen = [set(re.findall(r"upload-of-(\d+)", page.content())) for page in people]
    return sum(names != {str(person)} for person, names in enumerate(seen))


def rows(scratch: Path) -> Iterator[Row]:
    study = open_study(cohorts.DEMO)
    with ExitStack() as stack:
        job = stack.enter_context(endless_training(scratch))
        app, browser = stack.enter_context(running_app(home())), stack.enter_context(chromium())
        server, people = psutil.Process(app.process.pid), [new_page(browser) for _ in range(PEOPLE)]
        for person, page in enumerate(tracked("Arriving", people)):
            page.goto(f"{app.url}/?case={study.bags['bag'][100 * person]}")
        errors = everyone_waits(people) + everyone_opens(people, ["New case"] * PEOPLE)
        for person, page in enumerate(people):
            scan = cv2.imencode(".png", ImageLibrary(study).frame(person).pixels)[1].tobytes()
            file = {"name": f"upload-of-{person}.png", "mimeType": "image/png", "buffer": scan}
            page.locator("input[type=file]").set_input_files(file)
        for page in tracked("Upload scored", people):
            page.wait_for_selector(".risk")
        errors += everyone_waits(people)
        leaks = others_uploads(people)
        errors += everyone_opens(people, [*PAGES.values()] * (PEOPLE // len(PAGES)))
        errors += everyone_opens(people, ["Cases"] * PEOPLE)

        memory = []
        for _ in tracked("Everyone's next case", range(CASES_EACH)):
            for page in people:
                page.keyboard.press("n")
            for page in people:
                shown(page)
            errors += everyone_waits(people)
            memory.append(server.memory_info().rss)

        errors += everyone_opens(people, ["New case"] * PEOPLE)
        leaks += others_uploads(people)
        assert job.status().active

    found = f"{errors} errors, {leaks} uploads seen by others"
    yield Row("Ten people at once while a study trains", found, "", "", "none", errors == leaks == 0)
    work = f"The server after {PEOPLE * CASES_EACH} cases, against after {PEOPLE * WARMING_ROUNDS}"
    yield flat(work, memory[-1], memory[WARMING_ROUNDS - 1])
    most = max(memory)
    share = f"{most / MOST_MEMORY:.2f} of the limit"
    yield Row("The server with the encoder loaded", megabytes(most), "", share, "2 GB", most < MOST_MEMORY)
