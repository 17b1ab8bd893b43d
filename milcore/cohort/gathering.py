"""A cohort's tables before its columns are chosen: records combined, codes blanked and tables joined."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from milcore.cohort.choices import NO_COLUMN, Columns, ImportChoices
from milcore.cohort.columns import patient_cells, propose_columns, settle_columns
from milcore.cohort.joining import Further, join_by_patient
from milcore.cohort.model import Problem
from milcore.cohort.sided import row_per_side
from milcore.errors import MilcoreError
from milcore.tables.cells import fold, number
from milcore.tables.column import read_column, reads_as_typed
from milcore.tables.dictionary_files import read_dictionary
from milcore.tables.headers import header_key
from milcore.tables.identifiers import is_personal
from milcore.tables.numbers import AmbiguousError
from milcore.tables.table import Table, read_table
from milcore.words import listing

# The export of raw data, and the one with labels.
_FORM = ("redcaprepeatinstrument", "repeatinstrument")
_INSTANCE = ("redcaprepeatinstance", "repeatinstance")
_EVENT = ("redcapeventname", "eventname")
_KEYS = ("patient", "image")


@dataclass(frozen=True, eq=False)
class Tables:
    main: Table
    """With the columns of each table that has a row per patient or bag. The outcome may be among them."""
    per_image: tuple[Further, ...]
    """Those that can be joined only once the files are known."""
    suspected_codes: tuple[str, ...]
    """Entries for `ImportChoices.missing` that the user may want, such as `saturation=-99`."""
    problems: tuple[Problem, ...]


def gather_tables(table: Table, choices: ImportChoices, joined: Sequence[Table] | None = None) -> Tables:
    """`joined` has a table for each of `choices.join`. Without it they are read from their paths."""
    if joined is None:
        joined = [read_table(join.table, sheet=join.sheet, encoding=join.encoding) for join in choices.join]
    _check_codes(choices.missing, [header for part in (table, *joined) for header in part.headers])
    pattern = choices.file_pattern
    table = replace(table, given=read_dictionary(choices.dictionary, encoding=choices.encoding))
    table = _records(table, choices.image, choices.label)
    proposed = propose_columns(table)
    ids = [table.find(getattr(choices, role) or "") or getattr(proposed, role) for role in _KEYS]
    table = _blank_codes(table, choices.missing, ids)
    carried = [(table, [*ids, proposed.label, proposed.center, proposed.angle])]
    problems = [Problem("table-note", note, "note") for note in table.notes]
    per_image = []
    for join, other in zip(choices.join, joined, strict=True):
        known = Columns(choices.patient, NO_COLUMN, choices.image, NO_COLUMN, NO_COLUMN, ())
        columns = settle_columns(table, known, needs_label=False)
        patients = patient_cells(table, columns, pattern)
        found = Further.of(_records(other), join, str(columns.patient), patients)
        ids = [found.patient, found.file]
        further = replace(found, table=_blank_codes(found.table, choices.missing, ids))
        carried.append((further.table, ids))
        problems += [Problem("table-note", note, "note") for note in further.table.notes]
        waits = further.file or (pattern and further.shares(pattern.fields, but_not=table.headers))
        if wider := not waits and join_by_patient(table, patients, further, "row", problems):
            table = wider
        else:
            per_image.append(further)
    codes = [code for part, spared in carried for code in _read_columns(part, spared, problems)]
    table, told = row_per_side(table, choices.label), len(table.notes)
    problems += [Problem("table-note", note, "note") for note in table.notes[told:]]
    return Tables(table, tuple(per_image), tuple(codes), tuple(problems))


def _read_columns(table: Table, spared: Sequence[str | None], problems: list[Problem]) -> Iterator[str]:
    """Report how the further columns will be read, and yield their codes for a missing value."""
    for header in (header for header in table.headers if header not in spared and not is_personal(header)):
        if reads_as_typed(header, cells := table.carried(header)):
            continue
        try:
            column = read_column(pd.Series(cells, name=header, dtype=object))
        except AmbiguousError as error:
            message = f"{table.name}: {error} Until then, it cannot be analysed."
            problems.append(Problem("ambiguous-column", message, "warning"))
        except MilcoreError:  # such as free text, which is only carried along
            pass
        else:
            column = column.worded(table.dictionary) if header in table.dictionary.entries else column
            codes = column.coding.missing_codes
            yield from (f"{header}={code:g}" for code in codes)
            if codes or any(column.coding.read(cell).status == "unreadable" for cell in set(cells)):
                message = f"{table.name}: {' '.join(column.notes(quoting=True))}"
                kind = "missing-value-code" if codes else "cells-set-aside"
                problems.append(Problem(kind, message, "warning" if codes else "note"))


def _blank_codes(table: Table, codes: Sequence[str], spared: Collection[str | None]) -> Table:
    """`-99` empties such cells in all but the `spared` columns, and `age=999` in one."""
    cells = table.cells
    for entry in codes:
        column, _, listed = entry.rpartition("=")
        wanted = set(map(_value, listed.split(",")))
        applies = [fold(name) == fold(column) if column else name not in spared for name in table.headers]
        coded = [text for text in set(cells.loc[:, applies].to_numpy().flat) if _value(text) in wanted]
        cells = cells.mask(cells.isin(coded).to_numpy() & applies, "")
    return replace(table, cells=cells)


def _check_codes(codes: Sequence[str], headers: list[str]) -> None:
    for entry in codes:
        column = entry.rpartition("=")[0]
        if column and fold(column) not in map(fold, headers):
            raise MilcoreError(
                f"The missing-value code '{entry}' names no column. Choose from {listing(headers, limit=30)}."
            )


def _value(text: str) -> float | str:
    value = number(text.strip())
    return fold(text) if value is None else value


def _records(table: Table, image: str | None = None, label: str | None = None) -> Table:
    """Keep the rows of the REDCap form with the files, or else the outcome, each with what other forms say.

    A value that the other rows of the record give in two ways is left blank. Other tables pass unchanged.
    """
    form, instance, event = (_header(table, names) for names in (_FORM, _INSTANCE, _EVENT))
    if not (instance or (event and header_key(event) == _EVENT[0])):
        return table
    proposed = propose_columns(table)
    subject = table.find((proposed.image if image is None else image) or "")
    subject = subject or table.find(label or proposed.label or "")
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
