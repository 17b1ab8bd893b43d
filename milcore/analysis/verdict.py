"""Calibration in one sentence, which claims only what the intervals support."""

from dataclasses import dataclass
from typing import Literal

from scipy.special import chdtrc

from milcore.analysis.evaluation import NOT_A_RISK, Evaluation, evaluate_series
from milcore.analysis.series import Scored
from milcore.stats.calibration import logistic_calibration
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.stats.pooling import MetaAnalysis, pool

FEWEST_EVENTS = 10
# Agreement is claimed only when a whole interval lies inside these limits.
SLOPE_LIMITS = (0.75, 4 / 3)
INTERCEPT_LIMITS = (-0.35, 0.35)

EVIDENCE = ("slope", "intercept_in_the_large", "auroc")
BASIS = (
    "The verdict follows from the slope and the intercept in the large of the pooled risks, with Wald's 95% "
    "intervals, the intercept's from its sandwich error."
)
AUROC_BASIS = "The AUROC has DeLong's interval."

State = Literal["agrees", "miscalibrated", "unclear"]


@dataclass(frozen=True)
class CalibrationVerdict:
    state: State
    sentence: str
    evidence: Evaluation
    """The measures `EVIDENCE`, with the intervals that the sentence rests on."""

    def __str__(self) -> str:
        return self.sentence


def judge_calibration(series: Scored) -> CalibrationVerdict:
    """The one verdict, for the pages, the command line and the report.

    It takes no options, so that no choice of intervals, resamples or seed can give a second one.
    """
    evidence = evaluate_series(series, measures=EVIDENCE, intervals="formula")
    state, sentence = read_coefficients(evidence) if series.is_risk else ("unclear", NOT_A_RISK)
    if state == "agrees" and _uneven_between_centres(series):
        state = "miscalibrated"
        sentence = "Calibration was uneven: risks agreed with outcomes overall, but not centre by centre."
    return CalibrationVerdict(state, sentence, evidence)


def read_coefficients(result: Evaluation) -> tuple[State, str]:
    slope, intercept = result.metrics["slope"], result.metrics["intercept_in_the_large"]
    others = result.n - result.events
    if min(result.events, others) < FEWEST_EVENTS:
        scarce = "events" if result.events <= others else "cases without the outcome"
        count = f"{min(result.events, others)} of {result.n:,}"
        return "unclear", f"There were too few {scarce} to judge calibration ({count})."
    spread = _fault(slope, ideal=1, slight=0.1, below="too extreme", above="too close to the average")
    level = _fault(intercept, ideal=0, slight=0.15, below="too high on average", above="too low on average")
    if slope.upper is not None and slope.upper < 0:
        return _off("pointed the wrong way, and higher ones went with fewer events")
    if slope.lower is not None and slope.lower <= 0:
        return _uninformative(spread, level)
    if spread or level:
        return _off(f"were {' and '.join(filter(None, (spread, level)))}")
    if slope.estimate is None:
        return "unclear", f"Calibration could not be judged. {slope.reason}"
    if _inside(slope, SLOPE_LIMITS) and _inside(intercept, INTERCEPT_LIMITS):
        return "agrees", "Calibration was good: risks agreed with what happened, on average and in spread."
    return "unclear", "Calibration showed no clear fault, but there were too few events to rule one out."


def _off(fault: str) -> tuple[State, str]:
    return "miscalibrated", f"Calibration was off: risks {fault}."


def _uninformative(spread: str, level: str) -> tuple[State, str]:
    """A slope that may be 0 leaves it open whether higher risks mean more events at all."""
    if level:
        return _off(f"were {level}, and said little about the outcome")
    if spread:
        return _off("differed between cases, but said little about the outcome")
    return "unclear", "Risks said too little about the outcome for calibration to be judged."


def is_uneven(intercepts: MetaAnalysis) -> bool:
    """Whether intercepts in the large differ by more than chance (Cochran's Q), and by enough to matter."""
    return bool(chdtrc(intercepts.k - 1, intercepts.q) < 0.05 and intercepts.tau2**0.5 > INTERCEPT_LIMITS[1])


def _uneven_between_centres(series: Scored) -> bool:
    """Risks that are too high at one centre and too low at another cancel out in the pooled curve."""
    fits = [logistic_calibration(sample) for sample in series.samples_by("center").values()]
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
