"""A further table's columns, set beside the rows or the files that they describe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

import pandas as pd

from milcore.cohort.choices import Join
from milcore.cohort.matching.file_cells import could_name_files, files_in_cell, image_columns, names_files
from milcore.cohort.matching.folder import ImageFolder, Request
from milcore.cohort.matching.match import match_files
from milcore.cohort.matching.sides import holds_sides, side_of
from milcore.cohort.model import Problem
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.tables.cells import EXPORT_AS_TEXT, identity, is_rounded
from milcore.tables.headers import candidates, header_key, named_for
from milcore.tables.table import Table
from milcore.words import counted, listing

_TELL_ROWS_APART = ("side", "bag", "view", "angle")


@dataclass(frozen=True, eq=False)
class Further:
    """A table to join, with its column of patients, of files, or both."""

    table: Table
    patient: str | None
    file: str | None

    @classmethod
    def of(cls, table: Table, join: Join, main_patient: str, patients: pd.Series) -> "Further":
        known = set(patients.map(identity)) - {""}
        named = next(filter(None, [table.find(main_patient), *candidates(table.headers, "patient")]), None)
        files = image_columns(table)
        if not (named or files):
            files = [header for header in table.headers if names_files(table.typed[header])]
        ids = [*candidates(table.headers, "id"), *candidates(table.headers, "record")]
        key = table.column(join.on) if join.on else next(filter(None, [*files, named, *ids]), None)
        if key is None:
            raise MilcoreError(
                f"{table.name} cannot be joined: none of {listing(table.headers, limit=30)} is headed as the "
                f"patient or the file. Choose the column with {setting('join_on')}."
            )
        holds_patients = key not in files and table.filled(key).map(identity).isin(known).mean() > 0.5
        if key == named or holds_patients or (key not in files and not could_name_files(table.filled(key))):
            return cls(table, key, None)
        return cls(table, named, key)

    def shares(self, fields: Sequence[str], *, but_not: Sequence[str]) -> bool:
        """Whether it has a column for one of a pattern's fields, which only a file's name then gives."""
        own, others = (set(map(header_key, headers)) for headers in (self.table.headers, but_not))
        sides = {"eye", "side"} if named_for(fields, "side") and not named_for(but_not, "side") else set()
        return bool(own & ({*map(header_key, fields), *sides} - others - {"patient"}))

    def keys(self, beside: pd.DataFrame) -> dict[str, str] | None:
        """Its columns that, with the patient, single out a row, each with its counterpart in `beside`."""
        cells = self.table.cells.drop_duplicates()
        cells = cells[self.table.filled(self.patient).loc[cells.index] != ""]
        keys: dict[str, str] = {}
        for own, theirs, is_place in _shared_columns(self, beside):
            # One row a patient may still be about one eye, and must not be given to the other.
            if is_place or cells.duplicated([self.patient, *keys]).any():
                keys[own] = theirs
        return None if cells.duplicated([self.patient, *keys]).any() else keys


def _shared_columns(further: Further, beside: pd.DataFrame) -> Iterator[tuple[str, str, bool]]:
    """Pairs of headers, and whether they say where an image is from. Those that do come first."""
    table, placing = further.table, [further.patient]
    for role in _TELL_ROWS_APART:
        own, theirs = named_for(table.headers, role), named_for(beside.columns, role)
        if role == "side":
            theirs += [name for name in named_for(beside.columns, "bag") if holds_sides(beside[name])]
        if own and theirs:
            placing.append(own[0])
            yield own[0], theirs[0], True
    by_key = {header_key(header): header for header in beside.columns}
    for own_header in table.headers:
        if own_header not in placing and header_key(own_header) in by_key:
            yield own_header, by_key[header_key(own_header)], False


def join_by_patient(
    table: Table, patients: pd.Series, further: Further, noun: str, problems: list[Problem]
) -> Table | None:
    """`table` with the further columns, or None if its own cannot tell the further rows apart."""
    keys = further.keys(table.cells)
    if keys is None:
        return None
    other, patient = further.table, str(further.patient)
    other.check_computed(patient)
    if rounded := [row for row, cell in other.cells[patient].items() if is_rounded(cell)]:
        place = other.place(rounded[0], patient)
        raise MilcoreError(f"{place}: the id was rounded by a spreadsheet. {EXPORT_AS_TEXT}")
    pairs = [(patients, other.filled(patient))]
    pairs += [(table.filled(theirs), other.filled(own)) for own, theirs in keys.items()]
    wanted, offered = (zip(*side, strict=True) for side in zip(*starmap(_comparable, pairs), strict=True))
    rows = {key: row for key, row in zip(offered, other.cells.index, strict=True) if key[0]}
    found = pd.Series([rows.get(key) for key in wanted], table.cells.index, dtype="Int64")
    unused = sorted(set(rows.values()) - set(found.dropna()))
    problems += _coverage(other, patient, found, unused, noun)
    return _beside(table, other, found, {patient, *keys})


def repeated_patient(further: Further) -> MilcoreError:
    table, header = further.table, str(further.patient)
    cells = table.filled(header).loc[table.cells.drop_duplicates().index]
    patient = cells[cells.duplicated() & (cells != "")].iloc[0]
    first, second = cells.index[cells == patient][:2]
    return MilcoreError(
        f"{table.name}, rows {first} and {second}: patient '{patient}' has several rows, and nothing tells "
        f"which belongs to which image. Keep one row, choose a column of file names with {setting('join_on')}"
        f", or name the column that tells them apart in {setting('pattern', '{patient}_{view}')}."
    )


def join_by_file(
    table: Table, paths: pd.Series, further: Further, folder: ImageFolder, problems: list[Problem]
) -> Table:
    """`table` has a row for each of `paths`."""
    other, header = further.table, str(further.file)
    other.check_computed(header)
    cells = other.filled(header).loc[other.cells.drop_duplicates().index]
    patients = other.filled(further.patient)
    named = [(row, name) for row, cell in cells.items() for name in files_in_cell(cell, folder)]
    matches = match_files(folder, [Request(name, patients[row]) for row, name in named])
    rows: dict[str, int] = {}
    for (row, _), match in zip(named, matches, strict=True):
        for path in match.paths:
            if rows.setdefault(path, row) != row:
                raise MilcoreError(
                    f"{other.name}, rows {rows[path]} and {row}: both describe '{path}'. Keep one of them."
                )
    found = paths.map(rows).astype("Int64")
    unused = [row for (row, _), match in zip(named, matches, strict=True) if not match.paths]
    problems += _coverage(other, header, found, unused, "file")
    return _beside(table, other, found, {header, further.patient})


def _comparable(left: pd.Series, right: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Spell two columns alike: `OD` is `right`, and `007` is `7` unless a table has both."""
    if holds_sides(left) and holds_sides(right):
        return left.map(side_of), right.map(side_of)
    merges = any(len(set(map(identity, cells.unique()))) < cells.nunique() for cells in (left, right))
    return (left, right) if merges else (left.map(identity), right.map(identity))


