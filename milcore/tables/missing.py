"""Numbers, such as -99, that a table uses for "no value"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from milcore.errors import MilcoreError
from milcore.tables.cells import fold, number
from milcore.tables.table import Table
from milcore.words import listing

_USUAL = re.compile(r"-(9+|88+|77+)|99+|888+|777+")


def blank_codes(table: Table, codes: Sequence[str], spared: Collection[str | None] = ()) -> Table:
    """`-99` empties such cells in all but the `spared` columns, and `age=999` in one."""
    cells = table.cells.copy()
    for entry in codes:
        column, _, listed = entry.rpartition("=")
        wanted = set(map(_value, listed.split(",")))
        for header in table.headers:
            if fold(header) == fold(column) if column else header not in spared:
                coded = [text for text in cells[header].unique() if _value(text) in wanted]
                cells[header] = cells[header].mask(cells[header].isin(coded), "")
    return replace(table, cells=cells) if codes else table


def check_codes(codes: Sequence[str], tables: Sequence[Table]) -> None:
    headers = [header for table in tables for header in table.headers]
    for entry in codes:
        column = entry.rpartition("=")[0]
        if column and fold(column) not in map(fold, headers):
            raise MilcoreError(
                f"The missing-value code '{entry}' names no column. Choose from {listing(headers, limit=30)}."
            )


def suspected_codes(table: Table, spared: Collection[str | None] = ()) -> dict[str, str]:
    """By column, a usual code that lies far outside the column's other numbers."""
    found = {}
    for header in (header for header in table.headers if header not in spared):
        texts = table.filled(header).unique()
        codes = {
            text: value
            for text in texts
            if _USUAL.fullmatch(re.sub(r"[.,]0+$", "", text)) and (value := number(text))
        }
        others = [
            value for text in texts if codes and text not in codes and (value := number(text)) is not None
        ]
        for code in codes.values() if others else ():
            if code < 0 <= min(others) or abs(code) > 3 * max(map(abs, others)):
                found[header] = f"{code:.0f}"
    return found


def _value(text: str) -> float | str:
    value = number(text.strip())
    return fold(text) if value is None else value
