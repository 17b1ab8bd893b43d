"""A text file or a sheet as rows of text, before its header is known, and how large one may be."""

from dataclasses import dataclass

from milcore.errors import MilcoreError

MAX_TABLE_BYTES = 200 * 2**20
MAX_CELLS = 20_000_000
HEADER_SEARCH_ROWS = 50
SAVE_AGAIN = "Save it as CSV or as an Excel workbook (.xlsx)."

Row = tuple[int, list[str]]
"""The row's number as an editor or a spreadsheet shows it, and its cells."""


@dataclass(frozen=True)
class Grid:
    rows: list[Row]
    sheet: str = ""
    separator: str = ""
    notes: tuple[str, ...] = ()


def check_cell_count(name: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise too_large(name)


def too_large(name: str) -> MilcoreError:
    return MilcoreError(
        f"{name} is too large: a table may have {MAX_CELLS:,} cells and {MAX_TABLE_BYTES // 2**20} MB "
        "unpacked. Remove the sheets and columns that you do not need."
    )
