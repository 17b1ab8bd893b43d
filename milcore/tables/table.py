"""The one reader of tables, whatever their format."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from milcore.errors import MilcoreError
from milcore.isolation import ReaderError, isolated
from milcore.tables.cells import UNCOMPUTED, as_filter, fold, tidy, without_missing
from milcore.tables.delimited import read_delimited
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.grids import (
    MAX_TABLE_BYTES,
    MEMORY_PER_BYTE,
    SAVE_AGAIN,
    CellGrid,
    check_cell_count,
    data_rows,
    fit_header,
    header_position,
    named_columns,
    typed_text,
    with_units,
)
from milcore.tables.headers import header_key, known_roles
from milcore.tables.numbers import with_marks_settled
from milcore.tables.workbooks import is_workbook, read_workbook
from milcore.words import counted, listing

# Before Stata 13 a file opens on its version, its byte order and a 1.
_SIGNATURES = {"SPSS": rb"\$FL[23]", "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"}


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    cells: pd.DataFrame
    """All text, indexed by the row number that the user sees in the file."""
    notes: tuple[str, ...]
    """What was assumed or passed over."""
    literal: bool = False
    """Whether only a blank is missing, and `NA` a value like any other."""
    origins: Mapping[str, tuple[str, dict[int, int]]] = field(default_factory=dict)
    """By joined column, the name of its table and the row of that table behind each row here."""
    coded: Mapping[str, dict[str, str]] = field(default_factory=dict)
    """By column and label, a cell that keeps the code which ranks that label, such as `2 = mild`."""
    by_side: bool = False
    """Whether each row was split into a right and a left one. The left has the negative of its number."""
    labels: Mapping[str, Entry] = field(default_factory=dict)
    """What a statistics file says of its columns."""
    given: Dictionary = field(default_factory=Dictionary)
    """The user's dictionary, which goes before `labels`."""

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def headers(self) -> list[str]:
        return self.cells.columns.tolist()

    @cached_property
    def typed(self) -> dict[str, list[str]]:
        """The cells by header. A pass over thousands of columns would be slow in pandas."""
        return dict(zip(self.headers, self.cells.to_numpy().T.tolist(), strict=True))

    @cached_property
    def dictionary(self) -> Dictionary:
        """A statistics file's values are names by the time that it is read, so only its labels count."""
        labels = {name: Entry(label=entry.label) for name, entry in self.labels.items() if entry.label}
        own = Dictionary(entries=labels, columns=tuple(self.headers))
        return own.replaced(own.changes(self.given, self.texts))

    def texts(self, column: str) -> list[str]:
        """The column's cells, with a blank for each that stands for "no value"."""
        return self.typed[column] if self.literal else without_missing(self.typed[column])

    def filled(self, column: str | None) -> pd.Series:
        """The `texts` by row number. Without a column, all are blank."""
        return pd.Series(self.texts(column) if column else "", self.cells.index, dtype=str, name=column)

    def carried(self, column: str) -> list[str]:
        """The cells of a column that describes the cases, as a study keeps them."""
        cells, coded = self.texts(column), self.coded.get(column)
        return as_filter([coded.get(cell, cell) for cell in cells] if coded else cells)

    def place(self, row: int, column: str) -> str:
        row = abs(row)
        name, rows = self.origins.get(column, (self.name, {row: row}))
        if row in rows:
            return f"{name}, row {rows[row]}, column '{column}'"
        return f"{self.name}, row {row}, which has no row in {name}"

    def find(self, name: str) -> str | None:
        """The header that the user means by `name`."""
        for same in (str,) if name.startswith("@") else (str, fold, header_key):
            found = [header for header in self.headers if same(header) == same(name)]
            if name and len(found) == 1:
                return found[0]
        return None

    def column(self, name: str) -> str:
        if header := self.find(name):
            return header
        raise MilcoreError(f"{self.name} has no column '{name}'. It has {listing(self.headers, limit=30)}.")

    def lacks(self, role: str) -> str:
        return f"{self.name} has no '{role}' column; it has {listing(self.headers, limit=30)}."

    def require(self, column: str, faulty: pd.Series, fault: str) -> None:
        self.check_computed(column)
        if faulty.any():
            rows = faulty.index[faulty]
            others = f", as in {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
            raise MilcoreError(
                f"{self.place(rows[0], column)}: {fault}{others}. Fill it in or remove the row."
            )

    def check_computed(self, column: str) -> None:
        if column in self.cells and len(rows := self.cells.index[self.cells[column] == UNCOMPUTED]):
            raise MilcoreError(
                f"{self.place(rows[0], column)} is a formula that was saved without its result. Open the "
                "workbook in Excel or LibreOffice, and save it again."
            )


class SeveralSheetsError(MilcoreError):
    def __init__(self, name: str, sheets: list[str]) -> None:
        super().__init__(
            f"{name}: the sheets {listing(sheets)} could each be the table. Save the one you mean as a file "
            "of its own, or join them into one."
        )
        self.sheets = sheets


