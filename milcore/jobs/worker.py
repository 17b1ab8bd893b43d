"""The process behind a training job: `python -m milcore.jobs.worker FOLDER`."""

import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Thread

from milcore.cohort import read_cohort
from milcore.cohort.saving import saved_names
from milcore.errors import MilcoreError
from milcore.jobs.job import Job, Status
from milcore.progress import Progress

_NICENESS = 10
_TICK_SECONDS = 0.5
_SECONDS_BEFORE_ESTIMATE = 2


class Reporter:
    """Turns progress into statuses, a few a second at most, with the time that the stage still needs."""

    def __init__(self, report: Callable[[Status], None], clock: Callable[[], float] = time.monotonic) -> None:
        self.report, self.clock = report, clock
        self.first = Progress("", 0, 0)
        self.began = self.reported = 0.0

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
        self.report(Status(state="running", seconds_left=left, **vars(progress)))


def run(job: Job) -> None:
    with job.lock().acquire(timeout=5):
        job.report(Status(state="running"))
        try:
            _train(job)
        except MilcoreError as error:
            job.report(Status(state="failed", message=str(error)))
        except Exception as error:
            traceback.print_exc()
            message = f"Training stopped unexpectedly ({type(error).__name__}). The details are in {job.log}."
            job.report(Status(state="failed", message=message))
        else:
            job.report(Status(state="finished"))


def _stop_when_asked(job: Job) -> None:
    # Every write of a run is atomic, so it can be ended in mid-step instead of minutes later.
    while not job.cancel_requested:
        time.sleep(_TICK_SECONDS)
    with suppress(MilcoreError):
        job.report(Status(state="cancelled"))
    os._exit(1)


def _train(job: Job) -> None:
    order = job.order()
    cohort = read_cohort(job.table, images=order.images, positive=saved_names(order.label_names)[1])
    from milcore.training.pipeline import train_study

    cohort = replace(cohort, table=order.table, label_names=order.label_names)
    train_study(cohort, job.out, order.recipe, Reporter(job.report), None)


def _yield_to_the_app() -> None:
    if sys.platform == "win32":
        return
    os.nice(_NICENESS)
    # Linux shares the processor between sessions first, and a job has a session to itself.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(_NICENESS))


def main(folder: str) -> None:
    job = Job(Path(folder))
    _yield_to_the_app()
    Thread(target=_stop_when_asked, args=(job,), daemon=True).start()
    run(job)


if __name__ == "__main__":
    main(sys.argv[1])
