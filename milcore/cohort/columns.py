"""Which column of a cohort table plays which part, and what the user should hear of that."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from milcore.cohort.choices import FROM_FILE_NAME, FROM_FOLDER, NO_COLUMN, Columns, ImportChoices
from milcore.cohort.labels import is_plainly_first, outcome_candidates
from milcore.cohort.matching.file_cells import files_in_cell, image_columns, names_files, numbered_siblings
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.sides import holds_sides
from milcore.cohort.model import Problem
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.tables.cells import fold
from milcore.tables.headers import best_named, find_column, named_for
from milcore.tables.identifiers import is_personal
from milcore.tables.table import Table
from milcore.words import listing

DERIVED = (FROM_FILE_NAME, FROM_FOLDER)
_FOUND_BY_NAME = ("patient", "center", "angle", "bag", "id", "record")


@dataclass(frozen=True, eq=False)
class Intake:
    """A table with its columns settled: what each step of an import reads, and where it notes problems."""

    table: Table
    columns: Columns
    """The headers that are used."""
    folder: ImageFolder
    choices: ImportChoices
    problems: list[Problem]


def propose_columns(table: Table) -> Columns:
    """A best guess for the user to confirm. It never fails: a role with no likely column has `NO_COLUMN`.

    `side`, `view` and `image_label` stay None, since a pattern or a joined table may yet give them.
    """
    found = {role: best_named(table.headers, role) for role in _FOUND_BY_NAME}
    # A bare "ID" is the patient where nothing else is, and otherwise may be the image.
    patient = found["patient"] or found["id"] or found["record"]
    image = next(iter(image_columns(table)), NO_COLUMN)
    if not image and found["patient"] and found["id"]:
        ids_name_images = table.cells[found["id"]].is_unique and not table.cells[patient].is_unique
        image = found["id"] if ids_name_images else NO_COLUMN
    if image and not patient:
        in_folders = table.cells[image].map(lambda cell: patient_in_path(cell, FROM_FOLDER)).nunique() > 2
        patient = FROM_FOLDER if in_folders else FROM_FILE_NAME
    label = next(iter(outcome_candidates(table)), NO_COLUMN)
    bag = (found["bag"],) if found["bag"] else _sides_with_own_outcomes(table, patient, label)
    more = numbered_siblings(table, image) if image else ()
    return Columns(patient, label, image, found["center"], found["angle"], bag, more)


def side_column(table: Table) -> str:
    named = named_for(table.headers, "side")
    return next((header for header in named if holds_sides(table.filled(header))), NO_COLUMN)


def _sides_with_own_outcomes(table: Table, patient: str, label: str) -> tuple[str, ...]:
    """The column of sides, if it is what explains that a patient has two outcomes."""
    side = side_column(table)
    if not (side and label and patient in table.headers):
        return ()
    outcome = table.filled(label).map(fold).where(table.filled(label) != "")
    patients, sides = table.cells[patient], table.cells[side].map(fold)
    per_patient, per_side = (outcome.groupby(keys).nunique().max() for keys in (patients, [patients, sides]))
    return (side,) if per_patient > 1 == per_side else ()


def settle_columns(table: Table, chosen: Columns, *, needs_label: bool = True) -> Columns:
    """The user's choices as real headers, and the proposal where they made none."""
    proposed = propose_columns(table)
    settled: dict[str, Any] = {}
    for role in ("patient", "label", "image", "center", "angle"):
        name = getattr(chosen, role)
        if name is None:
            named = role != "label" and find_column(table.headers, role, table.name)
            settled[role] = named or getattr(proposed, role)
        else:
            stands_in = name == NO_COLUMN or (role == "patient" and name in DERIVED)
            settled[role] = name if stands_in else table.column(name)
    needed = {"patient": True, "label": needs_label, "image": settled["patient"] in DERIVED}
    for role in (role for role, is_needed in needed.items() if is_needed and not settled[role]):
        raise MilcoreError(f"{table.lacks(role)} Rename one, or choose it with {setting(role, 'COLUMN')}.")
    image = settled["image"]
    more = numbered_siblings(table, image) if chosen.more_images is None else chosen.more_images
    bag = proposed.bag if chosen.bag is None else chosen.bag
    columns = replace(
        Columns(**settled),
        bag=tuple(map(table.column, bag or ())),
        more_images=tuple(map(table.column, more)) if image else (),
        side=side_column(table) if chosen.side is None else table.find(chosen.side) or NO_COLUMN,
    )
    for header in (*settled.values(), *(columns.bag or ()), *(columns.more_images or ())):
        table.check_computed(header)
    return columns


def patient_cells(table: Table, columns: Columns, pattern: Pattern | None) -> pd.Series:
    if columns.patient not in DERIVED:
        return table.filled(columns.patient)
    cells = table.filled(columns.image)
    return cells.map(lambda cell: patient_in_path(cell, str(columns.patient), pattern)).astype(str)


def patient_in_path(cell: str, source: str, pattern: Pattern | None = None) -> str:
    """`ALWI` for `ALWI_003.png`: the name less a last counter. Or the folder that holds the file."""
    path = PurePosixPath(next(iter(files_in_cell(cell)), "").replace("\\", "/"))
    if pattern:
        return pattern.read(str(path)).get("patient", "")
    if source == FROM_FOLDER:
        return path.parent.name
    numbered = re.fullmatch(r"(.+?)(?:[ _-]+\d+| ?\(\d+\))", path.stem)
    return numbered[1] if numbered else path.stem


def column_remarks(table: Table, chosen: ImportChoices, columns: Columns) -> Iterator[Problem]:
    files = list(filter(None, columns.of_files))
    used: dict[str, Sequence[str | None]] = {
        "patient": [columns.patient],
        "outcome": [] if chosen.outcomes == "none" else [columns.label],
        "files": files,
        "centre": [columns.center],
        "bag": list(columns.bag or ()),
        "side": [columns.side],
        "angle": [columns.angle],
    }
    roles = [f"{role} {listing(headers)}" for role, headers in used.items() if any(headers)]
    yield Problem("columns-used", f"{table.name}: columns used: {'; '.join(roles)}.", "note")
    if chosen.label is None and chosen.outcomes != "none" and len(possible := outcome_candidates(table)) > 1:
        message = (
            f"{table.name}: {listing(possible)} could each be the outcome, and they disagree. "
            f"'{possible[0]}' is assumed here. Choose with {setting('label', 'COLUMN')}."
        )
        yield Problem("ambiguous-outcome", message, "warning" if is_plainly_first(possible) else "error")
    if unused := [name for name in table.headers if name not in files and names_files(table.typed[name])]:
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
            f"{table.lacks('patient')} Add one or, if the {source} is the patient, as assumed here, confirm "
            f"that with {setting('patient', columns.patient)}."
        )
        yield Problem("no-patient-column", message)