def read_table(
    path: str | Path, data: bytes | None = None, *, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Read text, a workbook or an SPSS or Stata file, going by the content.

    With `data`, `path` only names the table.
    """
    path = Path(path)
    data = read_bytes(path, data)
    if program := statistics_program(data):
        return _statistics_table(path, data, program, encoding)
    grid = _choose_sheet(path.name, read_grids(path.name, data, encoding), sheet)
    start = header_position(grid.rows)
    header = grid.rows[start][1]
    body, passed_over = data_rows(grid.rows[start + 1 :], header)
    header, body, on_units = with_units(header, body)
    if not body:
        raise MilcoreError(f"{path.name} has a header but no rows of data. Check that it was saved whole.")
    check_cell_count(path.name, len(body) * max(len(cells) for _, cells in grid.rows))
    if grid.separator:
        header = fit_header(path.name, header, body, grid.separator)
    cells = named_columns(header, body)
    cells, rewritten = with_marks_settled(cells) if grid.separator else (cells, [])
    notes = (f"{path.name}, {note}" for note in (*on_units, *passed_over, *rewritten))
    return Table(path, cells, (*grid.notes, *notes))


def frame_table(frame: pd.DataFrame, path: Path) -> Table:
    """Rows count from 1, and `path` only names the table."""
    if frame.empty:
        raise MilcoreError(f"{path.name} has no rows of data.")
    check_cell_count(path.name, frame.size)
    rows = enumerate(frame.itertuples(index=False, name=None), start=1)
    body = [(line, list(map(typed_text, values))) for line, values in rows]
    return Table(path, named_columns(list(map(typed_text, frame.columns)), body), (), literal=True)


def statistics_program(data: bytes) -> str | None:
    return next((program for program, signature in _SIGNATURES.items() if re.match(signature, data)), None)


def read_grids(name: str, data: bytes, encoding: str | None) -> list[CellGrid]:
    return read_workbook(name, data) if is_workbook(data) else [read_delimited(name, data, encoding)]


def read_bytes(path: Path, data: bytes | None) -> bytes:
    """Return `data`, or else the file's, if that is within the limit."""
    data = _file_bytes(path) if data is None else data
    if len(data) > MAX_TABLE_BYTES:
        raise MilcoreError(f"{path.name} is over {MAX_TABLE_BYTES // 2**20} MB, the limit for a table.")
    return data


def _file_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise MilcoreError(f"{path} is a folder. Give a table: a CSV file or a workbook.")
    try:
        with path.open("rb") as file:
            return file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise MilcoreError(f"Cannot open the table {path}: {error.strerror}. Check the path.") from error


def _choose_sheet(name: str, grids: list[CellGrid], sheet: str | None) -> CellGrid:
    grids = [grid for grid in grids if any(any(cells) for _, cells in grid.rows)]
    if not grids:
        raise MilcoreError(f"{name} is empty. It needs a row of column names and rows of data.")
    if sheet is not None:
        named = [grid for grid in grids if fold(grid.sheet) == fold(sheet)]
        if not named:
            sheets = listing(grid.sheet for grid in grids if grid.sheet) or "none"
            raise MilcoreError(f"{name} has no sheet '{sheet}' with data. It has {sheets}.")
        return named[0]
    scores = [known_roles(grid.rows[header_position(grid.rows)][1]) for grid in grids]
    possible = [grid for grid, score in zip(grids, scores, strict=True) if score >= min(max(scores), 2)]
    if len(possible) > 1:
        raise SeveralSheetsError(name, [grid.sheet for grid in possible])
    return possible[0]


def _statistics_table(path: Path, data: bytes, program: str, encoding: str | None) -> Table:
    try:
        frame, coded, labels = isolated(
            _read, path.name, data, program, encoding, memory=MEMORY_PER_BYTE * len(data)
        )
    except ReaderError as error:
        raise MilcoreError(f"{path.name} is a damaged {program} data file ({error}). {SAVE_AGAIN}") from None
    return replace(frame_table(frame, path), literal=False, coded=coded, labels=labels)


def _read(name: str, data: bytes, program: str, encoding: str | None) -> tuple[pd.DataFrame, dict, dict]:
    """Return the rows, `Table.coded` and `Table.labels`. What the file declares missing is missing."""
    import pyreadstat

    read = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    _, about = read(io.BytesIO(data), metadataonly=True, encoding=encoding)
    check_cell_count(name, (about.number_rows or 0) * (about.number_columns or 0))
    frame, _ = read(io.BytesIO(data), apply_value_formats=True, formats_as_category=False, encoding=encoding)
    coded = {}
    for column, labels in about.variable_value_labels.items():
        # The codes rank the labels on an ordinal scale, and where some values have no label.
        is_partly_labelled = not frame[column].dropna().isin(list(labels.values())).all()
        if is_partly_labelled or (about.variable_measure.get(column) == "ordinal" and len(labels) > 2):
            numbered = {code: tidy(label) for code, label in labels.items() if not isinstance(code, str)}
            coded[column] = {label: f"{code:g} = {label}" for code, label in numbered.items() if label}
    entries = {}
    for column, label in about.column_names_to_labels.items():
        codes = about.variable_value_labels.get(column, {})
        names = {typed_text(code): tidy(name) for code, name in codes.items()}
        if names or label not in (None, "", column):
            entries[column] = Entry(label=label if label and label != column else "", values=names)
    return frame, coded, entries
