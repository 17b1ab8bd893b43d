"""What a report is about: the data, the part of it that was chosen, and the settings of the analysis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.analysis.dataset import Dataset
from milcore.analysis.evaluation import Summary
from milcore.analysis.series import Series, grouped
from milcore.analysis.utility import THRESHOLDS
from milcore.errors import MilcoreError
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.recalibration import Kind


@dataclass(frozen=True, eq=False)
class Scope:
    dataset: Dataset
    series: list[Series]
    """As they are to be reported: narrowed, recalibrated, and at their threshold."""
    summary: Summary = "pooled"
    recalibration: Kind | None = None
    """What has already been done to `series`."""
    lead: str | None = None
    """The method that is summarised, broken down by centre and compared with. By default, the first."""
    act_at: float = 0.1
    resamples: int = RESAMPLES

    def __post_init__(self) -> None:
        if self.lead is not None and self.lead not in self.methods:
            raise MilcoreError(
                f"{self.dataset.name} has no method '{self.lead}'. Choose from {', '.join(self.methods)}."
            )
        if not np.isclose(self.act_at, THRESHOLDS).any():
            raise MilcoreError(
                f"The risk to act at is {self.act_at:g}. Give a fraction from 0.01 to 0.99, in steps of 0.01."
            )

    @property
    def methods(self) -> list[str]:
        return list(grouped(self.series, "method"))

    @property
    def validations(self) -> dict[str, list[Series]]:
        return grouped(self.series, "validation")

    @property
    def leads(self) -> list[Series]:
        """One for each validation: the lead method, or the first where that one is absent."""
        lead = self.lead or self.methods[0]
        return [min(members, key=lambda each: each.method != lead) for members in self.validations.values()]

    @property
    def cases(self) -> Series:
        """Every chosen case once, to be counted."""
        rows = pd.concat([each.rows for each in self.series]).drop_duplicates(["id", "patient", "label"])
        return Series("", "", self.series[0].colour, rows)

    @property
    def by_centre(self) -> list[Series]:
        return [each for each in self.leads if each.rows["center"].nunique() > 1]
