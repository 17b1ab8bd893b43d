"""Bytes to grids of text: the encodings, separators and workbooks in which tables are saved."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from typing import Any

from milcore.cohort.cells import tidy
from milcore.cohort.headers import known_roles
from milcore.errors import MilcoreError

MAX_TABLE_BYTES = 200 * 2**20
MAX_CELLS = 20_000_000
HEADER_SEARCH_ROWS = 50

_BYTE_ORDER_MARKS = {
    b"\xff\xfe\x00\x00": "utf-32", b"\x00\x00\xfe\xff": "utf-32",
    b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"\xef\xbb\xbf": "utf-8-sig",
}  # fmt: skip
_NON_LATIN_CODE_PAGES = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gbk", "cp949", "cp950"]
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (.xls) or a workbook with a password",
    b"$FL2": "an SPSS data file", b"$FL3": "an SPSS data file", b"<stata_dta>": "a Stata data file",
    b"\x1f\x8b": "a compressed or R data file", b"%PDF": "a PDF", b"PAR1": "a Parquet file",
}  # fmt: skip
_SAVE_AGAIN = "Save it as CSV or as an Excel workbook (.xlsx)."

Row = tuple[int, list[str]]
"""The row's number as an editor or a spreadsheet shows it, and its cells."""


@dataclass(frozen=True)
class Grid:
    rows: list[Row]
    sheet: str = ""
    separator: str = ""
    notes: tuple[str, ...] = ()


def read_grids(name: str, data: bytes) -> list[Grid]:
    """One grid for a text file, or one for each visible sheet. The content decides, not the extension."""
    if data.startswith(b"PK\x03\x04"):
        return _workbook_grids(name, data)
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise MilcoreError(f"{name} is {kind}, which milcore cannot read. {_SAVE_AGAIN}")
    text, notes = _decode(name, data)
    if declared := re.match(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])', text, re.IGNORECASE):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(",;\t| ", key=lambda mark: _fit(text[:100_000], mark))
    return [Grid(_text_rows(name, text, separator), separator=separator, notes=notes)]


def _decode(name: str, data: bytes) -> tuple[str, tuple[str, ...]]:
    declared = next((code for mark, code in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    start = data[:2000]
    if declared is None and start.count(0) > len(start) // 4:
        declared = "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    notes: tuple[str, ...] = ()
    try:
        text = data.decode(declared or "utf-8")
    except UnicodeDecodeError:
        encoding = _code_page(data)
        text = "" if declared else data.decode(encoding, errors="replace")
        notes = (f"{name} is not UTF-8 and was read as {encoding}. If letters look wrong, save it as UTF-8.",)
    control = len(re.findall("[\x00-\x08\x0e-\x19]", text[:2000]))
    if (notes and not text) or control > len(text[:2000]) // 50 + 1:
        raise MilcoreError(f"{name} is not a table, or is damaged. {_SAVE_AGAIN}")
    return text.rstrip("\x1a"), notes


def _code_page(data: bytes) -> str:
    # Detectors confuse the Latin code pages on short texts, so they are asked only about other scripts,
    # which show as whole words of high bytes.
    runs = re.findall(rb"[\x80-\xff]+", data)
    if sum(len(run) for run in runs if len(run) >= 3) * 2 < sum(map(len, runs)):
        return "cp1252"
    from charset_normalizer import from_bytes

    lines = b"\n".join(islice((line for line in data.splitlines() if not line.isascii()), 200))
    best = from_bytes(lines, cp_isolation=_NON_LATIN_CODE_PAGES).best()
    return best.encoding if best else "cp1252"


def _text_rows(name: str, text: str, separator: str) -> list[Row]:
    if text.count(separator) + text.count("\n") > MAX_CELLS:
        raise too_many_cells(name)
    reader = _reader(text, separator)
    rows: list[Row] = []
    line = 1
    try:
        for cells in reader:
            if sum(cell.count("\n") for cell in cells) and _swallows_rows(cells, separator, rows):
                raise csv.Error
            rows.append((line, [tidy(cell) for cell in cells]))
            line = reader.line_num + 1
    except csv.Error:
        raise MilcoreError(
            f'{name}, row {line}: a quotation mark (") is opened and not closed. Close or remove it.'
        ) from None
    return rows


def _swallows_rows(cells: list[str], separator: str, above: list[Row]) -> bool:
    """Whether a cell of several lines holds whole rows, as it does after a stray quotation mark."""
    separators = max((len(row) for _, row in above[-3:]), default=0) - 1
    lines = [line for cell in cells for line in cell.split("\n")[1:]]
    return separator != " " and separators > 0 and any(line.count(separator) >= separators for line in lines)


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _fit(text: str, separator: str) -> tuple[int, bool, int]:
    """How well a separator splits the text: into known headers first, then into rows of one width."""
    try:
        rows = [row for row in islice(_reader(text, separator), 2 * HEADER_SEARCH_ROWS) if len(row) > 1]
    except csv.Error:
        rows = []
    if not rows:
        return 0, False, 0
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    # Any title splits at spaces, so only a row as wide as the data can speak for them.
    headers = [row for row in rows if separator != " " or (agreeing > 1 and width - len(row) in (0, 1))]
    known = max(map(known_roles, headers[:HEADER_SEARCH_ROWS]), default=0)
    return known if known > 1 else 0, separator != " ", agreeing


def _workbook_grids(name: str, data: bytes) -> list[Grid]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                raise too_many_cells(name)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, never values
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            return [Grid(_sheet_rows(name, sheet), sheet.title) for sheet in visible]
    except MilcoreError:
        raise
    except Exception as error:  # openpyxl lets the errors of its zip and XML readers through
        raise MilcoreError(f"{name} is not an Excel workbook, or is damaged. {_SAVE_AGAIN}") from error


def _sheet_rows(name: str, sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # some programs store a wrong extent, which would cut the table short
    rows: list[list[str]] = []
    cells = 0
    for row in sheet.iter_rows():
        cells += len(row) + 1
        if cells > MAX_CELLS:
            raise too_many_cells(name)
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


def too_many_cells(name: str) -> MilcoreError:
    return MilcoreError(
        f"{name} is too large: a table may have {MAX_CELLS:,} cells and {MAX_TABLE_BYTES // 2**20} MB "
        "unpacked. Remove the sheets and columns that you do not need."
    )
