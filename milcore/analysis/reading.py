"""Calibration in one sentence, which claims only what the intervals support."""

from dataclasses import dataclass
from typing import Literal

from milcore.analysis.evaluation import Evaluation
from milcore.stats.estimate import Estimate

FEWEST_EVENTS = 10
# Agreement is claimed only when a whole interval lies inside these limits.
SLOPE_LIMITS = (0.75, 4 / 3)
INTERCEPT_LIMITS = (-0.35, 0.35)


@dataclass(frozen=True)
class Reading:
    verdict: Literal["agrees", "miscalibrated", "unclear"]
    sentence: str


def read_calibration(result: Evaluation) -> Reading:
    """From the slope and the intercept in the large."""
    slope, intercept = result.metrics["slope"], result.metrics["intercept_in_the_large"]
    others = result.n - result.events
    if min(result.events, others) < FEWEST_EVENTS:
        scarce = "events" if result.events <= others else "cases without the outcome"
        return Reading("unclear", f"Too few {scarce} to tell ({min(result.events, others)} of {result.n:,}).")
    faults = [
        _fault(slope, ideal=1, slight=0.1, below="too extreme", above="too cautious"),
        _fault(intercept, ideal=0, slight=0.15, below="too high on average", above="too low on average"),
    ]
    if slope.upper is not None and slope.upper < 0:
        return Reading("miscalibrated", "Risks point the wrong way: higher risks go with fewer events.")
    if any(faults):
        return Reading("miscalibrated", f"Risks are {' and '.join(filter(None, faults))}.")
    if slope.estimate is None:
        return Reading("unclear", f"Calibration cannot be judged. {slope.reason}")
    if _inside(slope, SLOPE_LIMITS) and _inside(intercept, INTERCEPT_LIMITS):
        return Reading("agrees", "Risks agree with what happened, on average and in spread.")
    return Reading("unclear", "No clear miscalibration, but too few events to rule it out.")


def _fault(result: Estimate, *, ideal: float, slight: float, below: str, above: str) -> str:
    if result.lower is None or result.upper is None or result.lower <= ideal <= result.upper:
        return ""
    furthest = max(ideal - result.lower, result.upper - ideal)
    return ("slightly " if furthest < 2 * slight else "") + (below if result.upper < ideal else above)


def _inside(result: Estimate, limits: tuple[float, float]) -> bool:
    if result.lower is None or result.upper is None:
        return False
    return limits[0] <= result.lower and result.upper <= limits[1]
