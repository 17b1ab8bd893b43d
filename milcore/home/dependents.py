"""What depends on a study or on a folder of scans, in the sentences that a confirmation shows."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from milcore.cases.readers.reader_study import ReaderStudy, reader_studies
from milcore.cases.review.database import fetch
from milcore.cases.review.reviews import OF_STUDY
from milcore.cohort.archives import scans_home
from milcore.errors import MilcoreError
from milcore.pipelines.jobs import Job, list_jobs
from milcore.pipelines.jobs.job import JobPlan
from milcore.study import ImageLibrary, Study, list_studies
from milcore.study.recalibrations import recalibrations_of
from milcore.words import counted


@dataclass(frozen=True)
class Dependants:
    """What people have recorded about a study."""

    reviewed_cases: int
    reader_studies: tuple[ReaderStudy, ...]
    """The archived ones too."""

    @property
    def being_read(self) -> tuple[ReaderStudy, ...]:
        """Those whose readers still need the scans."""
        return tuple(found for found in self.reader_studies if not found.closed)


def dependants(study: Study, *, besides: Collection[str] = ()) -> Dependants:
    """Find them, but for those filed under the ids in `besides`.

    It reads the manifest alone, so it serves a study whose other files are damaged or absent.
    """
    ids = [key for key in study.manifest.ids if key not in besides]
    [(cases,)] = fetch(f"SELECT count(DISTINCT bag) FROM review_changes WHERE {OF_STUDY}", json.dumps(ids))
    return Dependants(cases, tuple(found for found in reader_studies(study) if found.study_id in ids))


def sound_studies() -> Iterator[Study]:
    for name, folder in list_studies().items():
        with suppress(MilcoreError):
            yield Study(folder, name)


def source_of(validation: Study, among: Iterable[Study] | None = None) -> Study | None:
    """The study whose very weights an external validation applied, if it is here."""
    build, studies = validation.manifest.build, sound_studies() if among is None else among
    sources = [s for s in studies if s.manifest.build == build and not s.manifest.trained_on]
    return min(sources, key=lambda study: study.manifest.model_only, default=None)


def studies_showing(scans: Path) -> list[Study]:
    folders = ((study, ImageLibrary(study).folder) for study in sound_studies())
    return [study for study, folder in folders if folder and folder.is_relative_to(scans.resolve())]


def jobs_reading(scans: Path) -> list[Job]:
    return _unfinished_jobs(lambda plan: (plan.choices.images or Path()).is_relative_to(scans.resolve()))


def jobs_validating(folder: Path) -> list[Job]:
    return _unfinished_jobs(lambda plan: plan.validates == folder)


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
    """Say what is lost with it. What another listed study also opens, as a copy does, is not."""
    others = _others(study)
    with_cases = [other for other in others if not other.manifest.model_only]
    with_images = [other for other in with_cases if other.manifest.simulation or ImageLibrary(other).folder]
    lines, stranded = halted_readers(study, with_images), dependants(study, besides=_ids(with_cases))
    lines += [
        f"The results of the {found.state} reader study '{found.protocol.title}' can no longer be opened. "
        "Its answers stay in the home folder, and return if the study does."
        for found in stranded.reader_studies
        if found.closed
    ]
    if stranded.reviewed_cases:
        lines.append(
            f"Its reviews of {counted(stranded.reviewed_cases, 'case')} can no longer be opened. They stay "
            "in the home folder, and return if the study does."
        )
    if not study.manifest.trained_on and source_of(study, others) is None:
        lines += [
            f"New case can no longer use its recalibration '{saved.title}'."
            for saved in recalibrations_of(study).usable
        ]
        lines += [
            f"The validation '{other.name}' stays, but can no longer be set beside it."
            for other in others
            if other.manifest.build == study.manifest.build
        ]
    lines += [f"The job '{job.name}' can no longer be finished." for job in jobs_validating(study.folder)]
    if (images := ImageLibrary(study).folder) is not None:
        uploaded = images.is_relative_to(scans_home().resolve())
        lines.append("Its uploaded scans stay, under Storage." if uploaded else "Its scans are not touched.")
    return lines


def halted_readers(study: Study, remaining: Iterable[Study] = ()) -> list[str]:
    """Name the open reader studies that none of the `remaining` studies can serve."""
    return [
        f"The open reader study '{found.protocol.title}' cannot go on. Its answers are kept."
        for found in dependants(study, besides=_ids(remaining)).being_read
    ]


def _others(study: Study) -> list[Study]:
    return [other for other in sound_studies() if other.folder != study.folder]


def _ids(studies: Iterable[Study]) -> set[str]:
    return {key for study in studies for key in study.manifest.ids}


def _unfinished_jobs(concerned: Callable[[JobPlan], bool]) -> list[Job]:
    found = []
    for job in list_jobs():
        with suppress(MilcoreError):
            if job.status().state != "finished" and concerned(job.plan()):
                found.append(job)
    return found
