"""Ridge logistic regression, and the inner folds by which the `fast` recipe makes every choice."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import softmax
from torch import Tensor

from milcore.mil.splits import patient_folds
from milcore.parallel import one_blas_thread
from milcore.stats.multinomial import even_basis

_SMALLEST_RISK = 1e-12
_LEAST_LOG_FACTOR, _MOST_LOG_FACTOR, _PRECISION = -8.0, 0.7, 1e-3
# A factor over 1 must pass a likelihood-ratio test at 5%.
_CLEAR_GAIN = 3.84 / 2
# The factor that is used lies one standard error under the best at this many bags, and further with fewer.
_BAGS_AT_ONE_ERROR = 100
# scikit-learn's C, from the strongest penalty to the weakest, for rows of about unit length.
PRIOR_VARIANCES = 2.0 ** np.arange(-1, 14)
# The prior of its base-2 log. A large cohort overrules it; a small one cannot tell penalties apart.
_USUAL_LOG_VARIANCE, _LOG_VARIANCE_SD = 3, 2
_WORSE_STEPS_TO_STOP = 2
_FOLDS = 5
_TOLERANCE, _MOST_STEPS = 1e-5, 500


@dataclass(frozen=True)
class Shrinkage:
    """Draws logits towards that of the prevalence, or away from it where that is clearly right.

    A ridge penalty alone sets both the ranking and the confidence. On a few dozen patients it must be so
    strong, to keep the risks modest, that it spoils the ranking. So each penalty is judged after shrinking.
    The factor's log has a standard normal prior, so that noise neither flattens the risks nor inverts them.
    """

    logits: np.ndarray
    """Held out, (rows, classes - 1): `sizes` rows for each bag, whose risk is their mean probability."""
    sizes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @cached_property
    def pivot(self) -> np.ndarray:
        """The logits that stay where they are."""
        counts = np.bincount(self.labels, self.weights, minlength=self.logits.shape[1] + 1) + 0.5
        return np.log(counts[1:] / counts[0])

    @property
    def cost(self) -> float:
        """The cross-entropy under the best factor up to 1, plus minus the log of its prior."""
        return self._best[1]

    @cached_property
    def factor(self) -> float:
        """The smallest factor that fits about as well as the best. Inner folds flatter a small cohort, whose
        patients share their scanner and its shortcuts, and too much confidence costs more than too little."""
        best, cost = self._best
        if best == 0 and (sharper := self._least(0, _MOST_LOG_FACTOR))[1] < cost - _CLEAR_GAIN:
            best, cost = sharper
        allowed = cost + _BAGS_AT_ONE_ERROR / len(self.labels) / 2
        if self._cost(_LEAST_LOG_FACTOR) <= allowed:
            return float(np.exp(_LEAST_LOG_FACTOR))
        least = brentq(lambda log_factor: self._cost(log_factor) - allowed, _LEAST_LOG_FACTOR, best)
        return float(np.exp(least))

    @cached_property
    def _best(self) -> tuple[float, float]:
        if self._cost(0) <= self._cost(-_PRECISION):
            return 0, self._cost(0)
        return self._least(_LEAST_LOG_FACTOR / 2, 0)

    def _least(self, low: float, high: float) -> tuple[float, float]:
        found = minimize_scalar(self._cost, bounds=(low, high), options={"xatol": _PRECISION})
        return float(found.x), float(found.fun)

    def _cost(self, log_factor: float) -> float:
        shrunk = self.pivot + np.exp(log_factor) * (self.logits - self.pivot)
        own = np.exp((self._targets * shrunk).sum(1) - _log_total(shrunk, axis=1))
        risks = np.add.reduceat(own, np.cumsum(self.sizes) - self.sizes) / self.sizes
        return float(self.weights @ -np.log(risks.clip(_SMALLEST_RISK))) + log_factor**2 / 2

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.eye(self.logits.shape[1] + 1)[np.repeat(self.labels, self.sizes), 1:]


@dataclass(frozen=True)
class Candidate:
    prior_variance: float
    models: np.ndarray
    """(`InnerFolds.subsets`, classes - 1, axes + 1), in the `InnerFolds.basis`. The intercept is last."""
    shrinkage: Shrinkage
    strength: float = 0
    """For attention: how much a unit of an instance's evidence adds to its score."""
    presence_power: float = 0
    """For attention: how much the log of an instance's presence adds to its score."""
    attention: Sequence[dict[str, Tensor]] = ()
    """For attention: the state of each model's `AttentionNetwork`."""

    @property
    def cost(self) -> float:
        oddness = (np.log2(self.prior_variance) - _USUAL_LOG_VARIANCE) / _LOG_VARIANCE_SD
        return self.shrinkage.cost + oddness**2 / 2


