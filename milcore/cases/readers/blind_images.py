"""A case's images as a reader may have them: those that were scored, with no sign of model or patient."""

from dataclasses import dataclass, replace

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import Frame, Source, read, read_frame
from milcore.imaging.surround import black_out, find_surround
from milcore.study import ImageLibrary


@dataclass(frozen=True, eq=False)
class BlindImage:
    frame: Frame
    """A still without its place in its file, or a clip's middle frame. A radial scan keeps its angle."""
    is_verified: bool
    clip: Source | None = None
    frame_count: int = 1
    frame_rate: float | None = None
    surround: np.ndarray | None = None
    """To black out in each frame of the clip, as it is in `frame`."""


def blind_image(library: ImageLibrary, row: int) -> BlindImage:
    """Its errors name the file, so they are for the organiser alone."""
    instance, angle = library.instance(row), library.study.images["angle"].iloc[row]
    if (frame := library.frame(row)) is None:
        raise MilcoreError(f"{instance.path} is missing. Point the study at its images again.")
    is_verified = library.status(row) == "verified"
    if instance.is_clip and (clip := library.source(row)):
        # Not the study's own choice of frame, which would mark one that was scored.
        middle = replace(read_frame(clip, instance.total_frames // 2), angle=None)
        surround = find_surround(read(clip, skip_blank=True).frames or [middle])
        return BlindImage(
            black_out(middle, surround),
            is_verified,
            clip,
            instance.total_frames,
            instance.frame_rate,
            surround,
        )
    still = replace(frame, index=0, angle=None if np.isnan(angle) else float(angle))
    return BlindImage(black_out(still), is_verified)
