"""A text file or a sheet as rows of text, and where its header and data lie among titles and notes."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, time
from itertools import zip_longest

import pandas as pd

from milcore.errors import MilcoreError
from milcore.tables.cells import fold, number, tidy
from milcore.tables.headers import known_roles

MAX_TABLE_BYTES = 200 * 2**20
MAX_CELLS = 20_000_000
MEMORY_PER_BYTE = 200
"""What a native reader may take for each byte of a file, which may be compressed."""
HEADER_SEARCH_ROWS = 50
SAVE_AGAIN = "Save it as CSV or as an Excel workbook (.xlsx)."

Row = tuple[int, list[str]]
"""The row's number as an editor or a spreadsheet shows it, and its cells."""
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|count|summe|gesamt)\b:?")
# In brackets, a ratio such as U/mL or yes/no, a legend such as 0 = no, or a usual unit.
_UNIT = re.compile(
    r"[(\[].*[)\]]|(?!n/a)(x ?)?(10\^?\d+|[a-zμ]+)(/[a-zμ]+\d?)+|0/1|\d+ ?=.*[,;/].*=.*"
    r"|(in )?(%|°c?|deg(rees)?|[μmckdf]?[mlgs]\d?|mmhg|bpm|k?pa|points|score|n"
    r"|years?|yrs?|y|jahre|ans|months?|weeks?|days?|hours?|h|min)"
)
_RULE = re.compile(r"[-=_:+*`\s]*")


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


def header_position(rows: list[Row]) -> int:
    """The row that names the most roles, else the first that is as wide as the data."""
    filled = [
        position for position, (_, cells) in enumerate(rows) if any(cells) and not cells[0].startswith("# ")
    ][:HEADER_SEARCH_ROWS] or [0]
    widths = {position: sum(map(bool, rows[position][1])) for position in filled}
    usual = Counter(reversed(widths.values())).most_common(1)[0][0]
    wide = [position for position in filled if widths[position] >= max(usual - 1, min(usual, 2))]
    roles = {position: known_roles(rows[position][1]) for position in filled}
    best = max(filled, key=lambda position: (roles[position], widths[position]))
    # A value such as "malignant" is also a column name, but not one among others, and it recurs.
    recurs = any(set(rows[best][1]) & set(rows[other][1]) - {""} for other in filled if other > best)
    return best if roles[best] > 1 or (roles[best] and best in wide and not recurs) else wide[0]


def with_units(header: list[str], rows: list[Row]) -> tuple[list[str], list[Row], list[str]]:
    """Join a row of units under the header to the names above it. Gives the header, the rest, and a note."""
    (line, cells), *below = rows or [(0, [])]
    # A name that is merged over both rows stands in both.
    pairs = list(zip_longest(header, cells, fillvalue=""))
    units = {place: cell for place, (name, cell) in enumerate(pairs) if cell not in ("", name)}
    if not all(_UNIT.fullmatch(fold(unit)) and pairs[place][0] for place, unit in units.items()):
        return header, rows, []
    values = [row[place] for _, row in below for place in units if place < len(row)]
    if set(values) & set(units.values()) or all(number(value) is None for value in values):
        return header, rows, []
    names = [
        f"{name} ({units[place].strip('()[]')})" if place in units else name
        for place, name in enumerate(header)
    ]
    return names, below, [f"row {line} holds units, which were added to the columns' names."]


def is_unit(text: str) -> bool:
    return _UNIT.fullmatch(fold(text)) is not None and not re.search(r"[=(\[]|yes|dd", fold(text))


def data_rows(rows: list[Row], header: list[str]) -> tuple[list[Row], list[str]]:
    body: list[Row] = []
    notes = []
    last_full = max((line for line, cells in rows if sum(map(bool, cells)) > 1), default=0)
    for line, cells in rows:
        first = next(filter(None, cells), "")
        if not first or cells == header or (_RULE.fullmatch(first) and _RULE.fullmatch("".join(cells))):
            continue
        alone = sum(map(bool, cells)) == 1 and len(header) > 1
        below_a_gap = bool(body) and line > last_full > 0 and line > body[-1][0] + 1
        if first.startswith("# ") or (alone and (first.startswith("#") or (below_a_gap and " " in first))):
            notes.append(f"row {line} was taken for a comment and left out.")
        elif line >= last_full and _SUMMARY.fullmatch(fold(first)):
            notes.append(f"row {line} was taken for a total and left out.")
        else:
            body.append((line, cells))
    return body, notes


def fit_header(name: str, header: list[str], body: list[Row], separator: str) -> list[str]:
    """In a text file, a row wider than the header has slipped, unless R put a row name before each."""
    wide = [(line, cells) for line, cells in body if any(cells[len(header) :])]
    if not wide:
        return header
    row_names = len({cells[0] for _, cells in body if len(cells) == len(header) + 1}) == len(body)
    if row_names and not (separator == "," and _split_decimals(body)):
        return ["", *header]
    line, cells = wide[0]
    raise MilcoreError(
        f"{name}, row {line} has {len(cells)} cells but the header has {len(header)}. A decimal comma, or a "
        "separator inside a value, splits it: put such values in quotation marks, or save as XLSX."
    )


def _split_decimals(body: list[Row]) -> bool:
    """Whether two neighbouring columns, put together again, are a number like `0,25` in every row."""
    return any(
        all(re.fullmatch(r"[01],\d+(e-?\d+)?", f"{cells[left]},{cells[left + 1]}", re.I) for _, cells in body)
        for left in range(len(body[0][1]) - 1)
    )


def named_columns(header: list[str], body: list[Row]) -> pd.DataFrame:
    columns: dict[str, list[str]] = {}
    rows = [header, *(cells for _, cells in body)]
    for position, (title, *values) in enumerate(zip_longest(*rows, fillvalue=""), start=1):
        title = " ".join(title.split())
        if not title or re.fullmatch(r"Unnamed: \d+|\.\.\.\d+", title):
            row_numbers = position == 1 and all(re.fullmatch("0|[1-9][0-9]*", value) for value in values)
            if row_numbers or not any(values):
                continue
            title = f"column {position}"
        if columns.get(title) != values:
            columns[f"{title} (column {position})" if title in columns else title] = values
    # As objects, all columns are one array, and picking rows takes no longer for thousands of them.
    return pd.DataFrame(columns, index=[line for line, _ in body], dtype=object)
