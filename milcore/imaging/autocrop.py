"""Find the scan within a scanner's screen, from the pixels alone.

Darkness is never cropped for being dark: it may be fluid, a shadow, the far end of a fan or the air above a
cornea. A side is trimmed only as far as the banner or writing found on it, and never into tissue. So a
frame without writing stays whole, and a clip's frames, whose writing stands still, get much the same box.

Trained models depend on every constant here: a change needs a new `Preprocessing.version`.
"""

import cv2
import numpy as np

from milcore.imaging.scan import Box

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


def find_scan(pixels: np.ndarray) -> Box:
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
    blank = cv2.erode(
        ((screen >= background - 1) & (screen <= background + 1)).view(np.uint8), np.ones((7, 7))
    )
    if np.count_nonzero(blank) / blank.size < MIN_BLANK:
        return inner
    tissue, writing = _tissue_and_writing(np.maximum(screen, background) - np.uint8(background))
    if tissue is None:
        return inner
    left, top, right, bottom = _trim(screen.shape, tissue, writing)
    return Box(inner.left + left, inner.top + top, inner.left + right, inner.top + bottom)


def _background(grey: np.ndarray) -> int:
    """The darkest level that is common round the rim: video may put black at 16, and a fan a shade above."""
    rim = min(grey.shape) // 12
    edges = (grey[:rim], grey[-rim:], grey[:, :rim], grey[:, -rim:])
    counts = np.bincount(np.concatenate(edges, axis=None), minlength=256)[:MAX_BACKGROUND]
    return int(np.argmax(counts >= counts.max() / 3))


def _banner_depth(grey: np.ndarray, background: int) -> int:
    """How many of the first rows are a painted strip with writing on it."""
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
    if (
        painted[:depth].sum() < 4
        or not (np.abs(paint[depth : depth + gap] - paint[depth - 1]) > VISIBLE).any()
    ):
        return 0
    lettering = np.abs(strip[:depth] - np.median(paint[:depth][painted[:depth]])) > INK
    return depth if 0.004 < lettering.mean() < 0.3 else 0


def _tissue_and_writing(signal: np.ndarray) -> tuple[Box | None, list[Box]]:
    """The box round everything that may be tissue, and the box of each word that stands clear of it."""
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
    """Upright strokes in a row. A caliper, a tick or a sliver of bright tissue is no reason to crop."""
    joined = cv2.morphologyEx(marks.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, gap), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    widths, heights = stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]
    starts = marks[:, 1:] & ~marks[:, :-1]
    strokes = np.bincount(labels[:, 1:][starts], minlength=count) / heights  # met by an average row
    return _boxes(
        stats[(heights >= 4) & (widths >= 1.3 * heights) & (strokes >= np.maximum(2, widths / heights / 2))]
    )


def _thickness(stats: np.ndarray) -> np.ndarray:
    return np.minimum(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])


def _boxes(stats: np.ndarray) -> list[Box]:
    return [Box(x, y, x + width, y + height) for x, y, width, height, _ in stats.tolist()]


def _trim(shape: tuple[int, ...], tissue: Box, writing: list[Box]) -> Box:
    """Shut out each mark that can be shut out without touching the tissue, at the least cost in area."""
    rows, columns = shape
    kept = Box.around(
        [
            tissue,
            Box(*(round(share * side) for share in (MAX_TRIM, 1 - MAX_TRIM) for side in (columns, rows))),
        ]
    )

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
