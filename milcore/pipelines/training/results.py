"""Gathering finished fits into held-out outputs, predictions and thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from milcore.mil.clinical import ClinicalModels, understand
from milcore.mil.clinical.fitting import fit_fold
from milcore.mil.clinical.models import terms_of
from milcore.mil.methods import METHODS, HeadName, headline_method
from milcore.mil.recipe import Recipe
from milcore.mil.scores import HeadOutput, probabilities
from milcore.mil.splits import Split
from milcore.pipelines.training.fits import Fit
from milcore.pipelines.training.training_set import TrainingSet
from milcore.stats.discrimination import youden_threshold
from milcore.stats.sample import Sample
from milcore.study.layout import PREDICTION_COLUMNS

Scored = tuple[Split, np.ndarray]
"""A split, with its model's risk for each bag of the cohort. Only the test and tuning bags' are used."""


@dataclass(frozen=True)
class Results:
    outputs: Mapping[tuple[str, HeadName], HeadOutput]
    predictions: pd.DataFrame
    thresholds: dict[str, float]
    clinical: ClinicalModels | None


def gather(fits: list[Fit], bags: pd.DataFrame, data: TrainingSet, recipe: Recipe) -> Results:
    groups: dict[tuple[str, HeadName], list[Fit]] = {}
    for fit in fits:
        groups.setdefault((fit.split.validation, fit.head), []).append(fit)
    outputs = {key: _in_cohort_order(group, data) for key, group in groups.items()}

    scored = {
        (validation, method): [_scored(fit, method, data) for fit in groups[validation, METHODS[method].head]]
        for validation in dict.fromkeys(fit.split.validation for fit in fits)
        for method in recipe.methods
    }
    clinical = None
    if recipe.covariates:
        clinical, more = _clinical(fits, bags, data, recipe)
        scored |= more

    tables = []
    thresholds: dict[str, float] = {}
    for (validation, method), folds in scored.items():
        table = prediction_rows(bags, validation, method, np.zeros(len(bags)))
        for split, risks in folds:
            table.loc[split.test, "fold"] = split.fold
            table.loc[split.test, "probability"] = risks[split.test]
            if recipe.threshold == "youden":
                table.loc[split.test, "threshold"] = _threshold([(split, risks)], data, recipe)
        tables.append(table)
        thresholds.setdefault(method, _threshold(folds, data, recipe))
    return Results(outputs, pd.concat(tables, ignore_index=True), thresholds, clinical)


def prediction_rows(bags: pd.DataFrame, validation: str, method: str, risks: np.ndarray) -> pd.DataFrame:
    table = bags.assign(id=bags["bag"], validation=validation, fold="", method=method, probability=risks)
    return table[PREDICTION_COLUMNS].reset_index(drop=True)


def _in_cohort_order(fits: list[Fit], data: TrainingSet) -> HeadOutput:
    rows = np.concatenate([data.rows(fit.split.test) for fit in fits])
    return HeadOutput.join([fit.output("test") for fit in fits], axis=1).select(np.argsort(rows))


def _scored(fit: Fit, method: str, data: TrainingSet) -> Scored:
    risks = np.full(len(data.sizes), np.nan)
    for role, members in (("test", fit.split.test), ("tuning", fit.split.tuning)):
        if len(members):
            risks[members] = probabilities(method, fit.output(role), data.sizes[members])
    return fit.split, risks


def _clinical(
    fits: list[Fit], bags: pd.DataFrame, data: TrainingSet, recipe: Recipe
) -> tuple[ClinicalModels, dict[tuple[str, str], list[Scored]]]:
    """The two models for every split, and their risks by validation and method."""
    variables = understand(bags, recipe.covariates, order=recipe.order, categorical=recipe.categorical)
    image_method = headline_method(recipe.methods)
    folds = []
    scored: dict[tuple[str, str], list[Scored]] = {}
    for fit in (each for each in fits if each.head == METHODS[image_method].head):
        split, image_risks = _scored(fit, image_method, data)
        if recipe.optimiser == "ridge":
            image_risks[split.train] = fit.held_out(image_method)
        folds.append(fit_fold(variables, bags, split, image_risks, recipe.seed))
        terms = terms_of(variables, bags, image_risks)
        for method, model in folds[-1].by_method.items():
            scored.setdefault((split.validation, method), []).append((split, expit(model.logits(terms))))
    return ClinicalModels(variables=variables, image_method=image_method, folds=tuple(folds)), scored


def _threshold(folds: list[Scored], data: TrainingSet, recipe: Recipe) -> float:
    """From the folds' tuning predictions, pooled. No test fold has a say in its own threshold."""
    if recipe.threshold != "youden":
        return recipe.threshold
    labels = np.concatenate([data.labels[split.tuning] for split, _ in folds])
    return youden_threshold(
        Sample.of(labels, np.concatenate([risks[split.tuning] for split, risks in folds]))
    )
