"""What lies around the lesion: vaginal wall, ovarian stroma, fat, bowel, vessels and free fluid."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.fields import inside, paint, ridge, texture
from milcore.cohort.simulate.ovarian.scanner import Beams

FLUID_ECHO = 0.02
FLUID_LOSS = -0.24


@dataclass
class Tissue:
    """A canvas in beam space. `axes` holds the ends of the lesion's two diameters, for calipers."""

    echo: np.ndarray
    loss: np.ndarray
    vascular: np.ndarray
    axes: list[tuple[float, float]] = field(default_factory=list)

    def lay(
        self, mask: np.ndarray, *, echo: float | np.ndarray, loss: float | np.ndarray, vascular: float
    ) -> None:
        paint(self.echo, mask, echo)
        paint(self.loss, mask, loss)
        paint(self.vascular, mask, vascular)


def pelvis(
    rng: RandomState, grid: Beams, outline: np.ndarray, *, around: np.ndarray, ascites: bool
) -> Tissue:
    """`outline` is the signed distance from the lesion, and `around` the distance along its wall."""
    x, z = grid.x, grid.z
    swell = texture(rng, x / (0.2 * grid.depth), z / (0.16 * grid.depth))
    mottle = texture(rng, x / (0.065 * grid.depth), z / (0.036 * grid.depth), rough=True)
    # Fascial planes lie in sheets, which the mass pushes aside.
    sheets = texture(rng, x / 11, (0.55 * z + 0.6 * outline + 2.2 * swell) / 1.3, rough=True)
    echo = np.exp(0.3 * swell + 0.33 * mottle + (0.36 + 0.12 * swell) * sheets - 0.12)
    tissue = Tissue(echo, 0.03 + 0.05 * swell, np.full_like(echo, 0.35))

    # The tissue nearest the probe is muscle, which is darker than pelvic fat.
    tissue.echo *= 1 - 0.4 * ridge(grid.reach + 3 * swell, 0.4 * grid.depth)

    _iliac_vessel(rng, grid, tissue, swell)
    loops = _bowel(rng, grid, tissue, outline, mottle)
    if ascites:
        # Fluid fills the space between the mass and the bowel, which floats in it.
        width = grid.depth * (
            0.15 + 0.13 * np.sin(around * (np.pi / float(around.max())) + rng.uniform(1.6, 7.8))
        )
        shore = np.maximum(outline - width, 0.12 * grid.depth - grid.reach) + 3.5 * swell + 0.6 * mottle
        pool = inside(shore, 2) * inside(0.6 - loops, 1.2)
        tissue.lay(pool, echo=2 * FLUID_ECHO, loss=0.7 * FLUID_LOSS, vascular=0)
    elif rng.uniform() < 0.6:
        _ovarian_stroma(rng, tissue, outline, around, mottle)
    return tissue


def vaginal_wall(rng: RandomState, grid: Beams, tissue: Tissue) -> None:
    layers = texture(rng, grid.bearing * 2.2, grid.reach / 0.7)
    wall = inside(grid.reach - rng.uniform(2, 3.5), 2)
    ring_down = 1.1 * ridge(grid.reach - 0.3, 0.7)
    tissue.lay(wall, echo=0.6 * np.exp(0.4 * layers) + ring_down, loss=0, vascular=0)


def _iliac_vessel(rng: RandomState, grid: Beams, tissue: Tissue, swell: np.ndarray) -> None:
    if rng.uniform() > 0.35:
        return
    heading = rng.uniform(-1.1, 1.1)
    along = grid.x * float(np.sin(heading)) + grid.z * float(np.cos(heading))
    # The plane cuts it obliquely, so it tapers away at both ends.
    aside = (grid.x * float(np.cos(heading)) - grid.z * float(np.sin(heading))) * rng.uniform(0.1, 0.3)
    along += 0.9 * swell - rng.uniform(0.68, 0.85) * grid.depth
    wall = np.sqrt(np.square(along) + np.square(aside)) - rng.uniform(3.5, 5)
    tissue.echo *= 1 + 1.1 * ridge(wall - 0.6, 1.2)
    tissue.lay(inside(wall, 1.5), echo=0.13, loss=-0.15, vascular=1.5)


def _bowel(
    rng: RandomState, grid: Beams, tissue: Tissue, outline: np.ndarray, mottle: np.ndarray
) -> np.ndarray:
    """Paint loops of bowel, and return the signed distance from them."""
    loops = np.full_like(outline, 1000)
    for _ in range(rng.randint(5, 10)):
        sample, line = (
            int(side * rng.uniform(low, 0.98)) for side, low in zip(loops.shape, (0.25, 0.02), strict=True)
        )
        radius, flatness = rng.uniform(4, 8) + 0.035 * grid.depth, rng.uniform(0.55, 1)
        x, z = grid.x - grid.x[sample, line], grid.z - grid.z[sample, line]
        np.minimum(loops, np.sqrt(np.square(x * flatness) + np.square(z)) - radius, out=loops)
    folds = texture(rng, grid.x / 4.5, grid.z / 4.5)
    loops = np.maximum(loops + 0.7 * folds, 3 - outline) + 0.25 * mottle
    tissue.echo *= (
        1 + 0.6 * ridge(loops - 0.6, 1) - np.clip(0.45 + 0.25 * folds, 0, 0.8) * ridge(loops + 1.2, 1.6)
    )
    gas = inside(0.7 - texture(rng, grid.x / 7, grid.z / 7), 0.8)
    contents = (0.75 + 2.4 * gas) * np.exp(0.4 * mottle + 0.2 * folds)
    tissue.lay(inside(loops + 2.4, 1.2), echo=contents, loss=0.1 + 1.5 * gas, vascular=0)
    return loops


def _ovarian_stroma(
    rng: RandomState, tissue: Tissue, outline: np.ndarray, around: np.ndarray, mottle: np.ndarray
) -> None:
    """A crescent of normal ovary beside the lesion, with a few follicles."""
    length, thickness = rng.uniform(18, 32), rng.uniform(6, 12)
    along = around - rng.uniform(0.25, 0.6) * rng.choice([-1, 1]).item() * float(around.max())
    edge = outline - (thickness + 1) * ridge(along, 1.5 * length) + 1
    tissue.lay(inside(edge, 1.2), echo=0.62 * np.exp(0.16 * mottle), loss=0, vascular=0.8)
    for _ in range(rng.randint(5)):
        place, radius = rng.uniform(-0.6, 0.6) * length, rng.uniform(0.18, 0.33) * thickness
        follicle = np.sqrt(np.square(along - place) + np.square(outline - 0.42 * thickness)) - radius
        tissue.lay(inside(follicle, 0.7), echo=2 * FLUID_ECHO, loss=FLUID_LOSS, vascular=0)
