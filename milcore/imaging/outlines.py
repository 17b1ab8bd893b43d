"""A table's `region` cells: where a user or a publisher puts the lesion.

A cell has parts, with `;` between them. An empty cell means "not outlined".

    masks/a.png         a mask's path
    10 20 110 90        a box, as left top right bottom in the file's pixels
    none                no lesion here
    frame 12: ...       this part and those after it are of that frame, from 1; else they are of every frame
    rle PQ1b0...        a mask as COCO compresses it, with `~` for `;`. It needs a `size`
    size 560 420        the width and height of the image that it was drawn on
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits, run_lengths
from milcore.imaging.formats import IMAGE_SUFFIXES, unread_by_name
from milcore.imaging.masks import count_pages, read_mask
from milcore.imaging.regions import Region
from milcore.imaging.scan import Box, Frame, Source

NONE = "none"

_FRAME = re.compile(r"frame\s+([1-9]\d{0,8})\s*:\s*(.*)", re.IGNORECASE | re.DOTALL)
_FOUR_NUMBERS = re.compile(r"[\[(\s]*" + r"[\s,]+".join([r"(-?\d{1,9}(?:\.\d+)?)"] * 4) + r"[\])\s]*")
_SIZE = re.compile(r"size ([1-9]\d{0,8}) ([1-9]\d{0,8})")


@dataclass(frozen=True)
class Outline:
    """One frame's masks and boxes. With neither, it says "no lesion here"."""

    boxes: tuple[Box, ...] = ()
    masks: tuple[str, ...] = ()
    """Their paths."""
    runs: tuple[str, ...] = ()
    """Masks that are held in the cell, as COCO compresses them."""
    size: tuple[int, int] | None = None
    """The width and height of the image that it was drawn on, if it says."""

    def __str__(self) -> str:
        boxes = (" ".join(map(str, box)) for box in self.boxes)
        parts = [*self.masks, *boxes, *(f"rle {runs.replace(';', '~')}" for runs in self.runs)] or [NONE]
        return "; ".join([*parts, "size {} {}".format(*self.size)] if self.size else parts)

    def region(self, masks: Iterable[Source], frame: int = 0, whole: Box | None = None) -> Region:
        """Unite the parts, given the files of `masks`. Raises if one does not fit the `whole` frame."""
        arrays = [(f"The mask {source.name}", read_mask(source, frame)) for source in masks]
        sizes = [(name, array.shape[::-1]) for name, array in arrays]
        sizes += [("The image that was outlined", self.size)] if self.size else []
        size = whole[2:] if whole else next((size for _, size in sizes), None)
        for name, own in sizes:
            _check_size(name, own, size or own)
        for box in self.boxes:
            _check_box(box, size)
        parts = [array for _, array in arrays] + [run_lengths.decode(runs, self.size) for runs in self.runs]
        if not parts:
            return Region.of_boxes(self.boxes)
        mask = reduce(np.logical_or, parts)
        for box in self.boxes:
            box.cut(mask)[:] = True
        return Region.of_mask(mask)


Outlines = Mapping[int | None, Outline]
"""By the frame's place in its file, from 0. That of None holds for every other frame, and for a still."""


def read_cell(cell: str, *, sized: bool = False) -> dict[int | None, Outline]:
    """Parse a cell. With `sized`, a box is left, top, width and height."""
    outlines: dict[int | None, Outline] = {}
    frame = None
    for part in filter(None, map(str.strip, cell.split(";"))):
        if named := _FRAME.fullmatch(part):
            frame, part = int(named[1]) - 1, named[2]
        outlines[frame] = _with_part(outlines.get(frame, Outline()), part, sized)
    return outlines


def write_cell(outlines: Outlines) -> str:
    """Write the cell that `read_cell` reads back, as from `{None: Outline(boxes=(box,))}`."""
    frames = sorted(outlines, key=lambda frame: -1 if frame is None else frame)
    return "; ".join(("" if f is None else f"frame {f + 1}: ") + str(outlines[f]) for f in frames)


