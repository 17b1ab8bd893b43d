"""A text file or a sheet as rows of text, before its header is known, and how large one may be."""

from dataclasses import dataclass
from datetime import datetime, time

import pandas as pd

from milcore.errors import MilcoreError
from milcore.tables.cells import tidy

MAX_TABLE_BYTES = 200 * 2**20
MAX_CELLS = 20_000_000
MEMORY_PER_BYTE = 200
"""What a native reader may take for each byte of a file, which may be compressed."""
HEADER_SEARCH_ROWS = 50
SAVE_AGAIN = "Save it as CSV or as an Excel workbook (.xlsx)."

Row = tuple[int, list[str]]
"""The row's number as an editor or a spreadsheet shows it, and its cells."""


@dataclass(frozen=True)
class CellGrid:
    rows: list[Row]
    sheet: str = ""
    separator: str = ""
    notes: tuple[str, ...] = ()


def typed_text(value: object) -> str:
    """The text of a cell that a workbook or a data frame holds as a number, a date or a truth value."""
    if isinstance(value, str):
        return tidy(value)
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        # A spreadsheet keeps 15 digits. Written in full, a longer id would pass for exact.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    return str(value)


def check_cell_count(name: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise too_large(name)


def too_large(name: str) -> MilcoreError:
    return MilcoreError(
        f"{name} is too large: a table may have {MAX_CELLS:,} cells and {MAX_TABLE_BYTES // 2**20} MB "
        "unpacked. Remove the sheets and columns that you do not need."
    )
