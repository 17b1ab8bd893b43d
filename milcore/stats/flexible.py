"""Flexible calibration curves, and the errors read from them: ICI, E50, E90 and Emax."""

from typing import Literal

import numpy as np
from scipy.special import expit

from milcore.stats import logistic
from milcore.stats.bootstrap import percentile_band, replicate
from milcore.stats.calibration import line_design, wald_curve
from milcore.stats.estimate import Curve, UndefinedError, ratio
from milcore.stats.sample import ONE_OUTCOME, Sample, clipped_logit

Smoother = Literal["lowess", "spline3", "spline4", "spline5"]
FLEXIBLE_RESAMPLES = 400
"""Refitting a curve costs more than every other measure together, so fewer resamples are spent on it."""


class Lowess:
    """R's `lowess(p, y, f = 2/3, iter = 0)`, as in `rms::val.prob`. Resamples keep the sample's windows."""

    def __init__(self, sample: Sample) -> None:
        if sample.rarer_outcome == 0:
            raise UndefinedError(ONE_OUTCOME)
        self._sample = sample
        self._range = sample.risks[-1] - sample.risks[0]
        self._anchors = _anchors(_distinct_risks(sample), gap=0.01 * self._range)
        offsets = sample.risks[:, None] - self._anchors
        kernel = _tricube(np.abs(offsets), neighbours=int(2 * sample.n / 3 + 1e-7))
        self._kernels = (kernel, kernel * offsets, kernel * offsets**2)
        position = np.interp(sample.risks, self._anchors, np.arange(len(self._anchors)))
        self._left = np.minimum(position.astype(int), len(self._anchors) - 2)
        self._fraction = position - self._left

    def _at_anchors(self, weights: np.ndarray, events: np.ndarray) -> np.ndarray:
        # A large sample's kernels take longer to read than to multiply, so each is read once.
        both = np.concatenate([weights, events])
        (total, events_0), (weights_1, events_1) = (np.split(both @ k, 2) for k in self._kernels[:2])
        sums = (weights_1, weights @ self._kernels[2], events_0, events_1)
        centre, square, mean, product = (ratio(moment, total) for moment in sums)
        variance = square - centre**2
        # As in R, a window of almost equal risks gets a level line.
        slope = (product - centre * mean) / np.where(variance > (0.001 * self._range) ** 2, variance, np.inf)
        return mean - slope * centre

    def fitted(self, weights: np.ndarray, events: np.ndarray) -> np.ndarray:
        heights = self._at_anchors(weights, events)
        return heights.take(self._left, axis=1) + np.diff(heights).take(self._left, axis=1) * self._fraction

    def curve(self) -> Curve:
        """Draw the curve with a bootstrap band. As in R, it is not cut to [0, 1]."""

        def heights(weights: np.ndarray) -> np.ndarray:
            return self._at_anchors(weights, weights * self._sample.labels)

        replicates = replicate(self._sample, heights, resamples=FLEXIBLE_RESAMPLES)
        return percentile_band(self._anchors, heights(self._sample.once)[0], replicates)


def _distinct_risks(sample: Sample) -> np.ndarray:
    distinct = np.unique(sample.risks)
    if len(distinct) < 10:
        raise UndefinedError("A flexible curve needs at least 10 different risks.")
    return distinct


def _anchors(distinct: np.ndarray, *, gap: float) -> np.ndarray:
    """Choose risks about `gap` apart. Lowess fits only those, and joins them with straight lines."""
    chosen = [0]
    while chosen[-1] < len(distinct) - 1:
        furthest = int(distinct.searchsorted(distinct[chosen[-1]] + gap, side="right")) - 1
        chosen.append(max(furthest, chosen[-1] + 1))
    return distinct[chosen]


def _tricube(distances: np.ndarray, *, neighbours: int) -> np.ndarray:
    radius = np.partition(distances, neighbours - 1, axis=0)[neighbours - 1]
    scaled = np.minimum(distances, radius) / np.where(radius > 0, radius, 1)
    falling = 1 - scaled * scaled * scaled
    kernel = np.where(scaled <= 0.001, 1, falling * falling * falling)
    return kernel * (distances <= 0.999 * radius)


class Spline:
    """Logistic regression on a restricted cubic spline of the logit, as R's `rms::rcs`."""

    def __init__(self, sample: Sample, knot_count: int) -> None:
        if sample.why_no_slope:
            raise UndefinedError(sample.why_no_slope)
        _distinct_risks(sample)
        if sample.rarer_outcome < 10:
            raise UndefinedError("A spline needs at least 10 cases of each outcome.")
        self._sample = sample
        self.knots = _knots(sample.logits, knot_count)
        self._design = self._terms(sample.logits)
        self._fit = logistic.fit(sample, self._design)

    def _terms(self, logits: np.ndarray) -> np.ndarray:
        knots = self.knots
        cubes = np.maximum(logits[:, None] - knots, 0) ** 3 / (knots[-1] - knots[0]) ** 2
        # These two corrections make each term a straight line beyond the last knot.
        share = (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
        restricted = cubes[:, :-2] - cubes[:, [-2]] * share + cubes[:, [-1]] * (share - 1)
        return np.column_stack([line_design(logits), restricted])

    def fitted(self, weights: np.ndarray, events: np.ndarray) -> np.ndarray:
        beta = logistic.solve(self._design, weights, events @ self._design, start=self._fit.coefficients)
        return expit(beta @ self._design.T)

    def curve(self, *, risks: np.ndarray | None = None) -> Curve:
        """Draw the curve with a Wald band on the logit scale."""
        risks = self._sample.risk_grid if risks is None else risks
        return wald_curve(self._fit, risks, self._terms(clipped_logit(risks)))


def _knots(ascending: np.ndarray, count: int) -> np.ndarray:
    """Harrell's quantiles. Under 100 cases, the outer knots are the fifth value from each end."""
    outer = 0.1 if count == 3 else 0.05
    knots = np.quantile(ascending, np.linspace(outer, 1 - outer, count))
    if len(ascending) < 100:
        knots[[0, -1]] = ascending[[4, -5]]
    if len(np.unique(knots)) < 3:
        raise UndefinedError("Too many risks are equal to place a spline's knots.")
    return np.unique(knots)


def smooth(sample: Sample, smoother: Smoother) -> Lowess | Spline:
    return Lowess(sample) if smoother == "lowess" else Spline(sample, int(smoother[-1]))


def curve_errors(sample: Sample, fitted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Columns: the mean, median, 90th percentile (type 7) and maximum of |curve − risk|."""
    gaps = np.abs(fitted - sample.risks)
    order = np.argsort(gaps, axis=1)
    so_far = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    n, resample = so_far[:, -1], np.arange(len(gaps))

    def ranked(rank: np.ndarray) -> np.ndarray:
        return gaps[resample, order[resample, (so_far > rank[:, None]).argmax(axis=1)]]

    def quantile(share: float) -> np.ndarray:
        position = (n - 1) * share
        below, above = ranked(np.floor(position)), ranked(np.ceil(position))
        return below + (position % 1) * (above - below)

    mean = np.vecdot(weights, gaps) / n
    errors = np.column_stack([mean, quantile(0.5), quantile(0.9), quantile(1)])
    return np.where(np.isnan(mean)[:, None], np.nan, errors)
