"""Checking a received study, which may come from anyone, before any of it is used."""

import hashlib
import os
import re
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

from milcore.analysis.aggregates import summarise
from milcore.errors import MilcoreError
from milcore.home import exporting
from milcore.home.exchange import AGAIN, ENCODER, STUDY, Index
from milcore.outcome import CLASS
from milcore.study import Study, layout
from milcore.study.files import damaged
from milcore.study.revisions import earlier_predictions

Shapes = dict[str, tuple[int, ...]]

_DIVISORS = ("head.scale", "backbone.std")


def verified(index: Index, unpacked: Path) -> Study:
    """Open the study in an unpacked file, if every part of it is as sent and can be used."""
    for name, expected in index.sha256.items():
        with (unpacked / name).open("rb+") as file:
            os.fsync(file.fileno())
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise MilcoreError(f"'{name}' has changed since it was exported. {AGAIN}")
    study = Study(unpacked / STUDY)
    manifest = study.manifest
    # Files in the home folder are named after these.
    optional = manifest.trained_on, manifest.encoder.weights_sha256
    hashes = [*manifest.ids, manifest.build, manifest.data_sha256, *filter(None, optional)]
    if manifest.model_only != index.model_only or not all(re.fullmatch("[0-9a-f]+", h) for h in hashes):
        raise MilcoreError(f"Its manifest was not written by milcore. {AGAIN}")
    study.check()
    # Checksums prove only that the numbers came as they were sent, not that they can be used.
    weights = exporting.checked_weights(unpacked / ENCODER, study) if (unpacked / ENCODER).is_file() else None
    _check_manifest(study)
    _check_weights(study, weights)
    if manifest.model_only:
        summarise(study)
    else:
        _check_results(study)
    return study


def _check_manifest(study: Study) -> None:
    manifest, stored = study.manifest, study.manifest.encoder
    faults = {
        "it names no model": not (manifest.model_folds and manifest.validations),
        "a method has no threshold from 0 to 1": not all(
            0 <= manifest.thresholds.get(method, np.nan) <= 1 for method in study.all_methods
        ),
        "its classes do not fit its recipe": len(manifest.outcome.classes) != manifest.recipe.class_count
        or manifest.outcome.label_names != manifest.label_names,
        "its clinical models are missing": bool(manifest.recipe.covariates) and manifest.clinical is None,
        "its clinical models are for other classes": manifest.clinical is not None
        and len(manifest.clinical.folds[0].clinical.bias) != len(manifest.outcome.classes) - 1,
        "pixels cannot be normalised as it says": not (
            np.isfinite(stored.mean or 0).all() and all(0 < std < np.inf for std in stored.std or ())
        ),
    }
    for fault in (fault for fault, found in faults.items() if found):
        raise damaged(study.folder / layout.MANIFEST, fault)


def _check_weights(study: Study, encoder_weights: Path | None) -> None:
    from milcore.mil.nn.head import head_shapes

    manifest, recipe = study.manifest, study.manifest.recipe
    backbone = _backbone_shapes(study, encoder_weights)
    for fold, name in product(manifest.model_folds, recipe.heads):
        shapes = head_shapes(name, manifest.encoder.width, recipe, lesions=manifest.lesion_width) | backbone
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
        network = Encoder(recipe, stored.config, stored.version)
        if encoder_weights:
            network.load(encoder_weights)
        if network.width != stored.width:
            raise damaged(study.folder / layout.MANIFEST, "its encoder does not fit its models")
        if recipe.stores_encoder:
            tensors = network.state_dict(prefix="backbone.encoder.")
            shapes |= {key: tuple(tensor.shape) for key, tensor in tensors.items()}
    return shapes


def _check_results(study: Study) -> None:
    risks, labels = study.predictions["probability"], study.predictions["label"]
    if not (risks.between(0, 1).all() and labels.isin([0, 1]).all()):
        raise damaged(study.folder / layout.PREDICTIONS, "a risk or an outcome is not from 0 to 1")
    if outcome := study.manifest.classes:
        if not study.bags[CLASS].isin(outcome.classes).all():
            raise damaged(study.folder / layout.BAGS, "a case's class is none of the study's")
        by_class = study.predictions[outcome.risk_columns].to_numpy()
        if not ((by_class >= 0).all() and np.allclose(by_class.sum(axis=1), 1, atol=1e-3)):
            raise damaged(study.folder / layout.PREDICTIONS, "a case's risks do not add up to 1")
    earlier_predictions(study)
    path, images, embeddings = study.folder / layout.OUTPUTS, len(study.images), study.embeddings
    if embeddings.shape != (images, len(study.feature_space.axes)) or not np.isfinite(embeddings).all():
        raise damaged(path, "its embeddings are misshapen or not numbers")
    for validation, head in product(study.manifest.validations, study.manifest.recipe.heads):
        study.findings(validation)
        for name, array in study.output(validation, head).arrays().items():
            # Only the frames of clips are padded with NaN.
            if array.shape[1:2] != (images,) or (name != "frame_logits" and np.isnan(array).any()):
                raise damaged(path, f"the {name} of {head} are misshapen or not numbers")
