"""A table's rows under milcore's own column names, and the faults and contradictions that rule one out."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from milcore.cohort.choices import Columns
from milcore.cohort.columns import DERIVED, patient_cells
from milcore.cohort.labels import Labels
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.sides import side_of, side_of_bag
from milcore.cohort.model import Problem
from milcore.doors import setting
from milcore.tables.cells import EXPORT_AS_TEXT, degrees, fold, is_rounded, one_spelling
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
        hint = "Correct the cell or remove the row."
        return [Problem(self.kind, f"{table.place(row, column)}: {self.message}. {hint}") for row in rows]


def named_rows(table: Table, columns: Columns, labels: Labels, pattern: Pattern | None) -> pd.DataFrame:
    """`patient`, `center`, `label`, `bag` and its `parts`, `side`, `angle`, and the cells of `images`."""
    cells = table.filled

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
    hint = f"Its last digits are lost, so different patients may now share it. {EXPORT_AS_TEXT}"
    for header in filter(None, (source, *(columns.bag or ()))):
        rounded = table.cells[header].map(is_rounded).astype(bool)
        yield Fault("rounded-id", "Id rounded by a spreadsheet", rounded, header, hint)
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


def consistent_files(
    table: Table, rows: pd.DataFrame, files: pd.DataFrame, problems: list[Problem], *, any_positive: bool
) -> pd.DataFrame:
    """The files left once each contradiction is added to `problems` and its bags are taken out."""
    rows = rows.rename_axis("row").reset_index()
    # Every bag of a patient in two centres goes, not only the two that show it.
    unfit = set(rows["bag"][rows.groupby("patient")["center"].transform("nunique") > 1])
    for kind, sides, fault in _contradictions(rows, files, any_positive):
        places = " and ".join(map(str, sides["row"].iloc[:2]))
        problems.append(Problem(kind, f"{table.name}, rows {places}: {fault}"))
        unfit.update(sides["bag"])
    repeated = files.duplicated(["bag", "path"])
    for row, path in files[repeated].drop_duplicates("row")[["row", "path"]].itertuples(index=False):
        message = f"{table.name}, row {row}: '{path}' is already in this bag, and counts once."
        problems.append(Problem("repeated-row", message, "warning"))
    fit = files[~repeated & ~files["bag"].isin(unfit)]
    return fit.assign(label=fit["bag"].map(rows.groupby("bag")["label"].max()).astype(int))


def disagreements(rows: pd.DataFrame, within: str, about: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each value of the column `within` that has several of `about`, and a row for each of those."""
    sides = rows.drop_duplicates([within, about])
    yield from sides[sides.duplicated(within, keep=False)].groupby(within, sort=False)


def _contradictions(
    rows: pd.DataFrame, files: pd.DataFrame, any_positive: bool
) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Yield the kind of each, a row for each of its sides, and the fault."""
    for patient, sides in disagreements(rows, "patient", "center"):
        fault = (
            f"patient '{patient}' is in two centres, {listing(sides['center'])}. Keep one centre or, if "
            "these are different people, give them different ids."
        )
        yield "patient-in-two-centres", sides, fault
    # `P1` beside `p1` would be split across folds as two people.
    bags = rows.drop_duplicates("bag")
    for _, sides in disagreements(bags.assign(key=bags["patient"].map(fold)), "key", "patient"):
        fault = (
            f"the patients {listing(sides['patient'])} differ only in how they are typed. Spell them alike "
            "if they are one person, and clearly apart if not."
        )
        yield "similar-patient-ids", sides, fault
    reported = set()
    for path, sides in disagreements(files, "path", "bag"):
        if (sharing := tuple(sides["bag"])) not in reported:
            reported.add(sharing)
            fault = (
                f"the same image, '{path}', is listed under {listing(sharing)}. A file belongs to one bag."
            )
            yield "duplicate-image", sides, fault
    for bag, sides in () if any_positive else disagreements(rows, "bag", "label"):
        fault = (
            f"'{bag}' has conflicting labels, and a bag has one outcome. Correct it, tell eyes or visits "
            f"apart with {setting('bag', 'COLUMN')} or, if the labels are of single images, count a bag as "
            f"positive when any image is, with {setting('any_positive', True)}."
        )
        yield "conflicting-labels", sides, fault
