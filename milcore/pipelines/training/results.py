"""Cross-validation's results: finished fits gathered into held-out outputs, predictions and thresholds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from milcore.mil.clinical.columns import understand
from milcore.mil.clinical.fitting import fit_fold
from milcore.mil.clinical.models import ClinicalModels, terms_of
from milcore.mil.methods import METHODS, HeadName
from milcore.mil.recipe import Recipe
from milcore.mil.scores import HeadOutput
from milcore.mil.splits import Split, make_splits
from milcore.outcome import CLASS, TWO_CLASSES, Outcome
from milcore.pipelines.training.fits import Fit, plan_fits, run_fits
from milcore.pipelines.training.training_set import TrainingSet
from milcore.progress import OnProgress
from milcore.stats.discrimination import youden_threshold
from milcore.stats.multinomial import class_logits, class_risks
from milcore.stats.sample import Sample
from milcore.study.layout import PREDICTION_COLUMNS

SplitRisks = tuple[Split, np.ndarray]
"""A split, with its model's risks for the cohort: (bags, classes)."""


@dataclass(frozen=True)
class Results:
    outputs: Mapping[tuple[str, HeadName], HeadOutput]
    predictions: pd.DataFrame
    thresholds: dict[str, float]
    clinical: ClinicalModels | None


def gather(
    fits: list[Fit], bags: pd.DataFrame, data: TrainingSet, recipe: Recipe, outcome: Outcome
) -> Results:
    groups: dict[tuple[str, HeadName], list[Fit]] = defaultdict(list)
    scored: dict[tuple[str, str], list[SplitRisks]] = defaultdict(list)
    for fit in fits:
        groups[fit.split.validation, fit.head].append(fit)
        for method in (name for name in recipe.methods if METHODS[name].head == fit.head):
            scored[fit.split.validation, method].append(
                (fit.split, fit.risks(method, data.sizes, recipe.class_count))
            )
    outputs = {key: _in_cohort_order(group, data) for key, group in groups.items()}
    clinical = _add_clinical(scored, bags, recipe, outcome) if recipe.covariates else None

    tables = []
    thresholds: dict[str, float] = {}
    for (validation, method), folds in scored.items():
        held_out = np.empty_like(folds[0][1])
        for split, risks in folds:
            held_out[split.test] = risks[split.test]
        table = prediction_rows(bags, validation, method, held_out, outcome)
        for split, risks in folds:
            table.loc[split.test, "fold"] = split.fold
            if recipe.threshold == "youden":
                table.loc[split.test, "threshold"] = _threshold([(split, risks)], bags, recipe, outcome)
        tables.append(table)
        thresholds.setdefault(method, _threshold(folds, bags, recipe, outcome))
    return Results(outputs, pd.concat(tables, ignore_index=True), thresholds, clinical)


def prediction_rows(
    bags: pd.DataFrame, validation: str, method: str, risks: np.ndarray, outcome: Outcome
) -> pd.DataFrame:
    """Make the rows of `predictions.csv`, from risks (bags, classes)."""
    table = bags.assign(
        id=bags["bag"], validation=validation, fold="", method=method, probability=outcome.risk(risks)
    )
    table = table[PREDICTION_COLUMNS].reset_index(drop=True)
    if outcome.has_many:
        table["label"], table[outcome.risk_columns] = bags[CLASS].to_numpy(), risks
    return table


def _in_cohort_order(fits: list[Fit], data: TrainingSet) -> HeadOutput:
    rows = np.concatenate([data.rows(fit.split.test) for fit in fits])
    return HeadOutput.join([fit.output("test") for fit in fits], axis=1).select(np.argsort(rows))


def _add_clinical(
    scored: dict[tuple[str, str], list[SplitRisks]], bags: pd.DataFrame, recipe: Recipe, outcome: Outcome
) -> ClinicalModels:
    """Fit the two models on every split, and add their risks to the image methods'."""
    variables = understand(bags, recipe.covariates, order=recipe.order, categorical=recipe.categorical)
    image_method, terms, folds = recipe.image_method, terms_of(variables, bags), []
    for split, image_risks in [fold for key in scored if key[1] == image_method for fold in scored[key]]:
        folds.append(fit_fold(variables, bags, split, image_risks, recipe.seed, outcome))
        for method, model in folds[-1].by_method.items():
            risks = class_risks(model.logits(terms, class_logits(image_risks)))
            scored[split.validation, method].append((split, risks))
    return ClinicalModels(variables=variables, image_method=image_method, folds=tuple(folds))


def _threshold(folds: list[SplitRisks], bags: pd.DataFrame, recipe: Recipe, outcome: Outcome) -> float:
    """Choose it on the folds' pooled tuning predictions. No test fold has a say in its own threshold."""
    if recipe.threshold != "youden":
        return recipe.threshold
    labels = np.concatenate([bags["label"].iloc[split.tuning] for split, _ in folds])
    risks = np.concatenate([outcome.risk(own[split.tuning]) for split, own in folds])
    return youden_threshold(Sample.of(labels, risks))


def cross_validate_features(
    features: np.ndarray,
    bag: np.ndarray,
    bags: pd.DataFrame,
    recipe: Recipe,
    on_progress: OnProgress,
    outcome: Outcome = TWO_CLASSES,
) -> pd.DataFrame:
    """Cross-validate on features from elsewhere. `bag` gives each row its position in `bags`."""
    ordered, angles = features[np.argsort(bag, kind="stable")].astype(np.float32), np.full(len(bag), np.nan)
    labels, patients = outcome.codes(bags), bags["patient"].to_numpy()
    data = TrainingSet(ordered, angles, np.bincount(bag), labels, patients)
    splits = make_splits(bags, recipe, outcome if outcome.has_many else None)
    with TemporaryDirectory() as folder:
        fits = plan_fits(splits, recipe, Path(folder), keep_weights=False)
        run_fits(fits, data, recipe, on_progress, ray=None)
        return gather(fits, bags, data, recipe, outcome).predictions
