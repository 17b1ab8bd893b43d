"""How often the verdict on calibration finds a fault that is not there, in simulated cohorts.

python benchmarks/calibration_verdict.py [RUNS]
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from milcore.analysis.series import Scored
from milcore.analysis.verdict import is_uneven, judge_calibration
from milcore.stats import logistic
from milcore.stats.calibration import logistic_calibration
from milcore.stats.estimate import Estimate, wald
from milcore.stats.pooling import pool
from milcore.stats.sample import Sample

CENTRES = 4


@dataclass(frozen=True)
class Rates:
    """Shares of cohorts. The true intercept in the large is 0, at every centre."""

    too_high_or_low: float
    by_glm_error: float
    """The same, had the model-based error been used."""
    centres_differ: float
    slope_missed: float
    """The slope's interval excludes the true slope."""


def simulate(slope: float, *, patients: int = 400, bags: int = 1, runs: int) -> Rates:
    """The true logits are symmetric about 0, and the model's are those divided by `slope`."""
    random, outcomes = np.random.default_rng(0), []
    owners = np.repeat(np.arange(patients), bags)
    for _ in range(runs):
        truth = random.normal(scale=1.5, size=patients)
        labels = random.random(patients) < expit(truth)
        columns = {"label": labels[owners].astype(int), "probability": expit(truth / slope)[owners]}
        series = Scored("model", "", "", pd.DataFrame(columns).assign(patient=owners, center="", fold=""))
        verdict, sample = judge_calibration(series), series.sample
        centres = [sample.part(sample.patients % CENTRES == centre) for centre in range(CENTRES)]
        outcomes.append(
            (
                "too high" in verdict.sentence or "too low" in verdict.sentence,
                _excludes(_glm_intercept(sample), 0),
                is_uneven(pool([logistic_calibration(centre).intercept_in_the_large for centre in centres])),
                _excludes(verdict.evidence.metrics["slope"], slope),
            )
        )
    return Rates(*np.mean(outcomes, axis=0).tolist())


def _glm_intercept(sample: Sample) -> Estimate:
    cases = Sample.of(sample.labels, sample.risks)
    fit = logistic.fit(cases, np.ones((cases.n, 1)), offset=cases.logits)
    return wald(fit.coefficients[0], np.sqrt(fit.covariance[0, 0]))


def _excludes(result: Estimate, value: float) -> bool:
    return result.lower is not None and result.upper is not None and not result.lower <= value <= result.upper


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Slope | Patients × bags | Too high or low | With glm's error | Centres differ | Slope missed |")
    for true_slope, size, repeats in [
        (1, 400, 1),
        (0.5, 400, 1),
        (0.3, 400, 1),
        (0.5, 100, 1),
        (0.5, 200, 2),
    ]:
        rates = vars(simulate(true_slope, patients=size, bags=repeats, runs=count)).values()
        print(f"| {true_slope} | {size} × {repeats} |", *(f"{rate:.1%} |" for rate in rates), flush=True)
