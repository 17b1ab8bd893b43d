"""Gathering finished fits into held-out outputs, predictions and thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.methods import METHODS, HeadName
from milcore.recipe import Recipe
from milcore.scores import HeadOutput, probabilities
from milcore.stats.discrimination import youden_threshold
from milcore.stats.sample import Sample
from milcore.study.layout import PREDICTION_COLUMNS
from milcore.training.dataset import Dataset
from milcore.training.fits import Fit


@dataclass(frozen=True)
class Results:
    outputs: Mapping[tuple[str, HeadName], HeadOutput]
    predictions: pd.DataFrame
    thresholds: dict[str, float]


def gather(fits: list[Fit], bags: pd.DataFrame, data: Dataset, recipe: Recipe) -> Results:
    groups: dict[tuple[str, HeadName], list[Fit]] = {}
    for fit in fits:
        groups.setdefault((fit.split.validation, fit.head), []).append(fit)
    outputs = {key: _in_cohort_order(group, data) for key, group in groups.items()}

    tables, thresholds = [], {}
    for validation in dict.fromkeys(fit.split.validation for fit in fits):
        for method in recipe.methods:
            key = (validation, METHODS[method].head)
            risks = probabilities(method, outputs[key], data.sizes)
            table = prediction_rows(bags, validation, method, risks)
            for fit in groups[key]:
                table.loc[fit.split.test, "fold"] = fit.split.fold
                if recipe.threshold == "youden":
                    table.loc[fit.split.test, "threshold"] = _threshold([fit], method, data, recipe)
            tables.append(table)
            if method not in thresholds:
                thresholds[method] = _threshold(groups[key], method, data, recipe)
    return Results(outputs, pd.concat(tables, ignore_index=True), thresholds)


def prediction_rows(bags: pd.DataFrame, validation: str, method: str, risks: np.ndarray) -> pd.DataFrame:
    table = bags.assign(id=bags["bag"], validation=validation, fold="", method=method, probability=risks)
    return table[PREDICTION_COLUMNS].reset_index(drop=True)


def _in_cohort_order(fits: list[Fit], data: Dataset) -> HeadOutput:
    rows = np.concatenate([data.rows(fit.split.test) for fit in fits])
    return HeadOutput.join([fit.output("test") for fit in fits], axis=1).select(np.argsort(rows))


def _threshold(fits: list[Fit], method: str, data: Dataset, recipe: Recipe) -> float:
    """From the fits' tuning predictions, pooled. No test fold has a say in its own threshold."""
    if recipe.threshold != "youden":
        return recipe.threshold
    tuning = np.concatenate([fit.split.tuning for fit in fits])
    output = HeadOutput.join([fit.output("tuning") for fit in fits], axis=1)
    return youden_threshold(Sample.of(data.labels[tuning], probabilities(method, output, data.sizes[tuning])))
