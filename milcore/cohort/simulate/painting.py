"""What both generators paint with: seeded randomness, soft-edged shapes and burned-in text."""

from functools import cache

import cv2
import numpy as np
from numpy.random import PCG64, RandomState

TILE = 512
GRAIN = 8  # Tile pixels to one unit of texture.

# The fonts of OpenCV and Pillow change between releases, so the letters are drawn here: strokes through
# points "xy" on a grid 4 wide and 6 high. A comma lifts the pen.
STROKES = {
    "A": "06 20 46,14 34",
    "C": "41 30 10 01 05 16 36 45",
    "D": "00 06 26 45 41 20 00",
    "E": "40 00 06 46,03 33",
    "G": "41 30 10 01 05 16 36 45 43 23",
    "H": "00 06,40 46,03 43",
    "I": "10 30,20 26,16 36",
    "L": "00 06 46",
    "M": "06 00 24 40 46",
    "O": "10 30 41 45 36 16 05 01 10",
    "R": "06 00 30 41 42 33 03,23 46",
    "S": "41 30 10 01 02 13 33 44 45 36 16 05",
    "T": "00 40,20 26",
    "U": "00 05 16 36 45 40",
    "V": "00 26 40",
    "0": "10 30 41 45 36 16 05 01 10",
    "1": "11 20 26",
    "2": "01 10 30 41 42 06 46",
    "3": "01 10 30 41 42 33 23,33 44 45 36 16 05",
    "4": "36 30 04 44",
    "5": "40 00 03 12 32 43 45 36 16 05",
    "6": "30 10 01 05 16 36 45 44 33 03",
    "7": "00 40 16",
    "8": "13 02 01 10 30 41 42 33 13 04 05 16 36 45 44 33",
    "9": "16 36 45 41 30 10 01 02 13 43",
    "°": "00 20 22 02 00",
    " ": "",
}
SCALE = 1.5
ADVANCE = 9
INK = (205, 205, 205)


def stream(*key: int) -> RandomState:
    """Seed the random numbers of one patient or image. Unlike `Generator`, NumPy never changes these."""
    return RandomState(PCG64([len(key), *key]))


@cache
def _white_noise() -> np.ndarray:
    return stream(0).standard_normal((1024, 1024)).astype(np.float32)


def white(rng: RandomState, shape: tuple[int, ...]) -> np.ndarray:
    """Give standard normal noise. Cutting it from one sheet is far quicker than drawing it."""
    sheet = _white_noise()
    top, left = (rng.randint(side - wanted) for side, wanted in zip(sheet.shape, shape, strict=True))
    return sheet[top : top + shape[0], left : left + shape[1]]


@cache
def _tile(rough: bool) -> np.ndarray:
    frequency = GRAIN * np.hypot(np.fft.fftfreq(TILE)[:, None], np.fft.rfftfreq(TILE))
    gain = (1 + (frequency / 0.25) ** 2) ** -0.8 if rough else np.exp(-((frequency / 0.35) ** 2))
    tile = np.fft.irfft2(np.fft.rfft2(_white_noise()[:TILE, :TILE].astype(float)) * gain)
    return ((tile - tile.mean()) / tile.std()).astype(np.float32)


def texture(rng: RandomState, u: np.ndarray, v: np.ndarray, *, rough: bool = False) -> np.ndarray:
    """Make a random field of unit variance, with blobs about one unit wide; `rough` adds finer detail."""
    across, down = (float(offset) for offset in rng.uniform(0, TILE, 2))
    columns, rows = (np.asarray(axis, np.float32) for axis in (u * GRAIN + across, v * GRAIN + down))
    return cv2.remap(_tile(rough), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def inside(distance: np.ndarray, softness: float) -> np.ndarray:
    """Give 1 where a signed distance is negative and 0 where positive, with a ramp `softness` wide."""
    return np.clip(0.5 - distance * (1 / softness), 0, 1)


def ridge(distance: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    """Make a bell that is 1 where the distance is 0, and 0 beyond `width`."""
    return np.square(np.maximum(1 - np.square(distance / width), 0))


def paint(canvas: np.ndarray, mask: np.ndarray, value: float | np.ndarray) -> None:
    canvas += mask * (value - canvas)


def blur(field: np.ndarray, across: float, down: float) -> np.ndarray:
    return cv2.GaussianBlur(field, (0, 0), sigmaX=across, sigmaY=down)


def speckled(rng: RandomState, echo: np.ndarray, *, across: float, down: float, looks: int) -> np.ndarray:
    """Compute what a coherent beam sees: random scatterers summed under its point-spread function.

    Its mean is the square of `echo`. Averaging several looks, as scanners do, softens the grain.
    """
    intensity = np.zeros_like(echo)
    for _ in range(2 * looks):  # The real and imaginary parts of each look.
        intensity += np.square(blur(echo * white(rng, echo.shape), across, down))
    return intensity * (2 * np.pi * across * down / looks)


def write(image: np.ndarray, text: str, left: int, top: int) -> None:
    for place, letter in enumerate(text):
        for stroke in filter(None, STROKES[letter].split(",")):
            points = np.array([[int(x), int(y)] for x, y in map(tuple, stroke.split())]) * SCALE
            sixteenths = ((points + np.array([left + place * ADVANCE, top])) * 16).astype(np.int32)
            cv2.polylines(image, [sixteenths], False, INK, 1, cv2.LINE_AA, shift=4)


def mark_simulated(image: np.ndarray) -> None:
    write(image, "SIMULATED", 10, 9)
