"""Each file's outline: from a column, from a COCO file, or from the masks that lie with the images."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from milcore.cohort.choices import FROM_MASKS, NO_COLUMN
from milcore.cohort.columns import Intake, outline_columns
from milcore.cohort.matching.file_cells import unquoted
from milcore.cohort.matching.folder import ImageFolder, grouped
from milcore.cohort.matching.mask_names import pair_masks
from milcore.cohort.model import Problem
from milcore.doors import setting
from milcore.errors import MilcoreError, explained
from milcore.imaging import Source
from milcore.imaging.coco import read_coco
from milcore.imaging.formats import PICTURE_SUFFIXES
from milcore.imaging.names import match_moved
from milcore.imaging.outlines import NONE, Outline, Outlines, masks_in, read_cell, with_masks, write_cell
from milcore.tables.cells import fold
from milcore.tables.grids import MAX_TABLE_BYTES
from milcore.tables.headers import header_key
from milcore.tables.table import Table
from milcore.words import counted, listing

FAULTY_OUTLINE = "faulty-outline"
# `((10, 20), (110, 90))` or `10;20;110;90`, and `10,5 20 110,5 90`.
_CORNERS = re.compile(r"[\[( ]*" + r"[ ,;()\[\]]+".join([r"(-?[\d.]+)"] * 4) + r"[\]) ]*")
_DECIMAL_COMMAS = re.compile(r"[ ;]+".join([r"(-?\d+(?:,\d+)?)"] * 4))


@dataclass(frozen=True)
class FileOutlines:
    cells: dict[str, str] = field(default_factory=dict)
    """By the image's path, as `imaging.outlines` reads them. Masks' paths are relative to the folder."""
    origin: str = ""
    """Such as "column 'mask'"."""
    column: str = NO_COLUMN

    @property
    def masks(self) -> set[str]:
        return {mask for cell in self.cells.values() for mask in masks_in(cell)}


def find_outlines(intake: Intake, files: pd.DataFrame, details: Table, coco: Source | None) -> FileOutlines:
    """Take them from where the user said, else from a column, else from the masks near the images."""
    chosen, place = intake.choices.region, intake.choices.regions_from
    paths, found = files["path"].unique().tolist(), FileOutlines()
    if chosen == NO_COLUMN:
        return found
    if coco:
        found = _from_coco(intake, paths, coco)
    elif place and place.is_dir():
        found = _from_masks(intake, paths, intake.folder.files_under(str(place.resolve())), place.resolve())
    elif place:
        found = _from_coco(intake, paths, Source.from_path(place))
    elif chosen != FROM_MASKS and (
        columns := [details.column(chosen)] if chosen else outline_columns(details)
    ):
        found = _from_column(intake, files, details, columns[0])
    elif masks := intake.folder.masks_near(paths):
        found = _from_masks(intake, paths, masks)
    if set(found.cells.values()) <= {NONE}:
        return FileOutlines()
    intake.problems.extend(_remarks(found, files[files["wanted"]]))
    return found


def without_outlines(details: Table, used: str) -> Table:
    """Drop every column of outlines, used or not: a mask's name or folder may tell the diagnosis."""
    dropped = {used, *outline_columns(details)}
    return replace(details, cells=details.cells[[name for name in details.headers if name not in dropped]])


def _remarks(found: FileOutlines, files: pd.DataFrame) -> Iterator[Problem]:
    outlined = files[files["path"].isin(found.cells)]
    message = (
        f"Outlines for {outlined['path'].nunique():,} of {counted(files['path'].nunique(), 'file')} were "
        f"taken from {found.origin}. To do without them, use {setting('region')}."
    )
    yield Problem("outlines", message, "note")
    if outlined["label"].nunique() == 1 < files["label"].nunique() and outlined["patient"].nunique() > 3:
        message = (
            "All outlines are of patients with one outcome, so the model may overlook the others' lesions. "
            "Outline some of each."
        )
        yield Problem("one-outcome-outlined", message, "warning")


def _from_masks(
    intake: Intake, paths: list[str], masks: list[str], asked: Path | None = None
) -> FileOutlines:
    images = set(paths)
    masks = [mask for mask in masks if mask not in images and mask.lower().endswith(PICTURE_SUFFIXES)]
    # A cell cannot hold a path with its own separator in it.
    paired = pair_masks(paths, (mask for mask in masks if ";" not in mask), intake.folder.root, apart=asked)
    if asked and not paired:
        raise MilcoreError(f"No mask in {asked} is named after an image. Name each mask as its image is.")
    cells = {path: write_cell({None: Outline(masks=tuple(own))}) for path, own in paired.items()}
    first = next(iter(cells), "")
    return FileOutlines(cells, f"masks that are named after them, such as '{cells.get(first)}' for '{first}'")


def _from_coco(intake: Intake, paths: list[str], source: Source) -> FileOutlines:
    with explained(f"Cannot open {source.name}"), source.open() as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise MilcoreError(f"{source.name} is over the limit of {MAX_TABLE_BYTES // 2**20} MB. Split it.")
    cells, unmatched = read_coco(data, source.name, paths)
    if not cells:
        held = (
            f"It outlines {listing(unmatched, limit=2, width=200)}" if unmatched else "It has no annotation"
        )
        raise MilcoreError(f"{source.name} outlines no image of the cohort. {held}. Choose another file.")
    if unmatched:
        message = f"{source.name}: no single image of the cohort is {listing(unmatched, limit=2, width=200)}."
        intake.problems.append(Problem("unused-outlines", message, "warning"))
    return FileOutlines(cells, source.name)


