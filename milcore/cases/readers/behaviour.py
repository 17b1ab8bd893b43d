"""How readers agreed with each other, and what the model did to their answers.

Every function takes rows of `responses.finished_cases`.
"""

from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from milcore.cases.readers.statistics import cohen_kappa, fleiss_kappa, pair_agreement, pooled_share
from milcore.stats.estimate import Estimate, wilson

STAGES = ("unaided", "aided")
EVERYONE = "All readers"


@dataclass(frozen=True)
class Agreement:
    readers: str
    n: int
    same: dict[str, Estimate]
    """By stage."""
    kappa: dict[str, Estimate]
    """By stage: Cohen's for a pair, Fleiss's for more."""


@dataclass(frozen=True)
class Switches:
    count: int
    chances: int
    share: Estimate


@dataclass(frozen=True)
class Influence:
    reader: str
    n: int
    talked_into: Switches
    """Where the reader was wrong and the model right: how often the reader ended right."""
    talked_out_of: Switches
    """Where the reader was right and the model wrong: how often the reader ended wrong."""
    against_model: Switches
    """Where the two agreed: how often the reader changed the diagnosis all the same."""


def agreement(cases: pd.DataFrame) -> list[Agreement]:
    """All readers together if there are three or more, then each pair, on the cases that they share."""
    names = list(cases["reader"].unique())
    groups = [tuple(names)] * (len(names) > 2) + list(combinations(names, 2))
    diagnoses = {s: cases.pivot(index="case", columns="reader", values=f"diagnosis_{s}") for s in STAGES}
    results = []
    for group in groups:
        shared = {stage: table[list(group)].dropna().to_numpy(int) for stage, table in diagnoses.items()}
        is_pair = len(group) == 2
        results.append(
            Agreement(
                " and ".join(group) if is_pair else EVERYONE,
                len(shared["aided"]),
                {stage: pair_agreement(table) for stage, table in shared.items()},
                {s: cohen_kappa(*table.T) if is_pair else fleiss_kappa(table) for s, table in shared.items()},
            )
        )
    return results


def influence(cases: pd.DataFrame) -> Influence:
    """For one reader's rows, or for several readers' together."""
    alone = cases["reader"].nunique() == 1
    changed = cases["diagnosis_unaided"] != cases["diagnosis_aided"]
    challenged = cases["diagnosis_unaided"] != cases["model_diagnosis"]
    was_right = cases["correct_unaided"] == 1

    def switches(chance: pd.Series) -> Switches:
        counts, chances = (
            flag.groupby(cases["case"]).sum().to_numpy() for flag in (chance & changed, chance)
        )
        count, total = int(counts.sum()), int(chances.sum())
        return Switches(count, total, wilson(count, total) if alone else pooled_share(counts, chances))

    return Influence(
        cases["reader"].iloc[0] if alone else EVERYONE,
        len(cases),
        switches(challenged & ~was_right),
        switches(challenged & was_right),
        switches(~challenged),
    )
