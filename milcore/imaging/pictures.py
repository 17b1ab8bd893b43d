"""PNG, JPEG, TIFF, BMP, GIF and WebP, as a viewer shows them."""

from collections.abc import Generator, Iterable, Iterator
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from milcore.errors import MilcoreError
from milcore.imaging import limits, tones
from milcore.imaging.sampling import FrameSampling, check_index
from milcore.imaging.scan import Frame, Scan, plausible_aspect, plausible_rate
from milcore.imaging.source import Source

# Pillow knows dozens more, some of which run other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")
QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations


def read_picture(source: Source, sampling: FrameSampling) -> Scan:
    with source.open() as stream:
        picture, total = _open(stream)
        indices = sampling.indices(total)
        frames, blank = sampling.take(indices, total, lambda wanted: _pages(picture, wanted, len(indices)))
    # A TIFF's pages are views of their own. The other formats hold several frames only as an animation.
    is_clip = total > 1 and picture.format != "TIFF"
    milliseconds = picture.info.get("duration") if is_clip else None
    return Scan(
        source.name,
        "image",
        frames=frames,
        total_frames=total,
        is_clip=is_clip,
        frame_rate=plausible_rate(1000 / milliseconds) if milliseconds else None,
        blank_frames=blank,
    )


def play_picture(source: Source, start: int) -> Generator[Frame, None, None]:
    with source.open() as stream:
        picture, total = _open(stream)
        check_index(start, total)
        yield from _pages(picture, range(start, total), 1)


def _open(stream: BinaryIO) -> tuple[Image.Image, int]:
    try:
        picture = Image.open(stream, formats=FORMATS)
    except Image.DecompressionBombError:
        raise MilcoreError(
            f"The image is over the limit of {limits.MAX_FRAME_PIXELS // 10**6} megapixels. "
            "Export it at a lower resolution."
        ) from None
    # The further pictures inside a camera's JPEG are previews and depth maps.
    return picture, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)


def _pages(picture: Image.Image, indices: Iterable[int], kept: int) -> Iterator[Frame]:
    for index in indices:
        picture.seek(index)
        limits.check_frame_size(*picture.size, frames=kept)
        aspect = _aspect(picture)  # first, as loading a TIFF page removes its orientation
        yield Frame(_render(picture), index, aspect=aspect)


def _aspect(page: Image.Image) -> float:
    """From the resolutions across and down, which ImageJ and some OCT viewers write with unequal values."""
    densities = (page.info.get(key) for key in ("resolution", "dpi", "aspect", "jfif_density"))
    across, down = next(filter(None, densities), (1, 1))
    if across != down and page.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS:
        across, down = down, across
    return plausible_aspect(across, down)


def _render(page: Image.Image) -> np.ndarray:
    if page.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        page = ImageOps.exif_transpose(page)
    if page.mode.startswith(("I", "F")):
        return tones.stretch(np.asarray(page))
    mode = "L" if page.mode in ("1", "L", "LA") else "RGB"
    if page.has_transparency_data:
        page = Image.alpha_composite(Image.new("RGBA", page.size, "black"), page.convert("RGBA"))
    return np.array(page if page.mode == mode else page.convert(mode))
