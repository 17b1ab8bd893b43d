"""The scanner's screen: the fan, its tint, colour Doppler, calipers and the depth scale."""

import cv2
import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.fields import blur, inside, texture, white
from milcore.cohort.simulate.lettering import INK, mark_simulated, write
from milcore.cohort.simulate.ovarian.pelvis import Tissue
from milcore.cohort.simulate.ovarian.scanner import HEIGHT, LINES, SAMPLES, WIDTH, Beams

# Shares of all views, whatever the outcome, so that neither mark is a shortcut to the label.
WITH_DOPPLER = 0.14
WITH_CALIPERS = 0.2


def display(rng: RandomState, grid: Beams, grey: np.ndarray, tissue: Tissue, *, side: str) -> np.ndarray:
    image = cv2.convertScaleAbs(grid.to_screen(grey), alpha=255)
    if grid.scanner.tint:
        image = cv2.merge([cv2.convertScaleAbs(image, alpha=share) for share in grid.scanner.tint])
    mode = rng.uniform()
    if mode < WITH_DOPPLER:
        image = _with_doppler(rng, grid, image, tissue)
    elif mode < WITH_DOPPLER + WITH_CALIPERS:
        _calipers(grid, image, tissue)
    _depth_scale(grid, image)
    write(image, f"{side} OV", 10, HEIGHT - 18)
    mark_simulated(image)
    return image


def _with_doppler(rng: RandomState, grid: Beams, image: np.ndarray, tissue: Tissue) -> np.ndarray:
    first, last = int(LINES * rng.uniform(0.17, 0.3)), int(LINES * rng.uniform(0.7, 0.83))
    near, far = int(SAMPLES * rng.uniform(0.06, 0.16)), int(SAMPLES * rng.uniform(0.66, 0.82))
    box = np.zeros_like(grid.x)
    box[near:far, first:last] = 1
    flow = texture(rng, grid.x / 2.6, grid.z / 2) + 0.5 * blur(white(rng, box.shape), 1.2, 1.2)
    flow = grid.to_screen(flow * np.minimum(blur(tissue.vascular, 2, 2), 1.2) * box)
    speed = np.abs(flow) - 1.4
    moving = speed > 0
    speed, towards = speed[moving][:, None], flow[moving][:, None] > 0
    slow, fast = (
        np.where(towards, (175, 15, 5), (10, 45, 185)),
        np.where(towards, (255, 190, 30), (60, 205, 255)),
    )
    colour, cover = slow + np.minimum(speed / 1.3, 1) * (fast - slow), inside(0.05 - speed, 0.1)

    image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    image[moving] = cover * colour + (1 - cover) * image[moving]
    lines = np.linspace(first, last, 24).astype(int)
    border = [(near, line) for line in lines] + [(far, line) for line in lines[::-1]]
    corners = np.array([grid.pixel(grid.x[point], grid.z[point]) for point in border], np.int32)
    cv2.polylines(image, [corners], True, (120, 190, 130), 1, cv2.LINE_AA)
    return image


def _calipers(grid: Beams, image: np.ndarray, tissue: Tissue) -> None:
    ends = np.array([grid.pixel(*end) for end in tissue.axes])
    for start, end in (ends[:2], ends[2:]):
        for column, row in np.linspace(start, end, int(np.hypot(*(end - start))) // 9).astype(int).tolist():
            cv2.circle(image, (column, row), 0, INK)
    for column, row in ends.tolist():
        cv2.drawMarker(image, (column, row), (255, 255, 255), cv2.MARKER_CROSS, 10)


def _depth_scale(grid: Beams, image: np.ndarray) -> None:
    for depth in range(0, grid.depth + 1, 10):
        row = grid.pixel(0, depth)[1]
        cv2.line(image, (WIDTH - (9 if depth % 50 else 14), row), (WIDTH - 6, row), INK)
    write(image, f"{grid.depth // 10} CM".rjust(5), WIDTH - 54, 9)
