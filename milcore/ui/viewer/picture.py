"""An image, packed for the browser without loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np

from milcore.imaging import Box, Frame, Preprocessing, crop_box, prepare


@dataclass(frozen=True)
class Picture:
    whole: bytes = field(default=b"", repr=False)
    """The frame at full resolution, as a PNG."""
    model_view: bytes = field(default=b"", repr=False)
    """The pixels that reach the encoder, as a PNG."""
    area: Box | None = None
    """All of the frame."""
    crop: Box | None = None
    """Where the model's view lies in the frame."""
    column_spacing_mm: float | None = None
    aspect: float = 1.0
    """A pixel's height over its width, in the whole frame."""
    frame: int = 0
    """Its place in its file. The player of a clip starts there."""
    outlines: Mapping[int, str] = field(default_factory=dict)
    """The cohort's, as a `Region.path` for each outlined frame. Masks take as long to read as pictures."""
    problem: str = ""
    """Why there are no pixels."""
    note: str = ""
    """A word of doubt to show under the picture."""

    @classmethod
    def of(cls, frame: Frame, preprocessing: Preprocessing | None = None) -> Self:
        """Without `preprocessing` it holds nothing of the model."""
        spacing = frame.spacing_mm[1] if frame.spacing_mm else None
        picture = cls(
            png_bytes(frame.pixels),
            area=Box(0, 0, *frame.pixels.shape[1::-1]),
            column_spacing_mm=spacing,
            aspect=frame.aspect,
            frame=frame.index,
        )
        if preprocessing is None:
            return picture
        crop = crop_box(frame, preprocessing)
        model_view = png_bytes(prepare(replace(frame, region=crop), preprocessing))
        return replace(picture, model_view=model_view, crop=crop)


def png_bytes(pixels: np.ndarray) -> bytes:
    """OpenCV's encoder is faster than Pillow's."""
    return cv2.imencode(".png", _for_opencv(pixels))[1].tobytes()


def jpeg_bytes(pixels: np.ndarray) -> bytes:
    """Only for a clip in motion. Doppler colour keeps its full resolution."""
    options = [
        cv2.IMWRITE_JPEG_QUALITY,
        92,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    ]
    return cv2.imencode(".jpg", _for_opencv(pixels), options)[1].tobytes()


def _for_opencv(pixels: np.ndarray) -> np.ndarray:
    """A grey image stored as colour is sent as grey."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(pixels)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else cv2.merge([blue, green, red])
