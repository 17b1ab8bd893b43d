"""A cohort and a recipe in, a study folder out."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from milcore.analysis.card import model_card
from milcore.cohort import Cohort
from milcore.mil.finder import FINDER
from milcore.mil.nn.devices import best_device
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.head import Head
from milcore.mil.nn.model import Backbone, BagModel
from milcore.mil.nn.weights import file_hash, resolved
from milcore.mil.recipe import Recipe
from milcore.mil.splits import make_splits, splits_table
from milcore.pipelines.training.again import Again
from milcore.pipelines.training.covariates import read_covariates
from milcore.pipelines.training.features import cache_file, cached_features
from milcore.pipelines.training.fits import Fit, plan_fits, run_fits
from milcore.pipelines.training.inventory import Inventory
from milcore.pipelines.training.lesions import UNUSED, Lesions, check_outlines, find_lesions, has_outlines
from milcore.pipelines.training.results import gather
from milcore.pipelines.training.subspace import coordinates, image_rows, study_space
from milcore.pipelines.training.training_set import TrainingSet
from milcore.pipelines.training.workspace import Workspace
from milcore.progress import OnProgress, Progress
from milcore.study import Study
from milcore.study.manifest import EncoderIdentity, Manifest
from milcore.study.writer import StudyContents, write_study
from milcore.version import __version__

_LIBRARIES = ("torch", "timm", "numpy", "scikit-learn", "pillow", "pydicom")


def train_study(cohort: Cohort, out: Path, recipe: Recipe, on_progress: OnProgress, ray: str | None) -> Study:
    with Workspace(out.resolve()).held() as workspace:
        return _train(cohort, workspace, resolved(recipe), on_progress, ray)


def train_again(again: Again, out: Path, on_progress: OnProgress, ray: str | None = None) -> Study:
    with Workspace(out.resolve()).held() as workspace:
        recipe = resolved(again.earlier.manifest.recipe)
        return _train(again.cohort(on_progress), workspace, recipe, on_progress, ray, again)


def _train(
    cohort: Cohort,
    workspace: Workspace,
    recipe: Recipe,
    on_progress: OnProgress,
    ray: str | None,
    again: Again | None = None,
) -> Study:
    cohort = cohort if recipe.outlines else cohort.with_regions(dict.fromkeys(cohort.images["path"], ""))
    splits = again.splits(cohort) if again else make_splits(cohort.bags, recipe, cohort.classes)
    covariates = read_covariates(cohort, recipe)
    is_outlined = has_outlines(cohort, recipe)
    if looks := is_outlined and recipe.is_linear:
        check_outlines(cohort, splits)
    backbone = Backbone(Encoder.at_start(recipe)).to(best_device())
    encoder = EncoderIdentity(
        name=recipe.encoder,
        weights_sha256=backbone.encoder.weights_hash,
        width=backbone.encoder.width,
        mean=tuple(backbone.mean[0].tolist()),
        std=tuple(backbone.std[0].tolist()),
        config=backbone.encoder.config,
        version=backbone.encoder.version,
    )
    inventory = Inventory(cohort, recipe.preprocessing)
    if recipe.caches_features:
        frames = cached_features(inventory.read("Encoding images", on_progress), backbone, patches=looks)
    else:
        bags = inventory.read("Reading files", on_progress)
        frames = (frame for bag in bags for instance in bag.instances for frame in instance.prepared)
    data = inventory.training_set(workspace.array("frames", frames))
    identity = {"the data": inventory.data_hash, "the encoder's weights": encoder.weights_sha256}
    identity |= recipe.identity
    if outlines := inventory.frames.summary if looks else None:
        identity["the outlines"] = outlines.sha256
    other_files, warnings = {}, [UNUSED] if is_outlined and not looks else []
    if again:
        identity["the study that it revises"] = again.earlier.manifest.id
        inventory.left_out += again.earlier.manifest.left_out
        other_files = again.files(inventory.images, encoder)
        warnings += again.warnings
    workspace.resume(dict(identity))
    # No image model depends on these, so correcting a value does not cost the finished fits.
    identity |= covariates.identity

    fits = plan_fits(splits, recipe, workspace.fits, keep_weights=True)
    lesions = Lesions(data, {}, {})
    if looks:
        cache = cache_file(backbone)
        lesions = find_lesions(inventory.frames, cache, data, splits, workspace, recipe.seed, on_progress)
    run_fits(fits, lesions.data, recipe, on_progress, ray)

    on_progress(Progress("Saving the study", 0, 1))
    results = gather(fits, cohort.bags, data, recipe, cohort.outcome)
    kept = [split for split in splits if split.validation == splits[0].validation]
    if data.holds_pixels:
        data = replace(data, source=workspace.array("features", _features(fits[0], backbone, data)))
    feature_space = study_space(data, [split.test for split in kept], recipe.seed)
    record = inventory.record
    weights = {(fit.split.fold, fit.head): fit.weights_file for fit in fits if fit.keeps_weights}
    weights |= {(fold, FINDER): file for fold, file in lesions.weights.items()}
    build = list(map(file_hash, weights.values()))
    if results.clinical:
        build.append(results.clinical.model_dump_json())
    manifest = Manifest(
        id=short_hash(identity),
        build=short_hash(build),
        recipe=recipe,
        label_names=cohort.label_names,
        classes=cohort.classes,
        encoder=encoder,
        outlines=outlines,
        lesion_width=lesions.data.lesion_width,
        warnings=(*covariates.warnings, *warnings),
        validations=tuple(dict.fromkeys(split.validation for split in splits)),
        model_folds=tuple(split.fold for split in kept),
        trained_bag_sizes=(data.sizes.min(), data.sizes.max()),
        thresholds=results.thresholds,
        trained_on_simulation=record["simulation"] is not None,
        versions={"milcore": __version__} | {name: version(name) for name in _LIBRARIES},
        clinical=results.clinical,
        **record,
    )
    contents = StudyContents(
        manifest=manifest,
        bags=cohort.bags,
        images=inventory.images,
        traits=inventory.traits,
        splits=splits_table(cohort.bags, splits),
        predictions=results.predictions,
        outputs=results.outputs,
        embeddings=coordinates(image_rows(data, np.arange(len(cohort.bags))), feature_space),
        feature_space=feature_space,
        weights=weights,
        findings=lesions.findings,
        image_folder=cohort.root,
        dictionary=cohort.dictionary,
        other_files=other_files,
    )
    study = write_study(workspace.study_folder, contents, model_card)
    on_progress(Progress("Saving the study", 1, 1))
    return study


def short_hash(document: object) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]


def _features(fit: Fit, backbone: Backbone, data: TrainingSet) -> Iterator[np.ndarray]:
    """Encode every frame with one fit's own encoder, for the feature space."""
    encoder = backbone.encoder
    BagModel(Head(fit.head, encoder.width, encoder.recipe), backbone).restore(load_file(fit.weights_file))
    for bags in data.packed(np.arange(len(data.sizes)), encoder.recipe.batch_images):
        angles = data.batch(bags).angles.numpy()
        yield from backbone.encode(data.frames[data.frame_rows(bags)], angles).numpy()
