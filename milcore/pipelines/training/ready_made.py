"""Cross-validating the heads on features that were computed elsewhere."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe
from milcore.mil.splits import make_splits
from milcore.pipelines.training.fits import plan_fits
from milcore.pipelines.training.results import gather
from milcore.pipelines.training.runners import run_fits
from milcore.pipelines.training.training_set import TrainingSet
from milcore.progress import OnProgress


def cross_validate_features(
    features: np.ndarray, bag: np.ndarray, bags: pd.DataFrame, recipe: Recipe, on_progress: OnProgress
) -> pd.DataFrame:
    """`bag` gives each row of `features` its position in `bags`."""
    if features.ndim != 2 or len(features) != len(bag) or not np.isfinite(features).all():
        raise MilcoreError(
            f"features must be finite numbers with a row for each of the {len(bag)} entries of bag."
        )
    if not bags["label"].isin([0, 1]).all():
        raise MilcoreError("labels must be 0 or 1.")
    bags = bags.astype({"label": np.int64})
    data = TrainingSet(
        features[np.argsort(bag, kind="stable")].astype(np.float32),
        np.full(len(bag), np.nan),
        np.bincount(bag),
        bags["label"].to_numpy(),
        bags["patient"].to_numpy(),
    )
    with TemporaryDirectory() as folder:
        fits = plan_fits(make_splits(bags, recipe), recipe, Path(folder), keep_weights=False)
        run_fits(fits, data, recipe, on_progress, ray=None)
        return gather(fits, bags, data, recipe).predictions
