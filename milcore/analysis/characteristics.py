"""A paper's first table: who the cases are, by outcome, and what is missing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.analysis.prediction_set import BAG_SIZE, PredictionSet
from milcore.analysis.series import Series
from milcore.mil.clinical import Variable, candidates, understand
from milcore.mil.clinical.columns import matching
from milcore.mil.recipe import Recipe

MOST_VARIABLES = 20
# The median of a record number or a date of birth would be some patient's own.
_IDENTIFIES = re.compile(r"(?<![a-z])(id|mrn|nr|no|number|accession|name|date|dob|birth\w*|zip)(?![a-z])|id$")


@dataclass(frozen=True, eq=False)
class Characteristics:
    table: pd.DataFrame
    """Empty if the cases have no further columns."""
    notes: tuple[str, ...]


def characteristics(dataset: PredictionSet, cases: Series) -> Characteristics:
    """The columns that the study uses come first."""
    recipe = dataset.study.manifest.recipe if dataset.study else Recipe()
    everyone = dataset.predictions.drop_duplicates("id").drop(columns=BAG_SIZE, errors="ignore")
    usable = candidates(everyone)
    used = [found for name in (*recipe.covariates, *recipe.comparators) if (found := matching(name, usable))]
    others = [name for name in usable if name not in used and not _IDENTIFIES.search(name.casefold())]
    room = max(MOST_VARIABLES - len(used), 0)
    models = dataset.study.manifest.clinical if dataset.study else None
    known = {each.name: each for each in models.variables} if models else {}
    variables = [known.get(each.name, each) for each in understand(everyone, [*used, *others[:room]])]

    labels = cases.rows["label"].to_numpy()
    groups = {"All": labels >= 0} | {name: labels == k for k, name in enumerate(dataset.label_names)}
    rows = [row for variable in variables for row in _rows(variable, cases.rows[variable.name], groups)]
    headings = ["Characteristic", *(f"{name} (n = {members.sum():,})" for name, members in groups.items())]
    notes = ["Percentages of a category are among the cases that have a value."]
    if len(others) > room:
        notes.append(f"{len(others) - room:,} further columns are not shown.")
    return Characteristics(pd.DataFrame(rows, columns=headings), tuple(notes))


def _rows(variable: Variable, cells: pd.Series, groups: dict[str, np.ndarray]) -> Iterator[list[str]]:
    values = variable.read_all(cells.fillna(""))
    numbers = np.array([value.number for value in values], dtype=float)
    missing = np.isnan(numbers)
    if variable.kind == "number":
        name = f"{variable.name}, {variable.unit}" if variable.unit else variable.name
        yield [
            f"{name}: median (quartiles)",
            *(_quartiles(numbers[each & ~missing]) for each in groups.values()),
        ]
    else:
        other = np.array([value.status == "unreadable" for value in values], dtype=bool)
        missing &= ~other
        levels = {level: numbers == place for place, level in enumerate(variable.levels)}
        for level, members in (levels | {"any other": other} if other.any() else levels).items():
            yield [
                f"{variable.name}: {level}",
                *(_share(members[each & ~missing]) for each in groups.values()),
            ]
    yield [f"{variable.name}: missing", *(_share(missing[each]) for each in groups.values())]


def _quartiles(numbers: np.ndarray) -> str:
    if not len(numbers):
        return "–"
    lower, median, upper = (
        np.format_float_positional(x, precision=4, fractional=False, trim="-")
        for x in np.quantile(numbers, [0.25, 0.5, 0.75])
    )
    return f"{median} ({lower} to {upper})"


def _share(members: np.ndarray) -> str:
    return f"{members.sum():,} ({members.mean():.0%})" if members.any() else "0"
