"""Reasons not to take a new case's risk at face value."""

from collections.abc import Sequence

import cv2
import numpy as np

from milcore.imaging import digest
from milcore.inference.scorer import Encoded
from milcore.study import Study
from milcore.words import counted

SIMULATED = "This model was trained on simulated images. It gives no valid risk for a real scan."

_BLANK_DEVIATION = 2
_NAMES_SHOWN = 4


def doubts(study: Study, names: Sequence[str], prepared: np.ndarray, encoded: Encoded) -> list[str]:
    found = [SIMULATED] if study.manifest.trained_on_simulation else []
    blank = np.array([cv2.meanStdDev(image)[1].max() < _BLANK_DEVIATION for image in prepared])
    if blank.any():
        found.append(
            f"Blank: {_listed(names, blank)}. Do not rely on the risk until blank frames are removed."
        )
    if (odd := unfamiliar(study, encoded.atlas_features) & ~blank).any():
        found.append(
            f"Unlike the images this model was trained on: {_listed(names, odd)}. It may be another kind of "
            "scan, scanner or body part, or no scan at all. Do not rely on the risk."
        )
    digests = [digest(image) for image in prepared]
    if len(patients := study.owners(digests)) > 1:
        found.append(
            f"These images belong to {len(patients)} different patients of the study's cohort. "
            "A risk is for one patient: remove the others' files."
        )
    if (seen := np.array([each in study.training_digests for each in digests])).any():
        found.append(
            f"The model has seen {_listed(names, seen)} in training, so this risk is too optimistic a test. "
            "The Cases page shows each cohort case as scored by a model that never saw it."
        )
    fewest, most = study.manifest.trained_bag_sizes
    if not fewest <= len(names) <= most:
        found.append(
            f"This case has {counted(len(names), 'image')}, and the model was trained on cases of "
            f"{fewest} to {most}. The risk may be off, most of all under the Max methods."
        )
    recipe = study.manifest.recipe
    uses_angles = recipe.angle_encoding != "none" or recipe.normalisation == "z-score-per-angle"
    if uses_angles and (unknown := np.isnan(encoded.angles)).any():
        found.append(
            f"This model uses each scan's angle, and none is known for {_listed(names, unknown)}. "
            "Put it in the file name, as in scan_030deg.png."
        )
    return found


def unfamiliar(study: Study, features: np.ndarray) -> np.ndarray:
    """Per image, whether it lies further from the training images than nearly all held-out cases do."""
    return study.atlas.novelty(features) > study.atlas.novelty_limit


def _listed(names: Sequence[str], chosen: np.ndarray) -> str:
    picked = [name for name, wanted in zip(names, chosen, strict=True) if wanted]
    more = f" and {len(picked) - _NAMES_SHOWN} more" if len(picked) > _NAMES_SHOWN else ""
    return ", ".join(picked[:_NAMES_SHOWN]) + more
