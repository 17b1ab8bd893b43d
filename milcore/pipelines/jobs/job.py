"""A job is a folder: its plan, how far it is, and a lock that its process holds while it lives.

Nothing is kept in the app's memory, and no process id is stored: an id may be another program's by tomorrow.
"""

import json
import secrets
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from milcore import locations
from milcore.atomic import remove_folder, replace_files, write_atomically
from milcore.cohort import Cohort, read_cohort
from milcore.cohort.choices import ImportChoices
from milcore.cohort.model import Flow
from milcore.cohort.saving import cohort_table, saved_choices, saved_names
from milcore.errors import MilcoreError, unless_damaged
from milcore.mil.recipe import Recipe
from milcore.study import ImageLibrary, Study
from milcore.study.catalogue import check_name
from milcore.study.layout import MANIFEST
from milcore.study.revisions import Changes

_START_UP_SECONDS = 120

State = Literal["starting", "running", "finished", "cancelled", "failed"]


class Batch(BaseModel):
    """Cases for a study's register."""

    study: Path
    is_demo: bool = False
    """Whether they are the simulated year, in place of a clean table."""
    recalibration: str | None = None
    keep_images: bool = False
    author: str = ""


class JobPlan(BaseModel):
    """What a job is to do with the clean table that lies beside it."""

    format: Literal[2, 3] = 3
    recipes: dict[str, Recipe] = {}
    """The studies to train, by name."""
    validates: Path | None = None
    """Or the study whose locked models are to be applied."""
    revises: Path | None = None
    """The study that is trained again with the `changes`, in place of a clean table."""
    changes: Changes = Changes()
    registers: Batch | None = None
    choices: ImportChoices
    """How the clean table is read, with the folder of its scans."""
    flow: Flow | None = None
    """Who was left out of the user's own table, and why."""
    table: Path
    """Where the user's own table lay."""


def _upgraded(document: dict[str, Any], job_name: str) -> dict[str, Any]:
    if document["format"] == 1:
        negative, positive = document["label_names"]
        choices = {"images": document["images"], "positive": saved_names((negative, positive))[1]}
        choices |= {"negative_name": negative, "positive_name": positive}
        return document | {"format": 2, "recipes": {job_name: document["recipe"]}, "choices": choices}
    return document


class Status(BaseModel):
    format: Literal[1] = 1
    state: State
    part: str = ""
    """Which of several studies is being made."""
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
    def studies(self) -> list[Path]:
        """The folders that it makes."""
        if self.batch:
            return []
        names = []
        with suppress(MilcoreError):
            names = list(self.plan().recipes)
        return [locations.user_studies() / name for name in names or [self.name]]

    @property
    def validates(self) -> bool:
        with suppress(MilcoreError):
            return self.plan().validates is not None
        return False

    @property
    def batch(self) -> Batch | None:
        with suppress(MilcoreError):
            return self.plan().registers
        return None

    @property
    def saved_studies(self) -> list[Path]:
        return [folder for folder in self.studies if (folder / MANIFEST).is_file()]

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

    def plan(self) -> JobPlan:
        hint = "Discard it and import the cohort again."
        with unless_damaged(f"{self.folder} is damaged, or from a newer milcore. {hint}"):
            document = json.loads((self.folder / "job.json").read_bytes())
            return JobPlan.model_validate(_upgraded(document, self.name))

    def cohort(self) -> Cohort:
        plan = self.plan()
        cohort = read_cohort(self.table, plan.choices, region=plan.choices.region or "")
        return replace(cohort, table=plan.table, flow=plan.flow or cohort.flow)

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
        if self.studies and self.saved_studies == self.studies:
            return Status(state="finished")
        message = "It was interrupted, perhaps by a restart, a full disk or a lack of memory."
        return Status(state="cancelled") if self.cancel_requested else Status(state="failed", message=message)

    def _alive(self) -> bool:
        try:
            with self.lock().acquire(timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # No job can run in a folder that may not be written to.
            return False

    def start(self) -> None:
        """Start, or resume from the last finished fit."""
        if (self.folder / "status.json").exists() and self.status().active:
            return
        (self.folder / "cancel").unlink(missing_ok=True)
        self.report(Status(state="starting"))
        detached: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":
            detached = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
        # -P keeps the working folder off the import path.
        package = "cases.register" if self.batch else "pipelines.jobs"
        command = [sys.executable, "-P", "-m", f"milcore.{package}.worker", str(self.folder)]
        with self.log.open("ab") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **detached)
        Thread(target=process.wait, daemon=True).start()  # or it would linger as a zombie

    def cancel(self) -> None:
        (self.folder / "cancel").touch()

    def discard(self) -> None:
        """Remove the job and any unfinished fits. A finished study stays."""
        if self.status().active:
            raise MilcoreError(f"'{self.name}' is still running. Cancel it first.")
        unfinished = [path for study in self.studies for path in study.parent.glob(f".{study.name}.*")]
        for folder in (*unfinished, self.folder):
            remove_folder(folder)