@dataclass(frozen=True)
class InnerFolds:
    """Cross-validation inside a training fold."""

    labels: np.ndarray
    weights: np.ndarray
    subsets: np.ndarray
    """(models, bags): which bags each inner model trains on. The last model, on all of them, is kept."""

    @classmethod
    def of(cls, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray, seed: int) -> Self:
        inner = patient_folds(labels, patients, _FOLDS, seed)
        usable = [inner != fold for fold in np.unique(inner) if set(labels[inner != fold]) == set(labels)]
        return cls(labels, weights, np.stack([*usable, np.ones(len(labels), dtype=bool)]))

    @cached_property
    def targets(self) -> np.ndarray:
        """(bags, classes - 1): 1 for each bag's own class, unless that is the first."""
        return np.eye(self.labels.max() + 1)[self.labels, 1:]

    @cached_property
    def basis(self) -> np.ndarray:
        return even_basis(self.labels.max())

    @property
    def judged(self) -> np.ndarray:
        """(bags,): whether some inner model was trained without the bag."""
        return np.asarray(~self.subsets.all(0))

    def held_out(self, values: np.ndarray, sizes: np.ndarray | int = 1) -> np.ndarray:
        """(models, rows, ...) to (rows, ...), each from the model that never saw its bag of `sizes` rows."""
        return values[np.repeat(self.subsets.argmin(0), sizes), np.arange(values.shape[1])]

    def shrinkage(self, logits: np.ndarray, sizes: np.ndarray | int = 1) -> Shrinkage:
        sizes = np.broadcast_to(sizes, self.labels.shape)
        return Shrinkage(self.held_out(logits, sizes), sizes, self.labels, self.weights * self.judged)


def followed(path: Iterable[Candidate]) -> list[Candidate]:
    """Take ever weaker penalties, until they have stopped helping."""
    seen: list[Candidate] = []
    for candidate in path:
        seen.append(candidate)
        if len(seen) - 1 - np.argmin([earlier.cost for earlier in seen]) >= _WORSE_STEPS_TO_STOP:
            break
    return seen


class Regressions:
    """The inner models. Each minimises Σ weight × cross-entropy + |coefficients|² / (2 × prior variance).

    That is scikit-learn's model, with the prior variance as its C, or as twice its C for over two classes.
    Two things make this one faster: a pass over the rows serves every model, and each coefficient is scaled
    by its curvature, without which L-BFGS needs hundreds of steps on axes of very unequal variance.
    """

    def __init__(self, points: np.ndarray, sizes: np.ndarray, folds: InnerFolds) -> None:
        """`points` is (rows, axes), with `sizes` rows for each bag. Every bag counts once."""
        self._folds, self._sizes = folds, sizes
        self._design = np.column_stack([points, np.ones(len(points))])
        self._squares = np.square(self._design, dtype=np.float32)
        self._targets = np.repeat(folds.targets, sizes, axis=0).T
        self._weights = np.repeat(folds.subsets * folds.weights / sizes, sizes, axis=1)

    def fit(self) -> Candidate:
        """Average the penalties' models by how well each did. Picking one would swing from fold to fold."""
        path = followed(self._path())
        shares = softmax([-candidate.cost for candidate in path])
        models = np.tensordot(shares, [candidate.models for candidate in path], 1)
        return self._judged(path[shares.argmax()].prior_variance, models)

    def _path(self) -> Iterator[Candidate]:
        models = np.zeros((len(self._weights), len(self._targets), self._design.shape[1]))
        for variance in PRIOR_VARIANCES:
            models = self._solve(variance, start=models)
            yield self._judged(variance, models)

    def _judged(self, variance: float, models: np.ndarray) -> Candidate:
        return Candidate(variance, models, self._folds.shrinkage(self._logits(models).mT, self._sizes))

    def _logits(self, models: np.ndarray) -> np.ndarray:
        """(models, classes - 1, rows)"""
        return _times(self._folds.basis @ models, self._design.T)

    def _solve(self, prior_variance: float, start: np.ndarray) -> np.ndarray:
        basis, weights = self._folds.basis, self._weights[:, None]
        precision = np.append(np.full(start.shape[2] - 1, 1 / prior_variance), 0)
        logits = self._logits(start)
        risks = np.exp(logits - _log_total(logits, axis=1)[:, None])
        spread = weights * (basis**2 @ risks - (basis @ risks) ** 2).clip(0)
        scale = (_times(spread.astype(np.float32), self._squares) + precision) ** -0.5

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(scale.shape) * scale
            logits = self._logits(coefficients)
            total = _log_total(logits, axis=1)
            entropy = total - (self._targets * logits).sum(1)
            loss = (self._weights * entropy).sum() + (precision * coefficients**2).sum() / 2
            residuals = weights * (np.exp(logits - total[:, None]) - self._targets)
            return loss, (
                (basis @ _times(residuals, self._design) + precision * coefficients) * scale
            ).ravel()

        return minimise(loss_and_gradient, (start / scale).ravel(), _TOLERANCE).reshape(scale.shape) * scale


def _times(stacked: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply a stack of matrices by one, in a single pass over that."""
    return (stacked.reshape(-1, len(matrix)) @ matrix).reshape(*stacked.shape[:-1], -1)


def _log_total(logits: np.ndarray, axis: int) -> np.ndarray:
    """The log of the softmax's denominator, in which the first class adds 1."""
    top = logits.max(axis, keepdims=True, initial=0)
    return (top + np.log(np.exp(-top) + np.exp(logits - top).sum(axis, keepdims=True))).squeeze(axis)


def minimise(
    loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, tolerance: float
) -> np.ndarray:
    """Run L-BFGS until no entry of the gradient exceeds the tolerance."""
    options = {"gtol": tolerance, "ftol": 0, "maxiter": _MOST_STEPS}
    with one_blas_thread():
        return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
