"""What depends on a study or on a folder of scans, in the sentences that a confirmation shows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from milcore.cases.review.dependants import dependants
from milcore.cohort.archives import scans_home
from milcore.errors import MilcoreError
from milcore.pipelines.jobs import Job, list_jobs
from milcore.pipelines.jobs.plan import JobPlan
from milcore.study import ImageLibrary, Study, list_studies
from milcore.study.recalibrations import recalibrations_of
from milcore.words import counted


def sound_studies() -> Iterator[Study]:
    for name, folder in list_studies().items():
        with suppress(MilcoreError):
            yield Study(folder, name)


def validations_of(study: Study) -> list[Study]:
    return [each for each in sound_studies() if each.manifest.trained_on in study.manifest.ids]


def source_of(validation: Study) -> Study | None:
    """The study whose very weights an external validation applied, if it is here."""
    build = validation.manifest.build
    sources = [s for s in sound_studies() if s.manifest.build == build and not s.manifest.trained_on]
    return min(sources, key=lambda study: study.manifest.model_only, default=None)


def studies_showing(scans: Path) -> list[Study]:
    folders = ((study, ImageLibrary(study).folder) for study in sound_studies())
    return [study for study, folder in folders if folder and folder.is_relative_to(scans.resolve())]


def jobs_reading(scans: Path) -> list[Job]:
    return _unfinished_jobs(lambda plan: (plan.choices.images or Path()).is_relative_to(scans.resolve()))


def jobs_validating(folder: Path) -> list[Job]:
    return _unfinished_jobs(lambda plan: plan.validates == folder)


def without_scans(scans: Path) -> list[str]:
    lines = [line for study in studies_showing(scans) for line in without_images(study)]
    lines += [f"The job '{job.name}' can no longer be finished." for job in jobs_reading(scans)]
    return lines or ["No study uses them."]


def without_images(study: Study) -> list[str]:
    return [
        f"The study '{study.name}' keeps its results, but can no longer show images.",
        *halted_readers(study),
    ]


def without_study(study: Study) -> list[str]:
    lines = halted_readers(study)
    if reviewed := dependants(study).reviewed_cases:
        lines.append(
            f"Its reviews of {counted(reviewed, 'case')} can no longer be opened. They stay in the home "
            "folder, and return if the study does."
        )
    if not study.manifest.trained_on:
        lines += [
            f"New case can no longer use its recalibration '{each.title}'."
            for each in recalibrations_of(study).usable
        ]
    lines += [
        f"The validation '{each.name}' stays, but can no longer be set beside it."
        for each in validations_of(study)
    ]
    lines += [f"The job '{job.name}' can no longer be finished." for job in jobs_validating(study.folder)]
    if (images := ImageLibrary(study).folder) is not None:
        uploaded = images.is_relative_to(scans_home().resolve())
        lines.append("Its uploaded scans stay, under Storage." if uploaded else "Its scans are not touched.")
    return lines


def halted_readers(study: Study) -> list[str]:
    return [
        f"The open reader study '{each.protocol.title}' cannot go on. Its answers are kept."
        for each in dependants(study).being_read
    ]


def _unfinished_jobs(concerned: Callable[[JobPlan], bool]) -> list[Job]:
    found = []
    for job in list_jobs():
        with suppress(MilcoreError):
            if job.status().state != "finished" and concerned(job.plan()):
                found.append(job)
    return found
