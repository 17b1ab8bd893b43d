"""Train again: from the drawn outlines and the list of corrections to a job."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from milcore.cases.outlining import Outlinable, why_unused
from milcore.cases.review.corrections import corrections
from milcore.errors import MilcoreError
from milcore.pipelines.jobs.job import Job, check_free, list_jobs, revision_job
from milcore.study import ImageLibrary, Study
from milcore.study.catalogue import LONGEST_NAME, as_name, sound_studies
from milcore.study.revisions import Changes, revisions_of
from milcore.words import counted


def can_train_again(study: Study) -> bool:
    return not (study.manifest.model_only or study.manifest.trained_on)


def too_few(needed: int) -> str:
    return f"Outline at least {counted(needed, 'more lesion')}, so that every fold has enough to learn from."


@dataclass(frozen=True)
class Pending:
    """What a study has yet to learn from."""

    study: Study
    changes: Changes
    lesions_needed: int = 0
    """While some fold lacks any, the drawn outlines wait, and are not among the changes."""

    @classmethod
    def of(cls, study: Study, images: Outlinable) -> "Pending":
        standing = corrections(study).values()
        labels = {own.bag: own.label for own in standing if own.action == "relabel"}
        left_out = tuple(sorted(own.bag for own in standing if own.action == "leave-out"))
        cells = {} if why_unused(study.manifest.recipe) else images.new_cells()
        needed = images.lesions_needed(cells, left_out) if cells else 0
        return cls(study, Changes(labels=labels, left_out=left_out, regions={} if needed else cells), needed)

    @property
    def note(self) -> str:
        """Why the drawn outlines wait, if they do."""
        return (
            f"The outlines cannot be used yet. {too_few(self.lesions_needed)}" if self.lesions_needed else ""
        )

    @property
    def result(self) -> Study | None:
        """The study that was trained with these very changes, if any."""
        wanted = self.study.manifest.id, self.changes
        for other in sound_studies():
            with suppress(MilcoreError):
                if [(last.study, last.changes) for last in revisions_of(other)[-1:]] == [wanted]:
                    return other
        return None

    @property
    def job(self) -> Job | None:
        """The job that applies these very changes, if any."""
        for job in list_jobs():
            with suppress(MilcoreError):
                if (job.plan().revises, job.plan().changes) == (self.study.folder, self.changes):
                    return job
        return None

    def start(self) -> Job:
        """Start the job, or resume it. Asked twice, it makes one."""
        job = self.job or revision_job(self._free_name(), self.study, self.changes)
        if not job.saved_studies:
            job.start()
        return job

    def _free_name(self) -> str:
        """Number the first study's name, as in `ovarian-2`."""
        rounds = revisions_of(self.study)
        stem = self.study.name.removesuffix(f"-{len(rounds) + 1}") if rounds else self.study.name
        names = (as_name(f"{stem[: LONGEST_NAME - 8]}-{number}") for number in count(len(rounds) + 2))
        return next(name for name in names if _is_free(name))


def changes_to_apply(study: Study, on_note: Callable[[str], object]) -> Changes:
    """Gather what a study has yet to learn from, or say why there is nothing."""
    if not can_train_again(study):
        raise MilcoreError(
            f"'{study.name}' is a model alone or an external validation, and cannot be trained again. Give "
            "the study that it came from."
        )
    pending = Pending.of(study, Outlinable.of_study(ImageLibrary(study)))
    if not pending.changes:
        hint = pending.note or "Outline its images or correct its cases in the app first."
        raise MilcoreError(f"'{study.name}' has nothing new to learn from. {hint}")
    on_note(f"Training again with {pending.changes.description}. {pending.note}".strip())
    return pending.changes


def _is_free(name: str) -> bool:
    with suppress(MilcoreError):
        return bool(check_free(name))
    return False
