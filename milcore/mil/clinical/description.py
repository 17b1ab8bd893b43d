"""How each column was understood, and the reasons to doubt it as a predictor."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from milcore.mil.clinical.columns import FEWEST_PATIENTS
from milcore.mil.clinical.variable import Value, Variable
from milcore.stats.discrimination import Ranking
from milcore.stats.sample import Sample
from milcore.tables import spelling
from milcore.words import counted, listing

GIVES_AWAY = 0.98
"""The AUROC of one variable alone that no examination before the diagnosis is likely to reach."""
_MISSINGNESS_GAP = 0.2
_MISSINGNESS_P = 0.01


@dataclass(frozen=True)
class Description:
    variable: Variable
    cases: int
    missing: int
    """Cases with no usable value."""
    remarks: tuple[str, ...]
    """What was assumed. These quote cells, so they are shown and never stored."""
    warnings: tuple[str, ...]
    """These hold counts alone, so a study may keep them."""

    @property
    def understood_as(self) -> str:
        return self.variable.understood_as


def describe(cases: pd.DataFrame, variables: Sequence[Variable]) -> tuple[Description, ...]:
    """`cases` has a row per bag, with `label`, `center` and the variables' columns."""
    return tuple(_described(cases, variable) for variable in variables)


def description_table(descriptions: Sequence[Description]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Column": each.variable.name,
            "Understood as": each.understood_as,
            "Missing": f"{each.missing:,} of {each.cases:,}",
            "Remarks": " ".join(each.remarks),
        }
        for each in descriptions
    )


def _described(cases: pd.DataFrame, variable: Variable) -> Description:
    cells = cases[variable.name].fillna("").astype(str)
    values = variable.read_all(cells)
    numbers = np.array([value.number for value in values], dtype=float)
    missing = np.isnan(numbers)
    warnings = (
        *_gives_away(variable, numbers[~missing], cases["label"].to_numpy()[~missing]),
        *_marked_by_missingness(variable, missing, cases),
        *_beyond_the_scale(variable, values),
        *_unusable(variable, values),
    )
    remarks = tuple(_remarks(variable, cells, values))
    return Description(variable, len(cells), int(missing.sum()), remarks, warnings)


def _remarks(variable: Variable, cells: pd.Series, values: list[Value]) -> Iterator[str]:
    statuses = np.array([value.status for value in values])
    if len(words := cells[(statuses == "missing") & (cells != "")].unique()):
        yield f"Read as missing: {listing(words)}."
    if len(strays := cells[statuses == "unreadable"].unique()):
        why = {
            "number": "Not a number",
            "ordered": "Not in the order",
            "category": f"Under {FEWEST_PATIENTS} patients in training",
        }
        yield f"{why[variable.kind]}, so treated as missing: {listing(strays)}."
    if variable.kind != "number":
        return
    read = {cell: spelling.measurement(cell, variable.grouping) for cell in cells.unique()}
    if limits := [cell for cell, found in read.items() if found and found.limit]:
        yield f"Taken at the limit: {listing(limits)}."
    if variable.grouping and (grouped := [cell for cell in read if variable.grouping in cell and read[cell]]):
        yield f"{listing(grouped[:1])} is read as {variable.read(grouped[0]).number:.10g}."
    if variable.skewed:
        yield "A few values are far larger than the rest, so the models take the logarithm."


def _gives_away(variable: Variable, numbers: np.ndarray, labels: np.ndarray) -> Iterator[str]:
    if len(set(labels)) < 2:
        return
    series = pd.Series(labels).groupby(numbers).transform("mean") if variable.kind == "category" else numbers
    sample = Sample.of(labels, pd.Series(series).rank(pct=True))
    auroc = float(Ranking(sample, sample.once).auroc()[0])
    if (strength := max(auroc, 1 - auroc)) >= GIVES_AWAY:
        yield (
            f"'{variable.name}' alone all but gives the outcome away (AUROC {strength:.2f}). If it was "
            "recorded after the diagnosis, or derived from it, leave it out."
        )


def _marked_by_missingness(variable: Variable, missing: np.ndarray, cases: pd.DataFrame) -> Iterator[str]:
    consequence = "A model can learn that instead of the value, which would not carry over to other patients."
    outcomes = cases["label"].map({0: "without the outcome", 1: "with the outcome"})
    centres = cases["center"].map(lambda name: f"at {listing([name])}" if name else "with no centre")
    for what, groups in (("the outcome", outcomes), ("a centre", centres)):
        if group := _most_marked(missing, groups.to_numpy()):
            inside = (groups == group).to_numpy()
            yield (
                f"Whether '{variable.name}' is missing marks {what}: it is missing in "
                f"{missing[inside].sum():,} of {counted(int(inside.sum()), 'case')} {group}, and in "
                f"{missing[~inside].sum():,} of the other {(~inside).sum():,}. {consequence}"
            )


def _most_marked(missing: np.ndarray, groups: np.ndarray) -> str | None:
    """The group whose share of missing values differs most surely from the rest's, if it differs much."""
    names, share = np.unique(groups), missing.mean()
    if len(names) < 2 or share in (0, 1):
        return None
    found = []
    for name in names:
        inside = groups == name
        gap = missing[inside].mean() - missing[~inside].mean()
        chi_square = gap**2 / (share * (1 - share) * (1 / inside.sum() + 1 / (~inside).sum()))
        if abs(gap) >= _MISSINGNESS_GAP and chdtrc(1, chi_square) * (len(names) - 1) < _MISSINGNESS_P:
            found.append((round(chi_square, 6), gap, name))
    return max(found)[2] if found else None


def is_rads(name: str) -> bool:
    return re.search(r"rads(?![a-z])", name.casefold()) is not None


def _beyond_the_scale(variable: Variable, values: list[Value]) -> Iterator[str]:
    """In BI-RADS and its kin, 0 means an incomplete examination and 6 a proven cancer."""
    if is_rads(variable.name) and variable.kind != "category":
        grades = [spelling.grade(spelling.key(value.shown)) for value in values if value.status == "ok"]
        if count := sum(grade in ((0, ""), (6, "")) for grade in grades):
            yield (
                f"'{variable.name}' is 0 or 6 in {counted(count, 'case')}. On such scales 0 means an "
                "incomplete examination and 6 a proven cancer: state an order without them."
            )


def _unusable(variable: Variable, values: list[Value]) -> Iterator[str]:
    statuses = [value.status for value in values]
    if set(statuses) == {"missing"}:
        yield f"'{variable.name}' is missing in every case, so the training average stands in for it."
    if count := statuses.count("unreadable"):
        yield f"'{variable.name}' has an unusable value in {counted(count, 'case')}, which counts as missing."
    if count := statuses.count("out of range"):
        yield (
            f"'{variable.name}' is outside the training range ({variable.seen}) in {counted(count, 'case')}, "
            "and counts there as the nearer end. Check that its unit is the same."
        )
