"""PNG, JPEG, TIFF, BMP, GIF and WebP, as a viewer shows them."""

import numpy as np
from PIL import Image, ImageOps

from milcore.errors import MilcoreError
from milcore.imaging import limits, tones
from milcore.imaging.sampling import Sampling
from milcore.imaging.scan import Frame, Scan
from milcore.imaging.source import Source

# Pillow knows dozens more, some of which run other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")


def read_picture(source: Source, sampling: Sampling) -> Scan:
    with source.open() as stream:
        try:
            picture = Image.open(stream, formats=FORMATS)
        except Image.DecompressionBombError:
            raise MilcoreError(
                f"The image is over the limit of {limits.MAX_FRAME_PIXELS // 10**6} megapixels. "
                "Export it at a lower resolution."
            ) from None
        # The further pictures inside a camera's JPEG are previews and depth maps.
        total = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        indices = sampling.indices(total)
        frames = []
        for index in indices:
            picture.seek(index)
            limits.check_frame_size(*picture.size, frames=len(indices))
            frames.append(Frame(_render(picture), index))
    return Scan(source.name, "image", frames=tuple(frames), total_frames=total)


def _render(page: Image.Image) -> np.ndarray:
    page = ImageOps.exif_transpose(page)
    if page.mode.startswith(("I", "F")):
        return tones.stretch(np.asarray(page))
    mode = "L" if page.mode in ("1", "L", "LA") else "RGB"
    if page.has_transparency_data:
        page = Image.alpha_composite(Image.new("RGBA", page.size, "black"), page.convert("RGBA"))
    return np.array(page.convert(mode))
