"""The slow statistics that several sections of a report share, computed once."""

from dataclasses import dataclass

from milcore.analysis.evaluation import Evaluation, evaluate_series
from milcore.analysis.series import Series
from milcore.analysis.utility import Utility, clinical_utility
from milcore.progress import OnProgress, Progress
from milcore.reporting.scope import Scope

_ALWAYS_POOLED = ("auroc", "ece", "slope", "intercept_in_the_large")


@dataclass(frozen=True)
class Findings:
    results: dict[Series, Evaluation]
    """Summarised as the scope asks."""
    pooled: dict[Series, Evaluation]
    """For verdicts, which an interval over folds cannot support."""
    utilities: dict[Series, Utility]


def measure(scope: Scope, on_progress: OnProgress) -> Findings:
    results, pooled, utilities = {}, {}, {}
    for done, series in enumerate(scope.series):
        on_progress(Progress("Measuring", done, len(scope.series)))
        results[series] = pooled[series] = evaluate_series(
            series, summary=scope.summary, resamples=scope.resamples
        )
        if scope.summary != "pooled":
            pooled[series] = evaluate_series(series, measures=_ALWAYS_POOLED, resamples=scope.resamples)
        utilities[series] = clinical_utility(series, resamples=scope.resamples)
    on_progress(Progress("Measuring", len(scope.series), len(scope.series)))
    return Findings(results, pooled, utilities)
