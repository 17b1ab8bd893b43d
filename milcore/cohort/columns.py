"""Which column of a cohort table plays which part."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from milcore.cohort.headers import candidates, find_column
from milcore.cohort.table import Table
from milcore.errors import MilcoreError
from milcore.words import listing

# For tables with no patient column, these stand in for its name.
FROM_FILE_NAME = "@name"
FROM_FOLDER = "@folder"
NO_COLUMN = ""


@dataclass(frozen=True)
class Columns:
    """Headers by role. None is "find it by its name"; `NO_COLUMN` is "there is none"."""

    patient: str | None = None
    label: str | None = None
    image: str | None = None
    """A file or a folder. Without it, files are matched to the patient's id."""
    center: str | None = None
    angle: str | None = None
    bag: tuple[str, ...] | None = None
    """The columns, such as eye and visit, that tell one patient's bags apart."""


def propose_columns(table: Table) -> Columns:
    """A best guess for the user to confirm. It never fails: a role with no likely column has `NO_COLUMN`."""
    found = {
        role: next(iter(candidates(table.headers, role)), NO_COLUMN)
        for role in ("patient", "label", "image", "center", "angle", "bag", "id")
    }
    # A bare "ID" is the patient where nothing else is, and otherwise may be the image.
    patient = found["patient"] or found["id"]
    image = found["image"] or (found["id"] if found["patient"] and _one_row_each(table, found) else NO_COLUMN)
    if image and not patient:
        in_folders = table.cells[image].map(lambda cell: patient_in_path(cell, FROM_FOLDER)).nunique() > 2
        patient = FROM_FOLDER if in_folders else FROM_FILE_NAME
    bag = (found["bag"],) if found["bag"] else ()
    return Columns(patient, found["label"], image, found["center"], found["angle"], bag)


def _one_row_each(table: Table, found: dict[str, str]) -> bool:
    """Whether the ids name images: each row has its own, while patients repeat."""
    cells = table.cells
    return bool(found["id"]) and cells[found["id"]].is_unique and not cells[found["patient"]].is_unique


def settle_columns(table: Table, chosen: Columns) -> Columns:
    """The user's choices as real headers, and the proposal where they made none."""
    proposed = propose_columns(table)
    settled: dict[str, str] = {}
    for role in ("patient", "label", "image", "center", "angle"):
        name = getattr(chosen, role)
        if name is None:
            settled[role] = find_column(table.headers, role, table.name) or getattr(proposed, role)
        else:
            settled[role] = name if name in (NO_COLUMN, FROM_FILE_NAME, FROM_FOLDER) else table.column(name)
    derived = settled["patient"] in (FROM_FILE_NAME, FROM_FOLDER)
    for role in ("patient", "label", *(["image"] if derived else [])):
        if not settled[role]:
            raise MilcoreError(
                f"{table.name} has no '{role}' column; it has {listing(table.headers, limit=30)}. Rename "
                f"one, or choose it with `milcore check --{role} COLUMN --save clean.csv`."
            )
    bag = proposed.bag if chosen.bag is None else tuple(map(table.column, chosen.bag))
    return replace(Columns(bag=bag), **settled)  # type: ignore[arg-type]


def patient_in_path(cell: str, source: str) -> str:
    """`ALWI` for `ALWI_003.png`: the name less a last counter. Or the folder that holds the file."""
    path = PurePosixPath(cell.replace("\\", "/"))
    if source == FROM_FOLDER:
        return path.parent.name
    numbered = re.fullmatch(r"(.+?)(?:[ _-]+\d+| ?\(\d+\))", path.stem)
    return numbered[1] if numbered else path.stem
