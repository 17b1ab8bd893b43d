"""Masks as people save them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from PIL import Image, ImageOps

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.files import failure_reason
from milcore.imaging.formats import identify
from milcore.imaging.pictures import open_picture
from milcore.imaging.scan import Source, check_index

_MOST_LABELS = 16
"""More levels than these come from smoothing or compression."""
_MOST_SHADED = 0.1
"""The share of a mask's pixels that may lie between black and a flat colour."""
_MOST_OF_EDGE = 0.75


def count_pages(source: Source) -> int:
    """Count a mask's pages. One that cannot be read has one, so that reading it says why."""
    with suppress(Exception), source.open() as stream:
        return open_picture(stream)[1]
    return 1


def read_mask(source: Source, frame: int = 0) -> np.ndarray:
    """Mark what is neither black nor transparent, as a viewer turns it. Colours mean nothing.

    A mask of several pages has one for each frame.
    """
    try:
        return _plausible(_readings(source, frame))
    except Exception as error:  # Decoders raise anything at all.
        raise MilcoreError(f"The mask {source.name} cannot be used. {failure_reason(error)}") from None


def _readings(source: Source, frame: int) -> Iterator[np.ndarray]:
    """Yield the ways to read a picture as a mask, the usual one first."""
    if identify(source) != "picture":
        raise MilcoreError("It is not a picture. Save it as PNG, or as TIFF with a page for each frame.")
    with source.open() as stream:
        picture, pages = open_picture(stream)
        if pages > 1:
            check_index(frame, pages)
            picture.seek(frame)
        limits.check_frame_size(*picture.size)
        page: Image.Image = ImageOps.exif_transpose(picture)
    if page.mode.startswith(("I", "F", "1")) or (page.mode == "L" and not page.has_transparency_data):
        yield _marked(np.nan_to_num(np.asarray(page)), lossy=picture.format == "JPEG")
        return
    red, green, blue, alpha = map(np.asarray, page.convert("RGBA").split())
    opaque = alpha > alpha.max() / 2
    yield _marked(np.maximum(np.maximum(red, green), blue) * opaque, lossy=picture.format == "JPEG")
    if not opaque.all():
        yield opaque
    if page.mode == "P":
        yield np.asarray(page) > 0


def _marked(levels: np.ndarray, *, lossy: bool) -> np.ndarray:
    top = float(levels.max())
    sample = levels[:: max(len(levels) // 128, 1)]
    if lossy and 0 < top < _MOST_LABELS:
        raise MilcoreError("It is a JPEG so dark that compression has ruined it. Save it as PNG.")
    if not lossy and len(np.unique(sample)) <= _MOST_LABELS:
        return levels > 0
    marked = levels > top / 3
    # Shades lie along a mask's outline, and fill whole areas of a scan.
    if ((sample > top / 10) & (sample < top / 3)).mean() > _MOST_SHADED:
        raise MilcoreError("It is shaded like a scan, so it is no mask. Give the lesion alone, on black.")
    return marked


def _plausible(readings: Iterable[np.ndarray]) -> np.ndarray:
    """Take the first reading that marks something, but not the background. Else take an empty one."""
    empty = None
    for mask in readings:
        if not mask.any():
            empty = mask
        elif np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() <= _MOST_OF_EDGE:
            return mask
    if empty is None:
        raise MilcoreError(
            "Its background is not black, so it may be inverted. Save it with the lesion in any colour, on "
            "black or on nothing."
        )
    return empty
