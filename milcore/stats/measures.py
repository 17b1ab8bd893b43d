"""Every measure by name, for one sample or for its resamples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from milcore.errors import MilcoreError
from milcore.stats.bootstrap import RESAMPLES, percentile_interval, replicate
from milcore.stats.calibration import Refitter, absolute_bin_sums, bin_edges, calibration_error
from milcore.stats.classification import Confusion, confusion
from milcore.stats.discrimination import Ranking
from milcore.stats.estimate import LEVEL, Estimate, UndefinedError, ratio, undefined, wilson
from milcore.stats.flexible import FLEXIBLE_RESAMPLES, Lowess, Smoother, Spline, curve_errors, smooth
from milcore.stats.logistic import NO_CONVERGENCE
from milcore.stats.sample import ONE_OUTCOME, Sample

CURVE_ERRORS = ("ici", "e50", "e90", "emax")
COEFFICIENTS = ("intercept", "slope", "intercept_in_the_large")
SIMULATIONS = 200


@dataclass(frozen=True)
class Measurer:
    """Measures one sample. What its resamples have in common is prepared once, when first needed."""

    sample: Sample
    smoother: Smoother = "lowess"

    @cached_property
    def refitter(self) -> Refitter:
        return Refitter(self.sample)

    @cached_property
    def flexible(self) -> Lowess | Spline:
        return smooth(self.sample, self.smoother)

    def values(self, names: Sequence[str], weights: np.ndarray) -> np.ndarray:
        """Shape (resamples, names), with NaN where a measure is undefined."""
        block = _Block(self, weights)
        return np.column_stack([FORMULAS[name](block) for name in names])

    def points(self, names: Sequence[str]) -> dict[str, Estimate]:
        """The estimates alone, each with the reason if it is undefined."""
        if unknown := [name for name in names if name not in FORMULAS]:
            raise MilcoreError(f"There is no measure '{unknown[0]}'. Choose from {', '.join(FORMULAS)}.")
        block = _Block(self, self.sample.once)
        return {name: self._point(name, block) for name in names}

    def _point(self, name: str, block: "_Block") -> Estimate:
        try:
            value = float(FORMULAS[name](block)[0])
        except UndefinedError as error:
            return undefined(str(error))
        if np.isfinite(value):
            clipped = name in (*COEFFICIENTS, "log_loss")
            return Estimate(value, reason=self.sample.clipping_note if clipped else None)
        if name in (*COEFFICIENTS, *CURVE_ERRORS):
            return undefined(self.sample.why_no_slope or NO_CONVERGENCE)
        return undefined(_EMPTY_DENOMINATOR.get(name, ONE_OUTCOME))

    def replicates(self, names: Sequence[str], *, resamples: int, seed: int = 0) -> dict[str, np.ndarray]:
        known = self.sample.resampled
        counts = {
            name: min(resamples, FLEXIBLE_RESAMPLES) if name in CURVE_ERRORS else resamples for name in names
        }
        keys = {name: (name, self.smoother, counts[name], seed) for name in names}
        for count in set(counts.values()):
            if group := [name for name in names if counts[name] == count and keys[name] not in known]:
                table = replicate(self.sample, partial(self.values, group), resamples=count, seed=seed)
                table.flags.writeable = False
                known.update(zip(map(keys.get, group), table.T, strict=True))
        return {name: known[keys[name]] for name in names}

    def bootstrap(
        self, names: Sequence[str], *, resamples: int = RESAMPLES, level: float = LEVEL, seed: int = 0
    ) -> dict[str, Estimate]:
        """The estimates with percentile intervals."""
        points = self.points(names)
        values = {name: point.estimate for name, point in points.items() if point.estimate is not None}
        results = {
            name: percentile_interval(values[name], replicates, level=level).noting(points[name].reason)
            for name, replicates in self.replicates(list(values), resamples=resamples, seed=seed).items()
        }
        lacking = [name for name in SHARES if name in results and results[name].lower is None]
        return points | results | {name: self._wilson(name, level) for name in lacking}

    def _wilson(self, name: str, level: float) -> Estimate:
        """At 5 of 5 every resample agrees, though the share is far from certain."""
        right, wrong = (int(count[0]) for count in SHARES[name](confusion(self.sample, self.sample.once)))
        return wilson(right, right + wrong, level=level).noting(
            "The bootstrap gives no interval here, so this is Wilson's, which treats cases as independent."
        )

    def if_calibrated(self, names: Sequence[str], *, seed: int = 0) -> dict[str, float]:
        """The errors that chance alone would give: their means when outcomes are drawn from the risks."""
        sample, expected = self.sample, {}
        if not {"ece", *CURVE_ERRORS} & set(names):
            return {}
        # Large samples vary less, so fewer simulations serve and memory stays bounded.
        shape = (int(np.clip(2**19 // sample.n, 20, SIMULATIONS)), sample.n)
        labels = (np.random.default_rng(seed).random(shape) < sample.risks).astype(float)
        if "ece" in names:
            gaps = absolute_bin_sums(sample, bin_edges(sample), labels - sample.risks, np.ones(sample.n))
            expected["ece"] = float(gaps.mean() / sample.n)
        if set(CURVE_ERRORS) & set(names) and self.points(["ici"])["ici"].estimate is not None:
            weights = np.ones(shape)
            errors = curve_errors(sample, self.flexible.fitted(weights, labels), weights)
            if len(errors := errors[np.isfinite(errors[:, 0])]):
                expected |= dict(zip(CURVE_ERRORS, errors.mean(axis=0).tolist(), strict=True))
        return {name: value for name, value in expected.items() if name in names}


def paired_differences(
    first: Sample, second: Sample, names: Sequence[str], *, resamples: int = RESAMPLES
) -> dict[str, Estimate]:
    """The first sample's measures minus the second's, both on the same resamples of the same patients."""
    one, other = Measurer(first), Measurer(second)
    results, values = {}, {}
    for (name, a), b in zip(one.points(names).items(), other.points(names).values(), strict=True):
        if a.estimate is None or b.estimate is None:
            results[name] = a if a.estimate is None else b
        else:
            values[name] = a.estimate - b.estimate
    ours, theirs = (measurer.replicates(list(values), resamples=resamples) for measurer in (one, other))
    for name, value in values.items():
        results[name] = percentile_interval(value, ours[name] - theirs[name])
    return {name: results[name] for name in names}


class _Block:
    """One block of resamples, with the intermediate results that several measures share."""

    def __init__(self, measurer: Measurer, weights: np.ndarray) -> None:
        sample = self.sample = measurer.sample
        self.weights, self.n = weights, weights.sum(axis=1)
        # Before Python 3.12, `cached_property` would make all blocks wait on one lock.
        self.cells = cache(lambda: confusion(sample, weights))
        self.ranking = cache(lambda: Ranking(sample, weights))
        self.coefficients = cache(lambda: measurer.refitter.refit(weights))
        self.errors = cache(
            lambda: curve_errors(sample, measurer.flexible.fitted(weights, weights * sample.labels), weights)
        )

    def mean(self, per_bag: np.ndarray) -> np.ndarray:
        return self.weights @ per_bag / self.n

    def share(self, name: str) -> np.ndarray:
        right, wrong = SHARES[name](self.cells())
        return ratio(right, right + wrong)

    def brier(self) -> np.ndarray:
        return self.mean((self.sample.risks - self.sample.labels) ** 2)

    def scaled_brier(self) -> np.ndarray:
        prevalence = self.mean(self.sample.labels)
        return 1 - ratio(self.brier(), prevalence * (1 - prevalence))


# The cases called rightly and wrongly, for each measure that is a plain proportion.
SHARES: dict[str, Callable[[Confusion], tuple[np.ndarray, np.ndarray]]] = {
    "accuracy": lambda c: (c.tp + c.tn, c.fp + c.fn),
    "sensitivity": lambda c: (c.tp, c.fn),
    "specificity": lambda c: (c.tn, c.fp),
    "ppv": lambda c: (c.tp, c.fp),
    "npv": lambda c: (c.tn, c.fn),
}

FORMULAS: dict[str, Callable[[_Block], np.ndarray]] = {
    "auroc": lambda b: b.ranking().auroc(),
    "auprc": lambda b: b.ranking().average_precision(),
    "accuracy": lambda b: b.share("accuracy"),
    "f1": lambda b: ratio(2 * b.cells().tp, 2 * b.cells().tp + b.cells().fp + b.cells().fn),
    "sensitivity": lambda b: b.share("sensitivity"),
    "specificity": lambda b: b.share("specificity"),
    "ppv": lambda b: b.share("ppv"),
    "npv": lambda b: b.share("npv"),
    "brier": _Block.brier,
    "scaled_brier": _Block.scaled_brier,
    "log_loss": lambda b: b.mean(b.sample.log_losses),
    "slope": lambda b: b.coefficients()[:, 1],
    "intercept": lambda b: b.coefficients()[:, 0],
    "intercept_in_the_large": lambda b: b.coefficients()[:, 2],
    "oe_ratio": lambda b: ratio(b.mean(b.sample.labels), b.mean(b.sample.risks)),
    "ece": lambda b: calibration_error(b.sample, b.weights, bin_edges(b.sample)),
    "ici": lambda b: b.errors()[:, 0],
    "e50": lambda b: b.errors()[:, 1],
    "e90": lambda b: b.errors()[:, 2],
    "emax": lambda b: b.errors()[:, 3],
}

_EMPTY_DENOMINATOR = {
    "f1": "No case has the outcome, and none is called positive.",
    "sensitivity": "No case has the outcome.",
    "specificity": "Every case has the outcome.",
    "ppv": "No case is called positive at this threshold.",
    "npv": "No case is called negative at this threshold.",
    "oe_ratio": "Every risk is 0, so no event is expected.",
}
