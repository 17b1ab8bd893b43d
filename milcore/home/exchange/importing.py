"""Receiving a study. The file may come from anyone: all of it is checked before any of it is put in place."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

from milcore.analysis.aggregates import summarise
from milcore.atomic import draft_in, write_atomically
from milcore.cases.review.exchange import import_reviews
from milcore.errors import MilcoreError, explained, unless_damaged
from milcore.home.exchange import encoder
from milcore.home.exchange.contents import (
    ENCODER,
    FORMAT,
    INDEX,
    NAMING_COLUMNS,
    RECALIBRATIONS,
    REVIEWS,
    STUDY,
    Contents,
    Index,
    kind_of,
)
from milcore.home.exchange.exporting import identifier_columns, without_identifiers
from milcore.imaging import Source, limits, unpack
from milcore.imaging.archives import members, open_named, read_member
from milcore.imaging.names import is_clutter
from milcore.pipelines.jobs import check_free
from milcore.study import Study, layout, list_studies
from milcore.study.catalogue import LONGEST_NAME, as_name, is_shipped
from milcore.study.manifest import damaged
from milcore.study.recalibrations import (
    SavedRecalibration,
    forget_recalibration,
    load_recalibrations,
    recalibrations_of,
    save_recalibration,
)
from milcore.tables.identifiers import dropped_note
from milcore.words import listing

_LARGEST_DOCUMENT = 64 * limits.MEGABYTE
_AGAIN = "Ask for the study to be exported again."

Shapes = dict[str, tuple[int, ...]]

_DIVISORS = ("head.scale", "backbone.std")


@dataclass(frozen=True)
class Imported:
    study: Study
    notes: tuple[str, ...]
    """What came with it and was not taken."""


def preview_import(source: Source) -> Contents:
    """Describe what the file holds, by its index alone."""
    return _read_index(source)[1]


def proposed_name(contents: Contents) -> str:
    """Propose the sender's name, unless it is that of a study that every milcore has."""
    name = as_name(contents.name) or "imported"
    taken = list_studies().get(name)
    return f"{name[: LONGEST_NAME - 5]}-copy" if taken and is_shipped(taken) else name


def import_study(source: Source, name: str | None = None) -> Imported:
    """Add it to the home folder, whole or not at all. Nothing that is there already is replaced."""
    index, contents = _read_index(source)
    folder = check_free(proposed_name(contents) if name is None else name)
    with explained(f"Could not import into {folder}"), draft_in(folder.parent) as draft:
        return _install(source, index, draft, folder)


def _read_index(source: Source) -> tuple[Index, Contents]:
    with open_named(source) as archive:
        listed = [(name, member) for name, member in members(archive) if not is_clutter(name)]
        found = dict(listed)
        if INDEX not in found:
            raise MilcoreError("It is no exported study. Give a file that milcore's Export made.")
        for name, member in listed:
            if name.endswith((".json", ".md")) and member.file_size > _LARGEST_DOCUMENT:
                raise MilcoreError(f"{listing([name])} is far larger than any study's. {_AGAIN}")
        index = _parsed(read_member(archive, found.pop(INDEX)))
        _check_members(index, [name for name, _ in listed if name != INDEX])
        documents = {name: read_member(archive, found[name]) for name in NAMING_COLUMNS if name in found}
    sizes = {name: member.file_size for name, member in found.items()}
    return index, Contents.of(index.name, sizes, documents, model_only=index.model_only)


def _parsed(data: bytes) -> Index:
    with unless_damaged(f"Its {INDEX} is damaged. {_AGAIN}"):
        document = json.loads(data)
        if document["format"] > FORMAT:
            raise MilcoreError("It was exported by a newer milcore. Upgrade milcore to import it.")
        return Index.model_validate(document)


def _check_members(index: Index, names: list[str]) -> None:
    def allowed(name: str) -> bool:
        kind = kind_of(name)
        return kind is not None and name in index.sha256 and not (index.model_only and kind.personal)

    if foreign := [name for name in names if not allowed(name)]:
        raise MilcoreError(f"It holds {listing(foreign)}, which is no part of such an export. {_AGAIN}")
    if missing := sorted(set(index.sha256) - set(names)):
        raise MilcoreError(f"It lacks {listing(missing)}. {_AGAIN}")


def _install(source: Source, index: Index, unpacked: Path, folder: Path) -> Imported:
    if refused := unpack(source, unpacked):
        raise MilcoreError(f"{refused[0].name}: {refused[0].reason}")
    try:
        study = _checked(index, unpacked)
        saved = unpacked / RECALIBRATIONS
        recalibrations = load_recalibrations(saved.read_bytes(), RECALIBRATIONS) if saved.exists() else []
        encoder.adopt(study, unpacked / ENCODER)
        dropped = _drop_identifiers(study)
        # The study arrives last, in one step. A second import completes one that was killed.
        with _recalibrations_added(study, recalibrations) as notes:
            if (unpacked / REVIEWS).exists():
                import_reviews(study, (unpacked / REVIEWS).read_bytes())
            if folder.exists():
                folder.rmdir()
            study.folder.rename(folder)
    except MilcoreError as error:
        reason = str(error).replace(str(unpacked), source.name)
        raise MilcoreError(f"{source.name} was not imported. {reason}") from None
    return Imported(Study(folder), (*dropped, *notes))


def _drop_identifiers(study: Study) -> list[str]:
    """Remove those that an earlier milcore exported, and say so."""
    if not (names := identifier_columns(study)):
        return []
    for name, data in without_identifiers(study).items():
        write_atomically(study.folder / name, data)
    return [dropped_note(names)]


@contextmanager
def _recalibrations_added(study: Study, received: list[SavedRecalibration]) -> Iterator[list[str]]:
    """Save those that replace none, unless the block fails. It is given a note on each of the others."""
    present, notes = recalibrations_of(study), []
    with ExitStack() as undo:
        for saved in received:
            if present.problems:
                raise MilcoreError(present.problems[0])
            if saved.centre not in {own.centre for own in present.usable}:
                undo.callback(forget_recalibration, study, saved)
                save_recalibration(study, saved)
            elif saved not in present.usable:
                notes.append(f"You have another recalibration for '{saved.title}', and it was kept.")
        yield notes
        undo.pop_all()


def _checked(index: Index, unpacked: Path) -> Study:
    for name, expected in index.sha256.items():
        with (unpacked / name).open("rb+") as file:
            os.fsync(file.fileno())
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise MilcoreError(f"'{name}' has changed since it was exported. {_AGAIN}")
    study = Study(unpacked / STUDY)
    manifest = study.manifest
    # Files in the home folder are named after these.
    hashes = [*manifest.ids, manifest.build, manifest.data_sha256, manifest.encoder.weights_sha256 or "0"]
    if manifest.model_only != index.model_only or not all(re.fullmatch("[0-9a-f]+", h) for h in hashes):
        raise MilcoreError(f"Its manifest was not written by milcore. {_AGAIN}")
    study.check()
    # Checksums prove only that the numbers came as they were sent, not that they can be used.
    weights = encoder.checked(unpacked / ENCODER, study) if (unpacked / ENCODER).is_file() else None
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
        "its clinical models are missing": bool(manifest.recipe.covariates) and manifest.clinical is None,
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
    path, images, embeddings = study.folder / layout.OUTPUTS, len(study.images), study.embeddings
    if embeddings.shape != (images, len(study.feature_space.axes)) or not np.isfinite(embeddings).all():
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