def masks_in(cell: str) -> list[str]:
    """List a cell's masks. A faulty cell has none."""
    try:
        return [mask for outline in read_cell(cell).values() for mask in outline.masks]
    except MilcoreError:
        return []


def with_masks(outlines: Outlines, path_of: Callable[[str], str]) -> Outlines:
    """Give the masks other paths."""
    return {frame: replace(own, masks=tuple(map(path_of, own.masks))) for frame, own in outlines.items()}


def outline_of(outlines: Outlines, frame: int) -> Outline | None:
    return outlines.get(frame, outlines.get(None))


def read_outline(cell: str, root: Path, frame: Frame) -> Region | None:
    """Read a cell's outline of a frame, if it has one. Raises if it is faulty, or does not fit the frame."""
    outline = outline_of(read_cell(cell), frame.index)
    return outline.region(_files(outline, root), frame.index, frame.whole) if outline else None


def marks_a_lesion(cell: str, root: Path) -> bool:
    """Tell whether a cell outlines anything, without reading the image.

    A faulty cell counts, so that the audit names its fault.
    """
    try:
        for frame, outline in read_cell(cell).items():
            files = _files(outline, root)
            pages = range(max(map(count_pages, files), default=1)) if frame is None else [frame]
            if not all(outline.region(files, page).is_empty for page in pages):
                return True
    except MilcoreError:
        return True
    return False


def _files(outline: Outline, root: Path) -> list[Source]:
    return [Source.from_path(root / mask, name=mask) for mask in outline.masks]


def _with_part(outline: Outline, part: str, sized: bool) -> Outline:
    if part.casefold() == NONE:
        return outline
    if numbers := _FOUR_NUMBERS.fullmatch(part):
        left, top, right, bottom = map(float, numbers.groups())
        box = nearest_box(left, top, right + left * sized, bottom + top * sized)
        return replace(outline, boxes=(*outline.boxes, box))
    if size := _SIZE.fullmatch(part):
        return replace(outline, size=(int(size[1]), int(size[2])))
    if Path(part).suffix.lower() in IMAGE_SUFFIXES or unread_by_name(part):
        return replace(outline, masks=(*outline.masks, part))
    if part.startswith("rle "):
        return replace(outline, runs=(*outline.runs, part[4:].replace("~", ";")))
    raise MilcoreError(
        f"'{part[:60]}' is not an outline. Write a mask's path, a box as left top right bottom, or {NONE}."
    )


def nearest_box(left: float, top: float, right: float, bottom: float) -> Box:
    """Round to whole pixels. Shares of the image's size are refused: they would round to nothing."""
    corners = (left, top, right, bottom)
    if max(corners) < 2 and any(corner % 1 for corner in corners):
        raise MilcoreError("The box is given in shares of the image's size. Write it in pixels.")
    return Box(*(math.floor(corner + 0.5) for corner in corners))


def _check_size(name: str, own: tuple[int, ...], size: tuple[int, ...]) -> None:
    if own != size:
        hint = "Turn it as the image is shown" if own[::-1] == size else "Outline the image at its full size"
        raise MilcoreError(
            f"{name} has {own[0]} × {own[1]} pixels, and the image has {size[0]} × {size[1]}. {hint}."
        )


def _check_box(box: Box, size: tuple[int, ...] | None) -> None:
    written, hint = " ".join(map(str, box)), "Write it as left top right bottom, in the file's pixels."
    if not box.area:
        raise MilcoreError(f"The box {written} ends before it starts. {hint}")
    width, height = size or (box.right, box.bottom)
    if min(box) < 0 or box.right > width or box.bottom > height:
        raise MilcoreError(f"The box {written} lies outside the image's {width} × {height} pixels. {hint}")
    limits.check_frame_size(width, height)
