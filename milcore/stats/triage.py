"""Triage by two thresholds: cases are ruled out, referred or ruled in."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from milcore.errors import MilcoreError
from milcore.stats.classification import is_positive
from milcore.stats.estimate import Estimate, UndefinedError, undefined
from milcore.stats.shares import Share, mixed, posterior, share_of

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

    def zones(self, risks: ArrayLike) -> np.ndarray:
        """Name each risk's zone. One that meets both rules is referred, which keeps both targets."""
        stays_in = is_positive(risks, self.rule_out or 0)
        ruled_in = is_positive(risks, np.inf if self.rule_in is None else self.rule_in)
        return np.array(ZONES)[stays_in.astype(int) + ruled_in]

    def zone(self, risk: float) -> Zone:
        return self.zones([risk]).item()


@dataclass(frozen=True)
class Targets:
    """What is asked of each threshold: a share to keep, or a risk to stand at. Neither leaves it out."""

    sensitivity: float | None = None
    specificity: float | None = None
    rule_out: float | None = None
    rule_in: float | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not 0 < value <= 1:
                title = name if name.endswith("ity") else f"{name.replace('_', '-')} risk"
                raise MilcoreError(
                    f"The {title} is {value:g}. Give a fraction above 0, such as 0.95 for 95%."
                )
        if (self.sensitivity and self.rule_out) or (self.specificity and self.rule_in):
            raise MilcoreError("A threshold is set by a target or by a risk. Give only one of the two.")
        if Thresholds(self.rule_out, self.rule_in).cross:
            raise UndefinedError("The risk to rule out below is above the one to rule in from. Swap them.")

    @property
    def are_chosen(self) -> bool:
        """Whether the cases have a say in a threshold."""
        return bool(self.sensitivity or self.specificity)


def choose_thresholds(labels: np.ndarray, risks: np.ndarray, targets: Targets) -> Thresholds:
    """Choose the highest risk that keeps the sensitivity, and the lowest that keeps the specificity."""
    rule_out, rule_in = targets.rule_out, targets.rule_in
    if targets.sensitivity:
        rule_out = -_reaching(-risks[labels == 1], targets.sensitivity)
    if targets.specificity:
        higher = risks[~is_positive(_reaching(risks[labels == 0], targets.specificity), risks)]
        rule_in = float(higher.min()) if len(higher) else None
    return Thresholds(rule_out, rule_in)


def _reaching(values: np.ndarray, share: float) -> float:
    """Find the lowest value at or below which at least `share` of them lie."""
    if not len(values):
        raise UndefinedError(
            "Too few of these cases have each outcome to choose thresholds and test them. Select more cases, "
            "or give the thresholds as risks."
        )
    return float(np.sort(values)[is_positive(np.arange(1, len(values) + 1) / len(values), share).argmax()])


@dataclass(frozen=True)
class Achieved:
    counts: Mapping[Zone, tuple[int, int]]
    """Of the cases without the outcome, and with it."""
    shares: Mapping[Zone, Estimate]
    measures: Mapping[str, Estimate]
    """`sensitivity` and `npv` of ruling out, `specificity` and `ppv` of ruling in, and `referrals_saved`."""

    @property
    def n(self) -> int:
        return sum(map(sum, self.counts.values()))

    @property
    def events(self) -> int:
        return sum(events for _, events in self.counts.values())

    def document(self) -> dict[str, Any]:
        """Give its numbers for JSON."""
        measures = {name: asdict(estimate) for name, estimate in self.measures.items()}
        zones = {
            zone.replace("-", "_"): {
                "n": others + events,
                "events": events,
                "share": asdict(self.shares[zone]),
            }
            for zone, (others, events) in self.counts.items()
        }
        zones["rule_out"] |= {name: measures.pop(name) for name in ("sensitivity", "npv")}
        zones["rule_in"] |= {name: measures.pop(name) for name in ("specificity", "ppv")}
        return {"n": self.n, "events": self.events, **zones, **measures}


@dataclass(frozen=True, eq=False)
class Sorting:
    """Cases with their zones. Every array has one value per bag."""

    events: np.ndarray
    patients: np.ndarray
    zones: np.ndarray
    apparent: "Sorting | None" = None
    """If this one is cross-fitted: the same cases under the thresholds that were chosen on them all."""

    def part(self, chosen: np.ndarray) -> "Sorting":
        apparent = self.apparent and self.apparent.part(chosen)
        return Sorting(self.events[chosen], self.patients[chosen], self.zones[chosen], apparent)

    def achieved(self, prevalence: float | None = None) -> Achieved:
        """Measure the zones, at the cases' own prevalence unless another is given.

        Each fold's thresholds differ from the final ones, and with few events by far. So a cross-fitted
        interval is widened to hold the one that the final thresholds give.
        """
        shares = self._shares(prevalence)
        apparent = self.apparent._shares(prevalence) if self.apparent else shares
        estimates = {
            name: share.covering(apparent[name]).estimate
            if share
            else undefined("There is no case to count.")
            for name, share in shares.items()
        }
        counts = {
            zone: (int((inside & ~self.events).sum()), int((inside & self.events).sum()))
            for zone in ZONES
            for inside in [self.zones == zone]
        }
        return Achieved(counts, {zone: estimates.pop(zone) for zone in ZONES}, estimates)

    def _shares(self, prevalence: float | None) -> dict[str, Share | None]:
        def among(hits: np.ndarray, cases: np.ndarray) -> Share | None:
            return share_of(hits[cases], self.patients[cases])

        def overall(hits: np.ndarray) -> Share | None:
            if prevalence is None:
                return share_of(hits, self.patients)
            ill, well = among(hits, self.events), among(hits, ~self.events)
            return ill and well and mixed(ill, well, prevalence)

        def predictive(zone: Zone, right: np.ndarray, prior: float | None) -> Share | None:
            if prior is None:
                return among(right, self.zones == zone)
            ours, theirs = among(self.zones == zone, right), among(self.zones == zone, ~right)
            return ours and theirs and posterior(ours, theirs, prior)

        return {
            **{zone: overall(self.zones == zone) for zone in ZONES},
            "sensitivity": among(self.zones != "rule-out", self.events),
            "npv": predictive("rule-out", ~self.events, prevalence and 1 - prevalence),
            "specificity": among(self.zones != "rule-in", ~self.events),
            "ppv": predictive("rule-in", self.events, prevalence),
            "referrals_saved": overall(self.zones != "refer"),
        }


def sort_cases(
    labels: np.ndarray,
    risks: np.ndarray,
    patients: np.ndarray,
    thresholds: Thresholds,
    *,
    refit: tuple[Targets, np.ndarray] | None = None,
) -> Sorting:
    """Apply thresholds. Given their targets and folds as `refit`, choose them for each fold on the others."""
    events, codes = labels == 1, np.unique(patients, return_inverse=True)[1]
    apparent = Sorting(events, codes, thresholds.zones(risks))
    if refit is None:
        return apparent
    (targets, folds), zones = refit, apparent.zones.copy()
    for fold in np.unique(folds):
        own = folds == fold
        zones[own] = choose_thresholds(labels[~own], risks[~own], targets).zones(risks[own])
    return Sorting(events, codes, zones, apparent)
