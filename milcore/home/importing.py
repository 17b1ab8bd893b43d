"""Receiving a study. The file may come from anyone: all of it is checked before any of it is put in place."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

from milcore import locations
from milcore.analysis.aggregates import summarise
from milcore.atomic import draft_in, make_folder, write_atomically
from milcore.cases.outlining import picture_set
from milcore.cases.review.exchange import import_reviews
from milcore.cases.review.outlines import add_outlines, read_outlines
from milcore.errors import MilcoreError, explained
from milcore.home import exchange, exporting
from milcore.home.exchange import AGAIN, AUTHORS, ENCODER, OUTLINES, REVIEWS, STUDY, Contents, Index
from milcore.imaging import Source, unpack
from milcore.outcome import CLASS
from milcore.pipelines.jobs.job import check_free
from milcore.study import Study, layout, list_studies
from milcore.study.authors import AuthorsForm, form_ids, read_form, save_answers
from milcore.study.catalogue import LONGEST_NAME, as_name, is_shipped
from milcore.study.files import damaged
from milcore.study.recalibrations import RECALIBRATIONS, REGISTER, SavedRecalibration
from milcore.study.revisions import earlier_predictions
from milcore.study.store import Store, T
from milcore.study.thresholds import THRESHOLDS
from milcore.tables.identifiers import dropped_note
from milcore.words import counted

Shapes = dict[str, tuple[int, ...]]

_DIVISORS = ("head.scale", "backbone.std")
_SENDERS_REGISTER = "The sender's register"


@dataclass(frozen=True)
class Imported:
    study: Study
    notes: tuple[str, ...]
    """What came with it and was not taken."""


def proposed_name(contents: Contents) -> str:
    """Propose the sender's name, unless it is that of a study that every milcore has."""
    name = as_name(contents.name) or "imported"
    taken = list_studies().get(name)
    return f"{name[: LONGEST_NAME - 5]}-copy" if taken and is_shipped(taken) else name


def import_study(source: Source, name: str | None = None) -> Imported:
    """Add it to the home folder, whole or not at all. Nothing that is there already is replaced."""
    index, contents = exchange.read_index(source)
    folder = check_free(proposed_name(contents) if name is None else name)
    with explained(f"Could not import into {folder}"), draft_in(folder.parent) as draft:
        return _install(source, index, draft, folder)


def _install(source: Source, index: Index, unpacked: Path, folder: Path) -> Imported:
    if refused := unpack(source, unpacked):
        raise MilcoreError(f"{refused[0].name}: {refused[0].reason}")
    try:
        study = _checked(index, unpacked)
        recalibrations = _received_recalibrations(study, unpacked / exchange.RECALIBRATIONS_FILE)
        thresholds = _received(THRESHOLDS, unpacked / exchange.THRESHOLDS_FILE)
        drawn = unpacked / OUTLINES
        outlines = read_outlines(drawn.read_bytes(), picture_set(study)) if drawn.exists() else []
        answers, own_answers = _new_answers(study, unpacked / AUTHORS)
        _adopt_encoder(study, unpacked / ENCODER)
        dropped = _drop_identifiers(study)
        # The study arrives last, in one step. A second import completes one that was killed.
        with (
            _added(study, RECALIBRATIONS, recalibrations, "recalibration") as notes,
            _added(study, THRESHOLDS, thresholds, "set of thresholds") as more,
        ):
            if (unpacked / REVIEWS).exists():
                import_reviews(study, (unpacked / REVIEWS).read_bytes())
            if outlines and (kept := add_outlines(outlines)):
                notes.append(f"You had drawn on {counted(kept, 'image')} too, and your outlines were kept.")
            if answers:
                save_answers(form_ids(study), answers)
            if folder.exists():
                folder.rmdir()
            study.folder.rename(folder)
    except MilcoreError as error:
        reason = str(error).replace(str(unpacked), source.name)
        raise MilcoreError(f"{source.name} was not imported. {reason}") from None
    return Imported(Study(folder), (*dropped, *notes, *more, *own_answers))


def _new_answers(study: Study, received: Path) -> tuple[dict[str, str], list[str]]:
    """Return the authors' answers that replace none, and a note if any other differs."""
    if not received.exists():
        return {}, []
    theirs = AuthorsForm.from_bytes(received.read_bytes(), AUTHORS).answers
    ours = read_form(form_ids(study)).answers
    differs = any(ours.get(key, text) != text for key, text in theirs.items())
    note = "You have other answers in the authors' form, and they were kept."
    return {key: text for key, text in theirs.items() if key not in ours}, [note] if differs else []


def _adopt_encoder(study: Study, received: Path) -> None:
    """Point a study that is being imported at the home folder, and move the weights there if they came."""
    recipe, manifest = study.manifest.recipe, study.folder / layout.MANIFEST
    if not recipe.encoder_weights:
        return
    # Named by their hash, they can replace no other weights.
    place = locations.home() / "encoders" / f"{study.manifest.encoder.weights_sha256}.safetensors"
    if received.is_file() and not place.exists():
        make_folder(place.parent)
        received.rename(place)
    document = exporting.naming_weights(json.loads(manifest.read_bytes()), str(place))
    manifest.write_text(json.dumps(document, indent=2), encoding="utf-8")


def _drop_identifiers(study: Study) -> list[str]:
    """Remove those that an earlier milcore exported, and say so."""
    if not (names := exporting.identifier_columns(study)):
        return []
    for name, data in exporting.without_identifiers(study).items():
        write_atomically(study.folder / name, data)
    return [dropped_note(names)]


def _received(store: Store[T], file: Path) -> list[T]:
    return store.load(file.read_bytes(), file.name) if file.exists() else []


def _received_recalibrations(study: Study, file: Path) -> list[SavedRecalibration]:
    """Rename that of the sender's register, which as the register's own would go to every new case here."""
    received, own = _received(RECALIBRATIONS, file), RECALIBRATIONS.listed(study).usable
    logits = len(study.manifest.outcome.classes) - 1
    if any(len(fit.intercepts) != logits for saved in received for fit in saved.methods.values()):
        raise MilcoreError(f"A recalibration in it is for other classes. {AGAIN}")
    return [
        replace(saved, centre=_SENDERS_REGISTER) if saved.centre == REGISTER and saved not in own else saved
        for saved in received
    ]


@contextmanager
def _added(study: Study, store: Store[T], received: list[T], noun: str) -> Iterator[list[str]]:
    """Save those that replace none, unless the block fails. It gets a note on each other one."""
    present, notes = store.listed(study), []
    with ExitStack() as undo:
        for saved in received:
            if present.problems:
                raise MilcoreError(present.problems[0])
            if saved.key not in {own.key for own in present.usable}:
                undo.callback(store.forget, study, saved)
                store.save(study, saved)
            elif saved not in present.usable:
                notes.append(f"You have another {noun} for '{saved.title}', and it was kept.")
        yield notes
        undo.pop_all()


def _checked(index: Index, unpacked: Path) -> Study:
    for name, expected in index.sha256.items():
        with (unpacked / name).open("rb+") as file:
            os.fsync(file.fileno())
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise MilcoreError(f"'{name}' has changed since it was exported. {AGAIN}")
    study = Study(unpacked / STUDY)
    manifest = study.manifest
    # Files in the home folder are named after these.
    hashes = [*manifest.ids, manifest.build, manifest.data_sha256, manifest.encoder.weights_sha256 or "0"]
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