def _coverage(other: Table, key: str, found: pd.Series, unused: list[int], noun: str) -> Iterator[Problem]:
    if len(found) and found.isna().all():
        raise MilcoreError(
            f"{other.name} cannot be joined: its column '{key}' holds "
            f"{listing(other.cells[key].unique(), limit=3)}, which match no {noun} of the cohort. Choose "
            f"another column with {setting('join_on')}."
        )
    joined = f"{other.name} was joined by '{key}' to {found.count():,} of {counted(len(found), noun)}."
    if found.isna().any():
        yield Problem("join-gaps", f"{joined} Its columns are blank for the rest.", "warning")
    else:
        yield Problem("joined", joined, "note")
    if unused:
        message = (
            f"{other.place(unused[0], key)}: {listing([other.cells[key][unused[0]]])} matches no single "
            f"{noun}. In all, that leaves {counted(len(set(unused)), 'row')} of it unused."
        )
        yield Problem("join-unused", message, "warning")


def _beside(table: Table, other: Table, rows: pd.Series, keys: set[str | None]) -> Table:
    """Add `other`'s columns, but for its keys and those that only repeat one. `rows` are its row numbers."""
    columns, origins, coded = dict(table.cells.items()), dict(table.origins), dict(table.coded)
    labels = dict(table.labels)
    origin, found = (other.name, rows.dropna().to_dict()), rows.notna()
    theirs = other.cells.reindex(rows.fillna(0).astype(int), fill_value="").set_axis(rows.index)
    for header, values in theirs.items():
        if header in keys or (header in columns and list(values[found]) == list(columns[header][found])):
            continue
        name = f"{header} ({other.path.stem})" if header in columns else header
        columns[name], origins[name] = values, origin
        coded |= {name: other.coded[header]} if header in other.coded else {}
        labels |= {name: other.labels[header]} if header in other.labels else {}
    cells = pd.DataFrame(columns, dtype=object)
    return replace(table, cells=cells, origins=origins, coded=coded, labels=labels)
