"""Random-effects pooling over centres by REML, as R's `metafor::rma`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy  # Loads `scipy.optimize`, which is slow to import, only when it is used.
from scipy.special import expit, logit, stdtrit

from milcore.stats.estimate import LEVEL, Estimate, UndefinedError, normal_quantile, tails, wald

PoolingIntervals = Literal["hartung-knapp", "wald", "higgins"]
"""Hartung–Knapp: t(k − 1) for both intervals. Wald: z for both. Higgins: z, and t(k − 2) for a new centre."""


@dataclass(frozen=True)
class MetaAnalysis:
    mean: Estimate
    prediction: Estimate
    """Where the true value in a new centre is expected to lie."""
    tau2: float
    """The variance between centres, on the scale of pooling."""
    i2: float
    """The percentage of the variation that chance does not explain."""
    q: float
    k: int


def pool(estimates: Sequence[Estimate], *, intervals: PoolingIntervals = "hartung-knapp") -> MetaAnalysis:
    """Pool those that have a standard error."""
    usable = np.array([(group.estimate, group.se) for group in estimates if group.se], dtype=float)
    if (k := len(usable)) < 2:
        raise UndefinedError("Pooling needs at least two groups with an estimate and a standard error.")
    values, variances = usable[:, 0], usable[:, 1] ** 2
    tau2 = _reml(values, variances)
    weights = 1 / (variances + tau2)
    mean, variance = np.average(values, weights=weights), 1 / weights.sum()
    multiplier = normal_quantile(LEVEL)
    if intervals == "hartung-knapp":
        variance *= weights @ (values - mean) ** 2 / (k - 1)
        multiplier = stdtrit(k - 1, tails(LEVEL)[1])
    if k < 3:
        prediction = Estimate(float(mean), reason="A prediction interval needs at least three groups.")
    else:
        reach = stdtrit(k - 2, tails(LEVEL)[1]) if intervals == "higgins" else multiplier
        prediction = _around(mean, np.sqrt(tau2 + variance), reach)
    precision = 1 / variances
    typical_variance = (k - 1) * precision.sum() / (precision.sum() ** 2 - precision @ precision)
    q = precision @ (values - np.average(values, weights=precision)) ** 2
    i2 = 100 * tau2 / (tau2 + typical_variance)
    interval = _around(mean, np.sqrt(variance), multiplier)
    return MetaAnalysis(interval, prediction, tau2, float(i2), float(q), k)


def pool_aurocs(aurocs: Sequence[Estimate], *, intervals: PoolingIntervals = "hartung-knapp") -> MetaAnalysis:
    """Pool on the logit scale, where `tau2` and the standard errors stay."""
    pooled = pool([_to_logit(auroc) for auroc in aurocs], intervals=intervals)
    return replace(pooled, mean=_from_logit(pooled.mean), prediction=_from_logit(pooled.prediction))


def with_logit_interval(auroc: Estimate) -> Estimate:
    """The interval on the scale of pooling, which cannot pass 1 in a small centre."""
    limits = _from_logit(_to_logit(auroc))
    return replace(auroc, lower=limits.lower, upper=limits.upper) if auroc.se else auroc


def _to_logit(auroc: Estimate) -> Estimate:
    if auroc.estimate is None or not auroc.se:
        return auroc
    return wald(logit(auroc.estimate), auroc.se / (auroc.estimate * (1 - auroc.estimate)))


def _from_logit(result: Estimate) -> Estimate:
    logits = (result.estimate, result.lower, result.upper)
    estimate, lower, upper = (None if value is None else float(expit(value)) for value in logits)
    return replace(result, estimate=estimate, lower=lower, upper=upper)


def _around(mean: float, se: float, multiplier: float) -> Estimate:
    return Estimate(float(mean), float(mean - multiplier * se), float(mean + multiplier * se), se=float(se))


def _reml(values: np.ndarray, variances: np.ndarray) -> float:
    """Find τ². The likelihood can have several peaks, so every one on a grid is refined and compared."""

    def parts(tau2: float) -> tuple[np.ndarray, np.ndarray]:
        weights = 1 / (variances + tau2)
        return weights, (values - weights @ values / weights.sum()) ** 2

    def score(tau2: float) -> float:
        weights, squares = parts(tau2)
        return weights**2 @ squares - weights.sum() + weights @ weights / weights.sum()

    def likelihood(tau2: float) -> float:
        weights, squares = parts(tau2)
        return np.log(weights).sum() - np.log(weights.sum()) - weights @ squares

    grid = np.append(0, np.geomspace(variances.min() / 100, 4 * (np.ptp(values) ** 2 + variances.max()), 60))
    rising = np.array([score(tau2) > 0 for tau2 in grid])
    peaks = [
        scipy.optimize.brentq(score, grid[i], grid[i + 1], xtol=1e-14)
        for i in np.flatnonzero(rising[:-1] & ~rising[1:])
    ]
    return float(max([0.0, *peaks], key=likelihood))
