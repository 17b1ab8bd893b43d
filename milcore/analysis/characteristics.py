"""A paper's first table: who the cases are, by outcome, and what is missing."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from milcore.analysis.blocks import TableBlock
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import Scored
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import FEWEST_PATIENTS, MOST_CATEGORIES, clinical_columns, column_named
from milcore.mil.recipe import Recipe
from milcore.outcome import MOST_CLASSES
from milcore.tables.column import Column
from milcore.tables.identifiers import is_personal
from milcore.tables.names import matching
from milcore.tables.numbers import AmbiguousError
from milcore.words import listing

MOST_VARIABLES = 20
_PERCENTAGES = "Percentages of a category are among the cases that have a value."
_DATE_OR_PLACE = re.compile(r"(?<![a-z])(date|dob|zip|year of birth|birth.?year)(?![a-z])", re.IGNORECASE)
_NUMBERING = re.compile(
    r"(?<![a-z])((pat|patient|study|case|record|subject|image|exam)?id|mrn|nr|no|number|accession)(?![a-z])"
    r"|(?-i:[a-z]I[Dd]$)",
    re.IGNORECASE,
)


def characteristics(dataset: PredictionSet, cases: Scored) -> TableBlock:
    """Describe the columns, first those that the study uses. The notes name any that is left out."""
    recipe, everyone = dataset.recipe, dataset.cases
    names = clinical_columns(everyone)
    used = [found for name in (*recipe.covariates, *recipe.comparators) if (found := matching(name, names))]
    groups = {"All": cases.codes >= 0} | {name: cases.codes == k for k, name in enumerate(dataset.classes)}
    patients = {name: cases.rows["patient"][members].nunique() for name, members in groups.items()}
    rare = [name for name in dataset.classes if patients[name] < FEWEST_PATIENTS] * dataset.outcome.has_many
    groups = {name: members for name, members in groups.items() if name not in rare}
    rows: list[list[str]] = []
    notes: list[str] = []
    if rare:
        notes.append(
            f"A class of under {FEWEST_PATIENTS} patients has no column, which would show their own values: "
            f"{listing(rare, limit=MOST_CLASSES)}."
        )
    left_out: dict[str, list[str]] = {}
    shown = 0
    for name in dict.fromkeys([*used, *names]):
        column = _describable(everyone, name, recipe, is_used=name in used)
        if isinstance(column, Column) and shown >= MOST_VARIABLES and name not in used:
            column = "for want of room"
        if isinstance(column, str):
            left_out.setdefault(column, []).append(dataset.dictionary[name].title)
            continue
        selected = Column(column.coding, cases.rows[name]).worded(dataset.dictionary)
        values = _counted_values(column.worded(dataset.dictionary), everyone["patient"].to_numpy())
        rows += _rows(selected, values, groups)
        if values is not None and _PERCENTAGES not in notes:
            notes.insert(0, _PERCENTAGES)
        notes += selected.notes()
        shown += 1
    notes += [f"Not shown, {why}: {listing(columns, limit=30)}." for why, columns in left_out.items()]
    headings = ["Characteristic", *(f"{name} (n = {members.sum():,})" for name, members in groups.items())]
    caption = "Characteristics by outcome, with missing data."
    return TableBlock("characteristics", caption, pd.DataFrame(rows, columns=headings), notes, folded=True)


def _describable(everyone: pd.DataFrame, name: str, recipe: Recipe, *, is_used: bool) -> Column | str:
    """Read a column, or say why it is not shown."""
    try:
        column = column_named(everyone, name, order=recipe.order, categorical=recipe.categorical)
    except AmbiguousError:
        return "since their units or numbers can be read in two ways"
    except MilcoreError:
        return "being empty, dates or free text"
    # The median of a record number or a date of birth would be some patient's own.
    is_numbering = _NUMBERING.search(name) and everyone[name].nunique() > everyone["patient"].nunique() / 2
    if not is_used and (is_numbering or is_personal(name) or _DATE_OR_PLACE.search(name)):
        return "since they may identify patients"
    return "being empty, dates or free text" if len(column.coding.levels) > MOST_CATEGORIES else column


def _counted_values(column: Column, patients: np.ndarray) -> list[str] | None:
    """List the values that get a row each, or None for a measurement. Rare words could point to a patient."""
    if column.is_continuous and not all(map(column.coding.entry.is_named, column.groups())):
        return None
    fewest = FEWEST_PATIENTS if column.coding.kind == "category" else 1
    return [shown for shown, held in column.groups().items() if len(set(patients[held])) >= fewest]


def _rows(column: Column, values: list[str] | None, groups: dict[str, np.ndarray]) -> Iterator[list[str]]:
    entry, known = column.coding.entry, ~np.isnan(column.numbers)
    if values is None:
        quartiles = (_quartiles(column.numbers[group & known]) for group in groups.values())
        yield [f"{entry.title}: median (quartiles)", *quartiles]
    else:
        shown = np.array([value.shown for value in column.values])
        held = {value: shown == value for value in values}
        if (other := known & ~np.isin(shown, values)).any():
            held["any other"] = other
        for value, members in held.items():
            yield [entry.fact(value), *(_share(members[group & known]) for group in groups.values())]
    yield [f"{entry.label}: missing", *(_share(~known[group]) for group in groups.values())]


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
