"""Transvaginal ultrasound of adnexal masses, in the shape of the cohort of Geysels et al."""

import numpy as np

from milcore.cohort.simulate.ovarian.anatomy import scene
from milcore.cohort.simulate.ovarian.patients import Patient, patient
from milcore.cohort.simulate.ovarian.scanner import b_mode, beams, display
from milcore.cohort.simulate.painting import stream
from milcore.tables.dictionary import Dictionary, Entry

DICTIONARY = Dictionary(
    entries={
        "image_label": Entry(label="Image shows"),
        "age": Entry(label="Age", unit="years"),
        "lesion": Entry(label="Type of lesion", role="afterwards"),
        "diameter_mm": Entry(label="Lesion diameter", unit="mm"),
        "ascites": Entry(label="Ascites"),
        "scanner": Entry(label="Scanner"),
        "diagnosis": Entry(label="Diagnosis", role="afterwards"),
    }
)


def rows(seed: int, number: int) -> dict[str, dict[str, object]]:
    """Give one patient's rows of the cohort table, by image stem."""
    case = patient(seed, number)
    name = f"SIM{number:04d}"
    return {
        f"{name}_{position:02d}": {
            "patient": name,
            "center": case.centre.name,
            "label": "malignant" if case.malignant else "benign",
            "image_label": "malignant" if case.malignant and view.shows_solid_tissue else "benign",
            "age": case.age,
            "lesion": case.lesion.pattern.name,
            "diameter_mm": round(2 * case.lesion.radius),
            "ascites": "yes" if case.lesion.ascites else "no",
            "scanner": case.centre.scanner.name,
            "diagnosis": case.diagnosis,
        }
        for position, view in enumerate(case.views, start=1)
    }


def draw(seed: int, number: int, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw an image, and its tumour's mask."""
    return draw_view(patient(seed, number), seed, number, position)


def draw_view(case: Patient, seed: int, number: int, position: int) -> tuple[np.ndarray, np.ndarray]:
    """As `draw`, for a patient who may have been moved to another scanner."""
    rng = stream(seed, number, position)
    grid = beams(case.centre.scanner, case.views[position].depth)
    tissue = scene(rng, grid, case.lesion, case.views[position])
    grey = b_mode(rng, grid, tissue.echo, tissue.loss, gain=case.centre.gain + case.gain)
    return display(rng, grid, grey, tissue, side=case.side), grid.to_screen(tissue.lesion) > 0.5
