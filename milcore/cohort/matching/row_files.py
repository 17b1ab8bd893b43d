"""The files of every row of a table, and what to tell the user of those that were not found."""

import pandas as pd

from milcore.cohort.choices import NO_COLUMN, Columns, ImportChoices
from milcore.cohort.details import BAG_COLUMNS
from milcore.cohort.matching.file_cells import files_in_cell, unquoted
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.matching.match import match_files
from milcore.cohort.matching.patterns import EXAMPLE, Pattern
from milcore.cohort.matching.requests import Match, Request
from milcore.cohort.problems import Problem
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.imaging import angle_from_name
from milcore.tables.cells import degrees
from milcore.tables.table import Table
from milcore.words import counted, listing


def row_files(
    table: Table,
    folder: ImageFolder,
    columns: Columns,
    rows: pd.DataFrame,
    choices: ImportChoices,
    pattern: Pattern | None,
    problems: list[Problem],
) -> pd.DataFrame:
    """As `Import.files`. A row that finds none is added to `problems`."""
    several = rows.groupby("patient")["bag"].transform("nunique") > 1
    headers = [str(header) for header in (columns.image, *(columns.more_images or ()))]
    asked = []
    for row, split in zip(rows.itertuples(), several, strict=True):
        if columns.image:
            cells = zip(headers, row.images, strict=True)
            names = [(header, name) for header, cell in cells for name in files_in_cell(cell, folder)]
            asked += [
                (row, header, Request(name, row.patient))
                for header, name in names or [(headers[0], row.images[0])]
            ]
        else:
            side = "" if choices.side == NO_COLUMN and not split else row.side
            asked.append(
                (row, str(columns.patient), Request("", row.patient, row.parts if split else (), side))
            )
    matches = match_files(folder, [request for *_, request in asked], pattern)
    records = []
    for (row, header, request), match in zip(asked, matches, strict=True):
        if match.failure and row.wanted and request.image not in choices.leave_out_files:
            problems.append(_not_matched(table.place(row.Index, header), request, match))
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
    if request.image:
        cures = "Check the name and the folder of scans", "Give its full path"
    else:
        describe = f"Say how the files are named, with {setting('pattern', EXAMPLE)}"
        cures = f"{describe}, check the folder of scans", describe
    if match.ambiguous:
        cure = f"{cures[1]}, or choose a folder that holds only the files that are meant."
        return Problem("ambiguous-file", f"{place}: {match.failure}. {cure}")
    return Problem("missing-file", f"{place}: {match.failure}. {cures[0]}, or remove the row.")


def _how_matched(files: pd.DataFrame, matches: list[Match]) -> list[Problem]:
    """The matches that rest on an inference."""
    problems = []
    if len(inside := files[files["by"] == "patient inside a name"]):
        message = (
            f"The patient's id was found inside the names of {counted(len(inside), 'file')}, such as "
            f"'{inside['patient'].iloc[0]}' in '{inside['path'].iloc[0]}'. If that is wrong, say how the "
            f"files are named with {setting('pattern', EXAMPLE)}."
        )
        problems.append(Problem("id-inside-name", message, "note"))
    if other := sorted({path for match in matches for path in match.other_side} - set(files["path"])):
        message = (
            f"Left out as not of the side that the table gives: {counted(len(other), 'file')}, such as "
            f"'{other[0]}'. To use both sides, choose no column with {setting('side', '')}."
        )
        problems.append(Problem("other-side", message, "note"))
    return problems


def left_out_files(
    files: pd.DataFrame, rows: pd.DataFrame, folder: ImageFolder, choices: ImportChoices
) -> pd.Series:
    """Each is given by its path, or by the end of it if that is one file's alone."""
    paths, left_out = set(files["path"]), set()
    for given in choices.leave_out_files:
        name = folder.relative(unquoted(given).replace("\\", "/"))
        found = [name] if name in paths else sorted(path for path in paths if path.endswith(f"/{name}"))
        if len(found) > 1:
            raise MilcoreError(f"The file to leave out, '{given}', could be {listing(found)}. Give its path.")
        is_known = (
            found or folder.has_file(name) or any(given in cell for cells in rows["images"] for cell in cells)
        )
        if not is_known:
            raise MilcoreError(
                f"There is no file '{given}' to leave out. Give its path within {folder.root}."
            )
        left_out.update(found)
    return files["path"].isin(left_out)
