"""Outcomes and risks, checked once at the door and sorted by risk."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from milcore.errors import MilcoreError

CLIP = 1e-8
ONE_OUTCOME = "Every case has the same outcome."
CONSTANT_RISKS = "Every case has the same risk."
SEPARATION = "The risks separate the two outcomes completely, so the fit has no finite solution."


def clipped_logit(risks: ArrayLike) -> np.ndarray:
    return logit(np.clip(np.asarray(risks, dtype=float), CLIP, 1 - CLIP))


@dataclass(frozen=True, eq=False)
class Sample:
    """One value per bag in each array, in ascending order of risk."""

    labels: np.ndarray
    risks: np.ndarray
    patients: np.ndarray
    """Numbered from 0 in the order of their names, so that samples of the same patients resample alike."""
    thresholds: np.ndarray
    rows: np.ndarray
    """Where each bag stood in the input."""
    resampled: dict[Hashable, np.ndarray] = field(default_factory=dict, init=False, repr=False)
    """Each measure's values in the bootstrap, kept because intervals and paired differences share them."""

    @classmethod
    def of(
        cls,
        labels: ArrayLike,
        risks: ArrayLike,
        *,
        patients: ArrayLike | None = None,
        threshold: ArrayLike = 0.5,
    ) -> "Sample":
        """Check and sort. Without `patients` each bag is one. `threshold` is a number, or one per bag."""
        y, p = np.asarray(labels, dtype=float), np.asarray(risks, dtype=float)
        _check(y, p)
        codes = np.arange(len(y)) if patients is None else np.unique(patients, return_inverse=True)[1]
        thresholds = np.broadcast_to(np.asarray(threshold, dtype=float), y.shape)
        if not np.all((thresholds >= 0) & (thresholds <= 1)):
            raise MilcoreError("A threshold must lie between 0 and 1. For 10%, give 0.1.")
        rows = np.argsort(p, kind="stable")
        return cls(y[rows], p[rows], codes[rows], thresholds[rows], rows)

    def part(self, chosen: np.ndarray) -> "Sample":
        """The bags that a mask in this sample's order keeps, as if they alone had been the input."""
        patients = np.unique(self.patients[chosen], return_inverse=True)[1]
        rows = np.unique(self.rows[chosen], return_inverse=True)[1]
        return Sample(self.labels[chosen], self.risks[chosen], patients, self.thresholds[chosen], rows)

    @property
    def n(self) -> int:
        return len(self.labels)

    @property
    def events(self) -> int:
        return len(self.positives)

    @property
    def rarer_outcome(self) -> int:
        """The count that limits what the sample can show."""
        return min(self.events, self.n - self.events)

    @property
    def patient_count(self) -> int:
        return int(self.patients.max()) + 1

    @cached_property
    def positives(self) -> np.ndarray:
        return np.flatnonzero(self.labels == 1)

    @cached_property
    def negatives(self) -> np.ndarray:
        return np.flatnonzero(self.labels == 0)

    @cached_property
    def logits(self) -> np.ndarray:
        return clipped_logit(self.risks)

    @cached_property
    def log_losses(self) -> np.ndarray:
        risks = np.clip(self.risks, 2.0**-52, 1 - 2.0**-52)
        return -np.log(np.where(self.labels == 1, risks, 1 - risks))

    @cached_property
    def standings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each positive bag, the negatives below its risk, those up to it, and the positives below it."""
        events, others = self.risks[self.positives], self.risks[self.negatives]
        return others.searchsorted(events), others.searchsorted(events, "right"), events.searchsorted(events)

    @property
    def risk_grid(self) -> np.ndarray:
        """Risks at which to draw a curve. It is never drawn beyond the data."""
        return np.linspace(self.risks[0], self.risks[-1], 80)

    @property
    def once(self) -> np.ndarray:
        """The count weights of the sample itself, shape (1, bags)."""
        return np.ones((1, self.n))

    def overlaps(self, weights: np.ndarray) -> np.ndarray:
        """For each resample, whether the outcomes' logits overlap: only then is a slope finite."""
        if self.rarer_outcome == 0:
            return np.zeros(len(weights), dtype=bool)
        drawn = weights > 0
        low_positive, high_positive = _span(self.logits[self.positives], drawn[:, self.positives])
        low_negative, high_negative = _span(self.logits[self.negatives], drawn[:, self.negatives])
        return (low_positive < high_negative) & (low_negative < high_positive)

    @cached_property
    def why_no_slope(self) -> str | None:
        if self.rarer_outcome == 0:
            return ONE_OUTCOME
        if self.logits[0] == self.logits[-1]:
            return CONSTANT_RISKS
        return None if self.overlaps(self.once)[0] else SEPARATION

    @cached_property
    def clipping_note(self) -> str | None:
        clipped = int(np.sum((self.risks < CLIP) | (self.risks > 1 - CLIP)))
        if clipped == 0:
            return None
        return (
            f"{clipped} of the risks are 0 or 1, or within 1e-8 of it. They are clipped before taking "
            "logarithms, and can dominate the slope, the intercepts and the log loss."
        )


def _span(ascending: np.ndarray, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest value drawn in each resample; NaN where none was."""
    lowest, highest = ascending[drawn.argmax(axis=1)], ascending[::-1][drawn[:, ::-1].argmax(axis=1)]
    missing = np.where(drawn.any(axis=1), 0, np.nan)
    return lowest + missing, highest + missing


def _check(labels: np.ndarray, risks: np.ndarray) -> None:
    if labels.ndim != 1 or labels.shape != risks.shape:
        raise MilcoreError("Give one label and one risk for each case.")
    if len(labels) == 0:
        raise MilcoreError("There are no cases to analyse. Widen the selection.")
    if not np.all((labels == 0) | (labels == 1)):
        raise MilcoreError("Labels must be 0 or 1.")
    if not np.all(np.isfinite(risks)):
        raise MilcoreError("Some risks are missing or infinite. Remove those cases or fill them in.")
    if risks.min() < 0:
        raise MilcoreError(
            "Some risks are negative. If they are logits, convert them with 1 / (1 + exp(−x))."
        )
    if risks.max() > 1:
        raise MilcoreError("Some risks exceed 1. If they are percentages, divide them by 100.")
