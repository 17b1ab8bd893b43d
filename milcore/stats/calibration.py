"""Calibration: reliability bins, and the line logit P(event) = intercept + slope × logit(risk).

The intercept in the large is the intercept with the slope fixed at 1. Its model-based error holds only if
the slope truly is 1, and is too small below that, so it takes the sandwich error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.special import expit

from milcore.stats import logistic
from milcore.stats.estimate import (
    LEVEL,
    Curve,
    Estimate,
    UndefinedError,
    normal_quantile,
    undefined,
    wald,
    wilson,
)
from milcore.stats.logistic import LogisticFit
from milcore.stats.sample import ONE_OUTCOME, Sample, clipped_logit

Binning = Literal["width", "quantile"]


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


@dataclass(frozen=True)
class Bin:
    lower: float
    upper: float
    n: int
    events: int
    mean_risk: float | None
    observed: Estimate
    rows: tuple[int, ...]
    """Where its bags stood in the input."""


def bin_edges(sample: Sample, count: int = 10, binning: Binning = "width") -> np.ndarray:
    """Place the edges. Quantiles are R's type 7, with duplicates merged so that equal risks share a bin."""
    steps = np.arange(count + 1)
    if binning == "width":
        return steps / count
    # Whole-number positions keep an edge that falls on a risk exactly on it.
    below, remainder = np.divmod((sample.n - 1) * steps, count)
    low, high = sample.risks[below], sample.risks[np.minimum(below + 1, sample.n - 1)]
    edges = np.unique(low + remainder / count * (high - low))
    return edges if len(edges) > 1 else np.repeat(edges, 2)


def reliability_bins(sample: Sample, edges: np.ndarray, *, level: float = LEVEL) -> list[Bin]:
    """Every bin, the empty ones too, with a Wilson interval for its observed share."""
    # Bins are (a, b]. The first is closed at both ends, so that a risk of 0 is not dropped.
    numbers, bins = edges[1:-1].searchsorted(sample.risks), []
    for number, (lower, upper) in enumerate(pairwise(edges.tolist())):
        inside = numbers == number
        n, events = int(inside.sum()), int(sample.labels[inside].sum())
        mean_risk = float(sample.risks[inside].mean()) if n else None
        rows = tuple(sample.rows[inside].tolist())
        bins.append(Bin(lower, upper, n, events, mean_risk, wilson(events, n, level=level), rows))
    return bins


def absolute_bin_sums(
    sample: Sample, edges: np.ndarray, table: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """Σ over bins |Σ table × factors|, for each row of `table`. The bags are sorted, so a bin is a slice."""
    ends = [0, *sample.risks.searchsorted(edges[1:-1], side="right"), sample.n]
    return np.abs([table[:, start:end] @ factors[start:end] for start, end in pairwise(ends)]).sum(axis=0)


def calibration_error(sample: Sample, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """ECE = Σ over bins |Σ (label − risk)| / n, for the positive class and for each resample."""
    return absolute_bin_sums(sample, edges, weights, sample.labels - sample.risks) / weights.sum(axis=1)
