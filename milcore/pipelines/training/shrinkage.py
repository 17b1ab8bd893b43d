"""How confident a model may be, as a question apart from how it ranks.

A ridge penalty alone sets both. On a few dozen patients it must then be so strong, to keep the risks modest,
that it spoils the ranking too. So each penalty is judged after its held-out logits have been shrunk.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, logit, xlogy

_SMALLEST_RISK = 1e-12
_LEAST_LOG_FACTOR, _PRECISION = -8.0, 1e-3
# The factor that is used lies one standard error under the best at this many bags, and further with fewer.
_BAGS_AT_ONE_ERROR = 100


@dataclass(frozen=True)
class Shrinkage:
    """Draws logits towards that of the prevalence, by a factor of at most 1.

    The factor's log has a standard normal prior, so that noise neither flattens the risks nor inverts them.
    """

    logits: np.ndarray
    """Held out: `sizes` of them for each bag, whose risk is the mean of their probabilities."""
    sizes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @cached_property
    def pivot(self) -> float:
        """The logit that stays where it is."""
        prevalence = (self.weights @ self.labels + 0.5) / (self.weights.sum() + 1)
        return float(logit(prevalence))

    @property
    def cost(self) -> float:
        """The cross-entropy under the best factor, plus minus the log of its prior."""
        return self._best[1]

    @cached_property
    def factor(self) -> float:
        """The smallest that fits about as well as the best. Inner folds flatter a small cohort, whose
        patients share their scanner and its shortcuts, and too much confidence costs more than too little."""
        best, cost = self._best
        allowed = cost + _BAGS_AT_ONE_ERROR / len(self.labels) / 2
        if self._cost(_LEAST_LOG_FACTOR) <= allowed:
            return float(np.exp(_LEAST_LOG_FACTOR))
        return float(
            np.exp(brentq(lambda log_factor: self._cost(log_factor) - allowed, _LEAST_LOG_FACTOR, best))
        )

    @cached_property
    def _best(self) -> tuple[float, float]:
        if self._cost(0) <= self._cost(-_PRECISION):
            return 0, self._cost(0)
        found = minimize_scalar(self._cost, bounds=(_LEAST_LOG_FACTOR / 2, 0), options={"xatol": _PRECISION})
        return float(found.x), float(found.fun)

    def _cost(self, log_factor: float) -> float:
        shrunk = self.pivot + np.exp(log_factor) * (self.logits - self.pivot)
        risks = np.add.reduceat(expit(shrunk), np.cumsum(self.sizes) - self.sizes) / self.sizes
        risks = risks.clip(_SMALLEST_RISK, 1 - _SMALLEST_RISK)
        entropy = -xlogy(self.labels, risks) - xlogy(1 - self.labels, 1 - risks)
        return float(self.weights @ entropy) + log_factor**2 / 2
