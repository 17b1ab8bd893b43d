"""Reduced copies of scans, for recognising an image and not for reading it."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from milcore.errors import MilcoreError
from milcore.imaging import Box, Frame, Preprocessing, crop_box
from milcore.study import ImageLibrary
from milcore.study.images import NotScoredError, shown_frame


@dataclass(frozen=True)
class Thumbnail:
    url: str = ""
    """A data URL. Empty if there is no picture to show."""
    withheld: bool = False
    """The file holds another picture than the one that was scored."""
    unverified: bool = False
    frame: int = 0
    """Its place in its file."""
    area: Box | None = None
    """The part of the frame that it shows."""
    size: tuple[int, int] = (0, 0)


def poster(frames: Sequence[Frame]) -> Frame:
    """The one of an instance's scored frames that stands for it."""
    return frames[shown_frame(tuple(range(len(frames))))]


def thumbnail(frame: Frame, *, size: int, cut_to: Preprocessing | None = None) -> Thumbnail:
    """In true proportions. The model's crop leaves out the scanner's banner, where a name would be."""
    area = crop_box(frame, cut_to) if cut_to else frame.whole
    picture = Image.fromarray(area.cut(frame.pixels))
    width, height = picture.width, picture.height * frame.aspect
    scale, file = min(1, size / max(width, height)), io.BytesIO()
    picture = picture.resize((max(round(width * scale), 1), max(round(height * scale), 1)), reducing_gap=2)
    picture.save(file, "JPEG", quality=88)
    return Thumbnail(data_url("jpeg", file.getvalue()), frame=frame.index, area=area, size=picture.size)


def data_url(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def cohort_thumbnail(
    library: ImageLibrary,
    row: int,
    *,
    size: int,
    cut_to: Preprocessing | None = None,
    place: int | None = None,
) -> Thumbnail:
    """Reduce a row's poster, or the one at `place` among its scored frames."""
    try:
        frames = library.scored_frames(row)
    except MilcoreError as error:
        return Thumbnail(withheld=isinstance(error, NotScoredError))
    if not frames:
        return Thumbnail()
    frame = poster(frames) if place is None else frames[place]
    return replace(thumbnail(frame, size=size, cut_to=cut_to), unverified=library.status(row) == "unverified")
