"""What a report is about: the data, the part of it that was chosen, and the settings of the analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from milcore.analysis.added_value import added_values
from milcore.analysis.added_value_result import AddedValue
from milcore.analysis.cohort import distinct_cases
from milcore.analysis.evaluation import Summary
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.repeats import other_splits
from milcore.analysis.selection import Selection
from milcore.analysis.series import Series, grouped
from milcore.analysis.subgroups import usual_subgroups
from milcore.analysis.utility import THRESHOLDS, default_threshold
from milcore.errors import MilcoreError
from milcore.mil.clinical.scores import Score
from milcore.stats.bootstrap import RESAMPLES, check_resamples
from milcore.stats.recalibration import Kind

if TYPE_CHECKING:
    from milcore.study import Study


@dataclass(frozen=True, eq=False)
class Scope:
    dataset: PredictionSet
    series: list[Series]
    """As they are to be reported: narrowed, recalibrated, and at their threshold."""
    summary: Summary = "pooled"
    selection: Selection = field(default_factory=Selection)
    """What has already been done to `series`."""
    lead: str | None = None
    """The method that is summarised, broken down by centre and compared with. By default, the first."""
    act_at: float | None = None
    """The threshold for net benefit, if one was chosen."""
    resamples: int = RESAMPLES
    subgroups: Mapping[str, Sequence[float]] | None = None
    """Columns with their cut-points, if any. By default, age, sex and the like where they are recorded."""
    scores: Sequence[Score] = ()
    """The existing scores that are among `series`."""

    def __post_init__(self) -> None:
        if not self.risks:
            raise MilcoreError("A report needs a method that gives risks. Choose one beside the scores.")
        if self.lead is not None and self.lead not in self.methods:
            raise MilcoreError(
                f"{self.dataset.name} has no method '{self.lead}'. Choose from {', '.join(self.methods)}."
            )
        check_resamples(self.resamples)
        if self.act_at is not None and not np.isclose(self.act_at, THRESHOLDS).any():
            raise MilcoreError(
                f"The risk to act at is {self.act_at:g}. Give a fraction from 0.01 to 0.99, in steps of 0.01."
            )

    @property
    def methods(self) -> list[str]:
        """Those that give risks."""
        return list(grouped(self.risks, "method"))

    @property
    def risks(self) -> list[Series]:
        """`series` without the scores that are no probabilities."""
        return [each for each in self.series if each.is_risk]

    @property
    def recalibration(self) -> Kind | None:
        return self.selection.recalibration

    @property
    def utility_threshold(self) -> float:
        return self.act_at or default_threshold(self.dataset.predictions)

    @property
    def validations(self) -> dict[str, list[Series]]:
        return grouped(self.series, "validation")

    @property
    def leads(self) -> list[Series]:
        """One for each validation: the lead method, or the first where that one is absent."""
        lead = self.lead or self.methods[0]
        return [
            min(members, key=lambda each: (each.method != lead, not each.is_risk))
            for members in self.validations.values()
        ]

    @cached_property
    def cases(self) -> Series:
        return distinct_cases(self.series)

    @property
    def subgroup_cuts(self) -> Mapping[str, Sequence[float]]:
        return dict.fromkeys(usual_subgroups(self.leads[0]), ()) if self.subgroups is None else self.subgroups

    @cached_property
    def added_values(self) -> list[AddedValue]:
        return added_values(
            self.dataset,
            self.series,
            scores=self.scores,
            act_at=self.utility_threshold,
            resamples=self.resamples,
        )

    @cached_property
    def other_splits(self) -> list["Study"]:
        """Repeats of the study on other folds. Chosen folds and a recalibration have no match in those."""
        study = self.dataset.study
        comparable = "kfold" in self.validations and not (self.selection.folds or self.recalibration)
        return other_splits(study) if study and comparable else []

    @property
    def by_centre(self) -> list[Series]:
        return [each for each in self.leads if each.rows["center"].nunique() > 1]
