"""Cross-validation inside a training fold, by which the `fast` recipe makes every choice."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from milcore.mil.splits import patient_folds
from milcore.pipelines.training.shrinkage import Shrinkage

# scikit-learn's C, from the strongest penalty to the weakest, for rows of about unit length.
PRIOR_VARIANCES = 2.0 ** np.arange(-1, 14)
# The prior of its base-2 log. A large cohort overrules it; a small one cannot tell penalties apart.
_USUAL_LOG_VARIANCE, _LOG_VARIANCE_SD = 3, 2
_WORSE_STEPS_TO_STOP = 2
_FOLDS = 5


@dataclass(frozen=True)
class Candidate:
    prior_variance: float
    models: np.ndarray
    """Coefficients and then the intercept, in a row for each of `InnerFolds.subsets`."""
    shrinkage: Shrinkage
    strength: float = 0
    """For attention: how much a unit of an instance's evidence adds to its score."""

    @property
    def cost(self) -> float:
        oddness = (np.log2(self.prior_variance) - _USUAL_LOG_VARIANCE) / _LOG_VARIANCE_SD
        return self.shrinkage.cost + oddness**2 / 2


@dataclass(frozen=True)
class InnerFolds:
    labels: np.ndarray
    weights: np.ndarray
    subsets: np.ndarray
    """(models, bags): which bags each inner model trains on. The last model, on all of them, is kept."""

    @classmethod
    def of(cls, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray, seed: int) -> Self:
        inner = patient_folds(labels, patients, _FOLDS, seed)
        usable = [inner != fold for fold in np.unique(inner) if len(set(labels[inner != fold])) == 2]
        return cls(labels, weights, np.stack([*usable, np.ones(len(labels), dtype=bool)]))

    @property
    def judged(self) -> np.ndarray:
        """(bags,): whether some inner model was trained without the bag."""
        return np.asarray(~self.subsets.all(0))

    def held_out(self, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(models, rows) to (rows,), for `sizes` rows a bag: each from the model that never saw its bag."""
        return values[np.repeat(self.subsets.argmin(0), sizes), np.arange(sizes.sum())]

    def shrinkage(self, logits: np.ndarray, sizes: np.ndarray) -> Shrinkage:
        return Shrinkage(self.held_out(logits, sizes), sizes, self.labels, self.weights * self.judged)


def followed(path: Iterable[Candidate]) -> list[Candidate]:
    """Ever weaker penalties, until they have stopped helping."""
    seen: list[Candidate] = []
    for candidate in path:
        seen.append(candidate)
        if len(seen) - 1 - np.argmin([each.cost for each in seen]) >= _WORSE_STEPS_TO_STOP:
            break
    return seen


def averaged(candidates: list[Candidate]) -> np.ndarray:
    """Their models, each weighted by how well it did. Picking the best would swing from fold to fold."""
    return np.tensordot(softmax([-each.cost for each in candidates]), [each.models for each in candidates], 1)
