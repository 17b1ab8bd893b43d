"""PNG, JPEG, TIFF, BMP, GIF and WebP, as a viewer shows them."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.scan import (
    Frame,
    FrameSampling,
    Scan,
    Source,
    check_index,
    plausible_aspect,
    plausible_date,
    plausible_rate,
)

# Pillow knows dozens more, some of which run other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")
QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations


def read_picture(source: Source, sampling: FrameSampling) -> Scan:
    with source.open() as stream:
        picture, total = open_picture(stream)
        scanner, date = _camera(picture)
        indices = sampling.indices(total)
        scan = sampling.take(source.name, indices, total, partial(_pages, picture, kept=len(indices)))
    # A TIFF's pages are views of their own. The other formats hold several frames only as an animation.
    is_clip = total > 1 and picture.format != "TIFF"
    milliseconds = picture.info.get("duration") if is_clip else None
    rate = plausible_rate(1000 / milliseconds) if milliseconds else None
    return replace(scan, is_clip=is_clip, frame_rate=rate, scanner=scanner, date=date)


def _camera(picture: Image.Image) -> tuple[str | None, str | None]:
    """Read the model of the device and the day from EXIF. Damaged tags do not cost the picture."""
    with suppress(Exception):
        if "exif" in picture.info:
            tags = picture.getexif()
            taken = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
            return tags.get(ExifTags.Base.Model, "").strip("\0 ")[:64] or None, plausible_date(taken)
    return None, None


def play_picture(source: Source, start: int) -> Generator[Frame, None, None]:
    with source.open() as stream:
        picture, total = open_picture(stream)
        check_index(start, total)
        yield from _pages(picture, range(start, total))


def open_picture(stream: BinaryIO) -> tuple[Image.Image, int]:
    try:
        picture = Image.open(stream, formats=FORMATS)
    except Image.DecompressionBombError:
        raise MilcoreError(
            f"The image is over the limit of {limits.MAX_FRAME_PIXELS // 10**6} megapixels. "
            "Export it at a lower resolution."
        ) from None
    # The further pictures inside a camera's JPEG are previews and depth maps.
    return picture, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)


def _pages(picture: Image.Image, indices: Iterable[int], kept: int = 1) -> Iterator[Frame]:
    for index in indices:
        picture.seek(index)
        limits.check_frame_size(*picture.size, frames=kept)
        aspect = _aspect(picture)  # first, as loading a TIFF page removes its orientation
        yield Frame(_render(picture), index, aspect=aspect)


def _aspect(page: Image.Image) -> float:
    """Compare the resolutions across and down, which ImageJ and some OCT viewers write unequal."""
    densities = (page.info.get(key) for key in ("resolution", "dpi", "aspect", "jfif_density"))
    across, down = next(filter(None, densities), (1, 1))
    if across != down and page.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS:
        across, down = down, across
    return plausible_aspect(across, down)


def _render(page: Image.Image) -> np.ndarray:
    if page.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        page = ImageOps.exif_transpose(page)
    if page.mode.startswith(("I", "F")):
        return stretch(np.asarray(page))
    mode = "L" if page.mode in ("1", "L", "LA") else "RGB"
    if page.has_transparency_data:
        page = Image.alpha_composite(Image.new("RGBA", page.size, "black"), page.convert("RGBA"))
    return np.array(page if page.mode == mode else page.convert(mode))


def to_uint8(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Map `low` to black and `high` to white, clipping what lies outside."""
    if high <= low:
        return np.zeros(values.shape, np.uint8)
    scaled = (values.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
    return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)


def stretch(values: np.ndarray) -> np.ndarray:
    """Map the darkest value to black and the brightest to white: for deep images that give no window."""
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    if not finite.size:
        return np.zeros(values.shape, np.uint8)
    return to_uint8(values, float(finite.min()), float(finite.max()))
