"""The one writer of CSV files. A spreadsheet that opens one runs none of the user's text as a formula."""

import re

import pandas as pd

# A plain negative number is no formula. Earlier apostrophes count, so that taking one off is always right.
_FORMULA = re.compile(r"'*\s*([=+@]|-(?![\d.]*(e[+-]?\d+)?\Z))", re.IGNORECASE)


def csv_bytes(table: pd.DataFrame, *, encoding: str = "utf-8-sig", float_format: str | None = None) -> bytes:
    """Write a table without its index. Excel needs the default encoding's mark to know that it is UTF-8.

    A name or cell that opens like a formula gets an apostrophe, which milcore's readers take off again.
    """
    safe = table.rename(columns=_as_text).apply(
        lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else cells.map(_as_text)
    )
    return safe.to_csv(index=False, lineterminator="\n", float_format=float_format).encode(encoding)


def as_written(table: pd.DataFrame) -> pd.DataFrame:
    """Restore the table that `csv_bytes` was given, from one that pandas read."""
    table = table.rename(columns=_unmarked)
    for name, cells in table.select_dtypes(exclude="number").items():
        if cells.str.startswith("'").any():
            table[name] = cells.map(_unmarked)
    return table


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unmarked(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
