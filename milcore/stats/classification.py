"""Decisions at a threshold: the confusion matrix and net benefit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from milcore.stats.added_value import benefits
from milcore.stats.bootstrap import percentile_band, replicate
from milcore.stats.estimate import Curve
from milcore.stats.sample import Sample


def is_positive(risks: ArrayLike, threshold: ArrayLike) -> np.ndarray:
    """Risk ≥ threshold, forgiving the last bits: a generated grid holds 0.15000000000000002 for 0.15."""
    return np.asarray(risks, dtype=float) >= np.asarray(threshold, dtype=float) * (1 - 1e-14)


@dataclass(frozen=True, eq=False)
class Confusion:
    """One count per resample in each cell."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray


def confusion(sample: Sample, weights: np.ndarray) -> Confusion:
    called, event = is_positive(sample.risks, sample.thresholds), sample.labels == 1
    cells = np.array([called & event, called & ~event, ~called & event, ~called & ~event], dtype=float)
    return Confusion(*(cells @ weights.T))


@dataclass(frozen=True)
class DecisionCurve:
    """Net benefit = TP/n − FP/n × t/(1 − t). Treating no one has a net benefit of 0."""

    model: Curve
    treat_all: Curve
    gain: Curve
    """The model's net benefit over the better of treating all and treating none."""


def decision_curve(sample: Sample, thresholds: ArrayLike, *, resamples: int) -> DecisionCurve:
    """Compute the net benefit at each threshold but 1, whose odds are infinite."""
    grid = np.asarray(thresholds, dtype=float)
    grid = grid[grid < 1]
    labels = sample.labels[:, None]
    if_model_decides = benefits(labels, is_positive(sample.risks[:, None], grid), grid)

    def curves(weights: np.ndarray) -> np.ndarray:
        n = weights.sum(axis=1, keepdims=True)
        prevalence = weights @ labels / n
        model, treat_all = weights @ if_model_decides / n, (prevalence - grid) / (1 - grid)
        return np.stack([model, treat_all, model - np.maximum(treat_all, 0)], axis=1)

    estimates, replicates = curves(sample.once)[0], replicate(sample, curves, resamples=resamples)
    return DecisionCurve(*(percentile_band(grid, estimates[k], replicates[:, k]) for k in range(3)))
