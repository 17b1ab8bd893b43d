"""How well risks rank the cases: AUROC, average precision, concordance, curves and Youden's threshold."""

from collections.abc import Callable

import numpy as np

from milcore.stats.estimate import Curve, UndefinedError, ratio
from milcore.stats.sample import ONE_OUTCOME, Sample


class Ranking:
    """Where each positive bag stands among the others, in every resample."""

    def __init__(self, sample: Sample, weights: np.ndarray) -> None:
        self._below, self._up_to, self._first_tied = sample.standings
        self._positive_weights = weights.take(sample.positives, axis=1)
        self._negatives_so_far = running_total(weights.take(sample.negatives, axis=1))
        self._positives = self._positive_weights.sum(axis=1)
        self._negatives = self._negatives_so_far[:, -1]
        self._negatives_below = self._negatives_so_far.take(self._below, axis=1)

    def auroc(self) -> np.ndarray:
        """P(a positive outranks a negative), with ties counting half. The direction is never flipped."""
        tied = np.flatnonzero(self._below < self._up_to)
        level = self._negatives_so_far.take(self._up_to[tied], axis=1) - self._negatives_below.take(tied, 1)
        wins = np.vecdot(self._positive_weights, self._negatives_below)
        draws = np.vecdot(self._positive_weights.take(tied, axis=1), level)
        return ratio(wins + draws / 2, self._positives * self._negatives)

    def average_precision(self) -> np.ndarray:
        """The mean, over positives, of the precision at each one's risk: steps, not trapezoids."""
        found = self._positives[:, None] - running_total(self._positive_weights).take(self._first_tied, 1)
        flagged = found + self._negatives[:, None] - self._negatives_below
        total = np.vecdot(self._positive_weights, found / np.maximum(flagged, 1))
        return ratio(total, self._positives * (self._negatives > 0))


def running_total(weights: np.ndarray) -> np.ndarray:
    """Column j holds the sum of the first j weights."""
    totals = np.zeros((len(weights), weights.shape[1] + 1))
    np.cumsum(weights, axis=1, out=totals[:, 1:])
    return totals


def _operating_points(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct risk from the highest down, with the true and false positives at that threshold."""
    if sample.rarer_outcome == 0:
        raise UndefinedError(ONE_OUTCOME)
    thresholds, first = np.unique(sample.risks, return_index=True)
    true = np.cumsum(sample.labels[::-1])[::-1][first]
    return thresholds[::-1], true[::-1], (sample.n - first - true)[::-1]


def roc_curve(sample: Sample) -> Curve:
    """Sensitivity against 1 − specificity."""
    _, true, false = _operating_points(sample)
    return Curve(np.append(0, false / false[-1]), np.append(0, true / true[-1]))


def precision_recall_curve(sample: Sample) -> Curve:
    """Precision against recall. Each precision holds back to the previous recall."""
    _, true, false = _operating_points(sample)
    precision = true / (true + false)
    return Curve(np.append(0, true / true[-1]), np.append(precision[0], precision))


def youden_threshold(sample: Sample) -> float:
    """The observed risk that maximises sensitivity + specificity; among equals, the most sensitive."""
    thresholds, true, false = _operating_points(sample)
    # Scaled to whole numbers, so that rounding cannot break a tie.
    scaled_j = true * false[-1] - false * true[-1]
    return float(thresholds[scaled_j == scaled_j.max()].min())


def concordance(grades: np.ndarray, scores: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The share of pairs of different grade in which the higher grade scores higher, ties counting half.

    That is (Somers' D + 1) / 2, the AUROC's counterpart for more than two grades. The result maps bootstrap
    weights (resamples, cases) to (resamples,).

    Two grades first differ in one bit of their ranks, so a pass for each bit meets every pair once, as one
    group's upper half against its lower half. A fine scale then costs little more than a coarse one.
    """
    ranks, places = (np.unique(values, return_inverse=True)[1] for values in (grades, scores))
    passes = []
    for bit in range(int(ranks.max()).bit_length()):
        group = (ranks >> (bit + 1)) * len(ranks)
        keys, is_upper = group + places, (ranks >> bit) % 2 == 1
        lower, upper = np.flatnonzero(~is_upper), np.flatnonzero(is_upper)
        lower = lower[keys[lower].argsort()]
        edges = [group[upper], keys[upper], keys[upper] + 1, group[upper] + len(ranks)]
        passes.append((lower, upper, keys[lower].searchsorted(edges)))

    def statistic(weights: np.ndarray) -> np.ndarray:
        wins, pairs = np.zeros((2, len(weights)))
        for lower, upper, edges in passes:
            running = running_total(weights[:, lower])
            start, below, through, end = (running[:, edge] for edge in edges)
            wins += (weights[:, upper] * ((below + through) / 2 - start)).sum(axis=1)
            pairs += (weights[:, upper] * (end - start)).sum(axis=1)
        return ratio(wins, pairs)

    return statistic
