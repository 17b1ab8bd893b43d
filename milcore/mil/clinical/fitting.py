"""Fitting `clinical` and `combined` on one split, with the means, scales and penalty of that split alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from milcore.mil.clinical.models import FoldModels, Regression, terms_of
from milcore.mil.clinical.variable import Variable
from milcore.mil.splits import Split, patient_folds
from milcore.stats.logistic import centre

INNER_FOLDS = 5
PRIOR_VARIANCES = 10 ** np.arange(-3, 2.1, 0.5)
"""scikit-learn's C, from the strongest penalty to the weakest."""
IMAGE_PRIOR_VARIANCE = 1.0
"""On the logit's own scale, where 1 is a typical coefficient. Were it the variables' penalty, many useless
variables would shrink a useful image model with them."""
_MOST_STEPS = 100


def fit_fold(
    variables: Sequence[Variable], cases: pd.DataFrame, split: Split, image_risks: np.ndarray, seed: int
) -> FoldModels:
    """Fit both models. `image_risks` are from an image model that did not train on the case, or NaN.

    `combined` learns from the training bags if they have one, and otherwise from the tuning bags.
    """
    terms = terms_of(variables, cases, image_risks)
    scaled = [variable.kind != "category" for variable in variables for _ in range(variable.width)]
    labels, patients = cases["label"].to_numpy(int), cases["patient"].to_numpy()
    everyone = _Problem(terms, labels, patients, np.array([*scaled, False]), np.zeros(terms.shape[1]))
    without_images = np.column_stack([terms[:, :-1], np.zeros(len(terms))])
    clinical = replace(everyone, terms=without_images).on(split.train).tuned(seed)
    scored = split.train[np.isfinite(image_risks[split.train])]
    if len(set(labels[scored])) == 2:
        combined = everyone.on(scored).tuned(seed)
    elif len(split.tuning):
        # The tuning bags are few, so they only move the variables' weights from where training left them.
        combined = replace(everyone, expected=np.array(clinical.coefficients)).on(split.tuning).tuned(seed)
    else:
        combined = clinical
    return FoldModels(validation=split.validation, fold=split.fold, clinical=clinical, combined=combined)


@dataclass(frozen=True, eq=False)
class _Problem:
    terms: np.ndarray
    labels: np.ndarray
    patients: np.ndarray
    scaled: np.ndarray
    """Which terms are divided by their SD. A rare category's indicator is not: that would free it."""
    expected: np.ndarray
    """The coefficients towards which the penalty pulls."""

    def on(self, rows: np.ndarray) -> "_Problem":
        return replace(self, terms=self.terms[rows], labels=self.labels[rows], patients=self.patients[rows])

    def tuned(self, seed: int) -> Regression:
        """Fit with the penalty of the lowest log loss on inner folds; among equals, the strongest."""
        inner = patient_folds(self.labels, self.patients, INNER_FOLDS, seed)
        losses = np.zeros(len(PRIOR_VARIANCES))
        for fold in np.unique(inner):
            train, test = self.on(inner != fold), self.on(inner == fold)
            if len(set(train.labels)) == 2:
                losses += [_entropy(model.logits(test.terms), test.labels).mean() for model in train.path()]
        return self.path()[losses.argmin()]

    def path(self) -> list[Regression]:
        """Fit a model for each penalty."""
        means, centred, varies = centre(self.terms)
        scales = np.where(self.scaled & varies, centred.std(axis=0), 1)
        design = np.column_stack([np.ones(len(centred)), centred * varies / scales])
        expected = self.expected * varies
        solution, models = np.zeros(design.shape[1]), []
        for variance in PRIOR_VARIANCES:
            precision = np.array([0, *[1 / variance] * (len(means) - 1), 1 / IMAGE_PRIOR_VARIANCE])
            solution = _newton(design, self.labels, centred @ expected, precision, start=solution)
            weights = (solution[1:] / scales + expected).tolist()
            models.append(
                Regression(
                    bias=solution[0], coefficients=weights, means=tuple(means), prior_variance=variance
                )
            )
        return models


def _newton(
    design: np.ndarray, labels: np.ndarray, offset: np.ndarray, precision: np.ndarray, *, start: np.ndarray
) -> np.ndarray:
    """Minimise Σ cross-entropy + Σ precision × coefficient² / 2. scikit-learn has one penalty for all."""

    def loss(beta: np.ndarray) -> float:
        return _entropy(design @ beta + offset, labels).sum() + precision @ beta**2 / 2

    beta = start
    for _ in range(_MOST_STEPS):
        risks = expit(design @ beta + offset)
        curvature = (design.T * (risks * (1 - risks) + 1e-12)) @ design + np.diag(precision)
        step = np.linalg.solve(curvature, (labels - risks) @ design - precision * beta)
        while np.abs(step).max() > 0.1 and loss(beta + step) > loss(beta):
            step /= 2
        beta = beta + step
        if np.abs(step).max() < 1e-6:
            break
    return beta


def _entropy(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, logits) - labels * logits
