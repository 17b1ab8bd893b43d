"""A workbook to grids: XLSX with each cell as the sheet shows it, and XLS, XLSB and ODS by their values."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from xml.parsers import expat

from milcore.errors import MilcoreError
from milcore.isolation import isolated
from milcore.tables.cells import UNCOMPUTED
from milcore.tables.grids import (
    MAX_TABLE_BYTES,
    MEMORY_PER_BYTE,
    SAVE_AGAIN,
    CellGrid,
    check_cell_count,
    too_large,
    typed_text,
)
from milcore.words import listing

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".sav", ".zsav", ".dta")

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OLD_EXCEL_COLUMNS = 256
_FORMULA = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|(General|[0#@])|([-/ ])|(.)')

_Span = tuple[int, int, int]
"""A column, and its first and last row, counted from 0."""


class _Formats(NamedTuple):
    merged: list[_Span]
    percentages: list[tuple[slice, slice]]
    """Rows and columns."""


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(name: str, data: bytes) -> list[CellGrid]:
    """One grid for each visible sheet."""
    formats: dict[str, _Formats] = {}
    try:
        if data.startswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                    raise too_large(name)
                if "xl/workbook.xml" in archive.namelist():
                    stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
                    return _xlsx(name, data, never_calculated=bool(stale))
                if "content.xml" in archive.namelist():
                    formats = _formats_in_ods(archive.read("content.xml"))
        return isolated(_other_workbook, name, data, formats, memory=MEMORY_PER_BYTE * len(data))
    except MilcoreError:
        raise
    except Exception as error:  # openpyxl lets the errors of its zip and XML readers through
        raise MilcoreError(f"{name} is not a workbook, has a password or is damaged. {SAVE_AGAIN}") from error


def _other_workbook(name: str, data: bytes, formats: dict[str, _Formats]) -> list[CellGrid]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    grids = []
    for about in workbook.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet:
            sheet = workbook.get_sheet_by_name(about.name)
            if data.startswith(_OLD_EXCEL) and sheet.total_width >= _OLD_EXCEL_COLUMNS:
                raise ValueError("more columns than the format has")
            check_cell_count(name, (sheet.total_height + 1) * (sheet.total_width + 1))
            values: list[list[Any]] = sheet.to_python(skip_empty_area=False)
            ranges = sheet.merged_cell_ranges or []
            spans = [(left, top, end) for (top, left), (end, right) in ranges if left == right]
            merged, percentages = formats.get(about.name, (spans, []))
            for lines, columns in percentages:
                for row in values[lines]:
                    row[columns] = [
                        _percent(cell) if isinstance(cell, float) else cell for cell in row[columns]
                    ]
            rows = [list(map(typed_text, row)) for row in values]
            _fill_merged(rows, merged)
            grids.append(CellGrid(list(enumerate(rows, start=1)), about.name))
    return grids


def _formats_in_ods(xml: bytes) -> dict[str, _Formats]:
    """Find by sheet what calamine does not tell of this format."""
    sheets: dict[str, _Formats] = {}
    sheet = _Formats([], [])
    row = next_row = column = 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet, row, next_row, column

        def count(what: str) -> int:
            return int(attributes.get(f"table:number-{what}", 1))

        if tag == "table:table":
            sheet, next_row = sheets.setdefault(attributes.get("table:name", ""), _Formats([], [])), 0
        elif tag == "table:table-row":
            row, next_row, column = next_row, next_row + count("rows-repeated"), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            first, column = column, column + count("columns-repeated")
            if count("rows-spanned") > 1 and count("columns-spanned") == 1:
                sheet.merged.append((first, row, row + count("rows-spanned") - 1))
            if attributes.get("office:value-type") == "percentage":
                sheet.percentages.append((slice(row, next_row), slice(first, column)))

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    parser.Parse(xml, True)
    return sheets


def _xlsx(name: str, data: bytes, *, never_calculated: bool) -> list[CellGrid]:
    """calamine reads XLSX too, but does not tell a cell's number format or whether it is a formula."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, never values
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        return [_sheet_grid(name, sheet, never_calculated=never_calculated) for sheet in visible]


def _sheet_grid(name: str, sheet: Any, *, never_calculated: bool) -> CellGrid:
    from openpyxl.utils import column_index_from_string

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
    with sheet._get_source() as source:  # read-only sheets list neither formulas nor merged cells
        xml = source.read()
    uncomputed = [(letters, rows[line - 1]) for letters, line in _uncomputed(xml, never_calculated)]
    for letters, texts in uncomputed:
        _put(texts, column_index_from_string(letters) - 1, UNCOMPUTED)
    merged = re.findall(rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"', xml)
    spans = [
        (column_index_from_string(at.decode()) - 1, int(top) - 1, int(end) - 1) for at, top, end in merged
    ]
    _fill_merged(rows, spans)
    note = (
        f"{name}: the formulas in column {listing(dict.fromkeys(letters for letters, _ in uncomputed))} were "
        "saved without their results, and count as blank. To use them, open the workbook and save it again."
    )
    return CellGrid(list(enumerate(rows, start=1)), sheet.title, notes=(note,) if uncomputed else ())


def _uncomputed(xml: bytes, never_calculated: bool) -> Iterator[tuple[str, int]]:
    """Programs that write workbooks without calculating them leave a formula's result out, or write 0."""
    formulas = _FORMULA.findall(xml)
    all_zero = never_calculated and all(result in (b"", b"0") for *_, result in formulas)
    for letters, line, attributes, result in formulas:
        if all_zero or not (result or b't="str"' in attributes):
            yield letters.decode(), int(line)


def _fill_merged(rows: list[list[str]], spans: Iterable[_Span]) -> None:
    """A cell merged downwards, such as one patient id beside several images, belongs to each of its rows."""
    for column, top, end in spans:
        spanned = rows[top : end + 1]
        if spanned and column < len(spanned[0]):
            for row in filter(any, spanned[1:]):
                _put(row, column, spanned[0][column])


def _put(row: list[str], column: int, text: str) -> None:
    row.extend([""] * (column + 1 - len(row)))
    row[column] = text


def _cell_text(cell: Any) -> str:
    is_number = type(cell.value) in (int, float)
    if is_number and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or ""):
        return _percent(cell.value)
    text = typed_text(float(cell.value) if is_number else cell.value)
    is_count = is_number and text.isdigit()
    return _as_id(text, cell.number_format or "") if is_count and cell.number_format != "General" else text


def _percent(value: float) -> str:
    return f"{100 * value:.15g}%"


def _as_id(digits: str, number_format: str) -> str:
    """`7` as the formats `000`, `"P"000` and `00-000` show it. One that only adds a unit changes nothing."""
    parts = _FORMAT_PART.findall(number_format.split(";")[0])
    places = [position for position, (_, _, place, _, _) in enumerate(parts) if place]
    if not places or any(other for *_, other in parts):
        return digits
    shown = [quoted or escaped or plain for quoted, escaped, _, plain, _ in parts]
    has_prefix = any(map(str.isalnum, "".join(shown[: places[0]])))
    if not (has_prefix or sum(part[2] == "0" for part in parts) > 1):
        return digits
    rest = digits
    for position in reversed(places):
        taken = rest if position == places[0] else rest[-1:]
        shown[position] = taken or ("0" if parts[position][2] == "0" else "")
        rest = rest[:-1]
    return "".join(shown).strip()
