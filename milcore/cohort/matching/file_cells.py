"""Cells and columns that name files."""

import re
from collections.abc import Collection
from itertools import filterfalse, islice

import pandas as pd

from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.matching.mask_names import stem
from milcore.imaging.formats import IMAGE_SUFFIXES
from milcore.tables.cells import is_missing
from milcore.tables.headers import SYNONYMS, candidates, header_key
from milcore.tables.table import Table

_SUFFIX = "(?:" + "|".join(map(re.escape, sorted(IMAGE_SUFFIXES))) + ")"
_ENDS_LIKE_A_FILE = re.compile(rf"{_SUFFIX}\W*$", re.IGNORECASE)
_AFTER_A_FILE = re.compile(rf"({_SUFFIX}[\"']?)[ ,]+(?=\S.*{_SUFFIX}[\"']?$)", re.IGNORECASE)
# These also head columns of yes and no, or of views, so they count only above names of files.
_LIKELY = ("video", "clip", "scan", "videofile", "videoname", "videopath", "videoid", "clipfile",
           "clipname", "clippath", "clipid", "videos", "clips", "scans", "files", "filenames", "paths",
           "img", "photo")  # fmt: skip


def unquoted(cell: str) -> str:
    """Windows' "Copy as path" adds quotation marks."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] in "\"'“" and cell[-1] in "\"'”" else cell


def files_in_cell(cell: str, folder: ImageFolder | None = None) -> list[str]:
    """One name, or several that are set apart by semicolons, bars, commas, spaces or line breaks."""
    if not re.search(r"[;|,\s\"'“]", cell):
        return [cell] if cell else []
    whole = unquoted(cell).replace("\\", "/")
    if folder and (folder.has_file(whole) or folder.has_folder(whole)):
        return [unquoted(cell)]
    if re.fullmatch(r"\[['\"].*['\"]\]", cell):  # a list saved from Python
        cell = re.sub(r"(?<=['\"]), *", ";", cell[1:-1])
    lines = re.split(r'[;|\n]|(?<=")[ ,]+(?=")', _AFTER_A_FILE.sub(r"\1;", cell))
    names = [name for line in lines for name in _at_commas(line, folder)]
    return list(filter(None, map(unquoted, names)))


def _at_commas(line: str, folder: ImageFolder | None) -> list[str]:
    """A comma may be part of a name, so it separates only names that exist."""
    names = [unquoted(name).replace("\\", "/") for name in line.split(",")]
    if folder is None or len(names) == 1 or re.search(f"{_SUFFIX}$", line, re.IGNORECASE):
        return [line]
    exist = all(folder.scans.named(stem(name)) or folder.folders.named(stem(name)) for name in names)
    return names if exist else [line]


def names_files(cells: Collection[str]) -> bool:
    """Whether most of a column ends like an image file."""
    if not re.search(_SUFFIX, "".join(cells).lower()):
        return False
    sample = list(islice(filterfalse(is_missing, cells), 200))
    return 2 * len(list(filter(_ENDS_LIKE_A_FILE.search, sample))) > len(sample)


def could_name_files(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    distinct = filled.nunique() > max(len(filled) * 0.9, 2)
    return names_files(cells) or (distinct and not filled.str.fullmatch(r"[\d.,:/ -]+").all())


def image_columns(table: Table) -> list[str]:
    """The columns that could each be the one of files, by their names."""
    if named := candidates(table.headers, "image"):
        return named
    known = {*SYNONYMS["image"], *_LIKELY}
    likely = (header for header in table.headers if _unnumbered(header) in known)
    return [header for header in likely if could_name_files(table.filled(header))][:1]


def numbered_siblings(table: Table, image: str) -> tuple[str, ...]:
    """`image2` and `Image 3`, for `image` or `image1`."""
    return tuple(
        header
        for header in table.headers
        if header != image
        and header_key(header) != _unnumbered(header) == _unnumbered(image)
        and not table.filled(header).str.fullmatch(r"\d{0,2}|yes|no", case=False).all()
    )


def _unnumbered(header: str) -> str:
    return header_key(header).rstrip("0123456789")
