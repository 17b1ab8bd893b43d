"""An existing score, such as BI-RADS or an ADNEX risk, read from a column to stand beside a model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import column_named, whole_variable
from milcore.mil.clinical.per_image import PAIRS
from milcore.mil.clinical.variable import Variable
from milcore.stats.sample import clipped_logit
from milcore.tables import spelling
from milcore.tables.column import Coding, Column
from milcore.tables.dictionary import Dictionary
from milcore.tables.names import matching
from milcore.tables.numbers import AmbiguousError
from milcore.tables.spelling import is_rads
from milcore.words import listing

DIRECTIONS = {"higher": 1, "lower": -1}
"""In place of a cut-off, these say which values mean a likelier outcome. `<=70` says both."""
_USUAL_RADS_CUTOFF = 4


@dataclass(frozen=True, eq=False)
class Score:
    """A column that ranks the cases. Its direction is stated, and never chosen from the outcomes."""

    column: Column
    direction: int = 1
    """-1 where lower values mean a likelier outcome. `cutoff` and `observed` are multiplied by it."""
    risk_scale: float | None = None
    """What a risk of 1 is written as: 1 or 100. None if the score is no probability."""
    cutoff: float | None = None
    """The first value that counts as positive. A risk needs none: it can take the model's threshold."""
    cutoff_source: str = ""

    @cached_property
    def variable(self) -> Variable:
        return whole_variable(self.column)

    @cached_property
    def observed(self) -> np.ndarray:
        """Its distinct values, from the least likely outcome to the likeliest."""
        return np.unique(self.direction * self.column.ranks[~np.isnan(self.column.ranks)])

    @property
    def is_risk(self) -> bool:
        return self.risk_scale is not None

    @property
    def title(self) -> str:
        return self.variable.entry.title

    @property
    def key(self) -> str:
        """What an address or a program calls it, whatever its label."""
        known = re.fullmatch(r"(bi|o|ti|pi|li)[-_ ]?rads", self.variable.name, flags=re.IGNORECASE)
        return f"{known[1].upper()}-RADS" if known else self.variable.name

    @property
    def note(self) -> str:
        """How it was read, in words fit for a report."""
        return self.reading(quoting=False)

    def reading(self, *, quoting: bool = True) -> str:
        """Say how it was read. `quoting` names the unreadable cells too."""
        if self.is_risk or self.cutoff is None:
            how = f"{self.title} is read as a risk{' in per cent' if self.risk_scale == 100 else ''}."
        else:
            cutoff = self.variable.entry.value(self.written(self.cutoff))
            how = (
                f"{self.title} ({self.variable.seen}) is no probability, so it has no calibration. It is "
                f"compared by ranking, and counts as positive from {cutoff} "
                f"{'upward' if self.direction > 0 else 'downward'}: {self.cutoff_source}."
            )
        return " ".join([how, *self.column.notes(quoting=quoting)])

    def written(self, value: float) -> str:
        held = np.flatnonzero(self.column.ranks == self.direction * value)
        if len(held) and (found := self.column.values[held[0]]).limit:
            return found.shown
        value = self.direction * value + 0.0
        return f"{value:.10g}" if self.variable.kind == "number" else self.variable.written(value)

    def values(self, cells: Iterable[object]) -> np.ndarray:
        """Read cells so that higher means likelier."""
        return self.direction * np.array([value.rank for value in self.column.coding.read_all(cells)])

    def on_unit_scale(self, values: np.ndarray) -> np.ndarray:
        """Return the risk, or else the rank among the observed values, strictly between 0 and 1."""
        if self.risk_scale:
            return (values / self.risk_scale).clip(0, 1)
        ranks = (self.observed.searchsorted(values) + 1) / (len(self.observed) + 2)
        return np.where(np.isnan(values), np.nan, ranks)

    def predictor(self, cells: pd.Series) -> np.ndarray:
        """Return the score on the scale at which it enters a regression."""
        if self.is_risk:
            return clipped_logit(self.on_unit_scale(self.values(cells)))
        numbers = self.column.coding.numbers(cells)
        return self.direction * (np.log1p(numbers) if self.variable.skewed else numbers)


