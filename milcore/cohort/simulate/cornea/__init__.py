"""Radial anterior-segment OCT of microbial keratitis, in the shape of the cohort of Rhode et al."""

import numpy as np

from milcore.cohort.simulate.cornea.anatomy import scene
from milcore.cohort.simulate.cornea.eyes import Eye, eyes
from milcore.cohort.simulate.cornea.scanner import b_scan
from milcore.cohort.simulate.painting import stream
from milcore.tables.dictionary import Dictionary, Entry

DICTIONARY = Dictionary(
    entries={
        "image_label": Entry(label="Scan shows"),
        "eye": Entry(label="Eye", values={"OD": "right", "OS": "left"}),
        "status": Entry(label="Infection"),
        "finding": Entry(label="Corneal finding", role="afterwards"),
        "age": Entry(label="Age", unit="years"),
    }
)


def rows(seed: int, number: int) -> dict[str, dict[str, object]]:
    """Give one patient's rows of the cohort table, by image stem."""
    name = f"SIM{number:03d}"
    return {
        f"{name}-{eye.side}_{angle:03d}deg": {
            "patient": name,
            "bag": f"{name}-{eye.side}",
            "center": "Centre A",
            "label": "perforated" if eye.ulcer.hole else "intact",
            "image_label": "perforated" if eye.ulcer.shows_hole(angle) else "intact",
            "angle": angle,
            "eye": eye.side,
            "status": "infected" if eye.ulcer.density else "healthy",
            "finding": eye.ulcer.finding,
            "age": eye.age,
        }
        for eye, angle in _scans(seed, number)
    }


def draw(seed: int, number: int, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw an image, and its infiltrate's mask."""
    eye, angle = _scans(seed, number)[position]
    rng = stream(seed, number, position)
    tissue = scene(rng, eye, angle)
    return b_scan(rng, tissue, angle=angle, label=f"{eye.side} {angle}°"), tissue.lesion


def _scans(seed: int, number: int) -> list[tuple[Eye, int]]:
    return [(eye, angle) for eye in eyes(seed, number) for angle in eye.angles]
