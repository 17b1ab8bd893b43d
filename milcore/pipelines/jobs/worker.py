"""The process behind a job: `python -m milcore.pipelines.jobs.worker FOLDER`."""

import atexit
import gc
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread

from milcore import doors
from milcore.errors import MilcoreError
from milcore.pipelines.jobs.job import Job, Status
from milcore.progress import Progress
from milcore.study import open_study

_NICENESS = 10
_TICK_SECONDS = 0.5
_SECONDS_BEFORE_ESTIMATE = 2


class Reporter:
    """Turns progress into statuses, a few a second at most, with the time that the stage still needs."""

    def __init__(self, report: Callable[[Status], None], clock: Callable[[], float] = time.monotonic) -> None:
        self.report, self.clock = report, clock
        self.first = Progress("", 0, 0)
        self.began = self.reported = 0.0
        self.part = ""

    def __call__(self, progress: Progress) -> None:
        now = self.clock()
        if progress.stage != self.first.stage:
            self.first, self.began = progress, now
        elif now - self.reported < _TICK_SECONDS:
            return
        # A resumed stage starts part of the way in, which says nothing about its speed.
        made, elapsed = progress.done - self.first.done, now - self.began
        known = made > 0 and elapsed >= _SECONDS_BEFORE_ESTIMATE
        left = (progress.total - progress.done) * elapsed / made if known else None
        self.reported = now
        self.report(Status(state="running", part=self.part, seconds_left=left, **vars(progress)))


Work = Callable[[Job, Reporter], str | None]
"""Does a job, and may return what its user must hear."""


def run(job: Job, work: Work | None = None) -> None:
    with job.lock().acquire(timeout=5):
        _report(job, Status(state="running"))
        try:
            said = (work or _make_studies)(job, Reporter(partial(_report, job)))
        except MilcoreError as error:
            _report(job, Status(state="failed", message=str(error)))
        except Exception as error:
            traceback.print_exc()
            message = f"It stopped unexpectedly ({type(error).__name__}). The details are in {job.log}."
            _report(job, Status(state="failed", message=message))
        else:
            _report(job, Status(state="finished", message=said or ""))


def _report(job: Job, status: Status) -> None:
    """Write a status, or go on without it: the next one replaces it."""
    with suppress(MilcoreError):
        job.report(status)


def _stop_when_asked(job: Job) -> None:
    # Every write of a run is atomic, so it can be ended in mid-step instead of minutes later.
    while not job.cancel_requested:
        time.sleep(_TICK_SECONDS)
    _report(job, Status(state="cancelled"))
    os._exit(1)


def _make_studies(job: Job, reporter: Reporter) -> None:
    """Make those that are not saved yet. One encoder that cannot be had does not hold up the others."""
    folders, failures = job.studies, []
    for number, out in enumerate(folders, start=1):
        if out in job.saved_studies:
            continue
        reporter.part = f"Encoder {number} of {len(folders)}" if len(folders) > 1 else ""
        try:
            _make_study(job, out, reporter)
        except MilcoreError as error:
            failures.append(str(error))
    if failures:
        raise MilcoreError(" ".join(dict.fromkeys(failures)))


def _make_study(job: Job, out: Path, reporter: Reporter) -> None:
    # Imported late, so that the job shows as running while torch loads.
    from milcore.pipelines.training.again import Again
    from milcore.pipelines.training.external import validate_study
    from milcore.pipelines.training.pipeline import train_again, train_study

    plan = job.plan()
    if plan.revises:
        train_again(Again(open_study(plan.revises), plan.changes), out, reporter)
    elif plan.validates:
        validate_study(open_study(plan.validates), job.cohort(), out, reporter)
    else:
        train_study(job.cohort(), out, plan.recipes[out.name], reporter, None)


def _yield_to_the_app() -> None:
    if sys.platform == "win32":
        return
    os.nice(_NICENESS)
    # Linux shares the processor between sessions first, and a job has a session to itself.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(_NICENESS))


def main(folder: str, work: Work | None = None) -> None:
    doors.enter("app")
    # As for the commands: fewer collections spare a second of importing torch, and two at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    job = Job(Path(folder))
    _yield_to_the_app()
    Thread(target=_stop_when_asked, args=(job,), daemon=True).start()
    run(job, work)


if __name__ == "__main__":
    main(sys.argv[1])
