"""A column of dates, as people and their programs write them."""

import re
from datetime import date

import pandas as pd

from milcore.errors import MilcoreError
from milcore.tables.table import Table
from milcore.words import listing

_TIME = re.compile(r"[ T]\d{1,2}:\d\d.*")
_PLAIN = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %B %Y",
)
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")
_FIRST_YEAR = 1980
_HINT = "Write dates as 2026-03-06."


def read_dates(table: Table, column: str) -> pd.Series:
    """Return the dates of scans as 2026-03-06, and blanks as they are. One order must hold for the column."""
    table.check_computed(column)
    cells = table.filled(column).str.replace(_TIME, "", regex=True)
    readings = [_read(cells, (*_PLAIN, *order)) for order in (_DAY_FIRST, _MONTH_FIRST)]
    days, other = sorted(readings, key=lambda reading: reading.isna().sum())
    for row in cells.index[days.isna() & (cells != "")]:
        raise MilcoreError(f"{table.place(row, column)}: {listing([cells[row]])} is no likely date. {_HINT}")
    for row in cells.index[(days != other) & days.notna() & (days.isna().sum() == other.isna().sum())]:
        raise MilcoreError(
            f"{table.place(row, column)}: {listing([cells[row]])} may be {days[row]} or {other[row]}. {_HINT}"
        )
    return days.fillna("")


def _read(cells: pd.Series, patterns: tuple[str, ...]) -> pd.Series:
    texts = pd.Series(None, cells.index, dtype=str)
    for pattern in patterns:
        days = pd.to_datetime(cells, format=pattern, errors="coerce")
        likely = days.dt.year.between(_FIRST_YEAR, date.today().year + 1)
        texts = texts.fillna(days[likely].dt.strftime("%Y-%m-%d"))
    return texts
