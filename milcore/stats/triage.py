"""Triage by two thresholds: cases are ruled out, referred or ruled in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from milcore.stats.classification import is_positive

Zone = Literal["rule-out", "refer", "rule-in"]
ZONE_TITLES: dict[Zone, str] = {"rule-out": "Rule out", "refer": "Refer", "rule-in": "Rule in"}
ZONES = tuple(ZONE_TITLES)


@dataclass(frozen=True)
class Thresholds:
    """Either may be absent, and then its zone is empty."""

    rule_out: float | None = None
    """A risk below it is ruled out."""
    rule_in: float | None = None
    """A risk at or above it is ruled in."""

    @property
    def given(self) -> list[float]:
        return [value for value in (self.rule_out, self.rule_in) if value is not None]

    @property
    def lowest(self) -> float:
        """Where a call of two classes is made: whatever is not ruled out is positive."""
        return min(self.given)

    @property
    def cross(self) -> bool:
        """Whether some risks meet both rules, as when one threshold would reach both targets."""
        return self.given != sorted(self.given)

    def mapped(self, change: Callable[[float], float]) -> "Thresholds":
        return Thresholds(*(None if old is None else change(old) for old in (self.rule_out, self.rule_in)))

    def verdicts(self, risks: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Say which risks each threshold, taken alone, rules out and rules in."""
        rule_in = np.inf if self.rule_in is None else self.rule_in
        return ~is_positive(risks, self.rule_out or 0), is_positive(risks, rule_in)

    def zones(self, risks: ArrayLike) -> np.ndarray:
        return zones_of(*self.verdicts(risks))

    def zone(self, risk: float) -> Zone:
        return self.zones([risk]).item()


def zones_of(ruled_out: np.ndarray, ruled_in: np.ndarray) -> np.ndarray:
    """Name each case's zone. One that meets both rules is referred, which keeps both targets."""
    return np.array(ZONES)[1 - ruled_out.astype(int) + ruled_in]


@dataclass(frozen=True)
class Targets:
    """What is asked of each threshold: a share to keep, or a risk to stand at. Neither leaves it out."""

    sensitivity: float | None = None
    specificity: float | None = None
    rule_out: float | None = None
    rule_in: float | None = None
