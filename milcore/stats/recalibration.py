"""Correcting risks after the fact, with a map that keeps their order and their sum."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # Loads `scipy.optimize`, which is slow to import, only when it is used.
from numpy.typing import ArrayLike
from scipy.special import expit

from milcore.stats import logistic, multinomial
from milcore.stats.calibration import fit_line, fit_shift
from milcore.stats.classification import is_positive
from milcore.stats.estimate import UndefinedError
from milcore.stats.sample import CLIP, ONE_OUTCOME, Sample, clipped_logit

Kind = Literal["intercept", "temperature", "logistic", "isotonic"]
KIND_TITLES: dict[Kind, str] = {
    "intercept": "Intercept update",
    "temperature": "Temperature",
    "logistic": "Logistic",
    "isotonic": "Isotonic",
}
FOLDS = 10
_REVERSES = "Higher risks do not go with more events here, so a fit would reverse them."
_HALVINGS = 50


def kinds_for(classes: int) -> dict[Kind, str]:
    """Title the kinds that keep the risks' sum at one. Isotonic curves of more than two classes would not."""
    return {kind: title for kind, title in KIND_TITLES.items() if classes == 2 or kind != "isotonic"}


@dataclass(frozen=True)
class Recalibration:
    """expit(intercept + slope × logit(risk)); or, if isotonic, straight lines from `raw` to `mended`."""

    kind: Kind
    intercept: float = 0.0
    slope: float = 1.0
    raw: tuple[float, ...] = ()
    mended: tuple[float, ...] = ()
    further_intercepts: tuple[float, ...] = ()
    """From the third class on. Each class's logit against the first has an intercept, and all have the one
    slope: a slope for every pair of classes would need far more cases, and could reverse risks."""

    @property
    def intercepts(self) -> tuple[float, ...]:
        return self.intercept, *self.further_intercepts

    @property
    def is_sound(self) -> bool:
        """Whether it maps every risk to a risk, and keeps their order."""
        if self.kind != "isotonic":
            return bool(np.isfinite([*self.intercepts, self.slope]).all() and self.slope > 0)
        rises = all((np.diff([0, *knots, 1]) >= 0).all() for knots in (self.raw, self.mended))
        return rises and len(self.raw) == len(self.mended) > 0

    def apply(self, risks: ArrayLike) -> np.ndarray:
        """Map the risks of the second of two classes."""
        if self.kind == "isotonic":
            return np.interp(np.asarray(risks, dtype=float), self.raw, self.mended)
        return expit(self.intercept + self.slope * clipped_logit(risks))

    def apply_to_classes(self, risks: np.ndarray) -> np.ndarray:
        """Map risks (..., classes)."""
        if self.further_intercepts:
            return multinomial.class_risks(self.slope * multinomial.class_logits(risks) + self.intercepts)
        second = self.apply(risks[..., 1])
        return np.stack([1 - second, second], axis=-1)

    def move(self, thresholds: ArrayLike, risks: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """Map each case's threshold on the sum of the `positive` classes, so that its call stays the same.

        With more than two classes, that depends on how its `risks` (..., classes) divide within each side.
        """
        risks, at = risks.clip(CLIP), np.asarray(thresholds, dtype=float)[..., None]
        same_side = positive[:, None] == positive
        at_threshold = risks / (risks @ same_side) * np.where(positive, at, 1 - at)
        return self.apply_to_classes(at_threshold)[..., positive].sum(axis=-1)

    def undo(self, threshold: float) -> float:
        """Find the raw threshold that divides cases as `threshold` divides their recalibrated risks."""
        low, high = 0.0, 1.0
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (low, middle) if is_positive(self.apply(middle), threshold) else (middle, high)
        return math.floor(1e9 * high) / 1e9  # Its own case stays above it, also in an address.


def fit_recalibration(sample: Sample, kind: Kind) -> Recalibration:
    if sample.rarer_outcome == 0:
        raise UndefinedError(ONE_OUTCOME)
    if kind == "isotonic":
        return _isotonic(sample)
    if kind == "intercept":
        return Recalibration(kind, intercept=float(fit_shift(sample).coefficients[0]))
    if kind == "logistic":
        intercept, slope = fit_line(sample).coefficients
    elif (sample.logits * (2 * sample.labels - 1)).min() < 0:
        intercept, slope = 0, logistic.fit(sample, sample.logits[:, None]).coefficients[0]
    else:
        raise UndefinedError(
            "No risk is on the wrong side of 50%, so the temperature has no finite solution."
        )
    if slope <= 0:
        raise UndefinedError(_REVERSES)
    return Recalibration(kind, float(intercept), float(slope))


def fit_to_classes(classes: np.ndarray, risks: np.ndarray, kind: Kind) -> Recalibration:
    """Maximise the likelihood, given each case's class by its place, and its risks (cases, classes)."""
    if (count := risks.shape[1]) == 2:
        return fit_recalibration(Sample.of(classes, risks[:, 1]), kind)
    if kind not in kinds_for(count):
        raise UndefinedError(
            f"It would not keep the sum of {count} classes' risks at one. Choose another kind."
        )
    if len(set(classes)) < (2 if kind == "temperature" else count):
        raise UndefinedError("A class has no case here, so a fit would give it no risk at all.")
    logits = multinomial.class_logits(risks)
    terms = np.dstack([np.tile(np.eye(count - 1), (len(logits), 1, 1)), logits])
    is_free = np.array([kind != "temperature"] * (count - 1) + [kind != "intercept"])
    coefficients = np.eye(count)[-1]
    coefficients[is_free] += multinomial.maximum_likelihood(terms[..., is_free], classes, logits)
    first, *further, slope = coefficients.tolist()
    if slope <= 0:
        raise UndefinedError(_REVERSES)
    return Recalibration(kind, first, slope, further_intercepts=tuple(further))


def _isotonic(sample: Sample) -> Recalibration:
    risks, starts, counts = np.unique(sample.risks, return_index=True, return_counts=True)
    shares = np.add.reduceat(sample.labels, starts) / counts
    steps = scipy.optimize.isotonic_regression(shares, weights=counts)
    corners = np.unique(np.concatenate([steps.blocks[:-1], steps.blocks[1:] - 1]))
    # No sample justifies telling a patient 0% or 100%: stop at Laplace's rule of succession.
    least = 1 / (sample.n + 2)
    mended = np.clip(steps.x[corners], least, 1 - least)
    return Recalibration("isotonic", raw=tuple(risks[corners].tolist()), mended=tuple(mended.tolist()))


def patient_folds(sample: Sample, classes: np.ndarray | None = None, *, seed: int = 0) -> np.ndarray:
    """Give each bag a fold. Patients stay whole, and `classes`, by default the labels, are dealt out evenly.

    Both `classes` and the result are in the order of the sample's input.
    """
    highest = np.zeros(sample.patient_count)
    np.maximum.at(highest, sample.patients, sample.labels if classes is None else classes[sample.rows])
    order = np.lexsort((np.random.default_rng(seed).random(len(highest)), highest))
    return (np.argsort(order) % FOLDS)[sample.patients][np.argsort(sample.rows)]
