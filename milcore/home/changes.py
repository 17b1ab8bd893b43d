"""Renaming and deleting. Reviews and recalibrations are filed by a study's id, so no name matters to them."""

from collections.abc import Iterable
from pathlib import Path

from milcore.atomic import remove_folder
from milcore.errors import MilcoreError, cause_and_cure
from milcore.home.dependents import jobs_reading, jobs_validating
from milcore.pipelines.jobs import Job, check_free, list_jobs
from milcore.study.catalogue import forget_study, is_in_home, is_shipped, remember_study


def rename_study(folder: Path, name: str) -> Path:
    """The folder keeps its place, since the way to its images is stored relative to it."""
    _check_changeable(folder)
    if waiting := jobs_validating(folder):
        raise MilcoreError(f"The job '{waiting[0].name}' needs this study. Finish or discard it first.")
    renamed = check_free(name, folder.parent)
    makers = _jobs_making(folder)
    if unfinished := [job for job in makers if job.status().state != "finished"]:
        raise MilcoreError(f"The job '{unfinished[0].name}' is not finished. Resume or discard it first.")
    try:
        folder.rename(renamed)
    except OSError as error:
        raise MilcoreError(f"Could not rename {folder}: {cause_and_cure(error)}") from error
    if not is_in_home(folder):
        remember_study(renamed)
    forget_study(folder)
    return renamed


def delete_study(folder: Path) -> None:
    """One that lies outside the home folder is only taken off the list."""
    _check_changeable(folder)
    _refuse_while_running([*jobs_validating(folder), *_jobs_making(folder)])
    if is_in_home(folder):
        remove_folder(folder)
    forget_study(folder)


def delete_scans(folder: Path) -> None:
    _refuse_while_running(jobs_reading(folder))
    remove_folder(folder)


def _check_changeable(folder: Path) -> None:
    if is_shipped(folder):
        raise MilcoreError(f"'{folder.name}' comes with milcore. Export and import it to get your own copy.")


def _jobs_making(folder: Path) -> list[Job]:
    return [job for job in list_jobs() if folder in job.studies]


def _refuse_while_running(jobs: Iterable[Job]) -> None:
    for job in jobs:
        if job.status().active:
            raise MilcoreError(f"The job '{job.name}' is using it. Wait for the job to end, or cancel it.")
