"""The codes for "no value" that a user states, such as -99."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from milcore.errors import MilcoreError
from milcore.tables.cells import fold, number
from milcore.tables.table import Table
from milcore.words import listing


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


def _value(text: str) -> float | str:
    value = number(text.strip())
    return fold(text) if value is None else value
