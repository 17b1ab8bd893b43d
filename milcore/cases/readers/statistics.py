"""The statistics that only reader studies need. Cases are independent, as each is another patient's."""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtr, stdtrit

from milcore.stats.bootstrap import RESAMPLES, count_blocks, percentile_interval
from milcore.stats.delong import PairedTest
from milcore.stats.estimate import LEVEL, Estimate, ratio, tails, undefined, wilson

ONE_DIAGNOSIS = "Every answer is the same diagnosis, so agreement beyond chance cannot be judged."


def paired_proportions(first: np.ndarray, second: np.ndarray) -> PairedTest:
    """The first share of successes minus the second, on the same cases.

    The interval is Newcombe's square-and-add of two Wilson intervals (his method 10), and the test is
    McNemar's exact one.
    """
    n = len(first)
    if n == 0:
        return PairedTest(wilson(0, 0), None)
    both, only_first, only_second, neither = (
        int(np.sum((first == a) & (second == b))) for a, b in ((1, 1), (1, 0), (0, 1), (0, 0))
    )
    ours, theirs = both + only_first, both + only_second
    excess = both * neither - only_first * only_second
    excess_corrected = max(excess - n / 2, 0) if excess > 0 else excess
    margins = float(ours) * (n - ours) * theirs * (n - theirs)
    phi = excess_corrected / np.sqrt(margins) if margins else 0.0
    (our_fall, our_rise), (their_fall, their_rise) = _reach(ours, n), _reach(theirs, n)

    def combined(a: float, b: float) -> float:
        return float(np.sqrt(max(a**2 - 2 * phi * a * b + b**2, 0)))

    gap = (ours - theirs) / n
    interval = Estimate(gap, gap - combined(our_fall, their_rise), gap + combined(our_rise, their_fall))
    p_value = 2 * bdtr(min(only_first, only_second), only_first + only_second, 0.5)
    return PairedTest(interval, min(float(p_value), 1.0))


def _reach(successes: int, trials: int) -> tuple[float, float]:
    share = wilson(successes, trials)
    assert share.estimate is not None and share.lower is not None and share.upper is not None
    return share.estimate - share.lower, share.upper - share.estimate


def reader_average(values: np.ndarray, left_out: np.ndarray, *, lowest: float) -> Estimate:
    """The mean over readers, with an interval that holds for new readers and new cases.

    `values` is (readers,), a measure or a paired difference; `left_out` is (readers, cases), the same with
    each case left out in turn. This is Obuchowski and Rockette's analysis with jackknife covariances and
    Hillis's degrees of freedom. The interval is cut to [`lowest`, 1].
    """
    if not np.isfinite(values).all():
        return undefined("The cases that every reader finished lack one of the outcomes.")
    mean, (readers, cases) = float(values.mean()), left_out.shape
    if not np.isfinite(left_out).all():
        return Estimate(mean, reason="No interval: the reader average needs two cases with each outcome.")
    covariance = np.cov(left_out, bias=True) * (cases - 1)
    shared = max(float(covariance[~np.eye(readers, dtype=bool)].mean()), 0.0)
    between = float(values.var(ddof=1))
    variance = between / readers + shared
    if variance < 1e-20:
        return Estimate(
            mean, reason="No interval: the readers give the same value, so its spread is unknown."
        )
    freedom = (readers - 1) * (readers * variance / max(between, 1e-30)) ** 2
    margin = float(stdtrit(min(freedom, 1e12), tails(LEVEL)[1]) * np.sqrt(variance))
    return Estimate(mean, max(mean - margin, lowest), min(mean + margin, 1.0), se=float(np.sqrt(variance)))


def kappa(diagnoses: np.ndarray) -> Estimate:
    """Compute Cohen's kappa for two readers and Fleiss's for more. `diagnoses` is (cases, readers)."""

    def beyond_chance(same: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return 1 - ratio(1 - same, ours * (1 - theirs) + theirs * (1 - ours))

    # Fleiss's gives every reader the same share of positive diagnoses.
    positive = diagnoses.T if diagnoses.shape[1] == 2 else [diagnoses.mean(axis=1)] * 2
    return _over_cases(beyond_chance, [_agreeing_pairs(diagnoses), *positive], ONE_DIAGNOSIS)


def pair_agreement(diagnoses: np.ndarray) -> Estimate:
    """How often two readers give the same diagnosis, over all pairs. `diagnoses` is (cases, readers)."""
    same = _agreeing_pairs(diagnoses)
    if diagnoses.shape[1] == 2:
        return wilson(int(same.sum()), len(same))
    return _over_cases(lambda share: share, [same], "")


def pooled_share(successes: np.ndarray, trials: np.ndarray) -> Estimate:
    """A share of readings, given as counts per case: readings of one case are not independent."""
    return _over_cases(ratio, [successes, trials], "There are no readings to count.")


def _agreeing_pairs(diagnoses: np.ndarray) -> np.ndarray:
    readers, positive = diagnoses.shape[1], diagnoses.sum(axis=1)
    return 1 - 2 * positive * (readers - positive) / (readers * (readers - 1))


def _over_cases(statistic: Callable[..., np.ndarray], columns: list[np.ndarray], why_not: str) -> Estimate:
    """A function of the columns' means, with a percentile interval from resampling the cases."""
    table = np.column_stack(columns).astype(float)
    if len(table) == 0:
        return undefined("These readers have finished no case in common.")
    point = float(statistic(*table.mean(axis=0)))
    if not np.isfinite(point):
        return undefined(why_not)
    blocks = count_blocks(len(table), resamples=RESAMPLES, seed=0)
    means = np.concatenate([block @ table for block in blocks]) / len(table)
    return percentile_interval(point, statistic(*means.T))