def _from_column(intake: Intake, files: pd.DataFrame, details: Table, header: str) -> FileOutlines:
    details.check_computed(header)
    cells = details.filled(header).map(_tidied)
    sized = _is_sized(header, details.filled(header))
    read: dict[str, Outlines] = {}
    for cell in cells.unique():
        with suppress(MilcoreError):
            read[cell] = read_cell(cell, sized=sized)
    named = {mask for outlines in read.values() for outline in outlines.values() for mask in outline.masks}
    located = _locate(intake, named, set(files["path"]))
    if named and not located and intake.choices.region is None and "region" not in header_key(header):
        message = (
            f"{details.name}: the masks named in '{header}', such as '{min(named)}', are not among the "
            "scans. Put them there, and the model learns where to look."
        )
        intake.problems.append(Problem("unused-outlines", message, "note"))
        return FileOutlines()

    def mask_path(mask: str) -> str:
        if mask not in located:
            raise MilcoreError(f"The mask '{mask}' was not found. Check its name, or empty the cell.")
        return located[mask]

    found: dict[str, str] = {}
    wanted = set(files["path"][files["wanted"]])
    rows = files.assign(cell=cells)[cells != ""]
    keys = zip(rows["row"], rows["cell"], strict=True)
    for (row, cell), paths in grouped(zip(keys, rows["path"], strict=True)).items():
        try:
            outlines = with_masks(read.get(cell) or read_cell(cell, sized=sized), mask_path)
            for path, own in _shared_out(outlines, paths, intake.folder).items():
                found[path] = "; ".join(dict.fromkeys([found.get(path, own), own]))
        except MilcoreError as error:
            message = f"{details.place(row, header)}: the outline of '{paths[0]}' is not used. {error}"
            intake.problems.extend([Problem(FAULTY_OUTLINE, message)] if wanted.intersection(paths) else [])
    boxes = f", read as left, top, {'width and height' if sized else 'right and bottom'}"
    return FileOutlines(found, f"column '{header}'{'' if named else boxes}", header)


def _tidied(cell: str) -> str:
    """Accept the other ways to write a box, and to list masks (with `&` or `|`) or boxes (in brackets)."""
    if box := _CORNERS.fullmatch(cell) or _DECIMAL_COMMAS.fullmatch(cell):
        return " ".join(box.groups()).replace(",", ".")
    cell = "" if cell == "[]" else NONE if fold(cell) == "no lesion" else cell
    return re.sub(r"(?i:(?<=\.png)|(?<=\.jpg)|(?<=\.tif))\s*[&|,\n]|(?<=[\])])\s*,", ";", unquoted(cell))


def _is_sized(header: str, cells: pd.Series) -> bool:
    """Tell whether the boxes are COCO's left, top, width and height, as BUS-BRA's `BBOX` are."""
    if header_key(header) != "bbox":
        return False
    boxes = []
    for cell in map(_tidied, cells):
        with suppress(MilcoreError):
            boxes += [box for outline in read_cell(cell).values() for box in outline.boxes]
    is_bus_bra = header == "BBOX" and cells.str.startswith("[").any()
    return is_bus_bra or sum(not box.area for box in boxes) > len(boxes) / 10


def _locate(intake: Intake, masks: set[str], images: set[str]) -> dict[str, str]:
    """Find masks by their paths from the scans or from the table, else by name, as if they had moved."""
    folder, located = intake.folder, {}
    for mask in masks:
        path = unquoted(mask).replace("\\", "/")
        places = (path, posixpath.join(intake.table.path.parent.as_posix(), path))
        if place := next(filter(folder.has_file, places), None):
            located[mask] = folder.relative(place)
    if lost := {mask.replace("\\", "/"): mask for mask in masks - located.keys()}:
        taken = images | set(located.values())
        present = {*folder.files, *folder.masks_near(images)} - taken
        pictures = sorted(path for path in present if path.lower().endswith(PICTURE_SUFFIXES))
        located |= {lost[mask]: path for mask, path in match_moved(lost, pictures).items()}
    return located


def _shared_out(outlines: Outlines, paths: list[str], folder: ImageFolder) -> dict[str, str]:
    """Give a row's outline to its file. Of several files, each gets the masks that are named after it."""
    if len(paths) == 1 or outlines == {None: Outline()}:
        return dict.fromkeys(paths, write_cell(outlines))
    masks = outlines.get(None, Outline()).masks
    paired = pair_masks(paths, masks, folder.root, apart=folder.root)
    if outlines != {None: Outline(masks=masks)} or sum(map(len, paired.values())) < len(masks):
        raise MilcoreError(
            f"The row has {len(paths)} files, and the cell does not say which it outlines. Give each file a "
            "row, or name each mask after its image."
        )
    return {path: write_cell({None: Outline(masks=tuple(own))}) for path, own in paired.items()}
