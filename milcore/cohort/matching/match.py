"""Rows to files: by path or by name, else by the patient's id. A doubtful match is no match."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from posixpath import basename, splitext

import pandas as pd

from milcore.cohort.choices import NO_COLUMN
from milcore.cohort.columns import Intake
from milcore.cohort.matching.by_patient import PatientMatcher
from milcore.cohort.matching.file_cells import files_in_cell, unquoted
from milcore.cohort.matching.folder import ByName, ImageFolder, Match, Request, folder_names
from milcore.cohort.matching.patterns import EXAMPLE, Pattern
from milcore.cohort.model import BAG_COLUMNS, Problem
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.imaging import angle_from_name
from milcore.tables.cells import degrees, fold
from milcore.tables.headers import header_key
from milcore.words import counted, listing

# Files of one name: a few are all weighed against a row, and many only if they lie in a folder that it names.
_FEW, _MANY = 10, 200


def match_files(
    folder: ImageFolder, requests: Sequence[Request], pattern: Pattern | None = None
) -> list[Match]:
    """One match for each request. Give all of a table's rows at once: they tell which names are shared."""
    distinct = list(dict.fromkeys(requests))
    patients = {request.patient_key for request in distinct}
    by_cell = _CellMatcher(folder, distinct, patients)
    by_patient = PatientMatcher(folder, distinct, patients, pattern)
    found = {row: (by_cell if row.image else by_patient).match(row) for row in distinct}
    return [found[request] for request in requests]


@dataclass
class _CellMatcher:
    folder: ImageFolder
    requests: list[Request]
    patients: set[str]

    @cached_property
    def endings(self) -> Counter[tuple[str, ...]]:
        """How many of the table's paths end in each stem, each stem and folder, and so on."""
        spelled = {(request.name, *request.folders) for request in self.requests}
        return Counter(parts[:length] for parts in spelled for length in range(1, len(parts) + 1))

    def match(self, request: Request) -> Match:
        if self.folder.has_file(request.path):
            return Match((self.folder.relative(request.path),), "path")
        if self.folder.has_folder(request.path):
            return self.folder.contents(self.folder.relative(request.path), "folder")
        files = self._search(request, self.folder.scans)
        found = files or self._search(request, self.folder.folders)
        if len(found) > 1:
            return Match.unclear(request.image, found)
        if found:
            return Match((found[0],), "file name") if files else self.folder.contents(found[0], "folder")
        fault = "was not found" if self.folder.allows(request.path) else "lies outside the folder of scans"
        return Match(failure=f"{listing([request.image], width=200)} {fault}")

    def _search(self, request: Request, among: ByName) -> list[str]:
        """The files of its name that answer to the row. More than one is an ambiguity."""
        everywhere = among.named(request.name)
        if len(everywhere) <= _FEW:
            return self._closest(request, everywhere)
        # Every patient may have an IM0001, and weighing them all for each row would take hours.
        for folder in (request.patient_key, *request.folders):
            nearby = among.named(request.name, under=folder)
            if len(nearby) <= _MANY and (found := self._closest(request, nearby)):
                return found
        # Nothing singles one out. A sample tells whether any of them could be meant.
        return everywhere if len(self._closest(request, everywhere[:_FEW])) > 1 else []

    def _closest(self, request: Request, same_name: list[str]) -> list[str]:
        """Those whose folders agree best with the row."""
        scores = {}
        for path in same_name:
            folders = folder_names(path)
            depth = sum(takewhile(bool, map(str.__eq__, request.folders, folders)))
            if self._believable(request, folders, depth):
                scores[path] = depth, request.patient_key in folders, _likeness(path, request.path)
        top = max(scores.values(), default=None)
        return [path for path, score in scores.items() if score == top]

    def _believable(self, request: Request, folders: list[str], depth: int) -> bool:
        """Whether a file whose last `depth` folders agree is the file, not a mask or someone else's."""
        wanted, patient = request.folders, request.patient_key
        known = self.folder.folders.by_name
        if depth < min(len(wanted), len(folders)) and wanted[depth] in known:
            return False
        if depth < len(wanted) and self.endings[(request.name, *wanted[:depth])] > 1:
            return False
        has_own_folder = patient in wanted or patient in known
        return patient in folders or not has_own_folder or self.patients.isdisjoint(folders)


def _likeness(one: str, other: str) -> tuple[bool, bool, bool]:
    """Whether two files' names agree exactly, but for case, and but for the extension."""
    first, second = basename(one), basename(other)
    return first == second, fold(first) == fold(second), splitext(first)[0] == splitext(second)[0]


