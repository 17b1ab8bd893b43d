"""Blacking out a scanner's banners and writing, for those who must not learn whose scan it is.

It also tells where the scan ends, for a heat map. No model sees the result, so unlike `preprocessing`
this may change freely.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from milcore.imaging.preprocessing import MAX_BACKGROUND, MAX_LETTER, SMALLEST_SIDE, find_scan, find_words
from milcore.imaging.scan import Box, Frame

WORKING_SIDE = 800

# In grey levels.
FAINT = 2
INK = 40

MIN_PLAIN = 0.85  # of the rows above and below a word
MIN_IN_REGION = 0.8  # of the tissue, or the header describes other pixels than these


def find_surround(frames: Sequence[Frame]) -> np.ndarray:
    """Find what lies round the scan in a still, or in some frames of a clip: a mask, (rows, columns)."""
    first = frames[0]
    alike = [frame.pixels for frame in frames if frame.pixels.shape == first.pixels.shape]
    pixels = np.maximum.reduce(alike)
    box, shown = find_scan(pixels), np.zeros(pixels.shape[:2], bool)
    box.cut(shown)[:] = True
    tissue, writing = _tissue_and_writing(pixels, shown)
    if first.region and first.region.cut(tissue).sum() >= MIN_IN_REGION * tissue.sum():
        declared = np.zeros_like(shown)
        first.region.cut(declared)[:] = True
        shown &= declared
    return ~shown | writing


def find_tissue(frame: Frame) -> np.ndarray:
    """Mask the scan itself, without the black beside a fan. Where it has no grain, all but the surround."""
    shown = ~find_surround([frame])
    tissue = _tissue_and_writing(frame.pixels, shown)[0]
    return tissue if tissue.any() else shown


def black_out(frame: Frame, surround: np.ndarray | None = None) -> Frame:
    """Black out the frame's surround. Its size stays, and with it its scale.

    A clip's `surround` keeps the picture steady. Writing that only this frame has goes too.
    """
    if surround is None or surround.shape != frame.pixels.shape[:2]:
        hidden = find_surround([frame])
    else:
        hidden = surround | _tissue_and_writing(frame.pixels, ~surround)[1]
    return replace(frame, pixels=cv2.copyTo(frame.pixels, (~hidden).view(np.uint8)))


def _tissue_and_writing(pixels: np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mask the tissue among the `shown` pixels, with the fluid that it encloses, and the words outside it."""
    rows, columns = shown.shape
    scale = min(WORKING_SIDE / max(rows, columns), 1)
    if min(rows, columns) * scale < SMALLEST_SIDE:
        return shown, np.zeros_like(shown)
    grey = pixels if pixels.ndim == 2 else np.maximum.reduce(cv2.split(pixels))  # blue writing counts in full
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    within = cv2.resize(shown.view(np.uint8), grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
    tissue = _tissue(grey, within)
    masks = (cv2.resize(mask, (columns, rows)).view(bool) for mask in (tissue, _words(grey, tissue)))
    return next(masks), next(masks)


def _tissue(grey: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Mask the convex hull of all that is solid and has a grain. Paint has none, and writing is thin."""
    rim = np.concatenate([grey[[0, 1, -2, -1]], grey[:, [0, 1, -2, -1]]], axis=None)
    black = min(int(np.quantile(rim, 0.3)), MAX_BACKGROUND)
    across, down = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones(shape)) for shape in ((1, 9), (9, 1)))
    lit = (grey > black + FAINT) & (np.minimum(across, down) > 0)
    width = max(max(grey.shape) // 100, 5)
    solid = cv2.morphologyEx(lit.view(np.uint8) & within, cv2.MORPH_OPEN, np.ones((width, width)))
    outlines = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    letter = MAX_LETTER * max(grey.shape)
    large = [outline for outline in outlines if min(cv2.boundingRect(outline)[2:]) > letter]
    hull = np.zeros_like(grey)
    return cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(large)), 1) if large else hull


def _words(grey: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Mask the rows of strokes, light or dark, that stand on a plain ground outside the tissue."""
    side = max(grey.shape)
    ground = cv2.medianBlur(np.ascontiguousarray(grey[::3, ::3]), side // 50 | 1)
    ink = (cv2.absdiff(grey, cv2.resize(ground, grey.shape[::-1])) > INK) & (tissue == 0)
    words = np.zeros_like(grey)
    for box in find_words(ink, max(side // 60, 5) | 1):
        height = box.bottom - box.top
        if height <= MAX_LETTER * side and _stands_clear(grey, box):
            # The margins take in a lone initial, and the fringes that compression leaves.
            cv2.rectangle(
                words, (box.left - height, box.top - 3), (box.right + height, box.bottom + 2), 1, -1
            )
    return words & ~tissue


def _stands_clear(grey: np.ndarray, word: Box) -> bool:
    """Tell writing from speckle, which runs on above or below the row."""
    columns = grey[:, word.left : word.right].astype(np.int16)
    above, below = columns[max(word.top - 3, 0) : word.top], columns[word.bottom : word.bottom + 3]
    ground = np.median(np.concatenate([above, below]))
    ink = np.quantile(np.abs(columns[word.top : word.bottom] - ground), 0.95)
    plain = ((np.abs(rows - ground) <= ink / 4).mean(axis=1).max() for rows in (above, below) if len(rows))
    return bool(ink >= 1.5 * INK and min(plain) >= MIN_PLAIN)
