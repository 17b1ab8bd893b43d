"""The risk-adjusted CUSUM of Steiner et al. (Biostatistics, 2000), for odds doubled or halved.

A case with risk p and outcome y adds its log likelihood ratio, y ln R − ln(1 − p + R p), to a sum that never
falls below 0. A sum that passes the limit signals, and starts again.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Direction = Literal["up", "down"]
ODDS_RATIOS: dict[Direction, float] = {"up": 2, "down": 0.5}
FALSE_ALARMS, HORIZON = 0.05, 1000
"""The chance that right risks signal, in either direction, within this many cases."""
_RUNS = 4000


@dataclass(frozen=True)
class Signal:
    direction: Direction
    """`up` for more events than the risks foretold."""
    since: int
    """The place of the first case after the sum last stood at 0, which estimates where the change began."""
    at: int


@dataclass(frozen=True, eq=False)
class Chart:
    sums: dict[Direction, np.ndarray]
    limit: float
    signals: tuple[Signal, ...]
    """In their order."""


def monitor(labels: np.ndarray, risks: np.ndarray, limit: float) -> Chart:
    """Run the cases, in the order given, through a sum for each direction."""
    sums, signals = {}, []
    for direction, ratio in ODDS_RATIOS.items():
        path, total, since = [], 0.0, 0
        for place, score in enumerate(_scores(labels, risks, ratio).tolist()):
            path.append(total := max(total + score, 0))
            if total > limit:
                signals.append(Signal(direction, since, place))
            if not 0 < total <= limit:
                total, since = 0, place + 1
        sums[direction] = np.array(path, dtype=float)
    return Chart(sums, limit, tuple(sorted(signals, key=lambda signal: signal.at)))


def simulated_limit(risks: np.ndarray) -> float:
    """Find the limit that gives `FALSE_ALARMS`, from runs of cases that are drawn from these risks.

    The work does not grow with their number. They are sorted, so that one more case hardly moves the limit.
    """
    random, ordered = np.random.default_rng(0), np.sort(risks)
    ratios = np.array(list(ODDS_RATIOS.values()))[:, None]
    sums, highest = np.zeros((2, len(ratios), _RUNS))
    for _ in range(HORIZON):
        places, chances = random.random((2, _RUNS))
        drawn = ordered[(places * len(ordered)).astype(int)]
        sums = np.maximum(sums + _scores(chances < drawn, drawn, ratios), 0)
        highest = np.maximum(highest, sums)
    return float(np.quantile(highest.max(axis=0), 1 - FALSE_ALARMS))


def _scores(labels: np.ndarray, risks: np.ndarray, ratio: float | np.ndarray) -> np.ndarray:
    return labels * np.log(ratio) - np.log(1 + (ratio - 1) * risks)
