"""Making studies: training, validating, and handing them over."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from milcore.api import AnyPath, OnNote, tell
from milcore.atomic import write_atomically
from milcore.cohort import ImportChoices, cohort_for, cohort_to_validate
from milcore.errors import MilcoreError
from milcore.home.upkeep import tidy_home
from milcore.imaging import Source
from milcore.mil.recipe import load_recipe
from milcore.progress import OnProgress, ignore_progress
from milcore.study import ImageLibrary, Study, open_study
from milcore.study.outlines import absent_masks, study_coco

Choices = ImportChoices | Mapping[str, object] | None


def train(
    table: AnyPath,
    out: AnyPath,
    *,
    recipe: AnyPath = "fast",
    settings: Mapping[str, object] | None = None,
    dictionary: AnyPath | None = None,
    choices: Choices = None,
    ray: str | None = None,
    on_progress: OnProgress = ignore_progress,
    on_note: OnNote = None,
) -> Study:
    """Cross-validate every method of a recipe on a cohort table, and save the study in `out`.

    Args:
        table: The cohort table's file.
        out: A new folder. A run into it that was interrupted resumes from its last finished fit.
        recipe: "fast", "ovarian-ultrasound", "radial-oct", or a YAML file.
        settings: Keys of the recipe to change, such as `{"folds": 3, "preprocessing.size": 112}`.
        dictionary: A data dictionary's file, with labels, units, names for values and roles of the columns.
        choices: How to read the table, such as `{"patient": "record_id", "join": "grades.csv"}`. The keys are
            the fields of `ImportChoices`.
        ray: The address of a Ray cluster to run the fits on.
        on_progress: Called with a `Progress` as the work goes on.
        on_note: Called with sentences that say which columns were used and what was assumed.
    """
    reading = ImportChoices.of(choices, dictionary=dictionary)
    chosen = load_recipe(str(recipe), {**(settings or {}), **reading.recipe_settings})
    cohort = cohort_for(Path(table), chosen, reading)
    tell(on_note, cohort.notes)
    from milcore.pipelines.training.pipeline import train_study

    tidy_home()
    return train_study(cohort, Path(out), chosen, on_progress, ray)


def train_again(
    study: Study | AnyPath,
    out: AnyPath,
    *,
    ray: str | None = None,
    on_progress: OnProgress = ignore_progress,
    on_note: OnNote = None,
) -> Study:
    """Train a study again on its own splits, with the outlines and corrections that were made in the app.

    Args:
        study: A study, its folder or its name. It stays as it is.
        out: A new folder. A run into it that was interrupted resumes from its last finished fit.
        ray: The address of a Ray cluster to run the fits on.
        on_progress: Called with a `Progress` as the work goes on.
        on_note: Called with sentences that say what is applied, and what has to wait.
    """
    from milcore.cases.revising import changes_to_apply

    opened = open_study(study).viewing(())
    changes = changes_to_apply(opened, on_note or (lambda note: None))
    from milcore.pipelines.training import pipeline
    from milcore.pipelines.training.again import Again

    return pipeline.train_again(Again(opened, changes), Path(out), on_progress, ray)


def sweep(
    table: AnyPath,
    out: AnyPath,
    *,
    recipe: AnyPath = "fast",
    grid: Mapping[str, Sequence[object]] | None = None,
    settings: Mapping[str, object] | None = None,
    choices: Choices = None,
    ray: str | None = None,
    on_progress: OnProgress = ignore_progress,
    on_note: OnNote = None,
) -> list[Study]:
    """Train a study for each cell of the recipe's `sweep` and of `grid`, on the same splits.

    Args:
        table: The cohort table's file.
        out: A folder, which gets a folder for each study. A sweep that was interrupted resumes.
        recipe: A built-in recipe's name, or a YAML file.
        grid: Keys of the recipe with the values to try, such as `{"seed": [0, 1, 2]}`.
        settings: Keys to change in every study. The recipe's own `sweep` no longer varies them.
        choices: How to read the table, as for `train`.
        ray: The address of a Ray cluster to run the fits on.
        on_progress: Called with a `Progress` as the work goes on.
        on_note: Called with sentences that say which columns were used and what was assumed.
    """
    reading = ImportChoices.of(choices)
    settings = {**(settings or {}), **reading.recipe_settings}
    chosen = load_recipe(str(recipe), settings)
    from milcore.pipelines.training.sweep import plan_sweep, run_sweep

    # A key that the caller fixed is no longer swept.
    varied = {key: values for key, values in chosen.sweep.items() if key not in settings}
    plan = plan_sweep(chosen, varied | dict(grid or {}))
    tell(on_note, cohort_for(Path(table), next(iter(plan.values())), reading).notes)
    return run_sweep(Path(table), Path(out), plan, on_progress, ray, reading)


def validate(
    study: Study | AnyPath,
    table: AnyPath,
    out: AnyPath,
    *,
    positive: str | None = None,
    negative: str | None = None,
    dictionary: AnyPath | None = None,
    choices: Choices = None,
    on_progress: OnProgress = ignore_progress,
    on_note: OnNote = None,
) -> Study:
    """Apply a study's locked models to a new cohort, and save the result in `out` as a study.

    Args:
        study: A study, its folder or its name.
        table: The new cohort's table.
        out: A new folder.
        positive: The positive outcome, or several with commas. By default, as the study grouped them.
        negative: Likewise the negative ones. Rows with any other outcome are then left out.
        dictionary: The new cohort's data dictionary. The columns that the models use keep the study's labels.
        choices: How to read the table, as for `train`.
        on_progress: Called with a `Progress` as the work goes on.
        on_note: Called with sentences that say which columns were used and what was assumed.
    """
    opened = open_study(study)
    manifest = opened.manifest
    reading = ImportChoices.of(choices, positive=positive, negative=negative, dictionary=dictionary)
    reading = reading if manifest.finds_lesions else reading.changed(region="")
    cohort = cohort_to_validate(Path(table), manifest.recipe, reading, manifest.outcome)
    tell(on_note, cohort.notes)
    from milcore.pipelines.training.external import validate_study

    return validate_study(opened, cohort, Path(out), on_progress)


def export_study(
    study: Study | AnyPath,
    out: AnyPath,
    *,
    model_only: bool = False,
    reviews: bool = False,
    recalibrations: Sequence[str] | None = None,
    with_encoder: bool = True,
) -> Path:
    """Pack a study into one zip, and return its path.

    Args:
        study: A study, its folder or its name.
        out: The zip to write. It must not exist.
        model_only: Leave out every patient's data.
        reviews: Add the verdicts, notes and flags.
        recalibrations: Saved ones to add, by centre. By default all for a whole study, and none for a model.
        with_encoder: Add the encoder's weights if they came from a file.
    """
    from milcore.home import exporting

    opened = open_study(study)
    names = [recalibrations] if isinstance(recalibrations, str) else recalibrations
    chosen = exporting.named_recalibrations(opened, names, model_only=model_only)
    exporting.prepare_export(
        opened, model_only=model_only, reviews=reviews, recalibrations=chosen, with_encoder=with_encoder
    ).save(Path(out))
    return Path(out)


def export_outlines(study: Study | AnyPath, out: AnyPath, *, on_note: OnNote = None) -> Path:
    """Write a study's outlines, and the boxes that its held-out models found, as COCO JSON.

    Args:
        study: A study, its folder or its name.
        out: The file to write. It must not exist.
        on_note: Called with a sentence if some masks are not on this computer.
    """
    library, path = ImageLibrary(open_study(study)), Path(out)
    if path.exists():
        raise MilcoreError(f"{path} already exists, and milcore never overwrites it. Choose another.")
    write_atomically(path, study_coco(library))
    tell(on_note, [absent_masks(library)])
    return path


def import_study(file: AnyPath, *, name: str | None = None) -> Study:
    """Check an exported study, and add it to the home folder.

    Args:
        file: The zip.
        name: Its name here, by default the sender's. No study is ever replaced.
    """
    from milcore.home import importing

    return importing.import_study(Source.from_path(Path(file)), name).study
