"""The process behind a job that fills a register: `python -m milcore.cases.register.worker FOLDER`."""

import sys

from milcore.atomic import remove_folder
from milcore.cases.register.reading import read_batch, read_outcomes
from milcore.cases.register.store import Register
from milcore.cohort import ImportChoices
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.simulate.ovarian.year import write_year
from milcore.pipelines.jobs import worker
from milcore.pipelines.jobs.job import Job
from milcore.progress import OnProgress
from milcore.study import Study, open_study
from milcore.tables.table import read_table

_MOST_LINES = 30


def fill_register(job: Job, on_progress: OnProgress) -> str:
    """Return a summary, and a line for each case that was refused."""
    from milcore.cases.register.batch import add_batch

    batch = job.plan().registers
    assert batch is not None
    register = Register(open_study(batch.study), batch.is_demo)
    if batch.is_demo:
        cases, outcomes = map(read_table, write_year(job.folder / "year", on_progress))
        cohort = read_batch(register.study, cases, ImageFolder(cases.path.parent), ImportChoices())
    else:
        cohort = job.cohort()
    options = batch.model_dump(include={"recalibration", "keep_images", "author"})
    added = add_batch(register, cohort, on_progress, **options)
    if batch.is_demo:
        read_outcomes(register, outcomes, ImportChoices(label=outcome_column(register.study))).record(
            register
        )
        remove_folder(job.folder / "year")
    return "\n".join([added.summary, *added.refused[:_MOST_LINES], *added.notes[:_MOST_LINES]])


def outcome_column(study: Study) -> str:
    """Choose `diagnosis` for a study that knows borderline tumours: `label` has them as malignant."""
    names = *study.manifest.outcome.classes, *study.manifest.recipe.classes
    return "diagnosis" if any("borderline" in name.casefold() for name in names) else "label"


if __name__ == "__main__":
    worker.main(sys.argv[1], fill_register)
