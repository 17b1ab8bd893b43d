"""A table's `region` cells: masks' paths and boxes."""

from pathlib import Path

from milcore.imaging.files import read_frame
from milcore.imaging.regions import Region
from milcore.imaging.scan import Box, Source


def read_outline(cell: str, root: Path) -> Region | None:
    if not cell.strip():
        return None
    if cell.replace(";", "").replace(" ", "").isdigit():
        return Region.of_boxes([Box(*map(int, part.split())) for part in cell.split(";")])
    pixels = read_frame(Source.from_path(root / cell), 0).pixels
    return Region.of_mask(pixels if pixels.ndim == 2 else pixels.max(2))


def marks_a_lesion(cell: str, root: Path) -> bool:
    """Whether a cell outlines anything. The image itself is not read."""
    outline = read_outline(cell, root)
    return outline is not None and not outline.is_empty
