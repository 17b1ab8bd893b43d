"""Ridge logistic regression for several weightings of the same rows, fitted together."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from milcore.parallel import one_blas_thread

_TOLERANCE, _MOST_STEPS = 1e-5, 500


class Regressions:
    """Each model minimises Σ weight × cross-entropy + |coefficients|² / (2 × prior variance).

    That is scikit-learn's model, with the prior variance as its C. Two things make this one faster: a pass
    over the rows serves every model, and each coefficient is scaled by its curvature, without which L-BFGS
    needs hundreds of steps on principal axes of very unequal variance.
    """

    def __init__(self, points: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        """points (rows, axes); labels (rows,); weights (models, rows)."""
        self._design = np.column_stack([points, np.ones(len(points))])
        self._squares = np.square(self._design, dtype=np.float32)
        self._labels, self._weights = labels, weights

    def logits(self, coefficients: np.ndarray) -> np.ndarray:
        """(models, axes + 1) to (models, rows). The last coefficient is the intercept."""
        return coefficients @ self._design.T

    def fit(self, prior_variance: float, start: np.ndarray) -> np.ndarray:
        precision = np.append(np.full(start.shape[1] - 1, 1 / prior_variance), 0)
        risks = expit(self.logits(start))
        scale = ((self._weights * risks * (1 - risks)).astype(np.float32) @ self._squares + precision) ** -0.5

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(scale.shape) * scale
            logits = self.logits(coefficients)
            entropy = np.logaddexp(0, logits) - self._labels * logits
            loss = (self._weights * entropy).sum() + (precision * coefficients**2).sum() / 2
            gradient = (
                self._weights * (expit(logits) - self._labels)
            ) @ self._design + precision * coefficients
            return loss, (gradient * scale).ravel()

        return minimise(loss_and_gradient, (start / scale).ravel(), _TOLERANCE).reshape(scale.shape) * scale


def minimise(
    loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, tolerance: float
) -> np.ndarray:
    """By L-BFGS, until no entry of the gradient exceeds the tolerance."""
    options = {"gtol": tolerance, "ftol": 0, "maxiter": _MOST_STEPS}
    with one_blas_thread():
        return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
