"""One plane through a lesion: how much each point of it reflects and absorbs. Lengths are millimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.fields import inside, paint, ridge, texture
from milcore.cohort.simulate.ovarian.lesion import Lesion, Plane
from milcore.cohort.simulate.ovarian.pelvis import FLUID_ECHO, FLUID_LOSS, Tissue, pelvis, vaginal_wall
from milcore.cohort.simulate.ovarian.scanner import Beams


@dataclass(frozen=True)
class CrossSection:
    """The beam samples in the lesion's own plane, with the origin in its middle."""

    u: np.ndarray
    v: np.ndarray
    view: Plane
    softness: float

    def distance(self, u: float, v: float, out: float) -> np.ndarray:
        return np.sqrt(np.square(self.u - u) + np.square(self.v - v) + out * out)

    def to_nearest(self, balls: np.ndarray) -> np.ndarray:
        """Signed distance to the surface of the nearest ball."""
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
    section = CrossSection(u, v, view, softness=grid.depth / 125)

    outline = np.minimum(section.distance(0, 0, 0) - radius, section.to_nearest(lesion.lobes))
    lumps = texture(rng, u / (0.15 * radius), v / (0.15 * radius), rough=True)
    outline += (0.004 + 0.022 * lesion.irregularity * (lesion.content == "solid")) * radius * lumps

    tissue = pelvis(rng, grid, outline, around=np.arctan2(u, -v) * radius, ascites=lesion.ascites)
    tissue.axes = [
        (middle[0] + sign * a, middle[1] + sign * b)
        for a, b in (
            (radius * stretch * cos, radius * stretch * sin),
            (-radius / stretch * sin, radius / stretch * cos),
        )
        for sign in (-1, 1)
    ]
    _fill(rng, tissue, section, lesion, outline, lumps)
    _wall(tissue, section, lesion, outline, lumps)
    vaginal_wall(rng, grid, tissue)
    return tissue


def _fill(
    rng: RandomState,
    tissue: Tissue,
    section: CrossSection,
    lesion: Lesion,
    outline: np.ndarray,
    lumps: np.ndarray,
) -> None:
    within = inside(outline, section.softness)
    if lesion.content == "solid":
        _solid(rng, tissue, section, lesion, within)
        return
    loss = {"ground glass": -0.13, "dermoid": 0.05}.get(lesion.content, FLUID_LOSS)
    tissue.lay(within, echo=_fluid(rng, section, lesion), loss=loss, vascular=0)
    if len(lesion.locules):
        _septa(tissue, section, lesion, within, lumps)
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
        _solid(rng, tissue, section, lesion, within * inside(surface, section.softness))


def _fluid(rng: RandomState, section: CrossSection, lesion: Lesion) -> float | np.ndarray:
    u, v = section.u, section.v
    match lesion.content:
        case "low-level":
            return 0.1 * lesion.echogenicity * np.exp(0.3 * v / lesion.radius)
        case "ground glass":
            return 0.27 * lesion.echogenicity * np.exp(0.06 * texture(rng, u / 8, v / 8))
        case "clot":
            strands = ridge(texture(rng, u / 6, v / 3, rough=True), 0.3) * np.exp(
                0.5 * texture(rng, u / 3, v / 2)
            )
            density = inside(texture(rng, u / 22, v / 22) - 0.5 - v / lesion.radius, 1.2)
            return FLUID_ECHO + density * (0.11 + 0.42 * strands)
        case "dermoid":
            hairs = np.maximum(texture(rng, u / 3.2, v / 0.5) - 1.3, 0)
            return 0.2 * lesion.echogenicity**3 * np.exp(0.5 * texture(rng, u / 9, v / 6)) + 2.6 * hairs
        case _:
            return FLUID_ECHO


def _septa(
    tissue: Tissue, section: CrossSection, lesion: Lesion, within: np.ndarray, lumps: np.ndarray
) -> None:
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


def _solid(rng: RandomState, tissue: Tissue, section: CrossSection, lesion: Lesion, mask: np.ndarray) -> None:
    u, v = section.u, section.v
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


def _wall(
    tissue: Tissue, section: CrossSection, lesion: Lesion, outline: np.ndarray, lumps: np.ndarray
) -> None:
    facing = _facing(outline)
    thickness = (1.1 * section.softness + 0.7 * lesion.irregularity) * np.exp(0.3 * lumps)
    wall = ridge(outline, thickness)
    tissue.echo *= 1 + 0.35 * ridge(outline - 3 * thickness, 3 * thickness)  # Compressed fat.
    # A beam that grazes the wall is refracted away, which leaves an edge shadow.
    tissue.lay(wall, echo=0.4 + 1.6 * facing, loss=0.9 * ridge(facing, 0.15), vascular=1)


def _facing(distance: np.ndarray) -> np.ndarray:
    """1 where the beam meets a surface squarely and is mirrored back, 0 where it grazes it."""
    along, across = (np.square(slope) for slope in np.gradient(distance))
    return along / (along + 0.45 * across + 1e-6)
