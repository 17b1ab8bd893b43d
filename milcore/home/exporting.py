"""Packing a study, whole or as a model alone."""

import hashlib
import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from milcore.analysis.card import current_card
from milcore.atomic import draft_in
from milcore.cases.outlining import picture_set
from milcore.cases.review.exchange import export_reviews
from milcore.cases.review.outlines import export_outlines
from milcore.errors import MilcoreError, explained
from milcore.home.exchange import (
    AUTHORS,
    ENCODER,
    INDEX,
    OUTLINES,
    RECALIBRATIONS_FILE,
    REVIEWS,
    STUDY,
    THRESHOLDS_FILE,
    Contents,
    Index,
    kind_of,
)
from milcore.home.redacting import (
    identifier_columns,
    model_files,
    naming_weights,
    rounded_thresholds,
    without_identifiers,
)
from milcore.imaging import Source
from milcore.mil.encoders import supplied_weights
from milcore.study import Study, layout
from milcore.study.authors import form_ids, read_form
from milcore.study.recalibrations import (
    RECALIBRATIONS,
    SavedRecalibration,
    find_recalibration,
    recalibrations_of,
)
from milcore.study.thresholds import THRESHOLDS, SavedThresholds


@dataclass(frozen=True)
class Export:
    """All that will be packed, so that it can be shown first."""

    contents: Contents
    members: tuple[Source, ...]

    def zipped(self) -> bytes:
        stream = io.BytesIO()
        self._write(stream)
        return stream.getvalue()

    def save(self, path: Path) -> None:
        if path.exists():
            raise MilcoreError(f"{path} already exists, and milcore never overwrites it. Choose another.")
        with explained(f"Could not write {path}"), draft_in(path.parent) as draft:
            with (draft / path.name).open("wb") as stream:
                self._write(stream)
            (draft / path.name).chmod(0o600)
            (draft / path.name).rename(path)

    def _write(self, stream: BinaryIO) -> None:
        digests = {}
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for member in self.members:
                with member.open() as file:
                    data = file.read()
                archive.writestr(member.name, data)
                digests[member.name] = hashlib.sha256(data).hexdigest()
            index = Index(name=self.contents.name, model_only=self.contents.model_only, sha256=digests)
            archive.writestr(INDEX, index.model_dump_json(indent=2))


def prepare_export(
    study: Study,
    *,
    model_only: bool = False,
    reviews: bool = False,
    recalibrations: Sequence[SavedRecalibration] = (),
    with_encoder: bool = True,
) -> Export:
    """Gather a file. `with_encoder` packs a local encoder's weights: a published one is never packed."""
    model_only = model_only or study.manifest.model_only
    if model_only:
        _check_model_only(study, recalibrations, reviews=reviews)
    study.check()
    files = model_files(study) if model_only else without_identifiers(study)
    files[layout.MANIFEST] = json.dumps(naming_weights(json.loads(files[layout.MANIFEST])), indent=2).encode()
    dictionary = study.dictionary.only(study.manifest.recipe.columns) if model_only else study.dictionary
    if dictionary.entries or (study.folder / layout.DICTIONARY).is_file():
        files[layout.DICTIONARY] = dictionary.as_bytes()
    if study.card:
        files.setdefault(layout.CARD, current_card(study).encode())
    written = {STUDY + name: data for name, data in files.items()}
    if reviews:
        written[REVIEWS] = export_reviews(study)
    if not model_only and (outlines := export_outlines(picture_set(study))):
        written[OUTLINES] = outlines
    if not model_only and (form := read_form(form_ids(study))).answers:
        written[AUTHORS] = form.as_bytes()
    if recalibrations:
        written[RECALIBRATIONS_FILE] = RECALIBRATIONS.dump(recalibrations)
    if thresholds := _thresholds(study, recalibrations, model_only=model_only):
        written[THRESHOLDS_FILE] = THRESHOLDS.dump(thresholds)
    members = [Source.from_bytes(name, data) for name, data in written.items()]
    for path in sorted(study.folder.rglob("*")):
        name = STUDY + path.relative_to(study.folder).as_posix()
        if (kind := kind_of(name)) and name not in written and not (model_only and kind.personal):
            members.append(Source.from_path(path, name=name))
    if with_encoder and (weights := local_weights(study)):
        members.append(Source.from_path(checked_weights(weights, study), name=ENCODER))
    sizes = {member.name: member.size() for member in members}
    contents = Contents.of(study.name, sizes, written, model_only=model_only)
    return Export(replace(contents, dropped=() if model_only else identifier_columns(study)), tuple(members))


def local_weights(study: Study) -> Path | None:
    """Find the file that scoring needs and that the recipient cannot download, if it is here."""
    recipe = study.manifest.recipe
    if not recipe.encoder_weights or recipe.stores_encoder:
        return None
    places = Path(recipe.encoder_weights), supplied_weights(recipe.encoder)
    return next((path for path in places if path.is_file()), None)


def checked_weights(weights: Path, study: Study) -> Path:
    with weights.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != study.manifest.encoder.weights_sha256:
            raise MilcoreError(
                f"{weights} is not the encoder that the study was trained on. Put the original file back, "
                "or export the study without the encoder's weights."
            )
    return weights


def exportable_recalibrations(study: Study, *, model_only: bool) -> list[SavedRecalibration]:
    return [saved for saved in recalibrations_of(study).usable if not (model_only and _is_personal(saved))]


def named_recalibrations(
    study: Study, names: Sequence[str] | None, *, model_only: bool
) -> list[SavedRecalibration]:
    """Find them by name. With no names, give all of them for a whole study and none for a model."""
    if names is None:
        return [] if model_only or study.manifest.model_only else list(recalibrations_of(study).usable)
    found = (find_recalibration(study, name) for name in names)
    return list({saved.centre: saved for saved in found}.values())


def _thresholds(
    study: Study, recalibrations: Sequence[SavedRecalibration], *, model_only: bool
) -> list[SavedThresholds]:
    """List those for raw risks, and for the recalibrations that go along."""
    found = THRESHOLDS.listed(study)
    if found.problems:
        raise MilcoreError(found.problems[0])
    return [
        rounded_thresholds(saved) if model_only else saved
        for saved in found.usable
        if saved.recalibration in (None, *(own.fingerprint(saved.method) for own in recalibrations))
    ]


def _is_personal(recalibration: SavedRecalibration) -> bool:
    """An isotonic map's knots are the risks of single patients."""
    return recalibration.kind == "isotonic"


def _check_model_only(study: Study, recalibrations: Sequence[SavedRecalibration], *, reviews: bool) -> None:
    if study.manifest.trained_on:
        raise MilcoreError(
            f"'{study.name}' is an external validation. Export the models from the study that was trained."
        )
    if reviews:
        raise MilcoreError("Reviews are about patients, so a model-only file cannot hold them.")
    if personal := [saved.title for saved in recalibrations if _is_personal(saved)]:
        raise MilcoreError(
            f"The recalibration '{personal[0]}' is isotonic, and holds single patients' risks. Leave it out, "
            "or save one of another kind."
        )
