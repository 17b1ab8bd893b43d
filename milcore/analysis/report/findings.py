"""The slow statistics that several sections of a report share, computed once."""

from dataclasses import dataclass

from milcore.analysis.evaluation import Evaluation, evaluate_series
from milcore.analysis.report.scope import Scope
from milcore.analysis.series import Series
from milcore.analysis.utility import Utility, clinical_utility
from milcore.analysis.verdict import CalibrationVerdict, judge_calibration
from milcore.progress import OnProgress, Progress

_ALWAYS_POOLED = ("auroc", "ece")


@dataclass(frozen=True)
class Findings:
    results: dict[Series, Evaluation]
    """Summarised as the scope asks."""
    pooled: dict[Series, Evaluation]
    """The AUROC and the ECE at least."""
    verdicts: dict[Series, CalibrationVerdict]
    utilities: dict[Series, Utility]
    """Like `verdicts`, only of the series that are risks."""


def measure(scope: Scope, on_progress: OnProgress) -> Findings:
    results, pooled, utilities = {}, {}, {}
    for done, series in enumerate(scope.series):
        on_progress(Progress("Measuring", done, len(scope.series)))
        results[series] = pooled[series] = evaluate_series(
            series, summary=scope.summary, resamples=scope.resamples
        )
        if scope.summary != "pooled":
            pooled[series] = evaluate_series(series, measures=_ALWAYS_POOLED, resamples=scope.resamples)
        if series.is_risk:
            utilities[series] = clinical_utility(series, resamples=scope.resamples)
    on_progress(Progress("Measuring", len(scope.series), len(scope.series)))
    return Findings(results, pooled, {each: judge_calibration(each) for each in scope.risks}, utilities)
