"""Fitting `clinical` and `combined` on one split, with the means, scales and penalty of that split alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from milcore.mil.clinical.models import FoldModels, Regression, terms_of
from milcore.mil.clinical.variable import Variable
from milcore.mil.splits import Split, patient_folds
from milcore.outcome import TWO_CLASSES, Outcome
from milcore.stats import multinomial
from milcore.stats.logistic import centre

INNER_FOLDS = 5
PRIOR_VARIANCES = 10 ** np.arange(-3, 2.1, 0.5)
"""scikit-learn's C, from the strongest penalty to the weakest."""
IMAGE_PRIOR_VARIANCE = 1.0
"""On the logit's own scale, where 1 is a typical coefficient. Were it the variables' penalty, many useless
variables would shrink a useful image model with them."""


def fit_fold(
    variables: Sequence[Variable],
    cases: pd.DataFrame,
    split: Split,
    image_risks: np.ndarray,
    seed: int,
    outcome: Outcome = TWO_CLASSES,
) -> FoldModels:
    """Fit both models. `image_risks` (cases, classes) are from a model that never saw the case, or NaN.

    `combined` learns from the training bags if they have them, and otherwise from the tuning bags.
    """
    terms, images = terms_of(variables, cases), multinomial.class_logits(image_risks)
    scaled = [variable.kind != "category" for variable in variables for _ in range(variable.width)]
    classes, patients = outcome.codes(cases), cases["patient"].to_numpy()
    nothing = np.zeros((images.shape[1], terms.shape[1] + 1))
    everyone = _Problem(terms, images, classes, patients, np.array(scaled), nothing)
    clinical = replace(everyone, images=np.zeros_like(images)).on(split.train).tuned(seed)
    scored = split.train[np.isfinite(images[split.train, 0])]
    if len(set(classes[scored])) > 1:
        combined = everyone.on(scored).tuned(seed)
    elif len(split.tuning):
        # The tuning bags are few, so they only move the variables' weights from where training left them.
        expected = np.column_stack([clinical.bias, np.array(clinical.coefficients)[:, :-1]])
        combined = replace(everyone, expected=expected).on(split.tuning).tuned(seed)
    else:
        combined = clinical
    return FoldModels(validation=split.validation, fold=split.fold, clinical=clinical, combined=combined)


@dataclass(frozen=True, eq=False)
class _Problem:
    terms: np.ndarray
    images: np.ndarray
    """(cases, logits). Each enters its own logit, with one coefficient for all: a coefficient for every
    pair of classes would be too many to learn."""
    classes: np.ndarray
    patients: np.ndarray
    scaled: np.ndarray
    """Which terms are divided by their SD. A rare category's indicator is not: that would free it."""
    expected: np.ndarray
    """(logits, 1 + terms): the biases and the coefficients towards which the penalty pulls."""

    def on(self, rows: np.ndarray) -> "_Problem":
        by_case = (self.terms, self.images, self.classes, self.patients)
        terms, images, classes, patients = (values[rows] for values in by_case)
        return _Problem(terms, images, classes, patients, self.scaled, self.expected)

    def tuned(self, seed: int) -> Regression:
        """Fit with the penalty of the lowest log loss on inner folds; among equals, the strongest."""
        inner = patient_folds(self.classes, self.patients, INNER_FOLDS, seed)
        losses = np.zeros(len(PRIOR_VARIANCES))
        for fold in np.unique(inner):
            train, test = self.on(inner != fold), self.on(inner == fold)
            if len(set(train.classes)) > 1:
                logits = (model.logits(test.terms, test.images) for model in train.path())
                losses += [multinomial.cross_entropy(own, test.classes).mean() for own in logits]
        return self.path()[losses.argmin()]

    def path(self) -> list[Regression]:
        """Fit a model for each penalty."""
        means, centred, varies = centre(self.terms)
        image_means, images, images_vary = centre(self.images)
        count, logits = images.shape
        scales = np.append(1, np.where(self.scaled & varies, centred.std(axis=0), 1))
        terms = np.column_stack([np.ones(count), centred * varies])
        basis, expected = multinomial.even_basis(logits), self.expected * np.append(True, varies)
        own = np.einsum("lb,ct->clbt", basis, terms / scales).reshape(count, logits, -1)
        design = np.dstack([own, images * images_vary])
        # A free bias would give no risk at all to a class that these cases happen to lack.
        bias_precision = 0 if len(set(self.classes)) > logits else 1
        solution, models = np.zeros(design.shape[2]), []
        for variance in PRIOR_VARIANCES:
            precision = np.array(
                [bias_precision, *[1 / variance] * len(means)] * logits + [1 / IMAGE_PRIOR_VARIANCE]
            )
            solution = multinomial.solve(design, self.classes, terms @ expected.T, precision, start=solution)
            weights = basis @ solution[:-1].reshape(logits, -1) / scales + expected
            models.append(
                Regression(
                    bias=weights[:, 0].tolist(),
                    coefficients=tuple((*row, solution[-1]) for row in weights[:, 1:]),
                    means=tuple((*means, image_mean) for image_mean in image_means),
                    prior_variance=variance,
                )
            )
        return models
