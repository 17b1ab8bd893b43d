"""How the cohort of an external validation differs from the one that the models were trained on."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from milcore.analysis.aggregates import ColumnSummary, StudySummary, summarise_column
from milcore.tables.names import matching
from milcore.tables.numbers import AmbiguousError

LARGE_DIFFERENCE = 0.5
"""Half a standard deviation."""


@dataclass(frozen=True)
class Level:
    """A characteristic's mean in one cohort. That of a share is the share."""

    mean: float
    sd: float
    cases: int

    @classmethod
    def of_share(cls, share: float, cases: int) -> "Level":
        return cls(share, math.sqrt(share * (1 - share)), cases)


@dataclass(frozen=True)
class Difference:
    title: str
    kind: Literal["share", "risk", "number"]
    original: Level
    here: Level

    @property
    def standardised(self) -> float | None:
        """The gap between the means, in the root of the two cohorts' mean variance."""
        spread = math.sqrt((self.original.sd**2 + self.here.sd**2) / 2)
        return (self.here.mean - self.original.mean) / spread if spread else None

    @property
    def is_large(self) -> bool:
        if self.standardised is None:
            return self.here.mean != self.original.mean
        return abs(self.standardised) >= LARGE_DIFFERENCE


def case_mix(
    original: StudySummary, here: StudySummary, bags: pd.DataFrame, *, method: str, outcome: str
) -> list[Difference]:
    """The outcome, the predicted risk, and each column that both cohorts have. `bags` are those of `here`."""
    both = original, here
    prevalence = (Level.of_share(side.events / side.cases, side.cases) for side in both)
    risks = (Level(side.methods[method].mean_risk, side.methods[method].risk_sd, side.cases) for side in both)
    found = [
        Difference(f"Outcome: {outcome}", "share", *prevalence),
        Difference("Predicted risk", "risk", *risks),
    ]
    for column in original.columns:
        name = matching(column.variable.name, list(bags.columns))
        # Read as the original's was, so that both have the same units and categories.
        with suppress(AmbiguousError):
            if name and (other := summarise_column(column.variable, column.variable.aligned(bags[name]))):
                found += _differences(column, other)
    return found


def _differences(original: ColumnSummary, here: ColumnSummary) -> Iterator[Difference]:
    variable, both = original.variable, (original, here)
    if variable.kind == "number":
        title = f"{variable.name} ({variable.unit})" if variable.unit else variable.name
        yield Difference(title, "number", *(Level(side.mean, side.sd, side.known) for side in both))
    # Of two categories, the second says all.
    for level in variable.levels[1:] if len(variable.levels) == 2 else variable.levels:
        shares = (Level.of_share(side.shares[level], side.known) for side in both)
        yield Difference(f"{variable.name}: {level}", "share", *shares)
