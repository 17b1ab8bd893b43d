"""A text file to a grid, whatever its encoding and separator."""

import csv
import io
import re
from collections import Counter
from functools import lru_cache
from itertools import islice
from typing import Any

import chardet

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.tables.cells import tidy
from milcore.tables.grids import HEADER_SEARCH_ROWS, SAVE_AGAIN, CellGrid, Row, check_cell_count
from milcore.tables.headers import known_roles

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What Excel on Windows saves. With every encoding to choose from, a lone "Malmö" is easily misread.
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5"]
# Hospital systems often name such an export .xls.
_MARKUP = re.compile(r"\s*(<[?!]|<(html|head|meta|body|table|div|style)\b|MIME-Version:)", re.IGNORECASE)
_OTHER_FORMATS = {
    bytes(12) + b"\xc2\xea\x81\x60": "a SAS data file",
    b"SQLite format 3": "a database",
    b"{\\rtf": "a text document (RTF)",
    b"\x1f\x8b": "a compressed or R data file",
    b"%PDF": "a PDF",
    b"PAR1": "a Parquet file",
}


def read_delimited(name: str, data: bytes, encoding: str | None = None) -> CellGrid:
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise MilcoreError(f"{name} is {kind}, which milcore cannot read. {SAVE_AGAIN}")
    text, notes = _decode(name, data.removesuffix(b"\x1a"), encoding)
    if _MARKUP.match(text):
        raise MilcoreError(f"{name} is a web page or XML, whatever its name. Open it in Excel. {SAVE_AGAIN}")
    if declared := re.match(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])', text, re.IGNORECASE):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(",;\t| ", key=lambda mark: _fit(text[:100_000], mark))
    return CellGrid(_text_rows(name, text, separator), separator=separator, notes=notes)


def _decode(name: str, data: bytes, stated: str | None) -> tuple[str, tuple[str, ...]]:
    encoding = (
        stated
        or chardet.detect(
            data, include_encodings=[*_UNICODE, *_CODE_PAGES], max_bytes=len(data) + 1, compat_names=False
        )["encoding"]
    )
    if encoding is None:
        raise MilcoreError(f"{name} is not a table, or is damaged. {SAVE_AGAIN}")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise MilcoreError(f"There is no encoding '{encoding}'. Give one such as utf-8 or cp1250.") from None
    except UnicodeError as error:
        raise MilcoreError(
            f"{name} is damaged, or is not in the encoding {encoding}. Save it as UTF-8, or state its "
            f"encoding with {setting('encoding', 'NAME')}."
        ) from error
    note = (
        f"{name} is not UTF-8 and was read as {encoding}. If letters look wrong, save it as UTF-8 or state "
        f"its encoding with {setting('encoding', 'NAME')}."
    )
    return text.removeprefix("\ufeff"), () if stated or encoding in _UNICODE else (note,)


def _text_rows(name: str, text: str, separator: str) -> list[Row]:
    check_cell_count(name, text.count(separator) + text.count("\n"))
    reader = _reader(text, separator)
    rows: list[Row] = []
    line = 1
    # Equal cells then share one string, which saves memory and makes every later pass quicker.
    tidied = lru_cache(maxsize=2**16)(tidy)
    try:
        for cells in reader:
            if "\n" in "".join(cells) and _swallows_rows(cells, separator, rows):
                raise csv.Error
            rows.append((line, list(map(tidied, cells))))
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
