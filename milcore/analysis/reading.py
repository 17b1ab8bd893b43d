"""Calibration in one sentence, which claims only what the intervals support."""

from dataclasses import dataclass
from typing import Literal

from scipy.special import chdtrc

from milcore.analysis.evaluation import Evaluation
from milcore.analysis.series import Series
from milcore.stats.calibration import logistic_calibration
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.stats.pooling import Pooled, pool

FEWEST_EVENTS = 10
# Agreement is claimed only when a whole interval lies inside these limits.
SLOPE_LIMITS = (0.75, 4 / 3)
INTERCEPT_LIMITS = (-0.35, 0.35)


@dataclass(frozen=True)
class Reading:
    verdict: Literal["agrees", "miscalibrated", "unclear"]
    sentence: str


def read_calibration(result: Evaluation, series: Series | None = None) -> Reading:
    """From the slope and the intercept in the large. With the `series`, agreement must hold by centre too."""
    slope, intercept = result.metrics["slope"], result.metrics["intercept_in_the_large"]
    others = result.n - result.events
    if min(result.events, others) < FEWEST_EVENTS:
        scarce = "events" if result.events <= others else "cases without the outcome"
        return Reading("unclear", f"Too few {scarce} to tell ({min(result.events, others)} of {result.n:,}).")
    spread = _fault(slope, ideal=1, slight=0.1, below="too extreme", above="too close to the average")
    level = _fault(intercept, ideal=0, slight=0.15, below="too high on average", above="too low on average")
    if slope.upper is not None and slope.upper < 0:
        return Reading("miscalibrated", "Risks point the wrong way: higher risks go with fewer events.")
    if slope.lower is not None and slope.lower <= 0:
        return _uninformative(spread, level)
    if spread or level:
        return Reading("miscalibrated", f"Risks are {' and '.join(filter(None, (spread, level)))}.")
    if slope.estimate is None:
        return Reading("unclear", f"Calibration cannot be judged. {slope.reason}")
    if _inside(slope, SLOPE_LIMITS) and _inside(intercept, INTERCEPT_LIMITS):
        if series and _uneven_between_centres(series):
            return Reading(
                "miscalibrated", "Risks agree with what happened overall, but not centre by centre."
            )
        return Reading("agrees", "Risks agree with what happened, on average and in spread.")
    return Reading("unclear", "No clear miscalibration, but too few events to rule it out.")


def _uninformative(spread: str, level: str) -> Reading:
    """A slope that may be 0 leaves it open whether higher risks mean more events at all."""
    if level:
        return Reading("miscalibrated", f"Risks are {level}, and say little about the outcome.")
    if spread:
        return Reading("miscalibrated", "Risks differ between cases, but say little about the outcome.")
    return Reading("unclear", "Risks say too little about the outcome for calibration to be judged.")


def is_uneven(intercepts: Pooled) -> bool:
    """Whether intercepts in the large differ by more than chance (Cochran's Q), and by enough to matter."""
    return bool(chdtrc(intercepts.k - 1, intercepts.q) < 0.05 and intercepts.tau2**0.5 > INTERCEPT_LIMITS[1])


def _uneven_between_centres(series: Series) -> bool:
    """Risks that are too high at one centre and too low at another cancel out in the pooled curve."""
    fits = [logistic_calibration(part.sample) for part in series.by("center").values()]
    try:
        return is_uneven(pool([fit.intercept_in_the_large for fit in fits]))
    except UndefinedError:
        return False


def _fault(result: Estimate, *, ideal: float, slight: float, below: str, above: str) -> str:
    if result.lower is None or result.upper is None or result.lower <= ideal <= result.upper:
        return ""
    furthest = max(ideal - result.lower, result.upper - ideal)
    return ("slightly " if furthest < 2 * slight else "") + (below if result.upper < ideal else above)


def _inside(result: Estimate, limits: tuple[float, float]) -> bool:
    if result.lower is None or result.upper is None:
        return False
    return limits[0] <= result.lower and result.upper <= limits[1]
