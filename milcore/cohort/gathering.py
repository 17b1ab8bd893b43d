"""A cohort's tables, made ready for its columns to be chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from milcore.cohort.choices import NO_COLUMN, Columns, ImportChoices
from milcore.cohort.columns import patient_cells, propose_columns, settle_columns
from milcore.cohort.joining import Further, join_by_patient
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.problems import Problem
from milcore.errors import MilcoreError
from milcore.tables.column import read_column
from milcore.tables.identifiers import is_personal
from milcore.tables.missing import blank_codes, check_codes
from milcore.tables.numbers import AmbiguousError
from milcore.tables.redcap import gather_records
from milcore.tables.table import Table, read_table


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
    check_codes(choices.missing, [table, *joined])
    table = _records(table, choices.image, choices.label)
    proposed = propose_columns(table)
    ids = [
        table.find(choices.patient or "") or proposed.patient,
        table.find(choices.image or "") or proposed.image,
    ]
    table = blank_codes(table, choices.missing, ids)
    carried = [(table, [*ids, proposed.label, proposed.center, proposed.angle])]
    problems = [Problem("table-note", note, "note") for note in table.notes]
    pattern = Pattern.parse(choices.pattern) if choices.pattern else None
    per_image = []
    for join, other in zip(choices.join, joined, strict=True):
        known = Columns(choices.patient, NO_COLUMN, choices.image, NO_COLUMN, NO_COLUMN, ())
        columns = settle_columns(table, known, needs_label=False)
        patients = patient_cells(table, columns, pattern)
        found = Further.of(_records(other, None, None), join, str(columns.patient), patients)
        ids = [found.patient, found.file]
        further = Further(blank_codes(found.table, choices.missing, ids), found.patient, found.file)
        carried.append((further.table, ids))
        problems += [Problem("table-note", note, "note") for note in further.table.notes]
        waits = further.file or (pattern and further.shares(pattern.fields, but_not=table.headers))
        if wider := not waits and join_by_patient(table, patients, further, "row", problems):
            table = wider
        else:
            per_image.append(further)
    codes = [code for part, spared in carried for code in _read_columns(part, spared, problems)]
    return Tables(table, tuple(per_image), tuple(codes), tuple(problems))


def _read_columns(table: Table, spared: Sequence[str | None], problems: list[Problem]) -> Iterator[str]:
    """Report how the further columns will be read, and yield their codes for a missing value."""
    for header in (header for header in table.headers if header not in spared and not is_personal(header)):
        try:
            column = read_column(table.carried(header))
        except AmbiguousError as error:
            message = f"{table.name}: {error} Until then, it cannot be analysed."
            problems.append(Problem("ambiguous-column", message, "warning"))
        except MilcoreError:  # such as free text, which is only carried along
            pass
        else:
            codes = column.coding.missing_codes
            yield from (f"{header}={code:g}" for code in codes)
            if codes or any(value.status == "unreadable" for value in column.values):
                message = f"{table.name}: {' '.join(column.notes(quoting=True))}"
                kind = "missing-value-code" if codes else "cells-set-aside"
                problems.append(Problem(kind, message, "warning" if codes else "note"))


def _records(table: Table, image: str | None, label: str | None) -> Table:
    """The rows that count are those with a file or, where no row names one, those with an outcome."""
    proposed = propose_columns(table)
    names = (proposed.image if image is None else image, label or proposed.label)
    return gather_records(table, next(filter(None, (table.find(name or "") for name in names)), None))