def training_job(name: str, cohort: Cohort, recipes: Mapping[str, Recipe]) -> Job:
    """Make a job that will train a study for each recipe, under the recipe's key, once it is started."""
    return _create(name, _plan_for(cohort, recipes=dict(recipes)), cohort)


def validation_job(name: str, cohort: Cohort, study: Study) -> Job:
    """Make a job that will apply the study's locked models to the cohort, and save the result as `name`."""
    return _create(name, _plan_for(cohort, validates=study.folder), cohort)


def revision_job(name: str, study: Study, changes: Changes) -> Job:
    """Make a job that will train the study again with the changes, and save the result as `name`."""
    choices = ImportChoices(images=ImageLibrary(study).folder)
    return _create(name, JobPlan(revises=study.folder, changes=changes, choices=choices, table=study.folder))


def register_job(batch: Batch, cohort: Cohort | None) -> Job:
    """Make a job that will score the cohort, or else the simulated year, into a register."""
    name = f"register-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    if cohort is None:
        return _create(name, JobPlan(registers=batch, choices=ImportChoices(), table=batch.study))
    choices = saved_choices(cohort, cohort.root).changed(outcomes="none")
    return _create(name, JobPlan(registers=batch, choices=choices, table=cohort.table), cohort)


def list_jobs() -> list[Job]:
    """List the jobs. A finished one goes with any of its studies, so that it no longer holds a name."""
    jobs = [Job(folder) for folder in sorted(_jobs_home().glob("[!.]*")) if folder.is_dir()]
    stale = [job for job in jobs if job.saved_studies != job.studies and job.status().state == "finished"]
    for job in stale:
        with suppress(MilcoreError):
            job.discard()
    return [job for job in jobs if job not in stale]


def check_free(name: str, parent: Path | None = None) -> Path:
    """Check a name as `check_name` does, and that no job has it or is about to use it."""
    folder = check_name(name, parent)
    taken = {path.name.casefold() for job in list_jobs() for path in (job.folder, *job.studies)}
    if name.casefold() in taken:
        raise MilcoreError(
            f"A job on the Studies page is named '{name}'. Choose another name, or dismiss or discard it."
        )
    return folder


def _plan_for(cohort: Cohort, **work: Any) -> JobPlan:
    return JobPlan(choices=saved_choices(cohort, cohort.root), flow=cohort.flow, table=cohort.table, **work)


def _create(name: str, plan: JobPlan, cohort: Cohort | None = None) -> Job:
    for wanted in (name, *plan.recipes):
        check_free(wanted)
    job, files = Job(_jobs_home() / name), {"job.json": plan.model_dump_json(indent=2).encode()}
    if cohort:
        files[job.table.name] = cohort_table(cohort, cohort.root)
    replace_files(job.folder, [], files)
    return job


def _jobs_home() -> Path:
    return locations.home() / "jobs"
