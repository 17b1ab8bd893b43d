"""Renaming and deleting, what depends on a study or a folder of scans, and what they take on disk.

A study's `records` are filed by its id, so no name matters to them, and they outlast its folder.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from milcore import locations
from milcore.atomic import remove_folder
from milcore.cases.readers.reader_study import reader_studies
from milcore.cohort.archives import scans_home
from milcore.errors import MilcoreError, explained
from milcore.pipelines.jobs.job import Job, JobPlan, check_free, list_jobs
from milcore.study import ImageLibrary, Study
from milcore.study.catalogue import (
    forget_study,
    is_in_home,
    is_shipped,
    remember_study,
    sound_studies,
    source_of,
)

CACHE = "cache"
_PARTS = {
    "studies": ("Studies", "Models and results, and unfinished training"),
    "scans": ("Uploaded scans", "Zips, unpacked and unchanged"),
    CACHE: ("Cache", "Image features, which make a second training quick"),
    "encoders": ("Encoders", "Weights that you supplied, or that came with a study"),
    "register": ("Registered images", "Those that you chose to keep with a register's entries"),
    "jobs": ("Jobs", "The table and the log of each job that is listed"),
}
_THE_REST = (
    "Records",
    "Registers, reviews, reader studies, outlines, and all that you saved for a study",
)


def rename_study(folder: Path, name: str) -> Path:
    """Rename a study. Its folder keeps its place, since the way to its images is stored relative to it."""
    _check_changeable(folder)
    if waiting := jobs_needing(folder):
        raise MilcoreError(f"The job '{waiting[0].name}' needs this study. Finish or discard it first.")
    renamed = check_free(name, folder.parent)
    if unfinished := [job for job in _jobs_making(folder) if job.status().state != "finished"]:
        raise MilcoreError(f"The job '{unfinished[0].name}' is not finished. Resume or discard it first.")
    with explained(f"Could not rename {folder}"):
        folder.rename(renamed)
    if not is_in_home(folder):
        remember_study(renamed)
    _forget(folder)
    return renamed


def delete_study(folder: Path) -> None:
    """Delete a study. One that lies outside the home folder is only taken off the list."""
    _check_changeable(folder)
    _refuse_while_running([*jobs_needing(folder), *_jobs_making(folder)])
    if is_in_home(folder):
        remove_folder(folder)
    _forget(folder)


def _forget(folder: Path) -> None:
    """Take a folder off the list, with its register's finished jobs, whose tables name patients."""
    forget_study(folder)
    for job in list_jobs():
        if job.batch and job.batch.study == folder and job.status().state == "finished":
            job.discard()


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


def studies_showing(scans: Path) -> list[Study]:
    folders = ((study, ImageLibrary(study).folder) for study in sound_studies())
    return [study for study, folder in folders if folder and folder.is_relative_to(scans.resolve())]


def jobs_reading(scans: Path) -> list[Job]:
    return _unfinished_jobs(lambda plan: (plan.choices.images or Path()).is_relative_to(scans.resolve()))


def jobs_needing(folder: Path) -> list[Job]:
    return _unfinished_jobs(
        lambda plan: folder in (plan.registers and plan.registers.study, plan.validates, plan.revises)
    )


def copy_of(study: Study) -> Study | None:
    """Find another listed study that holds all that this one does."""
    for other in _others(study):
        is_same = (other.manifest.id, other.manifest.build) == (study.manifest.id, study.manifest.build)
        if is_same and (study.manifest.model_only or not other.manifest.model_only):
            return other
    return None


def without_scans(scans: Path) -> list[str]:
    lines = []
    for study in studies_showing(scans):
        lines += [f"The study '{study.name}' keeps its results, but can no longer show images."]
        lines += halted_readers(study)
    lines += [f"The job '{job.name}' can no longer be finished." for job in jobs_reading(scans)]
    return list(dict.fromkeys(lines)) or ["No study uses them."]


def without_study(study: Study) -> list[str]:
    """Say what stops working without it. What another listed study also serves, as a copy does, goes on."""
    others = _others(study)
    with_cases = [other for other in others if not other.manifest.model_only]
    with_images = [other for other in with_cases if other.manifest.simulation or ImageLibrary(other).folder]
    lines = halted_readers(study, with_images)
    if not study.manifest.trained_on and source_of(study, others) is None:
        lines += [
            f"The validation '{other.name}' stays, but can no longer be set beside it."
            for other in others
            if other.manifest.build == study.manifest.build
        ]
    lines += [f"The job '{job.name}' can no longer be finished." for job in jobs_needing(study.folder)]
    if (images := ImageLibrary(study).folder) is not None:
        uploaded = images.is_relative_to(scans_home().resolve())
        lines.append("Its uploaded scans stay, under Storage." if uploaded else "Its scans are not touched.")
    return lines


def halted_readers(study: Study, remaining: Collection[Study] = ()) -> list[str]:
    """Name the open reader studies that none of the `remaining` studies can serve."""
    served = {key for other in remaining for key in other.manifest.ids}
    return [
        f"The open reader study '{found.protocol.title}' cannot go on. Its answers are kept."
        for found in reader_studies(study)
        if not found.closed and found.study_id not in served
    ]


def _others(study: Study) -> list[Study]:
    return [other for other in sound_studies() if other.folder != study.folder]


def _unfinished_jobs(concerned: Callable[[JobPlan], bool]) -> list[Job]:
    found = []
    for job in list_jobs():
        with suppress(MilcoreError):
            if job.status().state != "finished" and concerned(job.plan()):
                found.append(job)
    return found


def home_parts() -> list[tuple[str, str, int]]:
    """List each part's title, what it holds, and its size in bytes."""
    home = locations.home()
    rest = sum(size_on_disk(path) for path in home.glob("*") if path.name not in _PARTS)
    parts = [(*described, size_on_disk(home / name)) for name, described in _PARTS.items()]
    return [*parts, (*_THE_REST, rest)]


def size_on_disk(path: Path) -> int:
    return sum(map(_file_size, [path, *path.rglob("*")]))


def clear_cache() -> None:
    if running := [job.name for job in list_jobs() if job.status().active]:
        raise MilcoreError(f"The job '{running[0]}' uses the cache. Wait for it to end, or cancel it.")
    remove_folder(locations.home() / CACHE)


def _file_size(path: Path) -> int:
    try:
        return path.lstat().st_size if path.is_file() else 0
    except OSError:  # A running job removes files as it goes.
        return 0
