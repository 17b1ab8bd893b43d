"""From a table's columns to the variables that a model takes and stores."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.mil.clinical.variable import Variable
from milcore.tables.column import Column, read_column
from milcore.tables.names import matching
from milcore.tables.numbers import AmbiguousError
from milcore.words import listing

MOST_CATEGORIES = 20
FEWEST_PATIENTS = 3
"""A rarer category teaches nothing, and its name in a stored model could point to a patient."""
_NOT_VARIABLES = {"bag", "id", "patient", "label", "validation", "fold", "method", "probability", "threshold"}
_SKEWED = 2
_REACH = 0.5
"""Far enough for the patients whom the stored range leaves out, and not for a slip such as an age of 570."""


def clinical_columns(cases: pd.DataFrame) -> list[str]:
    """List the columns that describe the patient, and not the study."""
    return [name for name in cases.columns if name not in _NOT_VARIABLES and name != "center"]


def candidates(cases: pd.DataFrame, *, ambiguous: bool = False) -> list[str]:
    """List the columns that can serve as a variable and, if asked, those that could but for an ambiguity."""
    usable = []
    for name in clinical_columns(cases):
        try:
            understand(cases, [name])
        except MilcoreError as error:
            if not (ambiguous and isinstance(error, AmbiguousError)):
                continue
        usable.append(name)
    return usable


def understand(
    cases: pd.DataFrame,
    names: Sequence[str],
    *,
    order: Mapping[str, Sequence[str]] | None = None,
    categorical: Collection[str] = (),
) -> tuple[Variable, ...]:
    """Make a variable of each named column. `cases` has a row per bag, with `patient`."""
    variables = {}
    for name in names:
        column = column_named(cases, name, order=order, categorical=categorical)
        is_stated = matching(column.coding.name, order or {}) is not None
        variables[column.coding.name] = _storable(column, cases["patient"].to_numpy(), is_stated=is_stated)
    return tuple(variables.values())


def column_named(
    cases: pd.DataFrame,
    name: str,
    *,
    order: Mapping[str, Sequence[str]] | None = None,
    categorical: Collection[str] = (),
) -> Column:
    """Find and read a column. `order` and `categorical` are the recipe's keys of those names."""
    offered = [column for column in cases.columns if column not in _NOT_VARIABLES]
    if found := matching(name, offered):
        stated = (order or {}).get(matching(found, order or {}) or "", ())
        return read_column(cases[found], order=stated, categorical=bool(matching(found, categorical)))
    close, others = get_close_matches(name, offered, n=1), clinical_columns(cases)
    choice = f"Choose from {listing(others, limit=30)}." if others else "Add it to the table."
    raise MilcoreError(
        f"The table has no column {listing([name])} with one clinical value for each case. "
        + (f"Did you mean '{close[0]}'?" if close else choice)
    )


def whole_variable(column: Column) -> Variable:
    """Make a variable with every level and the whole range, which is therefore not to be stored."""
    if column.coding.kind != "number":
        return Variable(**column.coding.model_dump())
    numbers = column.numbers[~np.isnan(column.numbers)]
    low, high = _rounded_outward(numbers.min(), numbers.max())
    skewness = np.mean(((numbers - numbers.mean()) / (numbers.std() or 1)) ** 3)
    return Variable(
        **column.coding.model_dump(), low=low, high=high, skewed=bool(low >= 0 and skewness > _SKEWED)
    )


def _storable(column: Column, patients: np.ndarray, *, is_stated: bool) -> Variable:
    """Leave out what only one or two patients hold: rare levels, and the ends of a number's range."""
    variable = whole_variable(column)
    if len(variable.levels) > MOST_CATEGORIES:
        raise MilcoreError(
            f"The column '{variable.name}' holds {len(variable.levels):,} different texts, so it is neither "
            f"a number nor a category. Group them into at most {MOST_CATEGORIES} categories, or choose "
            "another column."
        )
    by_patient = pd.Series(column.numbers).dropna().groupby(patients[~np.isnan(column.numbers)])
    if variable.kind == "number":
        depth = min(FEWEST_PATIENTS, by_patient.ngroups // 5) or 1
        low, high = by_patient.min().nsmallest(depth).max(), by_patient.max().nlargest(depth).min()
        varies = low < high
        low, high = _rounded_outward(low, high) if varies else (low, high)
        variable = variable.model_copy(update={"low": low, "high": high, "reach": _REACH})
    elif is_stated:
        varies = pd.Series(column.numbers).nunique() > 1
    else:
        common = [name for name, held in column.groups().items() if len({*patients[held]}) >= FEWEST_PATIENTS]
        varies = len(common) > 1
        changes = {"levels": tuple(common), "joins_neighbour": variable.kind == "ordered"}
        variable = variable.model_copy(update=changes)
    if not varies:
        raise MilcoreError(
            f"The column '{variable.name}' cannot tell cases apart: it needs two different values with "
            f"{FEWEST_PATIENTS} or more patients on each side. Choose another."
        )
    return variable


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    """Round to steps of 1, 2 or 5 near a tenth of the range, so that neither end is a patient's own value."""
    tenth = (high - low) / 10 or 1
    power = 10 ** np.floor(np.log10(tenth))
    step = max(factor * power for factor in (1, 2, 5) if factor * power <= tenth * (1 + 1e-9))
    digits = 1 - int(np.log10(power))
    lower, upper = np.floor(low / step) * step, np.ceil(high / step) * step
    return min(round(float(lower), digits), float(low)), max(round(float(upper), digits), float(high))
