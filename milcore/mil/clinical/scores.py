"""An existing score, such as BI-RADS or an ADNEX risk, read from a column to stand beside a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import matching, understand
from milcore.mil.clinical.description import is_rads
from milcore.mil.clinical.variable import Variable
from milcore.stats.sample import clipped_logit
from milcore.tables import spelling
from milcore.words import listing

_USUAL_RADS_CUTOFF = 4
_PAIRS = (("no", "yes"), ("negative", "positive"))


@dataclass(frozen=True, eq=False)
class Score:
    """Higher always means likelier: its direction is never chosen from the outcomes."""

    variable: Variable
    risk_scale: float | None
    """What a risk of 1 is written as: 1 or 100. None if the score is no probability."""
    observed: np.ndarray
    """Its distinct values, ascending."""
    cutoff: float | None
    """The lowest value that counts as positive. A risk needs none: it can take the model's threshold."""
    cutoff_source: str

    @property
    def is_risk(self) -> bool:
        return self.risk_scale is not None

    @property
    def title(self) -> str:
        known = re.fullmatch(r"(bi|o|ti|pi|li)[-_ ]?rads", self.variable.name, flags=re.IGNORECASE)
        return f"{known[1].upper()}-RADS" if known else self.variable.name

    @property
    def note(self) -> str:
        if self.is_risk or self.cutoff is None:
            return f"{self.title} is read as a risk{' in per cent' if self.risk_scale == 100 else ''}."
        return (
            f"{self.title} ({self.variable.seen}) is no probability, so it has no calibration. It is "
            f"compared by ranking, and counts as positive from {self.written(self.cutoff)} upward: "
            f"{self.cutoff_source}."
        )

    def written(self, value: float) -> str:
        return f"{value:.10g}" if self.variable.kind == "number" else self.variable.levels[int(value)]

    def on_unit_scale(self, values: np.ndarray) -> np.ndarray:
        """The risk, or else the rank among the observed values, strictly between 0 and 1."""
        if self.risk_scale:
            return (values / self.risk_scale).clip(0, 1)
        ranks = (self.observed.searchsorted(values) + 1) / (len(self.observed) + 2)
        return np.where(np.isnan(values), np.nan, ranks)

    def predictor(self, cells: pd.Series) -> np.ndarray:
        """The score on the scale at which it enters a regression."""
        if self.is_risk:
            return clipped_logit(self.on_unit_scale(self.variable.numbers(cells)))
        return self.variable.terms(cells)[:, 0]


def read_score(
    cases: pd.DataFrame,
    name: str,
    label_names: tuple[str, str],
    *,
    order: Mapping[str, Sequence[str]],
    cutoffs: Mapping[str, str],
) -> Score:
    """`cases` has a row per bag. A column of the outcome's own words, such as an opinion, is a score too."""
    (variable,) = understand(cases, [name], order=order)
    cutoff = cutoffs.get(matching(variable.name, cutoffs) or "")
    if variable.kind == "category":
        variable = _ordered(variable, label_names)
    values = variable.numbers(cases[variable.name].fillna(""))
    values = values[np.isfinite(values)]
    observed = np.unique(values)
    scale = _risk_scale(variable, observed)
    if scale and cutoff is None:
        return Score(variable, scale, observed, None, "")
    return Score(variable, scale, observed, *_cutoff(variable, values, cutoff))


def _ordered(variable: Variable, label_names: tuple[str, str]) -> Variable:
    for pair in (*_PAIRS, label_names):
        values = [variable.read(word) for word in pair]
        if len(variable.levels) == 2 and all(value.status == "ok" for value in values):
            return Variable(name=variable.name, kind="ordered", levels=tuple(each.shown for each in values))
    raise MilcoreError(
        f"'{variable.name}' holds categories with no evident order ({listing(variable.levels)}), so it "
        f"cannot rank the cases. Number them from low to high, or train with order.{variable.name}=…"
    )


def _risk_scale(variable: Variable, observed: np.ndarray) -> float | None:
    if variable.kind != "number" or observed[0] < 0:
        return None
    marked = variable.unit == "%" or re.search("%|percent|pct", variable.name.casefold())
    if observed[-1] <= 1 and not marked:
        return 1
    return 100 if marked and observed[-1] <= 100 else None


def _cutoff(variable: Variable, values: np.ndarray, stated: str | None) -> tuple[float, str]:
    if stated is not None:
        value = variable.read(stated)
        if np.isnan(value.number):
            raise MilcoreError(
                f"The cut-off {listing([stated])} is no value of '{variable.name}' ({variable.seen}). Give "
                "the lowest value that counts as positive."
            )
        return value.number, "the cut-off that was given"
    observed = np.unique(values)
    if len(observed) == 2:
        return observed[1], "the higher of its two values"
    if is_rads(variable.name):
        for value in observed:
            level = variable.levels[int(value)] if variable.levels else f"{value:g}"
            if (grade := spelling.grade(spelling.key(level))) and grade[0] >= _USUAL_RADS_CUTOFF:
                return value, "its usual cut-off"
    middle = np.quantile(values, 0.5, method="higher")
    return max(middle, observed[1]), "its median, since no cut-off was given"
