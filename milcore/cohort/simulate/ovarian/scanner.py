"""The ultrasound machine: its fan of beams, the chain from echoes to grey levels, and its screen."""

from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.painting import (
    INK,
    blur,
    inside,
    mark_simulated,
    paint,
    speckled,
    texture,
    white,
    write,
)

WIDTH, HEIGHT = 560, 420
TOP, BOTTOM, SIDE = 30, 10, 22  # Margins of the screen, in pixels.
SAMPLES, LINES = 320, 240
PROBE_RADIUS = 9.0  # Millimetres.

# Shares of all views, whatever the outcome, so that neither mark is a shortcut to the label.
WITH_DOPPLER = 0.14
WITH_CALIPERS = 0.2


@dataclass(frozen=True)
class Scanner:
    name: str
    fan: int  # Degrees.
    beam_width: float  # In scan lines.
    pulse_length: float  # In samples.
    looks: int
    smoothing: float  # Speckle reduction, from 0 to 1.
    dynamic_range: float  # Decibels.
    gamma: float
    tint: tuple[float, float, float] | None = None
    probe_below: bool = False


SCANNERS = (
    Scanner("Scanner 1", 146, 0.9, 0.7, 2, 0.25, 52, 1.55),
    Scanner("Scanner 2", 124, 1.15, 0.7, 1, 0.35, 56, 1.6),
    Scanner("Scanner 3", 160, 0.8, 0.65, 2, 0.45, 48, 1.5, tint=(1.08, 0.97, 0.8)),
    Scanner("Scanner 4", 112, 1.5, 0.85, 2, 0.0, 52, 1.6),
    Scanner("Scanner 5", 136, 1.0, 0.65, 3, 0.3, 46, 1.45),
    Scanner("Scanner 6", 150, 1.05, 0.75, 2, 0.15, 58, 1.7, tint=(0.93, 0.99, 1.07), probe_below=True),
)


@dataclass(frozen=True)
class Beams:
    """The samples of a fan, a column to a beam. `x` and `z` are millimetres from the probe's tip."""

    scanner: Scanner
    depth: int
    x: np.ndarray
    z: np.ndarray
    reach: np.ndarray  # Millimetres along the beam.
    bearing: np.ndarray  # Radians from straight ahead.
    pixels_per_mm: float
    face_row: float
    screen_map: tuple[np.ndarray, np.ndarray]

    def to_screen(self, values: np.ndarray) -> np.ndarray:
        return cv2.remap(values, *self.screen_map, cv2.INTER_LINEAR)

    def pixel(self, x: float, z: float) -> tuple[int, int]:
        row = round(self.face_row + z * self.pixels_per_mm)
        column = round(WIDTH / 2 + x * self.pixels_per_mm)
        return column, HEIGHT + TOP - BOTTOM - row if self.scanner.probe_below else row


@dataclass
class Tissue:
    """A canvas in beam space. `axes` holds the ends of the lesion's two diameters, for calipers."""

    echo: np.ndarray
    loss: np.ndarray
    vascular: np.ndarray
    lesion: np.ndarray
    """1 inside it."""
    axes: list[tuple[float, float]] = field(default_factory=list)

    def lay(
        self, mask: np.ndarray, *, echo: float | np.ndarray, loss: float | np.ndarray, vascular: float
    ) -> None:
        paint(self.echo, mask, echo)
        paint(self.loss, mask, loss)
        paint(self.vascular, mask, vascular)


@lru_cache(maxsize=16)
def beams(scanner: Scanner, depth: int) -> Beams:
    half = float(np.radians(scanner.fan / 2))
    bearing, reach = np.meshgrid(
        np.linspace(-half, half, LINES, dtype=np.float32), np.linspace(0, depth, SAMPLES, dtype=np.float32)
    )
    bulge = PROBE_RADIUS * (1 - float(np.cos(half)))
    pixels_per_mm = (HEIGHT - TOP - BOTTOM) / (depth + bulge)
    face_row = TOP + bulge * pixels_per_mm

    columns, rows = np.meshgrid(np.arange(WIDTH, dtype=np.float32), np.arange(HEIGHT, dtype=np.float32))
    if scanner.probe_below:
        rows = HEIGHT + TOP - BOTTOM - rows
    across, down = (columns - WIDTH / 2) / pixels_per_mm, (rows - face_row) / pixels_per_mm + PROBE_RADIUS
    line = (np.arctan2(across, down) / half + 1) * (LINES - 1) / 2
    sample = (np.sqrt(across * across + down * down) - PROBE_RADIUS) / depth * (SAMPLES - 1)
    sample[:, :SIDE] = sample[:, -SIDE:] = -2

    x, z = (reach + PROBE_RADIUS) * np.sin(bearing), (reach + PROBE_RADIUS) * np.cos(bearing) - PROBE_RADIUS
    return Beams(scanner, depth, x, z, reach, bearing, pixels_per_mm, face_row, (line, sample))


def b_mode(rng: RandomState, grid: Beams, echo: np.ndarray, loss: np.ndarray, *, gain: float) -> np.ndarray:
    """Compute grey levels from 0 to 1, still in beam space.

    `echo` is amplitude relative to stroma. `loss` is decibels a millimetre beyond what the time-gain
    curve expects: negative in fluid, which gives posterior enhancement, and large where a shadow starts.
    """
    scanner = grid.scanner
    intensity = speckled(rng, echo, across=scanner.beam_width, down=scanner.pulse_length, looks=scanner.looks)
    # Side lobes smear bright tissue sideways into fluid.
    intensity += 0.012 * cv2.blur(intensity, (27, 5)) + 0.08 * cv2.blur(intensity, (7, 1))

    decibels = blur(np.cumsum(loss, axis=0) * (-grid.depth / SAMPLES), 1.6, 1)
    # The sonographer turns down the far gain behind a large cyst.
    decibels = np.minimum(decibels, 5 + 0.55 * decibels)
    decibels -= 0.45 * np.maximum(decibels[:, LINES // 3 : -LINES // 3].mean(axis=1, keepdims=True), 0)
    far = grid.reach / grid.depth
    decibels += gain + rng.normal(0, 1) - rng.uniform(7, 14) * far * far
    # The probe touches the vaginal wall unevenly, and its outermost beams are the weakest.
    contact = 1.1 * texture(rng, grid.bearing * 5, far * 0.4)
    decibels += contact - 5 * np.square(np.square(grid.bearing / 1.35))
    # Multiple scattering leaves a little signal in the deepest shadow.
    intensity *= np.exp(decibels * float(np.log(10) / 10)) + 0.003
    intensity += np.square(blur(white(rng, echo.shape), 0.9, 0.7)) * (0.001 + 0.006 * far * far) + 1e-5

    level = 0.64 + np.log10(intensity) * (10 / scanner.dynamic_range)
    level += scanner.smoothing * (cv2.medianBlur(level, 5) - level)
    level += 0.35 * (level - blur(level, 2, 2))
    return np.clip(level, 0, 1) ** scanner.gamma


def display(rng: RandomState, grid: Beams, grey: np.ndarray, tissue: Tissue, *, side: str) -> np.ndarray:
    """Draw the screen: the fan, its tint, colour Doppler or calipers, and the depth scale."""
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
    slow = np.where(towards, (175, 15, 5), (10, 45, 185))
    fast = np.where(towards, (255, 190, 30), (60, 205, 255))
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
