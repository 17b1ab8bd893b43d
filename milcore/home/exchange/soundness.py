"""Whether a received study's numbers can be used. Checksums prove only that they came as they were sent."""

from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

from milcore.study import Study, layout
from milcore.study.manifest import damaged

Shapes = dict[str, tuple[int, ...]]

_DIVISORS = ("head.scale", "backbone.std")


def check_sound(study: Study, encoder_weights: Path | None) -> None:
    """Raise for the first fault that would crash scoring or spoil a risk."""
    _check_manifest(study)
    _check_weights(study, encoder_weights)
    if not study.manifest.model_only:
        _check_results(study)


def _check_manifest(study: Study) -> None:
    manifest, encoder = study.manifest, study.manifest.encoder
    faults = {
        "it names no model": not (manifest.model_folds and manifest.validations),
        "a method has no threshold from 0 to 1": not all(
            0 <= manifest.thresholds.get(method, np.nan) <= 1 for method in study.all_methods
        ),
        "its clinical models are missing": bool(manifest.recipe.covariates) and manifest.clinical is None,
        "pixels cannot be normalised as it says": not (
            np.isfinite(encoder.mean or 0).all() and all(0 < std < np.inf for std in encoder.std or ())
        ),
    }
    for fault in (fault for fault, found in faults.items() if found):
        raise damaged(study.folder / layout.MANIFEST, fault)


def _check_weights(study: Study, encoder_weights: Path | None) -> None:
    from milcore.mil.nn.head import head_shapes

    manifest, recipe = study.manifest, study.manifest.recipe
    backbone = _backbone_shapes(study, encoder_weights)
    for fold, name in product(manifest.model_folds, recipe.heads):
        shapes = head_shapes(name, manifest.encoder.width, recipe) | backbone
        arrays = study.checkpoint(fold, name, prefix="" if backbone else "head.")
        path = study.weights_path(fold, name)
        for key in sorted(shapes.keys() ^ arrays.keys()):
            raise damaged(path, f"it lacks {key}" if key in shapes else f"{key} is no part of the model")
        for key, array in arrays.items():
            if array.shape != shapes[key]:
                raise damaged(path, f"{key} has the shape {array.shape}, not {shapes[key]}")
            if key.startswith("head.") and array.dtype.kind != "f":
                raise damaged(path, f"{key} holds whole numbers")
            if key in _DIVISORS and not (array > 0).all():
                raise damaged(path, f"{key} is not positive")


def _backbone_shapes(study: Study, encoder_weights: Path | None) -> Shapes:
    """Find what a checkpoint holds besides its head, and try the encoder that came with the study."""
    from milcore.mil.nn.encoder import Encoder

    recipe, stored = study.manifest.recipe, study.manifest.encoder
    if "model_type" in (stored.config or {}) and not find_spec("transformers"):
        return {}  # The study can be analysed without the library, and scoring will ask for it.
    shapes: Shapes = {}
    if not recipe.caches_features:
        shapes = dict.fromkeys(["backbone.mean", "backbone.std"], (recipe.meridians + 1, 3))
    if recipe.stores_encoder or encoder_weights:
        encoder = Encoder(recipe, stored.config, stored.version)
        if encoder_weights:
            encoder.load(encoder_weights)
        if encoder.width != stored.width:
            raise damaged(study.folder / layout.MANIFEST, "its encoder does not fit its models")
        if recipe.stores_encoder:
            tensors = encoder.state_dict(prefix="backbone.encoder.")
            shapes |= {key: tuple(tensor.shape) for key, tensor in tensors.items()}
    return shapes


def _check_results(study: Study) -> None:
    if not (
        study.predictions["probability"].between(0, 1).all() and study.predictions["label"].isin([0, 1]).all()
    ):
        raise damaged(study.folder / layout.PREDICTIONS, "a risk or an outcome is not from 0 to 1")
    path, images = study.folder / layout.OUTPUTS, len(study.images)
    if (
        study.embeddings.shape != (images, len(study.feature_space.axes))
        or not np.isfinite(study.embeddings).all()
    ):
        raise damaged(path, "its embeddings are misshapen or not numbers")
    for validation, head in product(study.manifest.validations, study.manifest.recipe.heads):
        try:
            arrays = study.output(validation, head).arrays()
        except TypeError:
            raise damaged(path, f"it lacks the values of {head}") from None
        for name, array in arrays.items():
            # Only the frames of clips are padded with NaN.
            if array.shape[1:2] != (images,) or (name != "frame_logits" and np.isnan(array).any()):
                raise damaged(path, f"the {name} of {head} are misshapen or not numbers")
