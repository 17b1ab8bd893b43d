"""An Excel workbook to grids, with each cell as the sheet shows it."""

import io
import re
import warnings
import zipfile
from datetime import datetime, time
from typing import Any

from milcore.cohort.cells import tidy
from milcore.cohort.grids import MAX_TABLE_BYTES, SAVE_AGAIN, Grid, Row, check_cell_count, too_large
from milcore.errors import MilcoreError


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def read_workbook(name: str, data: bytes) -> list[Grid]:
    """One grid for each visible sheet."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                raise too_large(name)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, never values
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            return [Grid(_sheet_rows(name, sheet), sheet.title) for sheet in visible]
    except MilcoreError:
        raise
    except Exception as error:  # openpyxl lets the errors of its zip and XML readers through
        raise MilcoreError(f"{name} is not an Excel workbook, or is damaged. {SAVE_AGAIN}") from error


def _sheet_rows(name: str, sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # some programs store a wrong extent, which would cut the table short
    rows: list[list[str]] = []
    cells = 0
    for row in sheet.iter_rows():
        cells += len(row) + 1
        check_cell_count(name, cells)
        texts = [_cell_text(cell) for cell in row]
        while texts and not texts[-1]:  # formatting often runs far past the data
            texts.pop()
        rows.append(texts)
    _fill_merged(sheet, rows)
    return list(enumerate(rows, start=1))


def _fill_merged(sheet: Any, rows: list[list[str]]) -> None:
    """A cell merged downwards, such as one patient id beside several images, belongs to each of its rows."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:  # read-only sheets do not list their merged cells
        merged = re.findall(rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"', source.read())
    for letters, top, bottom in merged:
        column = column_index_from_string(letters.decode()) - 1
        spanned = rows[int(top) - 1 : int(bottom)]
        if spanned and column < len(spanned[0]):
            for row in filter(any, spanned[1:]):
                row.extend([""] * (column + 1 - len(row)))
                row[column] = spanned[0][column]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format or "")  # the format 000 shows 7 as 007
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return tidy(str(value))
