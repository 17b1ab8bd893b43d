"""Whether one set of risks adds to what another predictor already says, and the net benefit of decisions."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth
from scipy.special import ndtr

from milcore.stats import logistic
from milcore.stats.estimate import Estimate, UndefinedError, undefined, wald
from milcore.stats.sample import CONSTANT_RISKS, ONE_OUTCOME, Sample

CROSS_VALIDATION_FACTOR = np.sqrt(2)
"""In cross-validation, patient A's outcome shapes B's risk and B's shapes A's, so each chance likeness
between two patients counts twice. That can double the variance of a coefficient that is truly 0."""
PATIENTS_PER_TERM = 10
"""With fewer patients of the rarer outcome for each term, maximum likelihood overstates a coefficient."""
_COLLINEAR = 1e-6


@dataclass(frozen=True)
class CoefficientTest:
    coefficient: Estimate
    p_value: float | None = None
    plain_p_value: float | None = None
    """Without the allowance for cross-validation: what R's `glm` prints, unless the fit is Firth's."""
    firth: bool = False

    @property
    def adds(self) -> bool:
        return (self.coefficient.lower or 0) > 0


def coefficient_test(sample: Sample, known: ArrayLike, *, cross_validated: bool) -> CoefficientTest:
    """Test the sample's logit, by Wald's test, in a logistic regression that also holds `known`.

    `known` is (bags,) or (bags, terms), in the order of the sample's input. NaN counts as the term's mean.
    """
    if sample.rarer_outcome == 0:
        return CoefficientTest(undefined(ONE_OUTCOME))
    if np.ptp(sample.logits) == 0:
        return CoefficientTest(undefined(CONSTANT_RISKS))
    given = _basis(np.asarray(known, dtype=float).reshape(sample.n, -1)[sample.rows])
    design = np.column_stack([given, sample.logits])
    if 2 * design.shape[1] > sample.patient_count:
        return CoefficientTest(undefined("The test needs two patients for each term that it fits."))
    if np.linalg.matrix_rank(design, tol=_COLLINEAR) < design.shape[1]:
        return CoefficientTest(undefined("The two say exactly the same, so neither can add to the other."))
    try:
        fit, firth = _fit(sample, design)
    except UndefinedError as error:
        return CoefficientTest(undefined(str(error)))
    estimate, plain = fit.coefficients[-1], np.sqrt(fit.covariance[-1, -1])
    se = plain * CROSS_VALIDATION_FACTOR if cross_validated else plain
    p_value, plain_p_value = (float(2 * ndtr(-abs(estimate) / error)) for error in (se, plain))
    return CoefficientTest(wald(estimate, se), p_value, plain_p_value, firth)


def _basis(terms: np.ndarray) -> np.ndarray:
    """Return orthogonal columns that span a constant and the terms, so that redundant terms drop out."""
    _, centred, varies = logistic.centre(terms)
    columns = np.column_stack([np.ones(len(terms)), centred[:, varies] / centred.std(axis=0)[varies]])
    return orth(columns, rcond=_COLLINEAR) * np.sqrt(len(terms))


def _fit(sample: Sample, design: np.ndarray) -> tuple[logistic.LogisticFit, bool]:
    """Fit as `glm` does where that is sound, and otherwise as Firth does. Return whether it was Firth's."""
    rarer = min(len(np.unique(sample.patients[bags])) for bags in (sample.positives, sample.negatives))
    if rarer >= PATIENTS_PER_TERM * (design.shape[1] - 1):
        with suppress(UndefinedError):
            return logistic.fit(sample, design), False
    return logistic.fit_firth(sample, design), True


def benefits(labels: np.ndarray, treated: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
    """Each bag's share of the net benefit: 1 if rightly treated, minus the threshold's odds if wrongly."""
    return treated * (labels - (1 - labels) * threshold / (1 - threshold))
