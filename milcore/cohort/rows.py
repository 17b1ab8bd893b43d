"""A table's rows under milcore's own column names, and the faults that rule one out."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from milcore.cohort.choices import Columns
from milcore.cohort.columns import DERIVED, patient_cells
from milcore.cohort.labels import Labels
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.sides import side_of, side_of_bag
from milcore.cohort.problems import Problem
from milcore.tables.cells import degrees, is_rounded, one_spelling
from milcore.tables.table import Table
from milcore.words import counted, listing


class Fault(NamedTuple):
    kind: str
    reason: str
    """For the flow of participants."""
    rows: pd.Series
    column: str | None
    message: str

    def problems(self, table: Table, rows: pd.Index) -> list[Problem]:
        """A fault of the whole column is told once, and any other for each row."""
        if rows.empty:
            return []
        column = str(self.column)
        if self.kind == "other-outcome":
            message = (
                f"{table.name}: the outcome is {listing(table.cells[column][rows].unique())} on "
                f"{counted(len(rows), 'row')}, first on row {rows[0]}. {self.message}"
            )
            return [Problem(self.kind, message, "warning")]
        if self.kind == "rounded-id":
            message = (
                f"{table.place(rows[0], column)}: {listing([table.cells[column][rows[0]]])} is an id "
                f"rounded by a spreadsheet ({counted(len(rows), 'row')} in all). {self.message}"
            )
            return [Problem(self.kind, message)]
        cure = "Correct the cell or remove the row."
        return [Problem(self.kind, f"{table.place(row, column)}: {self.message}. {cure}") for row in rows]


def named_rows(table: Table, columns: Columns, labels: Labels, pattern: Pattern | None) -> pd.DataFrame:
    """`patient`, `center`, `label`, `bag` and its `parts`, `side`, `angle`, and the cells of `images`."""

    def cells(header: str | None) -> pd.Series:
        return table.filled(header) if header else pd.Series("", table.cells.index, dtype=str)

    def together(parts: list[pd.Series]) -> list[tuple[str, ...]]:
        return list(zip(*parts, strict=True)) if parts else [()] * len(table.cells)

    rows = pd.DataFrame(
        {"patient": patient_cells(table, columns, pattern), "center": one_spelling(cells(columns.center))}
    )
    rows["images"] = together([cells(header) for header in (columns.image, *(columns.more_images or ()))])
    rows["parts"] = together([one_spelling(cells(header)) for header in columns.bag or ()])
    rows["bag"] = _bag_ids(rows["patient"], rows["parts"])
    rows["side"] = cells(columns.side).map({text: side_of(text) for text in cells(columns.side).unique()})
    for header in () if columns.side else columns.bag or ():
        sides = pd.Series(map(side_of_bag, cells(header), rows["patient"]), rows.index, dtype=str)
        if (sides != "").equals(cells(header) != "") and sides.any():
            rows["side"] = sides
    return rows.assign(angle=cells(columns.angle), label=labels.values)


def _bag_ids(patients: pd.Series, parts: pd.Series) -> pd.Series:
    """The table's bag ids if no two patients share one; else, as for `OD`, joined to the patient's."""
    keys = list(zip(patients, parts, strict=True))
    distinct = dict.fromkeys(keys)
    ids = ["-".join(filter(None, bag)) or patient for patient, bag in distinct]
    if len(set(ids)) < len(ids):
        ids = ["-".join(filter(None, (patient, *bag))) for patient, bag in distinct]
    if len(set(ids)) < len(ids):
        ids = [f"{name} ({position})" for position, name in enumerate(ids, start=1)]
    names = dict(zip(distinct, ids, strict=True))
    return pd.Series([names[key] for key in keys], patients.index, dtype=str)


def faults(table: Table, columns: Columns, rows: pd.DataFrame, labels: Labels) -> Iterator[Fault]:
    """A row is put down to the first of these that it has."""
    no_file = ~rows["images"].map(any).astype(bool) & bool(columns.image)
    yield Fault("missing-image", "No image named", no_file, columns.image, "no file is named")
    source = columns.image if columns.patient in DERIVED else columns.patient
    yield Fault("missing-patient", "No patient id", rows["patient"] == "", source, "the patient is missing")
    cure = (
        "Its last digits are lost, so different patients may now share it. Export the table again with that "
        "column formatted as text."
    )
    for header in filter(None, (source, *(columns.bag or ()))):
        rounded = table.cells[header].map(is_rounded).astype(bool)
        yield Fault("rounded-id", "Id rounded by a spreadsheet", rounded, header, cure)
    left_out = "That is neither positive nor negative, so these rows are left out."
    yield Fault("other-outcome", "Outcome in neither group", labels.others, columns.label, left_out)
    no_outcome = "there is no positive or negative outcome"
    yield Fault("missing-label", "No outcome recorded", rows["label"] < 0, columns.label, no_outcome)
    no_centre = (rows["center"] == "") & rows["center"].any()
    yield Fault("missing-centre", "No centre recorded", no_centre, columns.center, "no centre is named")
    bad_angle = rows["angle"].map(lambda cell: bool(cell) and degrees(cell) is None).astype(bool)
    no_degrees = "the angle is not a number of degrees up to 360"
    yield Fault("bad-angle", "Scan angle not valid", bad_angle, columns.angle, no_degrees)
    for position, header in enumerate(columns.bag or ()):
        blank = rows["parts"].str[position] == ""
        yield Fault(
            "missing-bag", f"No '{header}' recorded", blank & (not blank.all()), header, "the bag is missing"
        )
