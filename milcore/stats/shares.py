"""Shares of bags that may belong to one patient, and what two such shares give at a stated prevalence."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from milcore.stats.estimate import LEVEL, Estimate, tails

_FEWEST_TO_ESTIMATE = 5
"""With fewer bags of the rarer kind, the likeness of a patient's bags cannot be estimated."""


@dataclass(frozen=True)
class Share:
    value: float
    lower: float
    upper: float

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.lower, self.upper)

    def covering(self, other: "Share | None") -> "Share":
        """Widen the interval to hold another's."""
        other = other or self
        return Share(self.value, min(self.lower, other.lower), max(self.upper, other.upper))


def share_of(hits: np.ndarray, patients: np.ndarray) -> Share | None:
    """Compute the share of `hits`, with Clopper and Pearson's interval at an effective number of bags.

    That is Korn and Graubard's interval. With one bag a patient, it is R's `binom.test`.
    """
    if not len(hits):
        return None
    value, n, (low, high) = float(hits.mean()), _effective_size(hits, patients), tails(LEVEL)
    lower = betaincinv(n * value, n * (1 - value) + 1, low) if value > 0 else 0
    upper = betaincinv(n * value + 1, n * (1 - value), high) if value < 1 else 1
    return Share(value, float(lower), float(upper))


def _effective_size(hits: np.ndarray, patients: np.ndarray) -> float:
    n, value = len(hits), hits.mean()
    if min(hits.sum(), (~hits).sum()) < _FEWEST_TO_ESTIMATE:  # So take them to be wholly alike.
        return n**2 / np.square(np.bincount(patients)).sum()
    independent, clustered = n * value * (1 - value), np.square(np.bincount(patients, hits - value)).sum()
    return n * independent / max(clustered, independent)


def fewest_to_show(target: float) -> float:
    """Count the patients it takes for the interval to lie above a `target` share, if none is missed."""
    return math.ceil(math.log(tails(LEVEL)[0]) / math.log(target)) if target < 1 else math.inf


def mixed(first: Share, second: Share, weight: float) -> Share:
    """Average two independent shares, with `weight` on the first. Their margins are squared and added."""
    parts = (weight, first), (1 - weight, second)
    value = sum(own * share.value for own, share in parts)
    fall = math.hypot(*(own * (share.value - share.lower) for own, share in parts))
    rise = math.hypot(*(own * (share.upper - share.value) for own, share in parts))
    return Share(value, value - fall, value + rise)


def posterior(first: Share, second: Share, weight: float) -> Share | None:
    """Apply Bayes' rule: the part of `mixed` that the first makes up. None if both shares are 0."""
    if first.value == second.value == 0:
        return None

    def lowest(ours: Share, theirs: Share, prior: float) -> float:
        ratio = _lowest_ratio(ours, theirs)
        return prior * ratio / (prior * ratio + 1 - prior)

    value = weight * first.value / mixed(first, second, weight).value
    return Share(value, lowest(first, second, weight), 1 - lowest(second, first, 1 - weight))


def _lowest_ratio(top: Share, bottom: Share) -> float:
    """Give the lower limit of a ratio from those of its terms (MOVER-R), which holds at a share of 0."""
    if top.value == 0:
        return 0
    product = top.value * bottom.value
    above = top.lower * (2 * top.value - top.lower)
    below = bottom.upper * (2 * bottom.value - bottom.upper)
    return above / (product + math.sqrt(max(product**2 - above * below, 0)))
