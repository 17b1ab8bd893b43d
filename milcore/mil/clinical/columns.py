"""From a table's columns, as people typed them, to variables. The outcome has no say in this."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.mil.clinical.variable import Variable
from milcore.tables import spelling
from milcore.tables.cells import fold
from milcore.words import listing, natural_key

MOST_CATEGORIES = 20
FEWEST_PATIENTS = 3
"""A rarer category teaches nothing, and its name in a stored model could point to a patient."""
_NOT_VARIABLES = {"bag", "id", "patient", "label", "validation", "fold", "method", "probability", "threshold"}
_MOSTLY = 0.8
_SKEWED = 2
_MISSING_CODES = (-9999, -999, -99, -9, 99, 999, 9999)


def candidates(cases: pd.DataFrame) -> list[str]:
    """The columns that can serve as a variable."""
    usable = []
    for name in cases.columns:
        try:
            understand(cases, [name])
        except MilcoreError:
            continue
        usable.append(name)
    return [name for name in usable if name != "center"]


def understand(
    cases: pd.DataFrame,
    names: Sequence[str],
    *,
    order: Mapping[str, Sequence[str]] | None = None,
    categorical: Collection[str] = (),
) -> tuple[Variable, ...]:
    """`cases` has a row per bag, with `patient`. `order` states a column's categories from low to high;
    `categorical` names columns whose values have no order, though they may look as if they had."""
    orders = order or {}
    return tuple(
        _variable(
            cases, name, orders.get(matching(name, orders) or ""), unordered=bool(matching(name, categorical))
        )
        for name in dict.fromkeys(column_named(cases, name) for name in names)
    )


def column_named(cases: pd.DataFrame, name: str) -> str:
    """Whatever the case, the spaces and the punctuation: `birads` finds `BI-RADS`."""
    offered = [column for column in cases.columns if column not in _NOT_VARIABLES]
    if name in offered:
        return name
    if found := matching(name, offered):
        return found
    close = get_close_matches(name, offered, n=1)
    others = [column for column in offered if column != "center"]
    choice = f"Choose from {listing(others, limit=30)}." if others else "Add it to the table."
    raise MilcoreError(
        f"The table has no column {listing([name])} with one clinical value for each case. "
        + (f"Did you mean '{close[0]}'?" if close else choice)
    )


def matching(name: str, names: Collection[str]) -> str | None:
    def bare(text: str) -> str:
        return "".join(filter(str.isalnum, fold(text))) or text

    return name if name in names else next((each for each in names if bare(each) == bare(name)), None)


def _variable(cases: pd.DataFrame, name: str, order: Sequence[str] | None, *, unordered: bool) -> Variable:
    cells = cases[name].fillna("").astype(str).str.strip()
    cells = cells[~cells.isin([cell for cell in set(cells) if spelling.not_known(cell)])]
    if cells.empty:
        raise MilcoreError(f"The column '{name}' has no values. Fill it in, or choose another.")
    keys = cells.map({cell: spelling.key(cell) for cell in set(cells)})
    distinct = list(keys.unique())
    if order:
        variable = _stated(name, order, cells)
    elif not (unordered or spelling.synonyms(distinct)) and _holds_numbers(cells, distinct):
        variable = _number(name, cells)
    else:
        variable = _categories(name, cells, keys, cases["patient"][cells.index], unordered=unordered)
    if pd.Series(variable.numbers(cells)).nunique() < 2:
        raise MilcoreError(
            f"The column '{name}' cannot tell cases apart: it needs two different numbers, or two "
            f"categories with {FEWEST_PATIENTS} or more patients each. Choose another."
        )
    return variable


def _stated(name: str, order: Sequence[str], cells: pd.Series) -> Variable:
    if len(set(map(spelling.key, order))) < len(order):
        raise MilcoreError(f"The order given for '{name}' names a category twice. Name each once.")
    variable = Variable(name=name, kind="ordered", levels=tuple(order))
    strays = cells[np.isnan(variable.numbers(cells))]
    if len(strays) > (1 - _MOSTLY) * len(cells):
        raise MilcoreError(
            f"The order given for '{name}' leaves out {listing(strays.unique())}. Name every category, from "
            f"low to high, as in order.{name}=low,medium,high."
        )
    return variable


def _holds_numbers(cells: pd.Series, keys: list[str]) -> bool:
    if all(map(spelling.grade, keys)) and not all(text.isdigit() for text in keys):
        return False
    grouping = spelling.thousands_mark(keys)
    read = {cell: spelling.measurement(cell, grouping) for cell in set(cells)}
    # A few values that are mostly limits, such as <50 and >=50, are bands.
    if len(keys) <= MOST_CATEGORIES and all(found and found.limit for found in read.values()):
        return False
    return cells.map(read).notna().mean() >= _MOSTLY


def _number(name: str, cells: pd.Series) -> Variable:
    grouping = spelling.thousands_mark(set(cells))
    read = {cell: spelling.measurement(cell, grouping) for cell in set(cells)}
    found = [each for cell in cells if (each := read[cell])]
    units = Counter(each.unit for each in found if each.unit).most_common()
    if len(units) > 1 and units[1][1] > 1:
        raise MilcoreError(
            f"The column '{name}' mixes {listing(unit for unit, _ in units)} after its numbers. Give every "
            f"value in one unit or, if these are categories, state their order with order.{name}=…"
        )
    # A single cell's letters are more likely a slip than the column's unit.
    unit = units[0][0] if units and units[0][1] > 1 else ""
    values = np.array([each.value for each in found if not unit or each.unit in ("", unit)])
    codes = tuple(code for code in _MISSING_CODES if _is_code(code, values))
    values = values[~np.isin(values, codes)]
    low, high = _rounded_outward(values.min(), values.max())
    spread = values.std() or 1
    skewness = np.mean(((values - values.mean()) / spread) ** 3)
    return Variable(
        name=name,
        kind="number",
        low=low,
        high=high,
        unit=unit,
        grouping=grouping if max(high, -low) >= 1000 else "",
        missing_codes=codes,
        skewed=bool(low >= 0 and skewness > _SKEWED),
    )


def _is_code(code: float, values: np.ndarray) -> bool:
    """Whether a number such as 999 lies so far from the rest that it must stand for "missing"."""
    rest = values[~np.isin(values, _MISSING_CODES)]
    if code not in values or len(rest) < _MOSTLY * len(values) / 2:
        return False
    return bool(rest.min() >= 0 if code < 0 else code > 5 * np.abs(rest).max())


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    """The extremes are two patients' own values. Steps of 1, 2 or 5 near a tenth of the range hide them."""
    tenth = (high - low) / 10 or 1
    power = 10 ** np.floor(np.log10(tenth))
    step = max(factor * power for factor in (1, 2, 5) if factor * power <= tenth * (1 + 1e-9))
    digits = 1 - int(np.log10(power))
    lower, upper = np.floor(low / step) * step, np.ceil(high / step) * step
    return min(round(float(lower), digits), float(low)), max(round(float(upper), digits), float(high))


def _categories(
    name: str, cells: pd.Series, keys: pd.Series, patients: pd.Series, *, unordered: bool
) -> Variable:
    family = spelling.synonyms(set(keys))
    keys = keys.map(family) if family else keys
    if keys.nunique() > MOST_CATEGORIES:
        raise MilcoreError(
            f"The column '{name}' holds {keys.nunique():,} different texts, such as "
            f"{listing(cells.unique()[:2])}, so it is neither a number nor a category. Group them into at "
            f"most {MOST_CATEGORIES} categories, or choose another column."
        )
    spelled = {text: text if family else group.mode()[0] for text, group in cells.groupby(keys)}
    if not (unordered or family) and (order := spelling.evident_order(spelled)):
        once = {spelling.grade(text) or text: spelled[text] for text in reversed(order)}
        return Variable(name=name, kind="ordered", levels=tuple(reversed(once.values())))
    sizes = patients.groupby(keys).nunique()
    common = sorted(sizes.index[sizes >= FEWEST_PATIENTS], key=natural_key)
    return Variable(name=name, kind="category", levels=tuple(spelled[text] for text in common))
