"""Rows that are sound alone but contradict each other."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from milcore.cohort.problems import Problem
from milcore.doors import setting
from milcore.tables.cells import fold
from milcore.tables.table import Table
from milcore.words import listing


class _Contradiction(NamedTuple):
    kind: str
    sides: pd.DataFrame
    """One row for each side of it."""
    fault: str


def consistent_files(
    table: Table, rows: pd.DataFrame, files: pd.DataFrame, problems: list[Problem], *, any_positive: bool
) -> pd.DataFrame:
    """The files left once each contradiction is added to `problems` and its bags are taken out."""
    rows = rows.rename_axis("row").reset_index()
    found = [*_two_centres(rows), *_two_spellings(rows), *_shared_files(files)]
    if not any_positive:
        found += _conflicting_labels(rows)
    # Every bag of a patient in two centres goes, not only the two that show it.
    unfit = set(rows["bag"][rows.groupby("patient")["center"].transform("nunique") > 1])
    for kind, sides, fault in found:
        places = " and ".join(map(str, sides["row"].iloc[:2]))
        problems.append(Problem(kind, f"{table.name}, rows {places}: {fault}"))
        unfit.update(sides["bag"])
    repeated = files.duplicated(["bag", "path"])
    for row, path in files[repeated].drop_duplicates("row")[["row", "path"]].itertuples(index=False):
        message = f"{table.name}, row {row}: '{path}' is already in this bag, and counts once."
        problems.append(Problem("repeated-row", message, "warning"))
    fit = files[~repeated & ~files["bag"].isin(unfit)]
    return fit.assign(label=fit["bag"].map(rows.groupby("bag")["label"].max()).astype(int))


def _disagreements(rows: pd.DataFrame, within: str, about: str) -> Iterator[tuple[str, pd.DataFrame]]:
    sides = rows.drop_duplicates([within, about])
    yield from sides[sides.duplicated(within, keep=False)].groupby(within, sort=False)


def _conflicting_labels(rows: pd.DataFrame) -> Iterator[_Contradiction]:
    for bag, group in _disagreements(rows, "bag", "label"):
        fault = (
            f"'{bag}' has conflicting labels, and a bag has one outcome. Correct it, tell eyes or visits "
            f"apart with {setting('bag', 'COLUMN')} or, if the labels are of single images, count a bag as "
            f"positive when any image is, with {setting('any_positive', True)}."
        )
        yield _Contradiction("conflicting-labels", group, fault)


def _two_centres(rows: pd.DataFrame) -> Iterator[_Contradiction]:
    for patient, group in _disagreements(rows, "patient", "center"):
        fault = (
            f"patient '{patient}' is in two centres, {listing(group['center'])}. Keep one centre or, if "
            "these are different people, give them different ids."
        )
        yield _Contradiction("patient-in-two-centres", group, fault)


def _two_spellings(rows: pd.DataFrame) -> Iterator[_Contradiction]:
    """`P1` beside `p1` would be split across folds as two people."""
    bags = rows.drop_duplicates("bag")
    for _, group in _disagreements(bags.assign(key=bags["patient"].map(fold)), "key", "patient"):
        fault = (
            f"the patients {listing(group['patient'])} differ only in how they are typed. Spell them alike "
            "if they are one person, and clearly apart if not."
        )
        yield _Contradiction("similar-patient-ids", group, fault)


def _shared_files(files: pd.DataFrame) -> Iterator[_Contradiction]:
    reported = set()
    for path, group in _disagreements(files, "path", "bag"):
        bags = tuple(group["bag"])
        if bags not in reported:
            reported.add(bags)
            fault = f"the same image, '{path}', is listed under {listing(bags)}. A file belongs to one bag."
            yield _Contradiction("duplicate-image", group, fault)
