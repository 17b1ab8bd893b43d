"""The seeded bootstrap over patients, as count weights: a resample says how often each bag was drawn."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from milcore.errors import MilcoreError
from milcore.parallel import computed_in_parallel
from milcore.stats.estimate import LEVEL, Curve, Estimate, tails
from milcore.stats.sample import Sample

RESAMPLES = 2000
MOST_RESAMPLES = 100_000
"""Every resample's values are kept: this many take 240 MB for one decision curve."""
BLOCK_SIZE = 2**19
"""Counts in one block of resamples. It bounds memory whatever the cohort's size."""
_PIECE_SIZE = 100_000
"""Counts measured at once: as floats, they and what is made of them stay in the processor's cache."""
_FEWEST_ROWS = 16
"""Matrix products with fewer rows are slow."""
MOST_UNDEFINED = 0.1
"""The share of resamples that may be undefined before the rest no longer make an honest interval."""


def replicate(
    sample: Sample, statistic: Callable[[np.ndarray], np.ndarray], *, resamples: int, seed: int = 0
) -> np.ndarray:
    """Resample a `statistic`, which maps weights (resamples, bags) to values (resamples, ...).

    The draws depend only on the number of patients and the seed, so methods that scored the same patients
    are paired.
    """

    def measure(counts: np.ndarray) -> np.ndarray:
        pieces = np.array_split(counts, max(min(counts.size // _PIECE_SIZE, len(counts) // _FEWEST_ROWS), 1))
        weights = (piece.take(sample.patients, axis=1).astype(float) for piece in pieces)
        return np.concatenate(list(map(statistic, weights)))

    blocks = count_blocks(sample.patient_count, resamples=resamples, seed=seed)
    return np.concatenate(computed_in_parallel(measure, blocks))


def check_resamples(resamples: int) -> None:
    if not 1 <= resamples <= MOST_RESAMPLES:
        raise MilcoreError(
            f"The bootstrap takes from 1 to {MOST_RESAMPLES:,} resamples, not {resamples:,}. The default of "
            f"{RESAMPLES:,} suits a 95% interval."
        )


def count_blocks(units: int, *, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """How often each unit is drawn, in blocks of shape (some resamples, units)."""
    check_resamples(resamples)
    # To have enough rows, a large cohort's blocks may be up to four times as big.
    tall = min(2 * BLOCK_SIZE // units, 128), min(4 * BLOCK_SIZE // units, _FEWEST_ROWS)
    rows = min(max(BLOCK_SIZE // units, *tall, 1), 500)
    for start in range(0, resamples, rows):
        yield _counts(units, rows, seed, start)[: resamples - start]


@lru_cache(maxsize=64)
def _counts(units: int, rows: int, seed: int, start: int) -> np.ndarray:
    draws = np.random.default_rng([seed, start]).integers(units, size=(rows, units))
    # A byte is enough: the chance of drawing one unit 256 times is below 1 / 256!.
    counts = np.array([np.bincount(row, minlength=units) for row in draws], np.uint8)
    counts.flags.writeable = False
    return counts


def percentile_interval(estimate: float, replicates: np.ndarray, *, level: float = LEVEL) -> Estimate:
    defined = replicates[np.isfinite(replicates)]
    lost = 1 - len(defined) / len(replicates)
    if lost > MOST_UNDEFINED:
        return Estimate(estimate, reason="No interval: with so few cases, many resamples give no value.")
    if np.ptp(defined) < 1e-12:
        return Estimate(estimate, reason="No interval: every resample gives the same value.")
    lower, upper = np.quantile(defined, tails(level))
    reason = f"The interval leaves out the {lost:.1%} of resamples that give no value." if lost else None
    return Estimate(estimate, float(lower), float(upper), reason, float(defined.std(ddof=1)))


def percentile_band(x: np.ndarray, y: np.ndarray, replicates: np.ndarray) -> Curve:
    defined = replicates[np.isfinite(replicates).all(axis=1)]
    if len(defined) < (1 - MOST_UNDEFINED) * len(replicates):
        return Curve(x, y)
    lower, upper = np.quantile(defined, tails(LEVEL), axis=0)
    return Curve(x, y, lower, upper)


def bootstrap_mean(
    values: np.ndarray, patients: np.ndarray, *, resamples: int, level: float = LEVEL, seed: int = 0
) -> Estimate:
    """Average one value for each bag, and resample their `patients`, who are numbered from 0."""
    totals, sizes = np.bincount(patients, values), np.bincount(patients).astype(float)
    blocks = count_blocks(len(sizes), resamples=resamples, seed=seed)
    means = np.concatenate([(block @ totals) / (block @ sizes) for block in blocks])
    return percentile_interval(float(values.mean()), means, level=level)


def mean_over_folds(values: np.ndarray, *, resamples: int, level: float = LEVEL, seed: int = 0) -> Estimate:
    """Average the folds, and resample them. They share training data, so the interval only describes."""
    if len(values) == 1:
        return Estimate(float(values[0]), reason="No interval: there is only one fold to resample.")
    return bootstrap_mean(values, np.arange(len(values)), resamples=resamples, level=level, seed=seed)