def row_files(intake: Intake, rows: pd.DataFrame) -> pd.DataFrame:
    """As `Import.files`. A row that finds none is noted as a problem."""
    folder, columns, choices, problems = intake.folder, intake.columns, intake.choices, intake.problems
    several = rows.groupby("patient")["bag"].transform("nunique") > 1
    pattern, asked = choices.file_pattern, []
    keys = [header_key(header) for header in intake.bag_columns]
    in_name = {key for key in keys if pattern and key in pattern.fields} - {"eye", "side"}
    for row, split in zip(rows.itertuples(), several, strict=True):
        if columns.image:
            cells = list(zip(columns.of_files, row.images, strict=True))
            names = [(header, name) for header, cell in cells for name in files_in_cell(cell, folder)]
            asked += [(row, header, Request(name, row.patient)) for header, name in names or cells[:1]]
        else:
            side = "" if choices.side == NO_COLUMN and not split else row.side
            parts = list(zip(keys, row.parts, strict=True))
            words = tuple(part for key, part in parts if split and key not in in_name)
            named = tuple((key, part) for key, part in parts if key in in_name)
            asked.append((row, columns.patient, Request("", row.patient, words, side, named)))
    matches = match_files(folder, [request for *_, request in asked], pattern)
    records = []
    for (row, header, request), match in zip(asked, matches, strict=True):
        if match.failure and row.wanted and request.image not in choices.leave_out_files:
            problems.append(_not_matched(intake.table.place(row.Index, str(header)), request, match))
        for path in match.paths:
            angle = degrees(row.angle) if row.angle else angle_from_name(path)
            bag = row.bag, row.patient, row.center, row.label
            records.append((row.Index, match.by, *bag, path, angle, row.side, row.wanted))
    fields = ["row", "by", *BAG_COLUMNS, "path", "angle", "side", "wanted"]
    types = dict.fromkeys(fields, "str") | {"row": "int", "label": "int", "angle": "float", "wanted": "bool"}
    files = pd.DataFrame(records, columns=fields).astype(types)
    problems += _how_matched(files, matches)
    return files


def _not_matched(place: str, request: Request, match: Match) -> Problem:
    describe = f"Say how the files are named, with {setting('pattern', EXAMPLE)}"
    if match.ambiguous:
        hint = "Give its full path" if request.image else describe
        hint += ", or choose a folder that holds only the files that are meant."
        return Problem("ambiguous-file", f"{place}: {match.failure}. {hint}")
    hint = "Check the name and" if request.image else f"{describe}, check"
    return Problem(
        "missing-file", f"{place}: {match.failure}. {hint} the folder of scans, or remove the row."
    )


def _how_matched(files: pd.DataFrame, matches: list[Match]) -> Iterator[Problem]:
    """The matches that rest on an inference."""
    if len(inside := files[files["by"] == "patient inside a name"]):
        message = (
            f"The patient's id was found inside the names of {counted(len(inside), 'file')}, such as "
            f"'{inside['patient'].iloc[0]}' in '{inside['path'].iloc[0]}'. If that is wrong, say how the "
            f"files are named with {setting('pattern', EXAMPLE)}."
        )
        yield Problem("id-inside-name", message, "note")
    if other := sorted({path for match in matches for path in match.other_side} - set(files["path"])):
        message = (
            f"Left out as not of the side that the table gives: {counted(len(other), 'file')}, such as "
            f"'{other[0]}'. To use both sides, choose no column with {setting('side', '')}."
        )
        yield Problem("other-side", message, "note")


def left_out_files(intake: Intake, files: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Each is given by its path, or by the end of it if that is one file's alone."""
    folder, paths, left_out = intake.folder, set(files["path"]), set()
    for given in intake.choices.leave_out_files:
        name = folder.relative(unquoted(given).replace("\\", "/"))
        found = [name] if name in paths else sorted(path for path in paths if path.endswith(f"/{name}"))
        if len(found) > 1:
            raise MilcoreError(f"The file to leave out, '{given}', could be {listing(found)}. Give its path.")
        in_table = (given in cell for cells in rows["images"] for cell in cells)
        if not (found or folder.has_file(name) or any(in_table)):
            raise MilcoreError(
                f"There is no file '{given}' to leave out. Give its path within {folder.root}."
            )
        left_out.update(found)
    return files["path"].isin(left_out)
