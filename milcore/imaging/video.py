"""MP4, MOV and AVI clips, decoded from memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.sampling import Sampling
from milcore.imaging.scan import Frame, Scan
from milcore.imaging.source import Source

# A bad clip is reported once, in words, not also by FFmpeg on the terminal.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)

UNREADABLE = "The clip is damaged, cut short or in an unknown format. Export it again as MP4 (H.264) or AVI."
MAX_SHORTFALL = 3  # frames; a sound clip's stated length can be a little too long


def read_video(source: Source, sampling: Sampling) -> Scan:
    with _capture(source) as capture:
        stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    total = stated
    frames = _frames(source, sampling, total) if total > 0 else None
    if frames is None:
        total = _count(source)
        frames = _frames(source, sampling, total) if total >= max(stated - MAX_SHORTFALL, 1) else None
    if frames is None:
        raise MilcoreError(UNREADABLE)
    return Scan(source.name, "image", frames=frames, total_frames=total)


def decode_video(source: Source, indices: list[int]) -> list[np.ndarray]:
    """The frames at `indices`, or as many as there are. Seeking is inexact, so the clip is played through."""
    pictures = []
    with _capture(source) as capture:
        size = (int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        limits.check_frame_size(*size, frames=len(indices))
        for index in range(indices[-1] + 1):
            if not capture.grab():
                break
            if index in indices:
                pictures.append(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB))
    return pictures


def _frames(source: Source, sampling: Sampling, total: int) -> tuple[Frame, ...] | None:
    indices = sampling.indices(total)
    pictures = decode_video(source, indices)
    return tuple(map(Frame, pictures, indices)) if len(pictures) == len(indices) else None


def _count(source: Source) -> int:
    total = 0
    with _capture(source) as capture:
        while capture.grab():
            total += 1
            limits.check_frame_count(total)
    return total


@contextmanager
def _capture(source: Source) -> Iterator[cv2.VideoCapture]:
    # A stream, not a path: uploads stay in memory, and any file name works on Windows.
    with source.open() as stream:
        capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            if not capture.isOpened():
                raise MilcoreError(UNREADABLE)
            yield capture
        finally:
            capture.release()
