"""A study in aggregate, which a model carries in place of its patients, and how two cohorts differ."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.series import Scored, split_series
from milcore.analysis.verdict import judge_calibration
from milcore.mil.clinical.columns import candidates, understand
from milcore.mil.clinical.variable import Variable
from milcore.outcome import CLASS
from milcore.stats.calibration import bin_edges, reliability_bins
from milcore.stats.estimate import Estimate
from milcore.study.files import damaged
from milcore.study.folder import Study
from milcore.tables.dictionary import Dictionary
from milcore.tables.names import matching
from milcore.tables.numbers import AmbiguousError

SUMMARY = "summary.json"
SMALLEST_GROUP = 10
"""No mean is of fewer patients, so that none comes near one patient's value."""
_MOST_GROUPS = 10
LARGE_DIFFERENCE = 0.5
"""Half a standard deviation."""


class RiskGroup(BaseModel):
    cases: int
    mean_risk: float
    observed: Estimate


class MethodSummary(BaseModel):
    metrics: dict[str, Estimate]
    verdict: str
    """On its calibration, as the Calibration page words it."""
    mean_risk: float
    risk_sd: float
    groups: tuple[RiskGroup, ...]
    """From the lowest risks to the highest, of about equal size."""
    classes: dict[str, dict[str, Estimate]] = {}
    """With more than two, each one's measures against the rest."""


class ColumnSummary(BaseModel):
    variable: Variable
    known: int
    """Cases with a value."""
    mean: float = 0
    sd: float = 0
    shares: dict[str, float] = {}
    """Of each category, among the cases with a value."""


class CohortSize(BaseModel):
    patients: int
    cases: int
    events: int
    images: int
    centres: int
    classes: dict[str, int] = {}
    """With more than two, the cases of each. `events` are those of the positive ones."""


class StudySummary(CohortSize):
    format: Literal[1] = 1
    methods: dict[str, MethodSummary]
    """Pooled over the held-out cases of the validation whose models are kept."""
    columns: tuple[ColumnSummary, ...]


def cohort_size(study: Study) -> CohortSize:
    if study.manifest.model_only:
        return summarise(study)
    bags, outcome = study.bags, study.manifest.outcome
    return CohortSize(
        patients=bags["patient"].nunique(),
        cases=len(bags),
        events=bags["label"].sum(),
        images=len(study.images),
        centres=bags["center"].nunique(),
        classes={name: bags[CLASS].eq(name).sum() for name in outcome.classes if outcome.has_many},
    )


def summarise(study: Study) -> StudySummary:
    if study.manifest.model_only:
        try:
            return StudySummary.model_validate_json((study.folder / SUMMARY).read_bytes())
        except (OSError, ValueError) as error:
            raise damaged(
                study.folder / SUMMARY, error if isinstance(error, OSError) else "it is no summary"
            ) from error
    bags = study.bags
    kept = [one for one in split_series(study.predictions) if one.validation == study.manifest.validations[0]]
    variables = [
        variable
        for variable in understand(bags, candidates(bags))
        if bags["patient"][~np.isnan(variable.numbers(bags[variable.name]))].nunique() >= SMALLEST_GROUP
    ]
    return StudySummary(
        **cohort_size(study).model_dump(),
        methods={one.method: _method(one) for one in kept},
        columns=tuple(
            filter(None, (summarise_column(variable, bags[variable.name]) for variable in variables))
        ),
    )


def summarise_column(variable: Variable, cells: pd.Series) -> ColumnSummary | None:
    """None if too few cases have a value."""
    numbers = variable.numbers(cells)
    known = numbers[~np.isnan(numbers)]
    if len(known) < SMALLEST_GROUP:
        return None
    if variable.kind == "number":
        return ColumnSummary(variable=variable, known=len(known), mean=known.mean(), sd=known.std(ddof=1))
    shares = {level: float(np.mean(known == place)) for place, level in enumerate(variable.levels)}
    return ColumnSummary(variable=variable, known=len(known), shares=shares)


def _method(series: Scored) -> MethodSummary:
    verdict, risks = judge_calibration(series), series.sample.risks
    index = evaluate_series(series, measures=["pdi"]).metrics if series.outcome.has_many else {}
    return MethodSummary(
        metrics=verdict.evidence.metrics | index,
        classes={name: judge_calibration(one).evidence.metrics for name, one in series.by_class.items()},
        verdict=verdict.sentence,
        mean_risk=risks.mean(),
        risk_sd=risks.std(),
        groups=tuple(_groups(series)),
    )


def _groups(series: Scored) -> Iterable[RiskGroup]:
    sample = series.sample
    # A patient may be several cases, such as two eyes. No nine patients have this many.
    least = int(np.sort(np.bincount(sample.patients))[1 - SMALLEST_GROUP :].sum()) + 1
    count = int(np.clip(sample.n // (least + 1), 1, _MOST_GROUPS))
    for group in reliability_bins(sample, bin_edges(sample, count, "quantile")):
        if group.n >= max(least, SMALLEST_GROUP) and group.mean_risk is not None:
            yield RiskGroup(cases=group.n, mean_risk=group.mean_risk, observed=group.observed)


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
    original: StudySummary,
    here: StudySummary,
    bags: pd.DataFrame,
    *,
    method: str,
    outcome: str,
    dictionary: Dictionary | None = None,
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
                found += _differences(column, other, (dictionary or Dictionary()))
    return found


def _differences(
    original: ColumnSummary, here: ColumnSummary, dictionary: Dictionary
) -> Iterator[Difference]:
    variable, both = original.variable.worded(dictionary), (original, here)
    if variable.kind == "number":
        yield Difference(
            variable.entry.title, "number", *(Level(side.mean, side.sd, side.known) for side in both)
        )
    # Of two categories, the second says all.
    for level in variable.levels[1:] if len(variable.levels) == 2 else variable.levels:
        shares = (Level.of_share(side.shares[level], side.known) for side in both)
        yield Difference(variable.entry.fact(level), "share", *shares)
