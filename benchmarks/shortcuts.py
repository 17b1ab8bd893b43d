"""How often the audit warns of a shortcut in simulated cohorts that have none, and how often it finds one.

python -m benchmarks.shortcuts [COHORTS]
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from milcore.cohort.audit.shortcuts import check_shortcuts


@dataclass(frozen=True)
class Design:
    patients: int
    prevalences: tuple[float, ...] = (0.35,)
    """One for each centre."""
    most_bags: int = 1


DESIGNS = {
    "40 patients": Design(40),
    "150 patients": Design(150),
    "1,000 patients": Design(1000),
    "60 patients, up to 4 bags each": Design(60, most_bags=4),
    "300 patients, 4% positive": Design(300, (0.04,)),
    "200 patients at 4 centres, 15% to 55% positive": Design(200, (0.15, 0.3, 0.4, 0.55)),
}


def simulated(
    design: Design, random: np.random.Generator, auroc: float = 0.5
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw bags and their traits. The order of dates has this `auroc`, and nothing else has a bearing.

    A patient's bags mostly share their outcome and their traits, and each centre has its own equipment.
    """
    owners = np.repeat(np.arange(design.patients), random.integers(1, design.most_bags + 1, design.patients))
    centres = owners % len(design.prevalences)

    def normal() -> np.ndarray:
        return 0.95 * random.normal(size=design.patients)[owners] + 0.31 * random.normal(size=len(owners))

    def one_of(count: int) -> np.ndarray:
        return (ndtr(normal()) ** 2 * count).astype(int) + centres

    labels = (ndtr(normal()) < np.array(design.prevalences)[centres]).astype(int)
    scanners = one_of(4)
    traits = {
        "folder": one_of(12).astype(str),
        "file_type": one_of(2).astype(str),
        "scanner": scanners.astype(str),
        "id_order": owners * 1.0,
        "file_order": normal(),
        "date_order": normal() + np.sqrt(2) * ndtri(auroc) * labels,
        "width": 640.0 + 100 * scanners + 10 * one_of(3),
        "height": 480.0,
        "colour": (normal() - 0.5).clip(0, 1).round(1),
        "images": 1.0 + one_of(15),
    }
    bags = pd.DataFrame({"patient": owners, "center": centres.astype(str), "label": labels})
    return bags, pd.DataFrame(traits)


def warned(design: Design, cohorts: int, auroc: float = 0.5) -> float:
    """Give the share of cohorts with any warning or, if there is a shortcut, with a warning of that."""
    random = np.random.default_rng(0)
    checks = (check_shortcuts(*simulated(design, random, auroc)) for _ in range(cohorts))
    return (
        sum(any(s.warns and (auroc == 0.5 or "date" in s.title) for s in found) for found in checks) / cohorts
    )


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 500
    print("| Cohort | False alarms | Finds AUROC 0.7 | 0.8 | 0.9 |\n|---|---|---|---|---|")
    for name, design in DESIGNS.items():
        powers = [f"{warned(design, cohorts // 10, auroc):.0%}" for auroc in (0.7, 0.8, 0.9)]
        print(f"| {name} | {warned(design, cohorts):.1%} | {' | '.join(powers)} |", flush=True)
