"""From a frame to exactly what the model sees.

Trained models depend on every constant here: a change needs a new `Preprocessing.version`.
"""

import hashlib
import math
from typing import Literal

import cv2
import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, field_validator

from milcore.imaging.scan import DEFAULT_MAX_FRAMES, Box, Frame

Fractions = tuple[float, float, float, float]

WORKING_SIDE = 1024  # larger frames are judged at a fraction of their size
SMALLEST_SIDE = 64
MAX_BACKGROUND = 40  # the lightest grey that may be a screen's black

# In grey levels above the background.
VISIBLE = 16
INK = 80

# As shares of the frame.
MIN_BLANK = 0.1
MAX_BANNER = 0.2
MAX_TRIM = 1 / 3
MAX_LETTER = 0.07


class Preprocessing(BaseModel):
    """Stored in each study, so that a later default never changes what an existing model sees.

    `crop` is "auto" (the DICOM region, else from the pixels), "none", or a fixed box: left, top, right and
    bottom as fractions of the frame. Any change to the pixels that `prepare` gives needs a new `version`.
    Version 1 made an instance of each sampled frame of a clip, blank or not.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1, 2] = 2
    size: int = Field(default=224, ge=16, le=2048)
    crop: Literal["auto", "none"] | Fractions = "auto"
    max_frames: int = Field(default=DEFAULT_MAX_FRAMES, ge=1)
    greyscale: bool = False
    resizing: Literal["bicubic", "bilinear"] = "bicubic"

    @property
    def pools_clips(self) -> bool:
        return self.version >= 2

    @property
    def skips_blank(self) -> bool:
        return self.version >= 2

    @field_validator("crop")
    @classmethod
    def _box_lies_in_frame(cls, crop: str | Fractions) -> str | Fractions:
        if not isinstance(crop, str):
            left, top, right, bottom = crop
            if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
                raise ValueError("give left, top, right and bottom from 0 to 1, such as 0.1, 0.15, 0.9, 1")
        return crop


def crop_box(frame: Frame, preprocessing: Preprocessing) -> Box:
    """Find the part of the frame that the model sees."""
    if preprocessing.crop == "none":
        return frame.whole
    if preprocessing.crop == "auto":
        return frame.region or find_scan(frame.pixels)
    left, top, right, bottom = preprocessing.crop
    rows, columns = frame.pixels.shape[:2]
    return Box(int(left * columns), int(top * rows), math.ceil(right * columns), math.ceil(bottom * rows))


def prepare(frame: Frame, preprocessing: Preprocessing) -> np.ndarray:
    """Squash the whole crop to a square by antialiased resizing: uint8, (size, size, 3)."""
    picture = Image.fromarray(crop_box(frame, preprocessing).cut(frame.pixels))
    if preprocessing.greyscale:
        picture = picture.convert("L")
    resampling = Image.Resampling[preprocessing.resizing.upper()]
    square = picture.resize((preprocessing.size, preprocessing.size), resampling)
    return np.array(square.convert("RGB"))


def digest(prepared: np.ndarray) -> str:
    """Hash the pixels: the feature cache's key, and how a model knows an image it was trained on."""
    return hashlib.sha256(repr(prepared.shape).encode() + prepared.tobytes()).hexdigest()[:20]


