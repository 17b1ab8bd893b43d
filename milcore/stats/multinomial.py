"""Multinomial logistic regression, of which two classes are a case. Logits are against the first class."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from milcore.stats.estimate import UndefinedError
from milcore.stats.sample import CLIP

_MOST_STEPS = 100


def class_risks(logits: np.ndarray) -> np.ndarray:
    """(..., classes - 1) to (..., classes)."""
    return softmax(np.insert(logits.astype(float), 0, 0, axis=-1), axis=-1)


def class_logits(risks: ArrayLike) -> np.ndarray:
    """(..., classes) to (..., classes - 1), from risks that are clipped so that no logit is infinite."""
    logs = np.log(np.clip(np.asarray(risks, dtype=float), CLIP, 1 - CLIP))
    return logs[..., 1:] - logs[..., :1]


def even_basis(logits: int) -> np.ndarray:
    """A symmetric map from the coefficients that are fitted to the logits' own. For two classes it is 1.

    A plain penalty on the fitted ones treats all classes alike, whichever is first.
    """
    return (np.eye(logits) + (np.sqrt(logits + 1) - 1) / logits) / np.sqrt(2)


def cross_entropy(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(cases,), from logits (cases, classes - 1) and each case's class by its place."""
    every = np.insert(logits, 0, 0, axis=1)
    return np.logaddexp.reduce(every, axis=1) - every[np.arange(len(classes)), classes]


def solve(
    design: np.ndarray, classes: np.ndarray, offset: np.ndarray, precision: np.ndarray, *, start: np.ndarray
) -> np.ndarray:
    """Minimise Σ cross-entropy + Σ precision × coefficient² / 2 by Newton's method.

    The logits are design @ coefficients + offset, with design (cases, classes - 1, coefficients). So classes
    may share a coefficient, and each has its own penalty: scikit-learn allows neither.
    """

    def loss(beta: np.ndarray) -> float:
        return cross_entropy(design @ beta + offset, classes).sum() + precision @ beta**2 / 2

    observed, flat = np.eye(design.shape[1] + 1)[classes, 1:], design.reshape(-1, len(start))
    beta = start
    for _ in range(_MOST_STEPS):
        risks = class_risks(design @ beta + offset)[:, 1:, None]
        spread = risks * (design - (risks * design).sum(axis=1, keepdims=True)) + 1e-12 * design
        curvature = spread.reshape(flat.shape).T @ flat + np.diag(precision)
        step = np.linalg.solve(curvature, (observed - risks[..., 0]).ravel() @ flat - precision * beta)
        while np.abs(step).max() > 0.1 and loss(beta + step) > loss(beta):
            step /= 2
        beta = beta + step
        if np.abs(step).max() < 1e-6:
            break
    return beta


def maximum_likelihood(design: np.ndarray, classes: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Solve with no penalty, and refuse where there is no one finite solution."""
    zeros = np.zeros(design.shape[2])
    if np.linalg.matrix_rank(design.reshape(-1, len(zeros)), tol=1e-6) < len(zeros):
        raise UndefinedError("Every case has the same risks.")
    beta = solve(design, classes, offset, zeros, start=zeros)
    # Under separation the fit would go on for ever, so a second run moves it.
    if not np.allclose(solve(design, classes, offset, zeros, start=beta), beta, rtol=0, atol=1e-5):
        raise UndefinedError("The fit does not converge: the risks all but separate the classes.")
    return beta
