"""DeLong's variance of the AUROC and his paired test, in Obuchowski's form for several bags a patient.

With one bag a patient the two forms are the same, and match R's pROC.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from milcore.errors import MilcoreError
from milcore.stats.estimate import LEVEL, Estimate, undefined, wald
from milcore.stats.sample import ONE_OUTCOME, Sample

TOO_FEW = "No interval: DeLong's variance needs two patients with each outcome."
NO_VARIANCE = "No interval: DeLong's variance is zero, as with perfect separation or identical rankings."


@dataclass(frozen=True)
class PairedTest:
    difference: Estimate
    p_value: float | None


def auroc(sample: Sample, *, level: float = LEVEL) -> Estimate:
    """The AUROC with a Wald interval, cut to [0, 1]."""
    result = _mean_placement(sample, _placements(sample), level)
    if result.lower is None or result.upper is None:
        return result
    return replace(result, lower=max(result.lower, 0.0), upper=min(result.upper, 1.0))


def paired_test(first: Sample, second: Sample) -> PairedTest:
    """The first AUROC minus the second. Both samples were made from the same bags in the same order."""
    as_first = np.argsort(second.rows)[first.rows] if first.n == second.n else None
    if as_first is None or not np.array_equal(first.labels, second.labels[as_first]):
        raise MilcoreError("A paired test needs both methods' risks for the same cases and outcomes.")
    difference = _mean_placement(first, _placements(first) - _placements(second)[as_first], LEVEL)
    if difference.estimate is None or difference.se is None:
        return PairedTest(difference, None)
    return PairedTest(difference, float(2 * ndtr(-abs(difference.estimate) / difference.se)))


def _placements(sample: Sample) -> np.ndarray:
    """For each bag, the share of the other outcome's bags against which it is ranked correctly."""

    def share_below(bags: np.ndarray, others: np.ndarray) -> np.ndarray:
        risks, ascending = sample.risks[bags], sample.risks[others]
        twice_below = ascending.searchsorted(risks, "left") + ascending.searchsorted(risks, "right")
        return twice_below / max(2 * len(others), 1)

    placements = np.empty(sample.n)
    placements[sample.positives] = share_below(sample.positives, sample.negatives)
    placements[sample.negatives] = 1 - share_below(sample.negatives, sample.positives)
    return placements


def _mean_placement(sample: Sample, placements: np.ndarray, level: float) -> Estimate:
    if sample.rarer_outcome == 0:
        return undefined(ONE_OUTCOME)
    mean = float(placements[sample.positives].mean())
    variance, influences = 0.0, []
    for bags in (sample.positives, sample.negatives):
        owners = sample.patients[bags]
        owner_count = len(np.unique(owners))
        if owner_count < 2:
            return Estimate(mean, reason=TOO_FEW)
        influence = np.bincount(owners, placements[bags] - mean, sample.patient_count) / len(bags)
        variance += owner_count / (owner_count - 1) * float(influence @ influence)
        influences.append(influence)
    variance += 2 * sample.patient_count / (sample.patient_count - 1) * float(influences[0] @ influences[1])
    if variance < 1e-20:
        return Estimate(mean, reason=NO_VARIANCE)
    return wald(mean, np.sqrt(variance), level=level)
