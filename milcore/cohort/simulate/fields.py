"""Seeded randomness and soft-edged shapes: what both generators paint with."""

from functools import cache

import cv2
import numpy as np
from numpy.random import PCG64, RandomState

TILE = 512
GRAIN = 8  # Tile pixels to one unit of texture.


def stream(*key: int) -> RandomState:
    """The random numbers of one patient or image. Unlike `Generator`, NumPy never changes these."""
    return RandomState(PCG64([len(key), *key]))


@cache
def _white_noise() -> np.ndarray:
    return stream(0).standard_normal((1024, 1024)).astype(np.float32)


def white(rng: RandomState, shape: tuple[int, ...]) -> np.ndarray:
    """Standard normal noise. Cutting it from one sheet is far quicker than drawing it."""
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
    """A random field of unit variance, with blobs about one unit wide; `rough` adds finer detail."""
    across, down = (float(offset) for offset in rng.uniform(0, TILE, 2))
    columns, rows = (np.asarray(axis, np.float32) for axis in (u * GRAIN + across, v * GRAIN + down))
    return cv2.remap(_tile(rough), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def inside(distance: np.ndarray, softness: float) -> np.ndarray:
    """1 where a signed distance is negative and 0 where positive, with a ramp `softness` wide."""
    return np.clip(0.5 - distance * (1 / softness), 0, 1)


def ridge(distance: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    """A bell that is 1 where the distance is 0, and 0 beyond `width`."""
    return np.square(np.maximum(1 - np.square(distance / width), 0))


def paint(canvas: np.ndarray, mask: np.ndarray, value: float | np.ndarray) -> None:
    canvas += mask * (value - canvas)


def blur(field: np.ndarray, across: float, down: float) -> np.ndarray:
    return cv2.GaussianBlur(field, (0, 0), sigmaX=across, sigmaY=down)


def speckled(
    rng: RandomState, amplitude: np.ndarray, *, across: float, down: float, looks: int
) -> np.ndarray:
    """The intensity that a coherent beam sees: random scatterers summed under its point-spread function.

    Its mean is the amplitude squared. Averaging several looks, as scanners do, softens the grain.
    """
    intensity = np.zeros_like(amplitude)
    for _ in range(2 * looks):  # The real and imaginary parts of each look.
        intensity += np.square(blur(amplitude * white(rng, amplitude.shape), across, down))
    return intensity * (2 * np.pi * across * down / looks)
