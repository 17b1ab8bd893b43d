"""How often images are said to hold further information, in simulated cohorts.

python benchmarks/added_value.py [RUNS]
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from milcore.stats.added_value import CoefficientTest, coefficient_test
from milcore.stats.sample import Sample

FEATURES, FOLDS = 60, 5


@dataclass(frozen=True)
class Scenario:
    """Only the first variable predicts the outcome. The images echo it, unless they are noise."""

    variables: int = 3
    patients: int = 200
    bags: int = 1
    """For each patient, with the same variables and outcome."""
    locked: bool = False
    """As in an external validation: the image model was not fitted to these patients."""
    noise: bool = False
    awkward: bool = False
    """Adds a copy of a variable, one that is missing throughout, and a category that holds only events."""
    effect: float = 0
    """The log odds ratio, for each SD, of something that only the images show."""


SCENARIOS = {
    "3 variables, images of noise": Scenario(noise=True),
    "3 variables": Scenario(),
    "10 variables": Scenario(10),
    "20 variables": Scenario(20),
    "20 variables, 60 patients": Scenario(20, patients=60),
    "20 variables, 2 bags a patient": Scenario(20, bags=2),
    "10 variables, with collinear and separating terms": Scenario(10, awkward=True),
    "Locked, 3 variables": Scenario(locked=True),
    "Locked, 20 variables": Scenario(20, locked=True),
    "Locked, 20 variables, 60 patients": Scenario(20, patients=60, locked=True),
    "Locked, 20 variables, 60 patients with 3 bags": Scenario(20, patients=60, bags=3, locked=True),
    "Images add, 3 variables": Scenario(effect=1),
    "Images add, 20 variables": Scenario(20, effect=1),
    "Images add, locked, 20 variables": Scenario(20, locked=True, effect=1),
}


def simulate(scenario: Scenario, *, runs: int) -> list[tuple[CoefficientTest, CoefficientTest]]:
    """Test each cohort given the variables' terms, and given only a ridge model's logit of them."""
    random, tests = np.random.default_rng(0), []
    owners = np.repeat(np.arange(scenario.patients), scenario.bags)
    for _ in range(runs):
        variables = random.normal(size=(scenario.patients, scenario.variables))
        unseen = random.normal(size=scenario.patients)
        labels = random.random(scenario.patients) < expit(
            1.5 * variables[:, 0] + scenario.effect * unseen - 0.4
        )
        folds = np.argsort(np.argsort(labels, kind="stable"))[owners] % FOLDS
        labels, variables = labels[owners].astype(float), variables[owners]
        features = random.normal(size=(len(owners), FEATURES))
        if not scenario.noise:
            features[:, :8] += variables[:, :1]
            features[:, 8:16] += unseen[owners, None]
        images = features[:, :16].mean(axis=1) if scenario.locked else _held_out(features, labels, folds)
        sample = Sample.of(labels, expit(images), patients=owners)
        clinical = _held_out(variables, labels, folds)
        if scenario.awkward:
            rare = labels * (random.random(len(labels)) < 0.05)
            variables = np.column_stack([variables, 2 * variables[:, 0], labels * np.nan, rare, 1 - rare])
        given_terms, given_logit = (
            coefficient_test(sample, known, cross_validated=not scenario.locked)
            for known in (variables, clinical)
        )
        tests.append((given_terms, given_logit))
    return tests


def _held_out(points: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Logits of a cross-validated ridge regression, in its linear form to make thousands of runs quick."""
    width, logits = points.shape[1], np.zeros(len(labels))
    for fold in range(FOLDS):
        x, y = points[folds != fold], labels[folds != fold]
        weights = np.linalg.solve(x.T @ x + 3 * width * np.eye(width), x.T @ (y - y.mean()))
        logits[folds == fold] = logit(y.mean()) + 4 * points[folds == fold] @ weights
    return logits


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Cohort | Said to add | p < 0.05 | Without √2 | Said to add, given the logit | No test |")
    for title, scenario in SCENARIOS.items():
        outcomes = [
            (
                test.adds,
                (test.p_value or 1) < 0.05,
                (test.plain_p_value or 1) < 0.05,
                other.adds,
                test.p_value is None,
            )
            for test, other in simulate(scenario, runs=count)
        ]
        print(f"| {title} |", *(f"{rate:.1%} |" for rate in np.mean(outcomes, axis=0)), flush=True)
