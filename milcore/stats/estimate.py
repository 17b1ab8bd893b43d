"""A number with its interval, or the reason why there is none."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from milcore.errors import MilcoreError

LEVEL = 0.95


class UndefinedError(MilcoreError):
    """These data cannot give the statistic that was asked for. The message is the reason."""


@dataclass(frozen=True)
class Estimate:
    estimate: float | None
    lower: float | None = None
    upper: float | None = None
    reason: str | None = None
    """Why the estimate or its interval is missing, or what limits them."""
    se: float | None = None

    def noting(self, caveat: str | None) -> "Estimate":
        return replace(self, reason=" ".join(filter(None, (self.reason, caveat))) or None)


@dataclass(frozen=True, eq=False)
class Curve:
    """A line, with a pointwise band where it has one."""

    x: np.ndarray
    y: np.ndarray
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None


def undefined(reason: str) -> Estimate:
    return Estimate(None, reason=reason)


def tails(level: float) -> tuple[float, float]:
    if not 0 < level < 1:
        raise MilcoreError(f"The confidence level is {level:g}. Give a fraction, such as 0.95.")
    return (1 - level) / 2, (1 + level) / 2


def normal_quantile(level: float) -> float:
    return float(ndtri(tails(level)[1]))


def wald(estimate: float, se: float, *, level: float = LEVEL) -> Estimate:
    margin = normal_quantile(level) * se
    return Estimate(float(estimate), float(estimate - margin), float(estimate + margin), se=float(se))


def wilson(successes: int, trials: int, *, level: float = LEVEL) -> Estimate:
    """A proportion with Wilson's score interval, which stays honest at 0 of n and at n of n."""
    if trials == 0:
        return undefined("There are no cases to count.")
    z = normal_quantile(level)
    middle = (successes + z**2 / 2) / (trials + z**2)
    margin = z * np.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    share = float(successes / trials)
    lower, upper = np.clip(middle - margin, 0, share), np.clip(middle + margin, share, 1)
    return Estimate(share, float(lower), float(upper))


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN for an undefined value. That leaves this package only as an `Estimate`'s reason."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
