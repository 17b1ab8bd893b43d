"""A column of risks as numbers, or the reason why it is something else."""

from collections.abc import Iterator

import pandas as pd

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.tables.headers import header_key
from milcore.tables.numbers import fraction
from milcore.tables.table import Table
from milcore.words import listing

_ENOUGH_TO_JUDGE = 20
_HIGHEST_SCORE = 10


def read_risks(table: Table, column: str) -> pd.Series:
    cells = table.filled(column)
    table.require(column, cells == "", "the probability is missing")
    values = cells.map(fraction).astype(float)
    if 0 < cells.str.endswith("%").sum() < values.gt(0).sum() and values.notna().all():
        row = cells.index[~cells.str.endswith("%") & (values > 0)][0]
        raise MilcoreError(
            f"{table.place(row, column)}: {listing([cells[row]])} has no %, though other risks have. Write "
            "them all alike."
        )
    faulty = ~values.between(0, 1)
    if not faulty.any():
        if "%" in column and not cells.str.endswith("%").all():
            raise MilcoreError(
                f"{table.name}: column '{column}' is headed as percentages, but no value is over 1. Divide "
                "them by 100 if they are percentages, and take the % out of the heading."
            )
        if values.isin([0, 1]).all() and not header_key(column).startswith("probability"):
            raise MilcoreError(
                f"{table.name}: column '{column}' holds only 0 and 1, so predicted classes rather than "
                "risks. Name the column of predicted risks 'probability'."
            )
        return values
    row = faulty.index[faulty][0]
    raise MilcoreError(f"{table.place(row, column)}: {listing([cells[row]])} {_cause(cells[row], values)}")


def _cause(cell: str, values: pd.Series) -> str:
    """Why a value is no probability, judged from its whole column."""
    if fraction(cell) is None:
        return "is not a number. Give a probability from 0 to 1, such as 0.25."
    if (~values.between(0, 1)).mean() < 0.05:
        return "is not between 0 and 1, unlike the rest of the column. Correct it."
    whole = (values.dropna() % 1 == 0).all()
    if values.min() < 0 and not whole:
        return "is not between 0 and 1. The column looks like logits: convert them with 1 / (1 + exp(−x))."
    if values.min() < 0 or values.max() <= _HIGHEST_SCORE:
        return (
            f"is not between 0 and 1. The column runs from {values.min():g} to {values.max():g}, like a "
            "score or a grade. Calibration needs risks: give the probability that each score stands for."
        )
    if values.max() <= 100:
        return "is over 1. If the column holds percentages, divide them by 100; a score is not a risk."
    return (
        "is far over 1. If the decimal marks were lost in a spreadsheet, export the table again; a score is "
        "not a risk."
    )


def implausible_risks(
    table: Table, label: str, outcomes: pd.Series, column: str, risks: pd.Series
) -> Iterator[str]:
    """Signs that a column of valid numbers is not what it is taken for."""
    if len(risks) < _ENOUGH_TO_JUDGE or outcomes.nunique() < 2:
        return
    if risks.min() >= 0.5 and risks.nunique() > 1:
        yield (
            f"{table.name}: no risk in '{column}' is under 0.5, so it may be the confidence in the predicted "
            "class. If so, these results are wrong: take 1 minus it wherever the prediction is negative."
        )
    if ((risks > 0.5) == outcomes)[risks != 0.5].all() and risks.nunique() > 1:
        yield (
            f"{table.name}: '{label}' is positive exactly where '{column}' is over 0.5, so it may be the "
            f"predicted class. If so, choose the true outcome with {setting('label', 'COLUMN')}."
        )
