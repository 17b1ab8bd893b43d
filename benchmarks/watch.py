"""How often the watch signals when the risks are right, and how soon when the odds have changed.

Each run's limit comes from 300 registered risks, and its cases are fresh ones from the same population.

    python -m benchmarks.watch
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit

from milcore.stats.cusum import FALSE_ALARMS, HORIZON, Chart, monitor, simulated_limit
from milcore.stats.estimate import wilson

POPULATIONS = {"Wide": (-0.7, 1.5), "Mostly near 0 or 1": (-1.2, 3.0), "Of a rare outcome": (-3.5, 1.2)}
"""The mean and the standard deviation of the logits."""
_REGISTERED, _RUNS_A_LIMIT = 300, 200


def made_up_risks(mean: float, spread: float) -> np.ndarray:
    return expit(np.random.default_rng(0).normal(mean, spread, 100_000))


def _charts(risks: np.ndarray, odds: float, runs: int, cases: int) -> Iterator[Chart]:
    random = np.random.default_rng(1)
    for run in range(runs):
        if run % _RUNS_A_LIMIT == 0:
            limit = simulated_limit(random.choice(risks, _REGISTERED))
        drawn = random.choice(risks, cases)
        yield monitor(random.random(cases) < expit(logit(drawn) + np.log(odds)), drawn, limit)


def false_alarms(risks: np.ndarray, runs: int) -> float:
    return sum(bool(chart.signals) for chart in _charts(risks, 1, runs, HORIZON)) / runs


def cases_to_notice(risks: np.ndarray, odds: float, runs: int) -> list[float]:
    """Count from a sum of 0, which is the slowest start."""
    wanted, charts = "up" if odds > 1 else "down", _charts(risks, odds, runs, 3 * HORIZON)
    return [next((s.at + 1 for s in chart.signals if s.direction == wanted), np.inf) for chart in charts]


def main(runs: int = 4000) -> None:
    print(f"| Risks | Prevalence | False alarms (stated: {FALSE_ALARMS:.0%}) | Odds doubled | Odds halved |")
    for name, population in POPULATIONS.items():
        risks = made_up_risks(*population)
        share = wilson(round(runs * false_alarms(risks, runs)), runs)
        delays = (np.percentile(cases_to_notice(risks, odds, 400), [50, 90]) for odds in (2, 0.5))
        cells = " | ".join(f"{median:,.0f} ({slow:,.0f})" for median, slow in delays)
        alarms = f"{share.estimate:.1%} ({share.lower:.1%} to {share.upper:.1%})"
        print(f"| {name} | {risks.mean():.0%} | {alarms} | {cells} |")


if __name__ == "__main__":
    main()
