"""One plane through a lesion and its pelvis: what each point reflects and absorbs, in millimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.ovarian.patients import Lesion, Plane
from milcore.cohort.simulate.ovarian.scanner import LINES, SAMPLES, Beams, Tissue
from milcore.cohort.simulate.painting import inside, paint, ridge, texture

FLUID_ECHO = 0.02
FLUID_LOSS = -0.24


@dataclass(frozen=True)
class CrossSection:
    """The beam samples in the lesion's own plane, with the origin in its middle."""

    u: np.ndarray
    v: np.ndarray
    lesion: Lesion
    view: Plane
    softness: float

    def distance(self, u: float, v: float, out: float) -> np.ndarray:
        return np.sqrt(np.square(self.u - u) + np.square(self.v - v) + out * out)

    def to_nearest(self, balls: np.ndarray) -> np.ndarray:
        """Measure the signed distance to the surface of the nearest ball."""
        nearest = np.full_like(self.u, 1000)
        for u, v, out, radius in self.view.cut(balls):
            if abs(out) < 1.4 * radius:
                np.minimum(nearest, self.distance(u, v, out) - radius, out=nearest)
        return nearest


def scene(rng: RandomState, grid: Beams, lesion: Lesion, view: Plane) -> Tissue:
    radius = float(np.sqrt(lesion.radius**2 - view.offset**2))
    stretch = lesion.elongation
    tilt = rng.normal(0, 0.35)
    cos, sin = float(np.cos(tilt)), float(np.sin(tilt))
    half_height = radius * float(np.hypot(stretch * sin, cos / stretch))
    middle = rng.normal(0, 0.06 * grid.depth), half_height + rng.uniform(4.5, 7 + 0.07 * grid.depth)
    x, z = grid.x - middle[0], grid.z - middle[1]
    # Soft tissue is never a true ellipse.
    bends = [0.048 * radius * texture(rng, x / (0.8 * radius), z / (0.8 * radius)) for _ in range(2)]
    u, v = (x * cos + z * sin) / stretch + bends[0], (z * cos - x * sin) * stretch + bends[1]
    section = CrossSection(u, v, lesion, view, softness=grid.depth / 125)

    outline = np.minimum(section.distance(0, 0, 0) - radius, section.to_nearest(lesion.lobes))
    lumps = texture(rng, u / (0.15 * radius), v / (0.15 * radius), rough=True)
    outline += (0.004 + 0.022 * lesion.irregularity * (lesion.content == "solid")) * radius * lumps

    tissue = _pelvis(rng, grid, outline, around=np.arctan2(u, -v) * radius, ascites=lesion.ascites)
    long = radius * stretch * cos, radius * stretch * sin
    short = -radius / stretch * sin, radius / stretch * cos
    tissue.axes = [(middle[0] + sign * a, middle[1] + sign * b) for a, b in (long, short) for sign in (-1, 1)]
    _fill(rng, tissue, section, inside(outline, section.softness), lumps)
    _wall(tissue, section, outline, lumps)
    _vaginal_wall(rng, grid, tissue)
    return tissue


def _fill(
    rng: RandomState, tissue: Tissue, section: CrossSection, within: np.ndarray, lumps: np.ndarray
) -> None:
    lesion = section.lesion
    if lesion.content == "solid":
        _solid(rng, tissue, section, within)
        return
    loss = {"ground glass": -0.13, "dermoid": 0.05}.get(lesion.content, FLUID_LOSS)
    tissue.lay(within, echo=_fluid(rng, section), loss=loss, vascular=0)
    if len(lesion.locules):
        _septa(tissue, section, within, lumps)
    if not len(section.view.nodules):
        return
    surface = section.to_nearest(section.view.nodules)
    if lesion.content == "dermoid":
        # A plug of hair and fat: bright in front, and so absorbent that its far side is lost.
        plug = within * inside(surface + 0.05 * lesion.radius * lumps, 4 * section.softness)
        loss = 0.9 if lesion.shadowing else 0.25
        tissue.lay(plug, echo=3.6 * np.exp(0.22 * lumps), loss=loss, vascular=0)
    else:
        size = float(lesion.nodules[0, 3])
        fronds = np.abs(texture(rng, section.u / (0.3 * size), section.v / (0.3 * size)))
        surface += size * (0.05 + 0.1 * lesion.irregularity) * (0.8 - fronds + 0.5 * lumps)
        _solid(rng, tissue, section, within * inside(surface, section.softness))


