"""A table and a folder to a cohort, with a reason for every row that does not make it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from milcore.cohort.cells import as_filter, degrees, one_spelling, without_missing
from milcore.cohort.columns import FROM_FILE_NAME, FROM_FOLDER, Columns, patient_in_path, settle_columns
from milcore.cohort.consistency import consistent_files
from milcore.cohort.folder import ImageFolder
from milcore.cohort.headers import find_column, is_identifying, other_columns
from milcore.cohort.labels import Names, read_labels
from milcore.cohort.matching import Request, match_files
from milcore.cohort.model import Cohort
from milcore.cohort.problems import Problem, refuse_errors
from milcore.cohort.table import Table, read_table
from milcore.imaging import angle_from_name
from milcore.words import listing

_BAG_COLUMNS = ["bag", "patient", "center", "label"]
_IMAGE_COLUMNS = ["bag", "path", "angle"]


@dataclass(frozen=True, eq=False)
class Import:
    cohort: Cohort
    """The bags that are fit to train on. There may be none."""
    rows: pd.DataFrame
    """The rows with no blank or faulty cell: `patient`, `bag`, `center`, `label` and `image`."""
    files: pd.DataFrame
    """Every file that a row matched, fit or not: `row`, `by`, `bag`, `patient`, `center`, `label`, `path`."""
    problems: tuple[Problem, ...]
    folder: ImageFolder

    @cached_property
    def paths_by_bag(self) -> list[tuple[str, ...]]:
        return self.files.groupby("bag", sort=False)["path"].agg(tuple).tolist()

    @property
    def image_count(self) -> int:
        """The files that the table names, counting one for each row that matched none."""
        unmatched = ~self.rows.index.isin(self.files["row"])
        return len(self.files.drop_duplicates(["bag", "path"])) + int(unmatched.sum())


def read_cohort(
    path: str | Path,
    *,
    positive: Names = None,
    negative: Names = None,
    columns: Columns | None = None,
    images: str | Path | None = None,
    sheet: str | None = None,
    any_positive: bool = False,
) -> Cohort:
    """The cohort of a table in which every row is sound; otherwise an error that names the rows.

    `images` is the folder of scans, by default the table's own. With `any_positive` the labels are of images,
    and a bag is positive if any of its images is.
    """
    table = read_table(Path(path).absolute(), sheet=sheet)
    folder = ImageFolder(Path(images) if images else table.path.parent)
    result = import_cohort(
        table, folder, columns=columns, positive=positive, negative=negative, any_positive=any_positive
    )
    refuse_errors(result.problems)
    return result.cohort


def import_cohort(
    table: Table,
    folder: ImageFolder,
    *,
    columns: Columns | None = None,
    positive: Names = None,
    negative: Names = None,
    any_positive: bool = False,
) -> Import:
    """Like `read_cohort`, but a faulty row or bag is left out and listed among the problems."""
    chosen = columns or Columns()
    columns = settle_columns(table, chosen)
    problems = _assumptions(table, chosen, columns)
    labels = read_labels(table, str(columns.label), positive=positive, negative=negative)
    rows = _rows(table, columns).assign(label=labels.values)
    rows = _complete_rows(table, columns, rows, problems)
    files = _match_files(table, folder, columns, rows, problems)
    others = _other_columns(table, columns, any_positive=any_positive)
    fit = consistent_files(table, rows, files, problems, any_positive=any_positive)
    bags, images = _split_by_level(fit, others)
    cohort = Cohort(bags, images, folder.root, table.path, labels.names)
    return Import(cohort, rows, files, tuple(problems), folder)


def _assumptions(table: Table, chosen: Columns, columns: Columns) -> list[Problem]:
    problems = [Problem("table-note", note, "note") for note in table.notes]
    shown = {columns.patient, columns.center, columns.label, *(columns.bag or ())}
    for header in filter(is_identifying, [header for header in table.headers if header in shown]):
        message = (
            f"{table.name}: '{header}' may identify patients, and would show on every page. Use pseudonyms."
        )
        problems.append(Problem("identifying-column", message, "warning"))
    if private := [header for header in table.headers if is_identifying(header) and header not in shown]:
        message = f"{table.name}: {listing(private)} may identify patients, and will not be kept."
        problems.append(Problem("identifying-column", message, "note"))
    if chosen.patient is None and columns.patient in (FROM_FILE_NAME, FROM_FOLDER):
        source = "start of each file name" if columns.patient == FROM_FILE_NAME else "folder of each file"
        message = (
            f"{table.name} has no 'patient' column; it has {listing(table.headers, limit=30)}. Add one or, "
            f"if the {source} is the patient, as assumed here, confirm that with `milcore check --patient "
            f"{columns.patient} --save clean.csv`."
        )
        problems.append(Problem("no-patient-column", message))
    return problems


def _rows(table: Table, columns: Columns) -> pd.DataFrame:
    """The table under milcore's own column names."""

    def cells(header: str | None) -> pd.Series:
        return without_missing(table.cells[header]) if header else pd.Series("", table.cells.index, dtype=str)

    image = cells(columns.image)
    if columns.patient in (FROM_FILE_NAME, FROM_FOLDER):
        patient = image.map(lambda cell: patient_in_path(cell, str(columns.patient))).astype(str)
    else:
        patient = cells(columns.patient)
    parts = [one_spelling(cells(header)) for header in columns.bag or ()]
    rows = pd.DataFrame({"patient": patient, "center": one_spelling(cells(columns.center)), "image": image})
    rows["parts"] = list(zip(*parts, strict=True)) if parts else [()] * len(rows)
    rows["bag"] = _bag_ids(patient, rows["parts"])
    rows["angle"] = cells(columns.angle)
    return rows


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


