"""A training job is a folder: what to train, how far it is, and a lock that its process holds while it lives.

Nothing is kept in the app's memory, and no process id is stored: an id may be another program's by tomorrow.
"""

import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from milcore import locations
from milcore.atomic import write_atomically
from milcore.cohort import Cohort
from milcore.cohort.saving import cohort_table
from milcore.errors import MilcoreError
from milcore.recipe import Recipe
from milcore.study import list_studies

_NAME = re.compile(r"[^\W_][\w-]{0,59}")
_START_UP_SECONDS = 120

State = Literal["starting", "running", "finished", "cancelled", "failed"]


class Order(BaseModel):
    """What to train on, beside the clean table."""

    format: Literal[1] = 1
    recipe: Recipe
    images: Path
    table: Path
    """Where the user's own table lay."""
    label_names: tuple[str, str]


class Status(BaseModel):
    format: Literal[1] = 1
    state: State
    stage: str = "Starting"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    """In this stage."""
    message: str = ""

    @property
    def active(self) -> bool:
        return self.state in ("starting", "running")


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def out(self) -> Path:
        return locations.user_studies() / self.name

    @property
    def table(self) -> Path:
        return self.folder / "cohort.csv"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def cancel_requested(self) -> bool:
        return (self.folder / "cancel").exists()

    def lock(self) -> FileLock:
        return FileLock(self.folder / "lock")

    def order(self) -> Order:
        try:
            return Order.model_validate_json((self.folder / "job.json").read_bytes())
        except (OSError, ValueError) as error:
            raise MilcoreError(
                f"{self.folder} is damaged. Discard it and import the cohort again."
            ) from error

    def report(self, status: Status) -> None:
        write_atomically(self.folder / "status.json", status.model_dump_json().encode())

    def status(self) -> Status:
        # The lock is tried first: a process that ends between the two steps has reported by the second.
        alive = self._alive()
        path = self.folder / "status.json"
        try:
            status = Status.model_validate_json(path.read_bytes())
            alive |= status.state == "starting" and time.time() - path.stat().st_mtime < _START_UP_SECONDS
        except (OSError, ValueError):
            status = Status(state="running")
        if alive or not status.active:
            return status
        if self.out.is_dir():
            return Status(state="finished")
        message = "Training was interrupted, perhaps by a restart, a full disk or a lack of memory."
        return Status(state="cancelled") if self.cancel_requested else Status(state="failed", message=message)

    def _alive(self) -> bool:
        try:
            with self.lock().acquire(timeout=0):
                return False
        except Timeout:
            return True

    def start(self) -> None:
        """Start, or resume from the last finished fit."""
        (self.folder / "cancel").unlink(missing_ok=True)
        self.report(Status(state="starting"))
        detached: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":
            detached = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
        # -P keeps the working folder off the import path.
        command = [sys.executable, "-P", "-m", "milcore.jobs.worker", str(self.folder)]
        with self.log.open("ab") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **detached)
        Thread(target=process.wait, daemon=True).start()  # or it would linger as a zombie

    def cancel(self) -> None:
        (self.folder / "cancel").touch()

    def discard(self) -> None:
        """Remove the job and any unfinished fits. A finished study stays."""
        if self.status().active:
            raise MilcoreError(f"'{self.name}' is still training. Cancel it first.")
        for folder in (self.folder, *self.out.parent.glob(f".{self.name}.*")):
            shutil.rmtree(folder, ignore_errors=True)


def create_job(name: str, cohort: Cohort, recipe: Recipe) -> Job:
    """A job that will train the study `name`, once it is started."""
    if not _NAME.fullmatch(name):
        raise MilcoreError("Name the study with up to 60 letters, digits and hyphens, such as ovarian-2025.")
    job = Job(_jobs_home() / name)
    if name in list_studies() or job.out.exists() or job.folder.exists():
        raise MilcoreError(f"There is already a study or a training run named '{name}'. Choose another name.")
    order = Order(recipe=recipe, images=cohort.root, table=cohort.table, label_names=cohort.label_names)
    write_atomically(job.table, cohort_table(cohort, cohort.root))
    write_atomically(job.folder / "job.json", order.model_dump_json(indent=2).encode())
    return job


def list_jobs() -> list[Job]:
    return [Job(folder) for folder in sorted(_jobs_home().glob("*")) if folder.is_dir()]


def _jobs_home() -> Path:
    return locations.home() / "jobs"
