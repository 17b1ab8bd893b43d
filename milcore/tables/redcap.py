"""REDCap's export, which spreads one record over a row for each event and each repeated form."""

from dataclasses import replace

import pandas as pd

from milcore.tables.headers import header_key
from milcore.tables.table import Table

# The export of raw data, and the one with labels.
_FORM = ("redcaprepeatinstrument", "repeatinstrument")
_INSTANCE = ("redcaprepeatinstance", "repeatinstance")
_EVENT = ("redcapeventname", "eventname")


def gather_records(table: Table, subject: str | None) -> Table:
    """Keep the rows of the form that holds the column `subject`, each with what the other forms say.

    A value that the other rows of the record give in two ways is left blank. Other tables pass unchanged.
    """
    form, instance, event = (_header(table, names) for names in (_FORM, _INSTANCE, _EVENT))
    if not (instance or (event and header_key(event) == _EVENT[0])):
        return table
    cells = table.cells.copy()
    nothing = pd.Series("", cells.index, dtype=str)
    record, events = cells.iloc[:, 0], cells[event] if event else nothing
    kind_of_row = [events, cells[form] if form else nothing, (cells[instance] if instance else nothing) != ""]

    def asked(header: str) -> pd.Series:
        """The rows of the forms that have this field."""
        return (table.cells[header] != "").groupby(kind_of_row).transform("any")

    for header in table.headers[1:]:
        values = table.cells[header].where(table.cells[header] != "")
        given = _only_value(values, [record, events]).fillna(_only_value(values, [record])).fillna("")
        cells[header] = table.cells[header].where(asked(header), given)
    kept = asked(subject) if subject else ~kind_of_row[2]
    # A record with no such row stays, to be reported.
    kept |= ~kept.groupby(record).transform("any") & ~record.duplicated()
    note = f"{table.name} was read as a REDCap export: the rows of each '{table.headers[0]}' were combined."
    cells = cells[kept].drop(columns=[header for header in (form, instance) if header])
    return replace(table, cells=cells, notes=(*table.notes, note))


def _header(table: Table, names: tuple[str, ...]) -> str | None:
    return next((header for header in table.headers if header_key(header) in names), None)


def _only_value(values: pd.Series, within: list[pd.Series]) -> pd.Series:
    groups = values.groupby(within)
    return groups.transform("first").where(groups.transform("nunique") == 1)
