"""What the user should hear about the columns that were used, and about those that were not."""

from collections.abc import Iterator, Sequence

from milcore.cohort.candidates import is_plainly_first, outcome_candidates
from milcore.cohort.choices import FROM_FILE_NAME, Columns, ImportChoices
from milcore.cohort.columns import DERIVED
from milcore.cohort.matching.file_cells import names_files
from milcore.cohort.problems import Problem
from milcore.doors import setting
from milcore.tables.identifiers import is_personal
from milcore.tables.table import Table
from milcore.words import listing


def column_remarks(table: Table, chosen: ImportChoices, columns: Columns) -> Iterator[Problem]:
    files = [header for header in (columns.image, *(columns.more_images or ())) if header]
    used: dict[str, Sequence[str | None]] = {
        "patient": [columns.patient],
        "outcome": [columns.label],
        "files": files,
        "centre": [columns.center],
        "bag": list(columns.bag or ()),
        "side": [columns.side],
        "angle": [columns.angle],
    }
    roles = [f"{role} {listing(headers)}" for role, headers in used.items() if any(headers)]
    yield Problem("columns-used", f"{table.name}: columns used: {'; '.join(roles)}.", "note")
    yield from _rival_outcomes(table) if chosen.label is None else ()
    if unused := [name for name in table.headers if name not in files and names_files(table.filled(name))]:
        message = (
            f"{table.name}: the files named in {listing(unused)} are not used. If they are scans rather than "
            f"masks, add them with {setting('more_images')}."
        )
        yield Problem("unused-file-column", message, "note")
    for header in filter(is_personal, filter(None, (columns.patient, *(columns.bag or ())))):
        message = (
            f"{table.name}: '{header}' may identify patients, and would show on every page. Use pseudonyms."
        )
        yield Problem("identifying-column", message, "warning")
    if chosen.patient is None and columns.patient in DERIVED and not chosen.pattern:
        source = "start of each file name" if columns.patient == FROM_FILE_NAME else "folder of each file"
        message = (
            f"{table.name} has no 'patient' column; it has {listing(table.headers, limit=30)}. Add one or, "
            f"if the {source} is the patient, as assumed here, confirm that with "
            f"{setting('patient', columns.patient)}."
        )
        yield Problem("no-patient-column", message)


def _rival_outcomes(table: Table) -> Iterator[Problem]:
    rivals = outcome_candidates(table)
    if len(rivals) > 1:
        message = (
            f"{table.name}: {listing(rivals)} could each be the outcome, and they disagree. '{rivals[0]}' is "
            f"assumed here. Choose with {setting('label', 'COLUMN')}."
        )
        yield Problem("ambiguous-outcome", message, "warning" if is_plainly_first(rivals) else "error")
