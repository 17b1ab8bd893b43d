"""Existing scores beside a model: any column of a study or a table, with no retraining."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from milcore.analysis.prediction_set import BAG_SIZE, PredictionSet
from milcore.analysis.series import Series
from milcore.errors import MilcoreError
from milcore.mil.clinical import candidates
from milcore.mil.clinical.columns import matching
from milcore.mil.clinical.scores import Score, read_score
from milcore.mil.recipe import Recipe
from milcore.stats.estimate import UndefinedError

_COLOURS = ("#6B7785", "#44AA99", "#B5A642", "#AA4499")


def score_columns(dataset: PredictionSet) -> dict[str, str]:
    """The columns that can rank the cases, with their titles. The study's own comparators come first."""
    found = {}
    for column in dict.fromkeys([*default_scores(dataset), *candidates(_cases(dataset))]):
        with suppress(MilcoreError):
            found[column] = existing_score(dataset, column).title
    return found


def default_scores(dataset: PredictionSet) -> tuple[str, ...]:
    """The recipe's comparators. The cohort of an external validation need not have them."""
    names = dataset.study.manifest.recipe.comparators if dataset.study else ()
    return tuple(column for name in names if (column := matching(name, list(dataset.predictions.columns))))


def existing_score(dataset: PredictionSet, name: str, cutoff: str | None = None) -> Score:
    """Read from all cases, so that narrowing the selection changes neither its order nor its cut-off."""
    recipe = dataset.study.manifest.recipe if dataset.study else Recipe()
    cutoffs = {name: cutoff} if cutoff else recipe.cutoffs
    return read_score(_cases(dataset), name, dataset.label_names, order=recipe.order, cutoffs=cutoffs)


def score_series(model: Series, score: Score, *, number: int = 0) -> Series:
    """The score for those of the model's cases that have it. `number` picks its colour."""
    values = score.on_unit_scale(score.variable.numbers(model.rows[score.variable.name].fillna("")))
    rows = model.rows.assign(method=score.title, probability=values).drop(
        columns="threshold", errors="ignore"
    )
    if score.cutoff is not None:
        rows["threshold"] = score.on_unit_scale(np.array([score.cutoff]))[0]
    if np.isnan(values).all():
        raise UndefinedError(f"None of the selected cases has a value of {score.title}.")
    return replace(
        model,
        method=score.title,
        colour=_COLOURS[number % len(_COLOURS)],
        rows=rows[np.isfinite(values)],
        threshold=model.threshold if score.cutoff is None else None,
        is_risk=score.is_risk,
    )


def _cases(dataset: PredictionSet) -> pd.DataFrame:
    return dataset.predictions.drop_duplicates("id").drop(columns=BAG_SIZE, errors="ignore")
