"""Cross-validating on features that were computed elsewhere."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from milcore.api import AnyPath
from milcore.cohort import PredictionChoices
from milcore.cohort.classes import chosen_labels
from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe, load_recipe
from milcore.outcome import CLASS, TWO_CLASSES, Outcome
from milcore.progress import OnProgress, ignore_progress
from milcore.tables.table import frame_table
from milcore.words import listing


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
    """Cross-validate each method on ready-made features, and return the held-out predictions table.

    Args:
        features: (instances, width).
        bag: The name of each instance's bag.
        labels: 0 or 1, or one of the `classes` setting, for each bag, in the sorted order of the bags' names.
        patients: Each bag's patient, in that order. By default every bag is a patient of its own.
        centers: Each bag's centre, in that order, to leave one out at a time.
        recipe: A built-in recipe's name, or a YAML file.
        settings: Keys of the recipe to change, such as `{"methods": ["gated"]}`.
        on_progress: Called with a `Progress` as the work goes on.
    """
    given = {"bag": bag, "labels": labels, "patients": patients, "centers": centers}
    for argument, values in given.items():
        if values is not None and pd.isna(np.asarray(values, object)).any():
            raise MilcoreError(f"{argument} has a missing value. Fill it in, or leave that bag out.")
    names, position = np.unique(np.asarray(bag), return_inverse=True)
    columns = {"bag": names, "patient": names if patients is None else patients, "label": labels}
    columns["center"] = np.full(len(names), "") if centers is None else centers
    if any(np.shape(column) != names.shape for column in columns.values()):
        raise MilcoreError(f"labels, patients and centers each need {len(names)} entries: one for each bag.")
    bags = pd.DataFrame({name: np.asarray(column) for name, column in columns.items()})
    chosen = load_recipe(str(recipe), settings)
    bags, outcome = _with_outcome(bags.astype({"bag": str, "patient": str, "center": str}), chosen)
    numbers = _matrix(features, len(position))
    from milcore.pipelines.training.results import cross_validate_features

    return cross_validate_features(numbers, position, bags, chosen, on_progress, outcome)


def _matrix(features: ArrayLike, rows: int) -> np.ndarray:
    with suppress(TypeError, ValueError):
        numbers = np.asarray(features, np.float32)
        if numbers.ndim == 2 and len(numbers) == rows and np.isfinite(numbers).all():
            return numbers
    raise MilcoreError(f"features must be finite numbers with a row for each of the {rows} entries of bag.")


def _with_outcome(bags: pd.DataFrame, recipe: Recipe) -> tuple[pd.DataFrame, Outcome]:
    """Read the labels as 0 and 1, or else as a cohort's would be under the recipe's classes."""
    if not recipe.classes:
        if not bags["label"].isin([0, 1]).all():
            raise MilcoreError("labels must be 0 or 1, or be listed with `settings={'classes': 'A,B,C'}`.")
        return bags.astype({"label": np.int64}), TWO_CLASSES
    choices = PredictionChoices.of({key: getattr(recipe, key) for key in ("classes", "positive", "negative")})
    read = chosen_labels(frame_table(bags[["label"]], Path("labels")), "label", choices)
    if len(unlisted := bags["label"][read.values.to_numpy() < 0].unique()):
        raise MilcoreError(
            f"labels holds {listing(unlisted)}. Add that to the classes, or leave those bags out."
        )
    bags = bags.assign(label=read.values.to_numpy(np.int64))
    if read.outcome:
        return bags.assign(**{CLASS: np.asarray(read.classes)}), read.outcome
    return bags, TWO_CLASSES
