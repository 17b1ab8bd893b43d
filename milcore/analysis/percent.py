"""Risks and thresholds as percentages, written the same on every page and in every report."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from milcore.stats.classification import is_positive
from milcore.stats.triage import Thresholds, Zone


def format_threshold(threshold: float) -> str:
    """To a tenth of a per cent, without a trailing zero: "50%", "23.5%"."""
    return f"{_threshold_tenths(threshold) / 10:g}%"


def format_risk(risk: float, threshold: float | None = None) -> str:
    """A whole percentage that is never a certainty: "23%", "<1%", ">99%".

    Where that would stand on the wrong side of `format_threshold(threshold)`, it gains a decimal and stays
    on the side of its call: 0.4996 at a threshold of 0.5 is "49.9%".
    """
    whole = round(100 * risk)
    text = _whole_text(whole)
    if threshold is None:
        return text
    limit, positive = _threshold_tenths(threshold), bool(is_positive(risk, threshold))
    # "<1%" and ">99%" are ranges, and say nothing of a threshold inside them.
    covers_limit = (whole < 1 and limit < 10) or (whole > 99 and limit > 990)
    if (10 * whole >= limit) == positive and not covers_limit:
        return text
    tenths = max(round(1000 * risk), limit) if positive else min(round(1000 * risk), limit - 1)
    return "<0.1%" if tenths < 1 else ">99.9%" if tenths > 999 else f"{tenths / 10:.1f}%"


def format_shares(risks: ArrayLike, positive: np.ndarray) -> list[str]:
    return list(map(_whole_text, whole_shares(risks, positive)))


def whole_shares(risks: ArrayLike, positive: np.ndarray) -> list[int]:
    """Round the classes' risks so that they add up to 100%, and the `positive` ones to their rounded sum."""
    exact = 100 * np.asarray(risks, dtype=float)
    whole, total = np.floor(exact).astype(int), round(exact[positive].sum())
    for side, wanted in ((positive, total), (~positive, 100 - total)):
        by_remainder = np.argsort(np.where(side, whole - exact, np.inf), kind="stable")
        whole[by_remainder[: wanted - whole[side].sum()]] += 1
    return whole.tolist()


def _whole_text(whole: int) -> str:
    return "<1%" if whole < 1 else ">99%" if whole > 99 else f"{whole}%"


def _threshold_tenths(threshold: float) -> int:
    tenths = round(1000 * threshold)
    return min(max(tenths, 1), 999) if 0 < threshold < 1 else tenths


def format_beside(risk: float, thresholds: Sequence[float]) -> str:
    """Write a risk so that it stands on the right side of the nearest of several thresholds."""
    return format_risk(risk, min(thresholds, key=lambda threshold: abs(threshold - risk)))


def zone_limits(thresholds: Thresholds) -> dict[Zone, str]:
    """Name the risks of each zone that has any, such as "below 7.3%"."""
    given = sorted(thresholds.given)
    low, high = format_threshold(given[0]), format_threshold(given[-1])
    if thresholds.rule_in is None:
        return {"rule-out": f"below {low}", "refer": f"{low} or more"}
    if thresholds.rule_out is None:
        return {"refer": f"below {high}", "rule-in": f"{high} or more"}
    return {"rule-out": f"below {low}", "refer": f"from {low} to below {high}", "rule-in": f"{high} or more"}


def format_rule(thresholds: Thresholds, verb: str = "rule") -> str:
    """Such as "rule out below 7.3%, and rule in at 62% or more"."""
    limits = zone_limits(thresholds)
    ways: dict[Zone, str] = {"rule-out": "out", "rule-in": "in at"}
    return ", and ".join(f"{verb} {way} {limits[zone]}" for zone, way in ways.items() if zone in limits)
