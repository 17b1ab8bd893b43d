"""Logistic regression, for one sample or for many resamples at once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from milcore.stats.estimate import UndefinedError
from milcore.stats.sample import Sample

MOST_STEPS = 60
_MOST_FIRTH_ROUNDS = 500
SETTLED = 1e-5
"""Newton's method converges quadratically: after a step this small, about its square remains."""
NO_CONVERGENCE = "The fit does not converge: the risks all but separate the two outcomes."


def solve(
    design: np.ndarray,
    counts: np.ndarray,
    event_sums: np.ndarray,
    *,
    start: np.ndarray,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Newton's method for Xᵀ(counts × expit(Xβ + offset)) = event_sums. NaN where it does not converge.

    design (points, terms); counts (resamples, points); event_sums and the result (resamples, terms).
    """
    terms = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    solution = np.full(event_sums.shape, np.nan)
    pending = np.arange(len(counts))
    beta = np.tile(start, (len(counts), 1))
    for _ in range(MOST_STEPS):
        eta = beta @ design.T + offset
        fitted = expit(eta)
        expected = counts * fitted
        information = ((expected * (1 - fitted)) @ products).reshape(-1, terms, terms)
        # The tiny ridge keeps one singular resample from failing them all. It cannot move a solution.
        information += np.eye(terms) * 1e-13 * (1 + np.abs(information).max(axis=(1, 2), keepdims=True))
        step = np.linalg.solve(information, (event_sums - expected @ design)[..., None])[..., 0]
        shift = step @ design.T
        reach = np.abs(shift).max(axis=1)
        beta = beta + step * _step_lengths(eta, shift, reach, counts, np.vecdot(event_sums, step))[:, None]
        settled = reach < SETTLED
        solution[pending[settled]] = beta[settled]
        pending, beta, counts, event_sums = (part[~settled] for part in (pending, beta, counts, event_sums))
        if len(pending) == 0:
            break
    return solution


def _step_lengths(
    eta: np.ndarray, shift: np.ndarray, reach: np.ndarray, counts: np.ndarray, event_gain: np.ndarray
) -> np.ndarray:
    """Halve each step until the likelihood rises. One that moves no logit by over 1.5 always raises it."""
    lengths = np.ones(len(eta))
    doubtful = np.flatnonzero(np.isfinite(reach) & (reach > 1.5))
    while len(doubtful):
        before, length = eta[doubtful], lengths[doubtful]
        growth = np.logaddexp(0, before + length[:, None] * shift[doubtful]) - np.logaddexp(0, before)
        doubtful = doubtful[length * event_gain[doubtful] < np.vecdot(counts[doubtful], growth)]
        lengths[doubtful] /= 2
        doubtful = doubtful[lengths[doubtful] * reach[doubtful] > 1.5]
    return lengths


@dataclass(frozen=True, eq=False)
class LogisticFit:
    coefficients: np.ndarray
    covariance: np.ndarray

    def predict(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear predictor and its standard error."""
        return design @ self.coefficients, np.sqrt(np.vecdot(design @ self.covariance, design).clip(0))


def fit(
    sample: Sample, design: np.ndarray, *, offset: np.ndarray | float = 0.0, sandwich: bool = False
) -> LogisticFit:
    """Maximise the likelihood.

    The covariance is R's `glm`'s. It is the sandwich by patient on request, or if patients own several bags.
    """
    start = np.zeros(design.shape[1])
    (beta,) = solve(design, sample.once, (sample.labels @ design)[None], start=start, offset=offset)
    if np.isnan(beta).any():
        raise UndefinedError(NO_CONVERGENCE)
    covariance, influences = _spread(sample, design, expit(design @ beta + offset))
    patients = sample.patient_count
    if patients > 1 and (sandwich or patients < sample.n):
        summed = _by_patient(sample, influences)
        covariance = summed.T @ summed * patients / (patients - 1)
    return LogisticFit(beta, covariance)


def fit_firth(sample: Sample, design: np.ndarray) -> LogisticFit:
    """Maximise Firth's penalised likelihood, which is finite under separation and less biased in few cases.

    It is the plain fit with each bag's leverage added to it, half as an event and half as none. Where
    patients own several bags, the penalty grows with their number, so that repeats cannot outweigh it. Many
    terms leave residuals too small for a sandwich, so the errors then grow by the design effect instead: the
    ratio of the sandwich by patient to that by bag.
    """
    beta = np.zeros(design.shape[1])
    for _ in range(_MOST_FIRTH_ROUNDS):
        fitted, previous = expit(design @ beta), beta
        leverages = (np.linalg.qr(design * np.sqrt(fitted * (1 - fitted))[:, None]).Q ** 2).sum(axis=1)
        leverages *= sample.n / sample.patient_count
        event_sums = (sample.labels + leverages / 2) @ design
        (beta,) = solve(design, sample.once + leverages, event_sums[None], start=previous)
        if np.isnan(beta).any():
            break
        if np.abs(design @ (beta - previous)).max() < SETTLED:
            covariance, influences = _spread(sample, design, expit(design @ beta))
            by_patient = np.linalg.norm(_by_patient(sample, influences), axis=0)
            widening = np.maximum(by_patient / np.linalg.norm(influences, axis=0), 1)
            return LogisticFit(beta, covariance * np.outer(widening, widening))
    raise UndefinedError(NO_CONVERGENCE)


def centre(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the columns' means, the columns less those with 0 for NaN, and which of them vary."""
    means = np.nansum(terms, axis=0) / np.isfinite(terms).sum(axis=0).clip(1)
    centred = np.nan_to_num(terms - means)
    return means, centred, centred.std(axis=0) > 1e-12 * np.abs(means)


def _spread(sample: Sample, design: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverse of the information, and each bag's influence on the coefficients (bags, terms)."""
    covariance = np.linalg.pinv((design.T * fitted * (1 - fitted)) @ design, hermitian=True)
    return covariance, design @ covariance * (sample.labels - fitted)[:, None]


def _by_patient(sample: Sample, per_bag: np.ndarray) -> np.ndarray:
    sums = np.zeros((sample.patient_count, per_bag.shape[1]))
    np.add.at(sums, sample.patients, per_bag)
    return sums
