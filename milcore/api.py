"""The Python API: what the commands do, as functions. torch is imported only by those that need it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from milcore import analysis
from milcore.analysis.dataset import Dataset, open_dataset
from milcore.analysis.evaluation import Summary
from milcore.analysis.series import split_series
from milcore.cohort import read_cohort
from milcore.errors import MilcoreError
from milcore.imaging import Source
from milcore.progress import OnProgress, ignore_progress
from milcore.recipe import load_recipe
from milcore.study import Study, open_study

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class ImagePrediction:
    name: str
    probability: float
    attention: Mapping[str, float]
    """By attention method. A bag's weights sum to 1."""


@dataclass(frozen=True)
class Prediction:
    probabilities: Mapping[str, float]
    """The bag's risk, by method."""
    fold_probabilities: Mapping[str, tuple[float, ...]]
    """What each fold model gave, by method."""
    images: tuple[ImagePrediction, ...]
    warnings: tuple[str, ...]


def train(
    table: AnyPath,
    out: AnyPath,
    *,
    recipe: AnyPath = "fast",
    settings: Mapping[str, object] | None = None,
    ray: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Study:
    """Cross-validate every method of a recipe on a cohort table, and save the study in `out`.

    `settings` override the recipe's keys. A run that was interrupted resumes from its last finished fit.
    """
    chosen = load_recipe(str(recipe), settings)
    from milcore.training.pipeline import cohort_for, train_study

    return train_study(cohort_for(Path(table), chosen), Path(out), chosen, on_progress, ray)


def sweep(
    table: AnyPath,
    out: AnyPath,
    *,
    recipe: AnyPath = "fast",
    grid: Mapping[str, Sequence[object]] | None = None,
    settings: Mapping[str, object] | None = None,
    ray: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> list[Study]:
    """Train a study for each cell of the recipe's `sweep` and of `grid`, on the same splits."""
    chosen = load_recipe(str(recipe), settings)
    from milcore.training.sweep import plan_sweep, run_sweep

    # A key that the caller fixed is no longer swept.
    varied = {key: values for key, values in chosen.sweep.items() if key not in (settings or {})}
    plan = plan_sweep(chosen, varied | dict(grid or {}))
    return run_sweep(Path(table), Path(out), plan, on_progress, ray)


def predict(study: Study | AnyPath, paths: AnyPath | Sequence[AnyPath]) -> Prediction:
    """Score files, folders and zips as one bag, with all of the study's fold models."""
    opened = _opened(study)
    from milcore.inference.case import read_case, score_case
    from milcore.inference.scorer import Scorer

    files = [paths] if isinstance(paths, str | PathLike) else paths
    images = read_case(opened, [Source.from_path(Path(path)) for path in files])
    case = score_case(Scorer(opened), images)
    scores = case.scores
    attention = {method: scores.attention(method) for method in scores.attention_methods}
    return Prediction(
        probabilities={method: scores.probability(method) for method in scores.methods},
        fold_probabilities={m: tuple(scores.fold_probabilities(m).tolist()) for m in scores.methods},
        images=tuple(
            ImagePrediction(name, float(risk), {m: float(weights[row]) for m, weights in attention.items()})
            for row, (name, risk) in enumerate(zip(images.names, scores.image_probabilities(), strict=True))
        ),
        warnings=case.warnings,
    )


def validate(
    study: Study | AnyPath,
    table: AnyPath,
    out: AnyPath,
    *,
    positive: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Study:
    """Apply a study's locked models to a new cohort, and save the result in `out` as a study."""
    opened = _opened(study)
    cohort = read_cohort(Path(table), positive=positive or opened.manifest.recipe.positive)
    from milcore.training.external import validate_study

    return validate_study(opened, cohort, Path(out), on_progress)


def evaluate(source: Study | pd.DataFrame | AnyPath, *, resamples: int = 2000) -> list[analysis.Evaluation]:
    """Every measure with its bootstrap interval, for a study or a predictions table (a file or a frame)."""
    dataset = _dataset(source)
    return analysis.evaluate(dataset.predictions, summary=dataset.summary, resamples=resamples)


def report(
    source: Study | pd.DataFrame | AnyPath,
    out: AnyPath,
    *,
    lead: str | None = None,
    threshold: float | None = None,
    act_at: float = 0.1,
    summary: Summary | None = None,
    resamples: int = 2000,
    positive: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Path:
    """Write a report on a study or a predictions table into the folder `out`. Returns its HTML file.

    `lead` is the method that is summarised and compared with; `act_at`, the risk for the net benefit table.
    """
    dataset = _dataset(source, positive)
    from milcore.reporting import Scope, report_files, write_files
    from milcore.reporting.files import check_folder

    check_folder(Path(out))
    series = [each.at(threshold) for each in split_series(dataset.predictions)]
    scope = Scope(dataset, series, summary or dataset.summary, lead=lead, act_at=act_at, resamples=resamples)
    return write_files(report_files(scope, on_progress), Path(out))


def cross_validate(
    features: ArrayLike,
    bag: ArrayLike,
    labels: ArrayLike,
    *,
    patients: ArrayLike | None = None,
    centers: ArrayLike | None = None,
    recipe: AnyPath = "fast",
    settings: Mapping[str, object] | None = None,
    on_progress: OnProgress = ignore_progress,
) -> pd.DataFrame:
    """Held-out predictions of each method on ready-made features, as a predictions table.

    `features` is (instances, width), and `bag` names each instance's bag. `labels`, `patients` and
    `centers` have an entry for each bag, in the sorted order of the bags' names.
    """
    names, position = np.unique(np.asarray(bag), return_inverse=True)
    columns = {"bag": names, "patient": names if patients is None else patients, "label": labels}
    columns["center"] = np.full(len(names), "") if centers is None else centers
    if any(np.shape(column) != names.shape for column in columns.values()):
        raise MilcoreError(f"labels, patients and centers each need {len(names)} entries: one for each bag.")
    bags = pd.DataFrame({name: np.asarray(column) for name, column in columns.items()})
    bags = bags.astype({"bag": str, "patient": str, "center": str})
    chosen = load_recipe(str(recipe), settings)
    from milcore.training.ready_made import cross_validate_features

    return cross_validate_features(np.asarray(features, np.float32), position, bags, chosen, on_progress)


def _dataset(source: Study | pd.DataFrame | AnyPath, positive: str | None = None) -> Dataset:
    if isinstance(source, pd.DataFrame):
        data = source.to_csv(index=False).encode()
        return Dataset.from_table("the data frame.csv", data, positive=positive)
    if isinstance(source, Study):
        return Dataset.from_study(source)
    return open_dataset(Path(source), positive=positive)


def _opened(study: Study | AnyPath) -> Study:
    return study if isinstance(study, Study) else open_study(str(study))