def read_score(
    cases: pd.DataFrame,
    name: str,
    label_names: tuple[str, str],
    *,
    order: Mapping[str, Sequence[str]],
    cutoffs: Mapping[str, str],
    dictionary: Dictionary | None = None,
) -> Score:
    """Read a column of the bags as a score. One in the outcome's own words, such as an opinion, will do."""
    column = column_named(cases, name, order=order)
    column.worded(dictionary := dictionary or Dictionary()).coding.check_predictor()
    if len(column.groups()) < 2:
        raise MilcoreError(f"The column '{column.coding.name}' cannot tell cases apart. Choose another.")
    if column.coding.kind == "category":
        column = _ordered(column, label_names)
    column = column.worded(dictionary)
    stated = cutoffs.get(matching(column.coding.name, cutoffs) or "", "").strip()
    is_level = column.coding.kind != "number" and column.coding.read(stated).number > 0
    is_lower = DIRECTIONS.get(stated.casefold()) == -1 or (stated.startswith(("<", "≤")) and not is_level)
    score = Score(column, -1) if is_lower else Score(column, 1, _risk_scale(column))
    if stated and stated.casefold() not in DIRECTIONS:
        cutoff = _stated_cutoff(score, stated)
        return replace(score, cutoff=cutoff, cutoff_source="the cut-off that was given")
    if score.is_risk:
        return score
    cutoff, source = _usual_cutoff(score)
    return replace(score, cutoff=cutoff, cutoff_source=source)


def _ordered(column: Column, label_names: tuple[str, str]) -> Column:
    """Order two categories such as no and yes. One or two stray cells are set aside."""
    coding = column.coding
    for pair in (*PAIRS, label_names):
        values = coding.read_all(pair)
        held = np.isin(column.numbers, [value.number for value in values]).sum()
        if all(value.status == "ok" for value in values) and np.isfinite(column.numbers).sum() - held < 3:
            levels, codes = tuple(value.shown for value in values), coding.missing_codes
            return Column(
                Coding(name=coding.name, kind="ordered", levels=levels, missing_codes=codes), column.cells
            )
    raise MilcoreError(
        f"'{coding.name}' holds categories with no evident order ({listing(coding.levels)}), so it cannot "
        "rank the cases. Number them from low to high, or state their order in training, with "
        f"{setting(f'order.{coding.name}', 'A,B,C')}."
    )


def _risk_scale(column: Column) -> float | None:
    coding, highest = column.coding, np.nanmax(column.numbers)
    if coding.kind != "number" or np.nanmin(column.numbers) < 0:
        return None
    if coding.measured_in != "%":
        return 1 if highest <= 1 and not coding.measured_in else None
    if highest <= 1 and not coding.unit:
        raise AmbiguousError(
            f"The column '{coding.name}' is headed as percentages, but no value is over 1, so {highest:g} "
            f"may mean {highest:g}% or {100 * highest:g}%. Write the % in the cells, or take it out of the "
            "heading."
        )
    return 100 if highest <= 100 else None


def _stated_cutoff(score: Score, stated: str) -> float:
    """Read `4a`, `>=35`, `>35`, `<=70` or `<70`."""
    coding, bare = score.column.coding, re.sub(r"^([<>]=?|[≤≥]) ?", "", stated, count=1)
    is_level = coding.kind != "number" and coding.read(stated).status == "ok"
    typed = stated if is_level else bare
    value = coding.read(typed)
    if coding.kind == "number" and (refusal := score.variable.refusal(typed)) and value.status == "ok":
        raise AmbiguousError(refusal)
    if value.status != "ok":
        raise MilcoreError(
            f"The cut-off {listing([stated])} is no value of '{coding.name}' ({score.variable.seen}). Give "
            f"the lowest value that counts as positive or, if lower is worse, the highest after '<='."
        )
    cutoff = score.direction * value.rank
    if is_level or not re.match("[<>](?!=)", stated):
        return cutoff
    if not len(beyond := score.observed[score.observed > cutoff]):
        raise MilcoreError(f"No case has '{coding.name}' {stated}. Choose another cut-off.")
    return beyond[0]


def _usual_cutoff(score: Score) -> tuple[float, str]:
    observed, coding = score.observed, score.column.coding
    if len(observed) == 2:
        return observed[1], f"the {'higher' if score.direction > 0 else 'lower'} of its two values"
    if score.direction > 0 and (is_rads(coding.name, coding.levels) or "TR4" in coding.levels):
        for value in observed[1:]:
            grade = spelling.grade(spelling.key(score.written(value)))
            if grade and grade[0] >= _USUAL_RADS_CUTOFF:
                return value, "its usual cut-off"
    middle = np.nanquantile(score.direction * score.column.ranks, 0.5, method="higher")
    return max(middle, observed[1]), "its median, since no cut-off was given"