def find_scan(pixels: np.ndarray) -> Box:
    """Find the scan within a scanner's screen, from the pixels alone.

    Darkness is never cropped for being dark: it may be fluid, a shadow, the far end of a fan or the air above
    a cornea. A side is trimmed only as far as the banner or writing found on it, and never into tissue. So a
    frame without writing stays whole, and a clip's frames, whose writing stands still, get much the same box.
    """
    rows, columns = pixels.shape[:2]
    step = -(-max(rows, columns) // WORKING_SIDE)
    if min(rows, columns) < SMALLEST_SIDE * step:
        return Box(0, 0, columns, rows)
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    grey = np.ascontiguousarray(grey[::step, ::step])
    left, top, right, bottom = _find_scan(grey)
    return Box(left * step, top * step, min(right * step, columns), min(bottom * step, rows))


def _find_scan(grey: np.ndarray) -> Box:
    rows, columns = grey.shape
    background = _background(grey)
    inner = Box(
        _banner_depth(grey.T, background),
        _banner_depth(grey, background),
        columns - _banner_depth(grey.T[::-1], background),
        rows - _banner_depth(grey[::-1], background),
    )
    screen = inner.cut(grey)
    is_background = (screen >= background - 1) & (screen <= background + 1)
    blank = cv2.erode(is_background.view(np.uint8), np.ones((7, 7)))
    if np.count_nonzero(blank) / blank.size < MIN_BLANK:
        return inner
    tissue, writing = _tissue_and_writing(np.maximum(screen, background) - np.uint8(background))
    if tissue is None:
        return inner
    left, top, right, bottom = _trim(screen.shape, tissue, writing)
    return Box(inner.left + left, inner.top + top, inner.left + right, inner.top + bottom)


def _background(grey: np.ndarray) -> int:
    """Find the darkest common level round the rim: video may put black at 16, and a fan a shade above."""
    rim = min(grey.shape) // 12
    edges = (grey[:rim], grey[-rim:], grey[:, :rim], grey[:, -rim:])
    counts = np.bincount(np.concatenate(edges, axis=None), minlength=256)[:MAX_BACKGROUND]
    return int(np.argmax(counts >= counts.max() / 3))


def _banner_depth(grey: np.ndarray, background: int) -> int:
    """Count the first rows that are a painted strip with writing on it."""
    strip = grey[: int(len(grey) * MAX_BANNER), ::2].astype(np.int16)
    # Most strips are too dark for paint in every row, which is far quicker to see than their medians.
    if (2 * (strip > background + VISIBLE).sum(axis=1) >= strip.shape[1]).sum() < 4:
        return 0
    paint = np.median(strip, axis=1).astype(np.int16)
    flat = (np.abs(strip - paint[:, None]) <= 4).mean(axis=1) > 0.5
    painted = flat & (paint > background + VISIBLE) & (paint < 250)  # a saturated skin line is flat too
    # Rows through the letters are less flat, so the banner runs to the last flat row of an unbroken stretch.
    gap = max(int(len(grey) * 0.04), 6)
    depth = 0
    for row in np.flatnonzero(painted):
        if row - depth > gap or (depth and abs(paint[row] - paint[depth - 1]) > VISIBLE):
            break
        depth = int(row) + 1
    # A strip that does not end on an edge is the screen's own colour, and the scan may reach into it.
    if painted[:depth].sum() < 4 or (np.abs(paint[depth : depth + gap] - paint[depth - 1]) <= VISIBLE).all():
        return 0
    lettering = np.abs(strip[:depth] - np.median(paint[:depth][painted[:depth]])) > INK
    return depth if 0.004 < lettering.mean() < 0.3 else 0


def _tissue_and_writing(signal: np.ndarray) -> tuple[Box | None, list[Box]]:
    """Find the box round everything that may be tissue, and that of each word that stands clear of it."""
    rows, columns = signal.shape
    letter = MAX_LETTER * max(rows, columns)
    # Strokes of writing are thin. What is left of the faintest signal after opening it is solid.
    width = max(max(rows, columns) // 70, 5) | 1
    solid = cv2.morphologyEx((signal > 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((width, width), np.uint8))
    _, solid_labels, solid_stats, _ = cv2.connectedComponentsWithStats(solid)
    areas = solid_stats[:, cv2.CC_STAT_AREA]
    if len(areas) == 1:
        return None, []
    is_core = (_thickness(solid_stats) > letter) | (areas >= areas[1:].max() / 10)
    is_core[0] = False

    count, labels, stats, _ = cv2.connectedComponentsWithStats((signal > VISIBLE).astype(np.uint8))
    # Anything long may be skin or cornea, however thin.
    is_tissue = (_thickness(stats) > 2 * letter) | (stats[:, cv2.CC_STAT_WIDTH] > 4 * letter)
    is_tissue[labels[is_core.take(solid_labels)]] = True
    marks = signal > INK
    inked = labels[marks]
    ink = np.bincount(inked, minlength=count)
    is_writing = ~is_tissue & (ink >= 3) & (_thickness(stats) <= letter)
    is_tissue[0] = False

    tissue = Box.around(_boxes(solid_stats[is_core]) + _boxes(stats[is_tissue]))
    marks[marks] = is_writing[inked]
    return tissue, find_words(marks, width)


def find_words(marks: np.ndarray, gap: int) -> list[Box]:
    """Find upright strokes in a row. A caliper, a tick or a sliver of bright tissue is no reason to crop."""
    joined = cv2.morphologyEx(marks.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, gap), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    widths, heights = stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]
    starts = marks[:, 1:] & ~marks[:, :-1]
    strokes = np.bincount(labels[:, 1:][starts], minlength=count) / heights  # met by an average row
    is_word = (heights >= 4) & (widths >= 1.3 * heights) & (strokes >= np.maximum(2, widths / heights / 2))
    return _boxes(stats[is_word])


def _thickness(stats: np.ndarray) -> np.ndarray:
    return np.minimum(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])


def _boxes(stats: np.ndarray) -> list[Box]:
    return [Box(x, y, x + width, y + height) for x, y, width, height, _ in stats.tolist()]


def _trim(shape: tuple[int, ...], tissue: Box, writing: list[Box]) -> Box:
    """Shut out each mark that can be shut out without touching the tissue, at the least cost in area."""
    rows, columns = shape
    middle = Box(*(round(share * side) for share in (MAX_TRIM, 1 - MAX_TRIM) for side in (columns, rows)))
    kept = Box.around([tissue, middle])

    def cuts(box: Box, mark: Box) -> list[Box]:
        options = (
            box._replace(left=max(box.left, mark.right)),
            box._replace(top=max(box.top, mark.bottom)),
            box._replace(right=min(box.right, mark.left)),
            box._replace(bottom=min(box.bottom, mark.top)),
        )
        return [option for option in options if Box.around([option, kept]) == option]

    box = whole = Box(0, 0, columns, rows)
    # Marks in a corner come last: a cut that another mark forces has often removed them already.
    for mark in sorted(writing, key=lambda mark: len(cuts(whole, mark))):
        box = max(cuts(box, mark), key=lambda option: option.area, default=box)
    return box