def _complete_rows(
    table: Table, columns: Columns, rows: pd.DataFrame, problems: list[Problem]
) -> pd.DataFrame:
    bad_angle = rows["angle"].map(lambda cell: bool(cell) and degrees(cell) is None).astype(bool)
    no_centre = (rows["center"] == "") & rows["center"].any()
    faults = [
        ("missing-image", columns.image, (rows["image"] == "") & bool(columns.image), "no file is named"),
        ("missing-patient", columns.patient, rows["patient"] == "", "the patient is missing"),
        ("missing-label", columns.label, rows["label"] < 0, "there is no positive or negative outcome"),
        ("missing-centre", columns.center, no_centre, "no centre is named"),
        ("bad-angle", columns.angle, bad_angle, "the angle is not a number of degrees up to 360"),
    ]
    for position, header in enumerate(columns.bag or ()):
        blank = rows["parts"].str[position] == ""
        faults.append(("missing-bag", header, blank & (not blank.all()), "the bag is missing"))
    complete = pd.Series(True, rows.index)
    for kind, column, faulty, fault in faults:
        for row in rows.index[faulty & complete]:
            message = f"{table.place(row, str(column))}: {fault}. Correct the cell or remove the row."
            problems.append(Problem(kind, message))
        complete &= ~faulty
    return rows[complete]


def _match_files(
    table: Table, folder: ImageFolder, columns: Columns, rows: pd.DataFrame, problems: list[Problem]
) -> pd.DataFrame:
    """One row per file."""
    several = rows.groupby("patient")["bag"].transform("nunique") > 1
    bag_words = (parts if split else () for parts, split in zip(rows["parts"], several, strict=True))
    requests = list(map(Request, rows["image"], rows["patient"], bag_words))
    records = []
    for row, match in zip(rows.itertuples(), match_files(folder, requests), strict=True):
        if match.failure:
            place = table.place(row.Index, str(columns.image or columns.patient))
            kind, cure = (
                ("ambiguous-file", "Give its full path, or choose a folder that holds only one of them.")
                if match.ambiguous
                else ("missing-file", "Check the name and the folder of scans, or remove the row.")
            )
            problems.append(Problem(kind, f"{place}: {match.failure}. {cure}"))
        for path in match.paths:
            angle = degrees(row.angle) if row.angle else angle_from_name(path)
            records.append((row.Index, match.by, row.bag, row.patient, row.center, row.label, path, angle))
    names = ["row", "by", *_BAG_COLUMNS, "path", "angle"]
    types = dict.fromkeys(names, "str") | {"row": "int", "label": "int", "angle": "float"}
    return pd.DataFrame(records, columns=names).astype(types)


def _other_columns(table: Table, columns: Columns, *, any_positive: bool) -> pd.DataFrame:
    image_label = find_column(table.headers, "image_label", table.name)
    # A column such as `eye` that helps to tell bags apart is still a useful filter.
    used = [columns.patient, columns.label, columns.image, columns.center, columns.angle, image_label]
    used += [name for name in columns.bag or () if name == find_column(table.headers, "bag", table.name)]
    names = other_columns(table.headers, used, {*_BAG_COLUMNS, *_IMAGE_COLUMNS, "image", "image_label"})
    if source := image_label or (any_positive and columns.label):
        names = {source: "image_label", **names}
    return pd.DataFrame(
        {name: as_filter(table.cells[header]) for header, name in names.items()}, table.cells.index
    )


def _split_by_level(files: pd.DataFrame, others: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The bag table and the image table. A column describes bags if it never varies within one."""
    files = files.iloc[pd.factorize(files["bag"])[0].argsort(kind="stable")].reset_index(drop=True)
    others = others.loc[files["row"]].reset_index(drop=True)
    of_bags = [
        name
        for name in others.columns
        if name != "image_label" and (others[name].groupby(files["bag"]).nunique() == 1).all()
    ]
    bags = files[_BAG_COLUMNS].join(others[of_bags]).drop_duplicates("bag").reset_index(drop=True)
    return bags, files[_IMAGE_COLUMNS].join(others.drop(columns=of_bags))
