"""Logistic calibration: logit P(event) = intercept + slope × logit(risk).

The intercept in the large is the intercept with the slope fixed at 1. Its model-based error holds only if
the slope truly is 1, and is too small below that, so it takes the sandwich error.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.special import expit

from milcore.stats import logistic
from milcore.stats.estimate import LEVEL, Curve, Estimate, UndefinedError, normal_quantile, undefined, wald
from milcore.stats.logistic import LogisticFit
from milcore.stats.sample import ONE_OUTCOME, Sample, clipped_logit


def line_design(logits: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(logits)), logits])


def fit_line(sample: Sample) -> LogisticFit:
    if sample.why_no_slope:
        raise UndefinedError(sample.why_no_slope)
    return logistic.fit(sample, line_design(sample.logits))


def fit_shift(sample: Sample) -> LogisticFit:
    if sample.rarer_outcome == 0:
        raise UndefinedError(ONE_OUTCOME)
    return logistic.fit(sample, np.ones((sample.n, 1)), offset=sample.logits, sandwich=True)


@dataclass(frozen=True)
class LogisticCalibration:
    intercept: Estimate
    slope: Estimate
    intercept_in_the_large: Estimate


def logistic_calibration(sample: Sample, *, level: float = LEVEL) -> LogisticCalibration:
    """The three coefficients with Wald intervals."""

    def coefficients(fitter: Callable[[Sample], LogisticFit], terms: int) -> list[Estimate]:
        try:
            values, errors = fitter(sample).predict(np.eye(terms))
        except UndefinedError as error:
            return [undefined(str(error))] * terms
        return [wald(*pair, level=level) for pair in zip(values, errors, strict=True)]

    return LogisticCalibration(*coefficients(fit_line, 2), *coefficients(fit_shift, 1))


def wald_curve(fit: LogisticFit, risks: np.ndarray, design: np.ndarray) -> Curve:
    eta, se = fit.predict(design)
    margin = normal_quantile(LEVEL) * se
    return Curve(risks, expit(eta), expit(eta - margin), expit(eta + margin))


def logistic_curve(sample: Sample) -> Curve:
    risks = sample.risk_grid
    return wald_curve(fit_line(sample), risks, line_design(clipped_logit(risks)))


class Refitter:
    """Refits the calibration line to thousands of resamples.

    The likelihood needs only sums of smooth functions of the logit. Interpolating those at a few dozen
    Chebyshev nodes turns each resample into weights on the nodes, by one matrix product, and Newton's method
    then runs on the nodes in place of the bags. The result matches a direct fit to better than 1e-6.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._line, self._shift = _attempt(fit_line, sample), _attempt(fit_shift, sample)
        # The steeper the curve, the more nodes it takes; resamples' slopes stray by a few standard errors.
        steepest = 1.0
        if self._line:
            slope, se = self._line.predict(np.array([0.0, 1.0]))
            steepest = max(1.0, float(abs(slope) + 4 * se))
        self._nodes, self._basis = _condense(sample.logits, steepest)
        self._event_terms = line_design(sample.logits) * sample.labels[:, None]

    def refit(self, weights: np.ndarray) -> np.ndarray:
        """Columns: intercept, slope, intercept in the large. NaN where a resample has none."""
        counts = weights if self._basis is None else weights @ self._basis
        sums, design = weights @ self._event_terms, line_design(self._nodes)
        result = np.full((len(weights), 3), np.nan)
        if self._line:
            rows = self._sample.overlaps(weights)
            result[rows, :2] = logistic.solve(design, counts[rows], sums[rows], start=self._line.coefficients)
        if self._shift:
            rows, start = (sums[:, 0] > 0) & (sums[:, 0] < weights.sum(axis=1)), self._shift.coefficients
            result[rows, 2:] = logistic.solve(
                design[:, :1], counts[rows], sums[rows, :1], start=start, offset=self._nodes
            )
        return result


def _attempt(fitter: Callable[[Sample], LogisticFit], sample: Sample) -> LogisticFit | None:
    try:
        return fitter(sample)
    except UndefinedError:
        return None


def _condense(ascending: np.ndarray, steepest: float) -> tuple[np.ndarray, np.ndarray | None]:
    """Nodes, and the (bags, nodes) matrix of Lagrange weights; or the logits themselves, if they are few."""
    middle, half = (ascending[-1] + ascending[0]) / 2, (ascending[-1] - ascending[0]) / 2
    # expit's poles lie π / slope from the real axis, which sets the rate at which the error falls.
    count = 8 + int(5 * steepest * half)
    if half == 0 or count > min(len(ascending) / 3, 256):
        return ascending, None
    nodes = chebpts1(count)
    basis = chebvander((ascending - middle) / half, count - 1) @ np.linalg.inv(chebvander(nodes, count - 1))
    return middle + half * nodes, basis
