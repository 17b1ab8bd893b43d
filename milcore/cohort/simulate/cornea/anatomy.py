"""One meridian of an eye: its outlines, and how much each point scatters and absorbs, in millimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.cornea.eyes import Eye
from milcore.cohort.simulate.cornea.scanner import PIXEL, Backscatter, X, Z, between
from milcore.cohort.simulate.painting import blur, inside, ridge, texture, white

LIMBUS = 5.75


@dataclass(frozen=True)
class Surfaces:
    """The outlines, each as a depth for every column."""

    x: np.ndarray  # From the apex, along the meridian.
    height: np.ndarray  # Above the apex, for the upright patient.
    from_ulcer: np.ndarray
    hole: np.ndarray  # 1 in the columns where the cornea is missing.
    front: np.ndarray
    back: np.ndarray
    lens: np.ndarray
    iris_front: np.ndarray
    iris_back: np.ndarray


def _ripple(rng: RandomState, length: float) -> np.ndarray:
    """Make unit noise along the scan, with bumps about that long."""
    return texture(rng, X[None] / length, np.zeros_like(X[None]))[0]


def surfaces(rng: RandomState, eye: Eye, angle: int) -> Surfaces:
    ulcer = eye.ulcer
    x = X - rng.normal(0, 0.12)
    along, beside = ulcer.place(angle)
    from_ulcer = np.hypot(x - along, beside)
    hole = inside(from_ulcer - ulcer.hole, 0.08) * ulcer.shows_hole(angle)
    level = rng.uniform(1.25, 1.7) + rng.normal(0, 0.02) * x
    front, back = (level + surface for surface in _cornea_outline(rng, eye, x, from_ulcer))

    pole = eye.build.thickness + eye.build.chamber_depth * ulcer.chamber
    lens = np.maximum(level + pole + x * x / (15 + 6 * ulcer.chamber), back + 0.1)
    iris_front, iris_back = _iris_outline(rng, eye, x, from_ulcer, back, lens)
    if ulcer.iris_pull:
        # The iris fills the hole, and domes out of it.
        dome = np.sqrt(np.maximum(ulcer.hole**2 - from_ulcer**2, 0))
        iris_front += hole * (front + 0.05 - 0.65 * dome + 0.02 * _ripple(rng, 0.2) - iris_front)
        iris_back -= hole * 0.5 * ulcer.hole * ridge(from_ulcer, ulcer.hole + 0.01)
    height = x * float(np.sin(np.radians(angle)))
    return Surfaces(x, height, from_ulcer, hole, front, back, lens, iris_front, iris_back)


def _cornea_outline(
    rng: RandomState, eye: Eye, x: np.ndarray, from_ulcer: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Trace the front and back of the cornea and sclera, below the apex."""
    ulcer, radial = eye.ulcer, np.abs(x)
    corneal = radial / np.sqrt(eye.build.curvature**2 - 0.75 * np.minimum(radial, LIMBUS) ** 2)
    sclera = inside(LIMBUS - radial, 1.4)
    slope = corneal + sclera * (0.66 + 0.07 * (radial - LIMBUS) - corneal)
    front = np.cumsum(slope * np.sign(x)) * PIXEL
    front += 0.012 * sclera * _ripple(rng, 0.5) - front.min()
    normal = eye.build.thickness + 0.006 * radial**2 + 0.22 * inside(6.6 - radial, 1.2)
    back = front + normal * np.sqrt(1 + np.minimum(corneal, 0.85) ** 2)

    crater = inside(from_ulcer + 0.06 * _ripple(rng, 0.3) - 0.62 * ulcer.crater, 0.7 * ulcer.crater)
    crater = crater * crater * (3 - 2 * crater)
    # A swollen cornea thickens backwards, and Descemet's membrane folds where it is not stretched.
    swelling = ulcer.oedema * ridge(from_ulcer, 2 + 1.3 * ulcer.radius) * (1 - sclera)
    front += swelling * (0.05 * _ripple(rng, 0.45) - 0.2)
    back += swelling * (0.8 + 0.09 * _ripple(rng, 0.25) * (1 - crater))
    front += (back - front) * ulcer.thinning * crater
    # What is left gives way to the pressure in the eye.
    bulge = ulcer.bulge * ridge(from_ulcer, 0.8 * ulcer.crater)
    return front - bulge, back - bulge


