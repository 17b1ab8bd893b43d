"""The outlines of one meridian of an eye, each as a depth for every column. Lengths are millimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.cornea.eyes import Eye
from milcore.cohort.simulate.cornea.scanner import PIXEL, X
from milcore.cohort.simulate.fields import inside, ridge, texture

LIMBUS = 5.75


@dataclass(frozen=True)
class Surfaces:
    x: np.ndarray  # From the apex, along the meridian.
    height: np.ndarray  # Above the apex, for the upright patient.
    from_ulcer: np.ndarray
    hole: np.ndarray  # 1 in the columns where the cornea is missing.
    front: np.ndarray
    back: np.ndarray
    lens: np.ndarray
    iris_front: np.ndarray
    iris_back: np.ndarray


def ripple(rng: RandomState, length: float) -> np.ndarray:
    """Unit noise along the scan, with bumps about that long."""
    return texture(rng, X[None] / length, np.zeros_like(X[None]))[0]


def surfaces(rng: RandomState, eye: Eye, angle: int) -> Surfaces:
    ulcer = eye.ulcer
    x = X - rng.normal(0, 0.12)
    along, beside = ulcer.place(angle)
    from_ulcer = np.hypot(x - along, beside)
    hole = inside(from_ulcer - ulcer.hole, 0.08) * ulcer.shows_hole(angle)
    level = rng.uniform(1.25, 1.7) + rng.normal(0, 0.02) * x
    front, back = (level + surface for surface in _cornea(rng, eye, x, from_ulcer))

    pole = eye.build.thickness + eye.build.chamber_depth * ulcer.chamber
    lens = np.maximum(level + pole + x * x / (15 + 6 * ulcer.chamber), back + 0.1)
    iris_front, iris_back = _iris(rng, eye, x, from_ulcer, back, lens)
    if ulcer.iris_pull:
        # The iris fills the hole, and domes out of it.
        dome = np.sqrt(np.maximum(ulcer.hole**2 - from_ulcer**2, 0))
        iris_front += hole * (front + 0.05 - 0.65 * dome + 0.02 * ripple(rng, 0.2) - iris_front)
        iris_back -= hole * 0.5 * ulcer.hole * ridge(from_ulcer, ulcer.hole + 0.01)
    height = x * float(np.sin(np.radians(angle)))
    return Surfaces(x, height, from_ulcer, hole, front, back, lens, iris_front, iris_back)


def _cornea(
    rng: RandomState, eye: Eye, x: np.ndarray, from_ulcer: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The front and back of the cornea and sclera, below the apex."""
    ulcer, radial = eye.ulcer, np.abs(x)
    corneal = radial / np.sqrt(eye.build.curvature**2 - 0.75 * np.minimum(radial, LIMBUS) ** 2)
    sclera = inside(LIMBUS - radial, 1.4)
    slope = corneal + sclera * (0.66 + 0.07 * (radial - LIMBUS) - corneal)
    front = np.cumsum(slope * np.sign(x)) * PIXEL
    front += 0.012 * sclera * ripple(rng, 0.5) - front.min()
    normal = eye.build.thickness + 0.006 * radial**2 + 0.22 * inside(6.6 - radial, 1.2)
    back = front + normal * np.sqrt(1 + np.minimum(corneal, 0.85) ** 2)

    crater = inside(from_ulcer + 0.06 * ripple(rng, 0.3) - 0.62 * ulcer.crater, 0.7 * ulcer.crater)
    crater = crater * crater * (3 - 2 * crater)
    # A swollen cornea thickens backwards, and Descemet's membrane folds where it is not stretched.
    swelling = ulcer.oedema * ridge(from_ulcer, 2 + 1.3 * ulcer.radius) * (1 - sclera)
    front += swelling * (0.05 * ripple(rng, 0.45) - 0.2)
    back += swelling * (0.8 + 0.09 * ripple(rng, 0.25) * (1 - crater))
    front += (back - front) * ulcer.thinning * crater
    # What is left gives way to the pressure in the eye.
    bulge = ulcer.bulge * ridge(from_ulcer, 0.8 * ulcer.crater)
    return front - bulge, back - bulge


def _iris(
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
    thickness = (profile + 0.035 * ripple(rng, 0.3)) * np.sqrt(np.minimum(cover / 0.3, 1))
    underside += pull * (back + profile - underside)
    underside = np.maximum(underside, np.where(radial < 6.1, back + thickness, 0))
    return underside - thickness, underside
