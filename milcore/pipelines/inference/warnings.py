"""Reasons to doubt a bag's risk that show only beside the data that a study was trained on."""

from collections.abc import Iterator

import numpy as np

from milcore.imaging.bags import Bag, BagWarning
from milcore.imaging.bags.model import named
from milcore.pipelines.inference.scorer import Encoded
from milcore.study import Study
from milcore.words import counted

SIMULATED = "This model was trained on simulated images. It gives no valid risk for a real scan."


def study_warnings(study: Study, bag: Bag, encoded: Encoded) -> Iterator[BagWarning]:
    manifest, recipe = study.manifest, study.manifest.recipe
    if manifest.trained_on_simulation:
        yield BagWarning("simulated", SIMULATED)
    far = np.flatnonzero(unfamiliar(study, encoded)).tolist()
    if odd := tuple(place for place in far if not bag.instances[place].blank):
        message = (
            f"Unlike the images this model was trained on: {named(bag.names, odd)}. It may be another kind "
            "of scan, scanner or body part, or no scan at all. Do not rely on the risk."
        )
        yield BagWarning("unfamiliar", message, odd)
    if len(patients := study.owners([each.digest for each in bag.instances if not each.blank])) > 1:
        message = (
            f"These images belong to {len(patients)} different patients of the study's cohort. "
            "A risk is for one patient: remove the others' files."
        )
        yield BagWarning("several-patients", message)
    if seen := bag.where(lambda each: each.digest in study.training_digests and not each.blank):
        message = (
            f"The model has seen {named(bag.names, seen)} in training, so this risk is too optimistic a "
            "test. The Cases page shows each cohort case as scored by a model that never saw it."
        )
        yield BagWarning("seen-in-training", message, seen)
    fewest, most = manifest.trained_bag_sizes
    if not fewest <= len(bag) <= most:
        message = (
            f"This case has {counted(len(bag), 'image')}, and the model was trained on cases of "
            f"{fewest} to {most}. The risk may be off, most of all under the Max methods."
        )
        yield BagWarning("unusual-size", message)
    uses_angles = recipe.angle_encoding != "none" or recipe.normalisation == "z-score-per-angle"
    if uses_angles and (unknown := bag.where(lambda each: np.isnan(each.angle))):
        message = (
            f"This model uses each scan's angle, and none is known for {named(bag.names, unknown)}. "
            "Put it in the file name, as in scan_030deg.png."
        )
        yield BagWarning("unknown-angle", message, unknown)


def unfamiliar(study: Study, encoded: Encoded) -> np.ndarray:
    """Per instance, whether it lies further from the training images than nearly all held-out cases do."""
    return study.feature_space.novelty(encoded.reference_features) > study.feature_space.novelty_limit