def _iris_outline(
    rng: RandomState, eye: Eye, x: np.ndarray, from_ulcer: np.ndarray, back: np.ndarray, lens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ulcer, radial, pupil = eye.ulcer, np.abs(x), eye.build.pupil
    profile = np.interp(radial, [pupil, pupil + 0.8, 4.6, 6.0, 6.7], [0.3, 0.5, 0.42, 0.3, 0.5])
    # It rests on the lens at the pupil, and spans the gap from there to its root.
    knots = [-6.1, -pupil, pupil, 6.1]
    rests = np.where(np.abs(knots) > pupil, np.interp(knots, x, back) + 0.3, np.interp(knots, x, lens) - 0.02)
    span = np.clip((radial - pupil) / (6.1 - pupil), 0, 1)
    underside = np.minimum(np.interp(x, knots, rests) - 0.7 * span * (1 - span), lens - 0.02)

    pull = ulcer.iris_pull * np.minimum(1.15 * ridge(from_ulcer, 2.9), 1)
    cover = np.maximum(radial - pupil, 0)
    grip = ulcer.hole + 0.45 - from_ulcer.min()
    if ulcer.iris_pull and grip > 0:
        # The nearer edge of the pupil is dragged across to the ulcer.
        nearest = x[from_ulcer.argmin()]
        cover = np.maximum(cover, (x - nearest) * np.sign(nearest) + np.sqrt(grip * (ulcer.hole + 0.45)))
    thickness = (profile + 0.035 * _ripple(rng, 0.3)) * np.sqrt(np.minimum(cover / 0.3, 1))
    underside += pull * (back + profile - underside)
    underside = np.maximum(underside, np.where(radial < 6.1, back + thickness, 0))
    return underside - thickness, underside


def scene(rng: RandomState, eye: Eye, angle: int) -> Backscatter:
    shape = surfaces(rng, eye, angle)
    x, z = np.broadcast_arrays(X, Z)
    mottle = texture(rng, x / 0.35, z / 0.25, rough=True)
    tissue = Backscatter()
    _lens(tissue, eye, shape)
    _chamber(rng, tissue, eye, shape, mottle)
    _cornea_and_sclera(rng, tissue, eye, shape, mottle)
    _iris(tissue, shape, mottle)
    _lids(rng, tissue, eye, shape, mottle)
    apex = np.abs(shape.x).argmin()
    # An ulcerated surface is too rough to act as a mirror.
    if rng.uniform() < (0.15 if eye.ulcer.density else 0.65):
        tissue.glint = float(X[apex]), float(shape.front[apex])
    return tissue


def _lens(tissue: Backscatter, eye: Eye, shape: Surfaces) -> None:
    haze = eye.build.lens_haze
    behind = float(shape.lens.min()) + 3.7 + 0.7 * haze - shape.x**2 / 12
    depth = np.minimum(Z - shape.lens, behind - Z).astype(np.float32)
    cortex = 0.04 * ridge(depth - 0.36, 0.2) + 0.016 * ridge(depth - 0.8, 0.25)
    nucleus = 0.02 * inside(1.1 - depth, 0.35)
    echo = 0.014 + 0.11 * ridge(depth - 0.03, 0.05) + haze * (cortex + nucleus)
    tissue.lay(between(shape.lens, behind), echo=echo, loss=0.2)


def _chamber(rng: RandomState, tissue: Backscatter, eye: Eye, shape: Surfaces, mottle: np.ndarray) -> None:
    ulcer = eye.ulcer
    floor = np.where(shape.iris_back > shape.iris_front, shape.iris_front, shape.lens)
    aqueous = between(shape.back, floor)
    cells = np.maximum(blur(white(rng, mottle.shape), 1, 1) - 0.85, 0)
    tissue.lay(aqueous, echo=ulcer.density * (0.006 + 1.2 * cells), loss=0)
    if ulcer.hypopyon:
        pus = aqueous * inside(shape.height + LIMBUS - ulcer.hypopyon + 0.02 * mottle, 0.15)
        tissue.lay(pus, echo=0.36 * np.exp(0.1 * mottle), loss=7)
    if ulcer.plaque:
        depth = ulcer.plaque * ridge(shape.from_ulcer, 0.8 * ulcer.radius) * (1 + 0.25 * _ripple(rng, 0.4))
        plaque = aqueous * between(shape.back, shape.back + depth)
        tissue.lay(plaque, echo=0.27 * np.exp(0.3 * mottle), loss=4)
    if ulcer.hole and not ulcer.iris_pull:
        # Wisps of fibrin bridge a hole that the iris has not reached.
        fibrin = shape.hole * between(shape.front + 0.1, shape.back + 0.25) * inside(-0.2 - mottle, 2)
        tissue.lay(fibrin, echo=0.17, loss=2)


def _cornea_and_sclera(
    rng: RandomState, tissue: Backscatter, eye: Eye, shape: Surfaces, mottle: np.ndarray
) -> None:
    ulcer = eye.ulcer
    below, above = (Z - shape.front).astype(np.float32), (shape.back - Z).astype(np.float32)
    x = np.broadcast_to(shape.x, below.shape)
    lamellae = texture(rng, x / 0.55, below / 0.05)
    # Layers that face the beam return the most light.
    facing = 0.7 + 0.6 * ridge(shape.x, 3.5)
    haze = 1 + 1.6 * ulcer.oedema * ridge(shape.from_ulcer, 2 + 1.3 * ulcer.radius)
    echo = 0.075 * facing * haze * np.exp(0.13 * lamellae)

    defect = inside(shape.from_ulcer - 0.7 * ulcer.radius, 0.3) * (ulcer.density > 0)
    echo *= 1 - 0.55 * ridge(below - 0.06, 0.045) * (1 - defect)  # The epithelium is darker than the stroma.
    echo += facing * (0.42 * ridge(below - 0.01, 0.03) + 0.08 * ridge(above - 0.015, 0.03))
    edge = shape.from_ulcer / ulcer.radius + 0.07 * mottle + 0.07 * lamellae + below * (1.25 - ulcer.density)
    infiltrate = ulcer.density * inside(edge - 0.95, 0.7) ** 2
    echo += 0.75 * infiltrate * np.exp(0.27 * mottle + 0.1 * lamellae)

    sclera = inside(LIMBUS + 0.25 - np.abs(x) - 0.9 * np.abs(below - 0.55), 0.7) ** 2
    vessels = 1 - 0.6 * ridge(below - 0.27, 0.14) * inside(0.3 - lamellae - 0.6 * mottle, 1)
    echo += sclera * 0.62 * vessels * np.exp(0.12 * mottle)
    wall = between(shape.front, shape.back)
    tissue.lesion = (wall > 0.5) & (shape.from_ulcer < 0.85 * ulcer.radius) & (ulcer.density > 0)
    if ulcer.hole:
        ragged = inside(shape.from_ulcer - ulcer.hole + 0.05 * mottle, 0.08)
        wall *= 1 - ragged * shape.hole.max()
    tissue.lay(wall, echo=echo, loss=0.6 + 21 * infiltrate + 13 * sclera)

    ciliary_body = between(shape.back, shape.back + 1.1) * inside(6.2 - np.abs(shape.x), 0.4)
    tissue.lay(ciliary_body, echo=0.24 * np.exp(0.2 * mottle), loss=12)


def _iris(tissue: Backscatter, shape: Surfaces, mottle: np.ndarray) -> None:
    iris = between(shape.iris_front, shape.iris_back) * inside(np.abs(shape.x) - 6.3, 0.4)
    border = ridge(Z - shape.iris_front.astype(np.float32), 0.14)
    # The pigment epithelium on its back is bright, and lets almost nothing through.
    pigment = ridge(Z - shape.iris_back.astype(np.float32) + 0.04, 0.06)
    echo = 0.3 * np.exp(0.2 * mottle) + 0.3 * border + 0.75 * pigment
    tissue.lay(iris, echo=echo, loss=9)
    tissue.loss += 260 * between(shape.iris_back, shape.iris_back + 0.08) * iris.max(axis=0)


def _lids(rng: RandomState, tissue: Backscatter, eye: Eye, shape: Surfaces, mottle: np.ndarray) -> None:
    upper, lower = eye.lids
    overlap = np.maximum(shape.height - upper, -shape.height - lower)
    if overlap.max() <= 0:
        return
    rise = 1.6 * np.sqrt(np.tanh(np.maximum(overlap, 0) / 1.3)) * (1 + 0.015 * _ripple(rng, 0.4))
    tissue.lay(between(shape.front - rise, shape.front), echo=0.7 * np.exp(0.2 * mottle), loss=30)
    for _ in range(rng.randint(4)):
        column = np.abs(overlap + rng.uniform(0, 1.2)).argmin()
        depth = rng.uniform(0.3, 0.8) * float(shape.front[column])
        tissue.lay(ridge(X - X[column], 0.07) * ridge(Z - depth, 0.06), echo=0.9, loss=230)