def _fluid(rng: RandomState, section: CrossSection) -> float | np.ndarray:
    u, v, lesion = section.u, section.v, section.lesion
    match lesion.content:
        case "low-level":
            return 0.1 * lesion.echogenicity * np.exp(0.3 * v / lesion.radius)
        case "ground glass":
            return 0.27 * lesion.echogenicity * np.exp(0.06 * texture(rng, u / 8, v / 8))
        case "clot":
            strands = ridge(texture(rng, u / 6, v / 3, rough=True), 0.3)
            strands *= np.exp(0.5 * texture(rng, u / 3, v / 2))
            density = inside(texture(rng, u / 22, v / 22) - 0.5 - v / lesion.radius, 1.2)
            return FLUID_ECHO + density * (0.11 + 0.42 * strands)
        case "dermoid":
            hairs = np.maximum(texture(rng, u / 3.2, v / 0.5) - 1.3, 0)
            return 0.2 * lesion.echogenicity**3 * np.exp(0.5 * texture(rng, u / 9, v / 6)) + 2.6 * hairs
        case _:
            return FLUID_ECHO


def _septa(tissue: Tissue, section: CrossSection, within: np.ndarray, lumps: np.ndarray) -> None:
    lesion = section.lesion
    nearest, second = np.full_like(within, 1000), np.full_like(within, 1000)
    contents = np.zeros_like(within)
    for (u, v, out, radius), echo in zip(section.view.cut(lesion.locules), lesion.locule_echoes, strict=True):
        # Flattening the third axis keeps most locules in most planes, as in a real honeycomb.
        distance = section.distance(u, v, 0.55 * out) * (lesion.radius / radius)
        np.copyto(contents, FLUID_ECHO + float(echo), where=distance < nearest)
        np.minimum(second, np.maximum(distance, nearest), out=second)
        np.minimum(nearest, distance, out=nearest)
    paint(tissue.echo, within, contents)
    thickness = (1.05 * section.softness + 0.9 * lesion.irregularity) * np.exp(0.3 * lumps)
    septa = within * ridge(second - nearest, thickness)
    tissue.lay(septa, echo=0.38 + 1.5 * _facing(second - nearest), loss=0.25, vascular=0.7)


def _solid(rng: RandomState, tissue: Tissue, section: CrossSection, mask: np.ndarray) -> None:
    u, v, lesion = section.u, section.v, section.lesion
    whole = lesion.content == "solid"
    mottle = texture(rng, u / (0.2 * lesion.radius), v / (0.16 * lesion.radius), rough=True)
    brightness = 0.3 + 0.1 * lesion.irregularity if whole else 0.8
    echo = brightness * lesion.echogenicity * np.exp((0.16 + 0.3 * lesion.irregularity) * mottle)
    necrosis = inside(2.8 - 1.7 * lesion.irregularity - texture(rng, u / 9, v / 8) + 0.25 * mottle, 0.4)
    paint(echo, necrosis, 0.05)
    loss = -0.05 - 0.2 * necrosis
    if lesion.shadowing:
        # Fibrous tissue casts stripes of shadow.
        loss += 0.14 + 1.3 * np.maximum(texture(rng, u / 2.5, v / 5) - 0.7, 0)
    tissue.lay(mask, echo=echo, loss=loss, vascular=1)


def _wall(tissue: Tissue, section: CrossSection, outline: np.ndarray, lumps: np.ndarray) -> None:
    facing = _facing(outline)
    thickness = (1.1 * section.softness + 0.7 * section.lesion.irregularity) * np.exp(0.3 * lumps)
    wall = ridge(outline, thickness)
    tissue.echo *= 1 + 0.35 * ridge(outline - 3 * thickness, 3 * thickness)  # Compressed fat.
    # A beam that grazes the wall is refracted away, which leaves an edge shadow.
    tissue.lay(wall, echo=0.4 + 1.6 * facing, loss=0.9 * ridge(facing, 0.15), vascular=1)


def _facing(distance: np.ndarray) -> np.ndarray:
    """Give 1 where the beam meets a surface squarely and is mirrored back, 0 where it grazes it."""
    along, across = (np.square(slope) for slope in np.gradient(distance))
    return along / (along + 0.45 * across + 1e-6)


