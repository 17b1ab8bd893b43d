"""How often the intervals of triage hold what the chosen thresholds then achieve on a fresh sample.

python benchmarks/triage.py [RUNS]
"""

import sys

import numpy as np
from scipy.special import expit

from milcore.stats.triage import Targets, choose_thresholds, sort_cases

TARGETS = Targets(sensitivity=0.95, specificity=0.9)
FOLDS, FRESH, OWN_PREVALENCE = 5, 100_000, 0.05


def cohort(patients: int, bags: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw labels, risks and patients, with 30% events and an AUROC of 0.86. A patient's bags are alike."""
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(patients), bags)
    labels = (random.random(patients) < 0.3)[owners]
    noise = 0.9 * random.normal(size=patients)[owners] + np.sqrt(0.19) * random.normal(size=len(owners))
    return labels.astype(int), expit(1.5 * (noise + 1.5 * labels) - 2), owners


def coverage(patients: int, bags: int, runs: int) -> dict[str, float]:
    """Give, for each measure, the share of runs in which its interval holds the fresh sample's value."""
    labels, risks, _ = cohort(FRESH, 1, seed=0)
    others, events = (np.sort(risks[labels == label]) for label in (0, 1))
    held: dict[str, list[bool]] = {}
    for seed in range(1, runs + 1):
        labels, risks, owners = cohort(patients, bags, seed)
        thresholds = choose_thresholds(labels, risks, TARGETS)
        sorting = sort_cases(labels, risks, owners, thresholds, refit=(TARGETS, owners % FOLDS))
        low, high = sorted([thresholds.rule_out or 0, thresholds.rule_in or 1])
        ill, well = (np.diff([0, *own.searchsorted([low, high]) / len(own), 1]) for own in (events, others))
        everyone = OWN_PREVALENCE * ill + (1 - OWN_PREVALENCE) * well
        fresh = {
            "sensitivity": 1 - ill[0],
            "specificity": 1 - well[2],
            "npv": (1 - OWN_PREVALENCE) * well[0] / everyone[0],
            "referrals_saved": 1 - everyone[1],
        }
        measures = sorting.achieved(OWN_PREVALENCE).measures
        for name, value in fresh.items():
            lower, upper = measures[name].lower, measures[name].upper
            held.setdefault(name, []).append(
                lower is not None and upper is not None and lower <= value <= upper
            )
    return {name: float(np.mean(hits)) for name, hits in held.items()}


if __name__ == "__main__":
    for design in ((80, 1), (300, 1), (300, 2), (1500, 1)):
        rates = coverage(*design, runs=int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
        print(
            "{} patients, {} each:".format(*design), *(f"{name} {rate:.1%}" for name, rate in rates.items())
        )
