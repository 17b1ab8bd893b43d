"""Which column of a cohort table plays which part, and what the user should hear of that."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from milcore.cohort.choices import FROM_FILE_NAME, FROM_FOLDER, NO_COLUMN, Columns, ImportChoices
from milcore.cohort.labels import is_plainly_first, outcome_candidates
from milcore.cohort.matching.file_cells import files_in_cell, image_columns, names_files, numbered_siblings
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.matching.name_parts import propose_pattern
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.sides import holds_sides
from milcore.cohort.model import Problem
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.imaging.outlines import NONE
from milcore.tables.cells import fold
from milcore.tables.headers import best_named, find_column, named_for
from milcore.tables.identifiers import is_personal
from milcore.tables.table import Table
from milcore.words import listing

DERIVED = (FROM_FILE_NAME, FROM_FOLDER)
_FOUND_BY_NAME = ("patient", "center", "angle", "bag", "id", "record")
_OUTLINE = re.compile(
    r"^[\[( ]*(-?[\d.]+[ ,;()\[\]]+){3}[\d.]{2}|^frame \d+ ?:|^rle |\.png\b|; size \d", re.I
)


@dataclass(frozen=True, eq=False)
class Intake:
    """A table with its columns settled: what each step of an import reads, and where it notes problems."""

    table: Table
    columns: Columns
    """The headers that are used."""
    folder: ImageFolder
    choices: ImportChoices
    problems: list[Problem]

    @property
    def bag_columns(self) -> list[str]:
        """Those of `columns.bag` that the table has."""
        return [name for name in self.columns.bag or () if name in self.table.headers]

    @property
    def bag_fields(self) -> list[str]:
        """The others, which are fields of the pattern."""
        return [name for name in self.columns.bag or () if name not in self.table.headers]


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
    more = numbered_siblings(table, image) if image else ()
    columns = Columns(patient, label, image, found["center"], found["angle"], (), more)
    return replace(columns, bag=propose_bag(table, columns))


def side_column(table: Table) -> str:
    named = named_for(table.headers, "side")
    return next((header for header in named if holds_sides(table.filled(header))), NO_COLUMN)


def outline_columns(table: Table) -> list[str]:
    """Find the columns of masks or boxes, the best first. A `region` of "North" or "upper outer" is none."""

    def holds_outlines(header: str) -> bool:
        # Each counts once, or the words of images without a lesion could outnumber the outlines.
        distinct = dict.fromkeys(table.texts(header))
        cells = list(islice((cell for cell in distinct if fold(cell) not in ("", NONE)), 200))
        return 2 * sum(_OUTLINE.search(cell) is not None for cell in cells) > len(cells) or names_files(cells)

    return list(filter(holds_outlines, named_for(table.headers, "region")))


def propose_bag(table: Table, columns: Columns, pattern: Pattern | None = None) -> tuple[str, ...]:
    """Propose the columns, or fields of the pattern, that tell a patient's bags apart.

    A patient with one row has one outcome, which need not be that of each eye, and so keeps one bag.
    """
    if named := best_named(table.headers, "bag"):
        return (named,)
    side, fields = side_column(table), pattern.fields if pattern else ()
    has_patients = columns.image if columns.patient in DERIVED else columns.patient
    if not (has_patients and (side or fields)):
        return ()
    patients = patient_cells(table, columns, pattern)
    per_file = bool(columns.image) and not patients.is_unique
    sides = table.filled(side)
    if not side and per_file and (side := next((name for name in ("eye", "side") if name in fields), "")):
        sides = field_cells(table, columns, pattern, side)
    are_eyes = table.by_side or ("eye" in fields and (side not in table.headers or sides.ne("").all()))
    by_side = are_eyes or _has_own_outcomes(table, patients, sides, columns.label)
    visit = (table.find("visit") or "visit" * per_file) if "visit" in fields else ""
    return tuple(filter(None, (side if by_side else "", visit)))


def _has_own_outcomes(table: Table, patients: pd.Series, sides: pd.Series, label: str | None) -> bool:
    """Tell whether the sides are what mostly explains that patients have two outcomes."""
    outcome = table.filled(label).map(fold).where(table.filled(label) != "")
    groups = (outcome.groupby(keys).nunique() for keys in (patients, [patients, sides.map(fold)]))
    per_patient, per_side = ((counts > 1).sum() for counts in groups)
    return bool(per_patient > 2 * per_side)


def field_cells(table: Table, columns: Columns, pattern: Pattern | None, field: str) -> pd.Series:
    """Read a field of the pattern from the first file that each row names."""

    def read(cell: str) -> str:
        return pattern.read(next(iter(files_in_cell(cell)), "")).get(field, "") if pattern else ""

    return table.filled(columns.image).map(read).astype(str)


def named_files(table: Table, patient: str | None, image: str) -> dict[str, str]:
    """Give the first file that each row names, with its patient if a column has that."""
    patients = table.filled(patient if patient in table.headers else None)
    cells = zip(map(files_in_cell, table.filled(image)), patients, strict=True)
    return {names[0]: patient for names, patient in cells if names}


def needed_pattern(table: Table, choices: ImportChoices) -> str | None:
    """Propose a pattern where files are named by eye, and reading the table without one would go wrong.

    That is where the patient comes from the name, or where patients would have two outcomes.
    """
    proposed = propose_columns(table)
    patient, label, image = (
        getattr(proposed, role) if (name := getattr(choices, role)) is None else table.find(name) or name
        for role in ("patient", "label", "image")
    )
    if image not in table.headers or patient not in (FROM_FILE_NAME, *table.headers):
        return None
    has_bags = proposed.bag if choices.bag is None else any(map(table.find, choices.bag))
    is_asked = patient == FROM_FILE_NAME or bool(choices.bag and not has_bags)
    may_conflict = label in table.headers and not (has_bags or choices.any_positive)
    if not (
        is_asked or (may_conflict and table.filled(label).groupby(table.filled(patient)).nunique().max() > 1)
    ):
        return None
    text = propose_pattern(named_files(table, patient, image))
    bag = propose_bag(table, Columns(patient, label, image), Pattern.parse(text)) if text else ()
    return text if text and (bag or ("{eye}" in text and choices.patient) or choices.bag) else None


def settle_columns(
    table: Table, chosen: Columns, pattern: Pattern | None = None, *, needs_label: bool = True
) -> Columns:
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
    bag = propose_bag(table, Columns(**settled), pattern) if chosen.bag is None else chosen.bag
    fields = {name for name in pattern.fields if not table.find(name)} if pattern else set()
    columns = replace(
        Columns(**settled),
        bag=tuple(name.lower() if name.lower() in fields else table.column(name) for name in bag),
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
    known = {*files, *outline_columns(table), table.find(chosen.region or "")}
    if unused := [name for name in table.headers if name not in known and names_files(table.typed[name])]:
        message = (
            f"{table.name}: the files named in {listing(unused)} are not used. Add scans with "
            f"{setting('more_images')}, and masks with {setting('masks')}."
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
