"""One meridian of an eye: how much each point of it scatters and absorbs. Lengths are millimetres."""

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.cornea.eyes import Eye
from milcore.cohort.simulate.cornea.scanner import Backscatter, X, Z, between
from milcore.cohort.simulate.cornea.surfaces import LIMBUS, Surfaces, ripple, surfaces
from milcore.cohort.simulate.fields import blur, inside, ridge, texture, white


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
        depth = ulcer.plaque * ridge(shape.from_ulcer, 0.8 * ulcer.radius) * (1 + 0.25 * ripple(rng, 0.4))
        tissue.lay(
            aqueous * between(shape.back, shape.back + depth), echo=0.27 * np.exp(0.3 * mottle), loss=4
        )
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
    rise = 1.6 * np.sqrt(np.tanh(np.maximum(overlap, 0) / 1.3)) * (1 + 0.015 * ripple(rng, 0.4))
    tissue.lay(between(shape.front - rise, shape.front), echo=0.7 * np.exp(0.2 * mottle), loss=30)
    for _ in range(rng.randint(4)):
        column = np.abs(overlap + rng.uniform(0, 1.2)).argmin()
        lash = ridge(X - X[column], 0.07) * ridge(
            Z - rng.uniform(0.3, 0.8) * float(shape.front[column]), 0.06
        )
        tissue.lay(lash, echo=0.9, loss=230)
