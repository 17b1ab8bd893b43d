"""The OCT instrument: its field of view, and the chain from backscatter to grey levels."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.painting import (
    INK,
    blur,
    inside,
    mark_simulated,
    paint,
    ridge,
    speckled,
    white,
    write,
)

WIDTH, HEIGHT = 720, 440
PIXEL = 16 / WIDTH  # Millimetres.
X = (np.arange(WIDTH, dtype=np.float32) - WIDTH / 2) * PIXEL
Z = np.arange(HEIGHT, dtype=np.float32)[:, None] * PIXEL
DYNAMIC_RANGE = 40  # Decibels.


@dataclass
class Backscatter:
    """A canvas of backscattered amplitude, and of decibels lost a millimetre."""

    echo: np.ndarray = field(default_factory=lambda: np.zeros((HEIGHT, WIDTH), np.float32))
    loss: np.ndarray = field(default_factory=lambda: np.zeros((HEIGHT, WIDTH), np.float32))
    lesion: np.ndarray = field(default_factory=lambda: np.zeros((HEIGHT, WIDTH), bool))
    glint: tuple[float, float] | None = None  # Where the cornea mirrors the beam straight back.

    def lay(self, mask: np.ndarray, *, echo: float | np.ndarray, loss: float | np.ndarray) -> None:
        paint(self.echo, mask, echo)
        paint(self.loss, mask, loss)


def between(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Mask the layer between two surfaces, each given as a depth for every column."""
    below_top, below_bottom = (inside(depth.astype(np.float32) - Z, 1.5 * PIXEL) for depth in (top, bottom))
    return np.maximum(below_top - below_bottom, 0)


def b_scan(rng: RandomState, tissue: Backscatter, *, angle: int, label: str) -> np.ndarray:
    intensity = speckled(rng, tissue.echo, across=0.75, down=0.55, looks=2)
    decibels = rng.normal(0, 1.2) - blur(np.cumsum(tissue.loss, axis=0) * PIXEL, 1.5, 1) - 0.045 * Z * Z
    intensity *= np.exp(decibels * float(np.log(10) / 10))
    if tissue.glint:
        # The reflection saturates the detector, which smears it down the whole column.
        x, z = tissue.glint
        streak = 0.05 * np.exp(-np.abs(Z - z) / 0.7) + 0.0005
        intensity += ridge(X - x, 0.05) * streak * np.exp(0.7 * white(rng, (HEIGHT, 1)))
        intensity += 2 * ridge(X - x, 0.3) * ridge(Z - z, 0.05)
    noise = np.full_like(intensity, rng.uniform(0.011, 0.015))
    intensity += speckled(rng, noise, across=0.6, down=0.5, looks=2)

    level = np.clip(1 + np.log10(intensity) * (10 / DYNAMIC_RANGE), 0, 1) ** 1.15
    image = cv2.convertScaleAbs(level, alpha=255)
    mark_simulated(image)
    write(image, label, 44, HEIGHT - 27)
    _meridian(image, angle)
    return image


def _meridian(image: np.ndarray, angle: int) -> None:
    centre = np.array([22, HEIGHT - 22])
    arm = np.round(13 * np.array([np.cos(np.radians(angle)), -np.sin(np.radians(angle))])).astype(int)
    cv2.circle(image, centre.tolist(), 13, INK, 1, cv2.LINE_AA)
    cv2.line(image, (centre - arm).tolist(), (centre + arm).tolist(), INK, 1, cv2.LINE_AA)
