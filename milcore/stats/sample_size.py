"""How many cases a validation needs for intervals of a given width.

The criteria of Riley et al., Statistics in Medicine, 2021, doi:10.1002/sim.9025. Each function gives the
number of cases at which its measure has the standard error `se`.
"""

import math

import numpy as np
from scipy.special import expit

from milcore.stats.estimate import LEVEL, normal_quantile


def se_for(width: float) -> float:
    """The standard error at which a 95% interval is this wide."""
    return width / (2 * normal_quantile(LEVEL))


def log_se_for(width: float) -> float:
    """The same for the logarithm of a ratio near 1, whose interval is exp(±1.96 SE)."""
    return math.asinh(width / 2) / normal_quantile(LEVEL)


def for_oe_ratio(prevalence: float, *, se: float) -> int:
    """Size the O:E ratio. `se` is that of its logarithm."""
    return math.ceil((1 - prevalence) / (prevalence * se**2))


def for_slope(logits: np.ndarray, *, se: float) -> int:
    """Size the slope from Fisher's information for one case, supposing that these logits are calibrated."""
    weights = expit(logits) * expit(-logits)
    i_a, i_ab, i_b = (np.mean(weights * logits**power) for power in range(3))
    return math.ceil(i_a / (se**2 * (i_a * i_b - i_ab**2)))


def for_auroc(prevalence: float, auroc: float, *, se: float) -> int:
    """Newcombe's variance, C(1 − C)(1 + (n/2 − 1) q) / (n² φ(1 − φ)), solved for n."""
    q = (1 - auroc) / (2 - auroc) + auroc / (1 + auroc)
    k = auroc * (1 - auroc) / (se**2 * prevalence * (1 - prevalence))
    return math.ceil(k * q / 4 + math.sqrt((k * q / 4) ** 2 + k * (1 - q)))


def for_net_benefit(
    prevalence: float, sensitivity: float, specificity: float, threshold: float, *, se: float
) -> int:
    """Size the net benefit. `se` is that of the net benefit divided by the prevalence."""
    w = (1 - prevalence) / prevalence * threshold / (1 - threshold)
    variance = (
        sensitivity * (1 - sensitivity) / prevalence
        + w**2 * specificity * (1 - specificity) / (1 - prevalence)
        + w**2 * (1 - specificity) ** 2 / (prevalence * (1 - prevalence))
    )
    return math.ceil(variance / se**2)