def _pelvis(
    rng: RandomState, grid: Beams, outline: np.ndarray, *, around: np.ndarray, ascites: bool
) -> Tissue:
    """Paint the pelvis. `outline` is the signed distance from the lesion, and `around` that along it."""
    x, z = grid.x, grid.z
    swell = texture(rng, x / (0.2 * grid.depth), z / (0.16 * grid.depth))
    mottle = texture(rng, x / (0.065 * grid.depth), z / (0.036 * grid.depth), rough=True)
    # Fascial planes lie in sheets, which the mass pushes aside.
    sheets = texture(rng, x / 11, (0.55 * z + 0.6 * outline + 2.2 * swell) / 1.3, rough=True)
    echo = np.exp(0.3 * swell + 0.33 * mottle + (0.36 + 0.12 * swell) * sheets - 0.12)
    tissue = Tissue(echo, 0.03 + 0.05 * swell, np.full_like(echo, 0.35), inside(outline, 1))

    # The tissue nearest the probe is muscle, which is darker than pelvic fat.
    tissue.echo *= 1 - 0.4 * ridge(grid.reach + 3 * swell, 0.4 * grid.depth)

    _iliac_vessel(rng, grid, tissue, swell)
    loops = _bowel(rng, grid, tissue, outline, mottle)
    if ascites:
        # Fluid fills the space between the mass and the bowel, which floats in it.
        phase = around * (np.pi / float(around.max())) + rng.uniform(1.6, 7.8)
        width = grid.depth * (0.15 + 0.13 * np.sin(phase))
        shore = np.maximum(outline - width, 0.12 * grid.depth - grid.reach) + 3.5 * swell + 0.6 * mottle
        pool = inside(shore, 2) * inside(0.6 - loops, 1.2)
        tissue.lay(pool, echo=2 * FLUID_ECHO, loss=0.7 * FLUID_LOSS, vascular=0)
    elif rng.uniform() < 0.6:
        _ovarian_stroma(rng, tissue, outline, around, mottle)
    return tissue


def _vaginal_wall(rng: RandomState, grid: Beams, tissue: Tissue) -> None:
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
        sample, line = int(SAMPLES * rng.uniform(0.25, 0.98)), int(LINES * rng.uniform(0.02, 0.98))
        radius, flatness = rng.uniform(4, 8) + 0.035 * grid.depth, rng.uniform(0.55, 1)
        x, z = grid.x - grid.x[sample, line], grid.z - grid.z[sample, line]
        np.minimum(loops, np.sqrt(np.square(x * flatness) + np.square(z)) - radius, out=loops)
    folds = texture(rng, grid.x / 4.5, grid.z / 4.5)
    loops = np.maximum(loops + 0.7 * folds, 3 - outline) + 0.25 * mottle
    muscle = np.clip(0.45 + 0.25 * folds, 0, 0.8) * ridge(loops + 1.2, 1.6)
    tissue.echo *= 1 + 0.6 * ridge(loops - 0.6, 1) - muscle
    gas = inside(0.7 - texture(rng, grid.x / 7, grid.z / 7), 0.8)
    contents = (0.75 + 2.4 * gas) * np.exp(0.4 * mottle + 0.2 * folds)
    tissue.lay(inside(loops + 2.4, 1.2), echo=contents, loss=0.1 + 1.5 * gas, vascular=0)
    return loops


def _ovarian_stroma(
    rng: RandomState, tissue: Tissue, outline: np.ndarray, around: np.ndarray, mottle: np.ndarray
) -> None:
    """Paint a crescent of normal ovary beside the lesion, with a few follicles."""
    length, thickness = rng.uniform(18, 32), rng.uniform(6, 12)
    along = around - rng.uniform(0.25, 0.6) * rng.choice([-1, 1]).item() * float(around.max())
    edge = outline - (thickness + 1) * ridge(along, 1.5 * length) + 1
    tissue.lay(inside(edge, 1.2), echo=0.62 * np.exp(0.16 * mottle), loss=0, vascular=0.8)
    for _ in range(rng.randint(5)):
        place, radius = rng.uniform(-0.6, 0.6) * length, rng.uniform(0.18, 0.33) * thickness
        follicle = np.sqrt(np.square(along - place) + np.square(outline - 0.42 * thickness)) - radius
        tissue.lay(inside(follicle, 0.7), echo=2 * FLUID_ECHO, loss=FLUID_LOSS, vascular=0)
