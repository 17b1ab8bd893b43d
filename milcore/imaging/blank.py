"""Pictures that hold no scan: blank frames, such as the one that opens a clip, and masks."""

import cv2
import numpy as np

NOISE = 8  # levels; lossy compression ripples a flat frame by less
MIN_DETAIL = 0.001  # of the pixels; a cursor or a few dead pixels cover less
GRID = 128  # about this many rows and columns are looked at

_RIPPLE = 2  # levels; what JPEG leaves inside a painted area
_RINGING = 16  # levels; and what it leaves along an outline


def is_blank(pixels: np.ndarray) -> bool:
    """Tell whether a picture is one flat colour, be it black, white or a recorder's blue."""
    grid = np.atleast_3d(_grid(pixels))
    channels = grid.reshape(-1, grid.shape[2]).T.astype(np.int16, order="C")
    count, ordered = channels.shape[1], np.sort(channels)
    medians = (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    stands_out = (np.abs(channels - medians[:, None]) > NOISE).any(axis=0)
    return bool(np.count_nonzero(stands_out) / count < MIN_DETAIL)


def is_mask(pixels: np.ndarray) -> bool:
    """Tell whether a picture is shapes painted in a few flat colours, even if resized or saved as JPEG.

    Tissue has texture, however little of the frame it fills. An empty mask is blank, and no mask.
    """
    grid = np.ascontiguousarray(_grid(pixels))
    grey = cv2.cvtColor(grid, cv2.COLOR_RGB2GRAY) if grid.ndim == 3 else grid
    counts = np.bincount(grey.ravel(), minlength=256)
    if np.sort(counts)[-16:].sum() < 0.8 * grey.size or is_blank(pixels):
        return False
    if np.count_nonzero(counts) <= 4:
        return True
    # A colour is a sharp peak of the histogram, which tissue and smooth shading do not have.
    at_peak = _within(counts, _RIPPLE)
    colours = at_peak > np.maximum(0.6 * _within(counts, NOISE), MIN_DETAIL * grey.size / 2)
    colours[counts.argmax()] = True
    # Other levels, and roughness, lie in bands along a mask's outlines. In a scan they fill whole areas.
    other = (_within(colours, _RINGING) == 0)[grey]
    rough = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 2 * _RIPPLE
    if _fills_an_area(other, wider_than=3) or _fills_an_area(rough, wider_than=19):
        return False
    shapes = np.abs(grey.astype(int) - counts.argmax()) > _RINGING
    return bool((shapes & ~rough & colours[grey]).sum() > 0.1 * shapes.sum())


def _fills_an_area(where: np.ndarray, *, wider_than: int) -> bool:
    square = np.ones((wider_than + 1, wider_than + 1), np.uint8)
    return bool(cv2.erode(where.astype(np.uint8), square).mean() > MIN_DETAIL)


def _within(by_level: np.ndarray, reach: int) -> np.ndarray:
    return np.convolve(by_level, np.ones(2 * reach + 1), "same")


def _grid(pixels: np.ndarray) -> np.ndarray:
    rows, columns = pixels.shape[:2]
    return pixels[:: max(rows // GRID, 1), :: max(columns // GRID, 1)]


def has_colour(pixels: np.ndarray) -> bool:
    """Tell whether more than a speck is coloured, by more than compression colours a grey picture."""
    if pixels.ndim == 2:
        return False
    step = max(min(pixels.shape[:2]) // 48, 1)
    red, green, blue = np.moveaxis(pixels[::step, ::step].astype(np.int16), -1, 0)
    return bool((abs(red - green) + abs(green - blue) > 16).mean() > 0.005)
