"""Packing a study."""

import hashlib
import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from milcore.atomic import draft_in
from milcore.cases.review.exchange import export_reviews
from milcore.errors import MilcoreError, cause_and_cure
from milcore.home.exchange import encoder
from milcore.home.exchange.contents import (
    ENCODER,
    INDEX,
    RECALIBRATIONS,
    REVIEWS,
    STUDY,
    Contents,
    Index,
    kind_of,
)
from milcore.home.exchange.redaction import identifier_columns, model_files, without_identifiers
from milcore.imaging import Source
from milcore.study import Study, layout
from milcore.study.recalibrations import (
    SavedRecalibration,
    dump_recalibrations,
    find_recalibration,
    recalibrations_of,
)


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
        try:
            with draft_in(path.parent) as draft:
                with (draft / path.name).open("wb") as stream:
                    self._write(stream)
                (draft / path.name).rename(path)
        except OSError as error:
            raise MilcoreError(f"Could not write {path}: {cause_and_cure(error)}") from error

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
    """`with_encoder` packs a local encoder's weights. A published one is always fetched by the recipient."""
    model_only = model_only or study.manifest.model_only
    _check(study, model_only=model_only, reviews=reviews, recalibrations=recalibrations)
    study.check()
    files = model_files(study) if model_only else without_identifiers(study)
    files[layout.MANIFEST] = json.dumps(encoder.naming(json.loads(files[layout.MANIFEST])), indent=2).encode()
    written = {STUDY + name: data for name, data in files.items()}
    if reviews:
        written[REVIEWS] = export_reviews(study)
    if recalibrations:
        written[RECALIBRATIONS] = dump_recalibrations(recalibrations)
    members = [Source.from_bytes(name, data) for name, data in written.items()]
    for path in sorted(study.folder.rglob("*")):
        name = STUDY + path.relative_to(study.folder).as_posix()
        if (kind := kind_of(name)) and name not in written and not (model_only and kind.personal):
            members.append(Source.from_path(path, name=name))
    if with_encoder and (weights := encoder.local_weights(study)):
        members.append(Source.from_path(encoder.checked(weights, study), name=ENCODER))
    sizes = {member.name: member.size() for member in members}
    contents = Contents.of(study.name, sizes, written, model_only=model_only)
    return Export(replace(contents, dropped=() if model_only else identifier_columns(study)), tuple(members))


def exportable_recalibrations(study: Study, *, model_only: bool) -> list[SavedRecalibration]:
    return [each for each in recalibrations_of(study).usable if not (model_only and _is_personal(each))]


def named_recalibrations(
    study: Study, names: Sequence[str] | None, *, model_only: bool
) -> list[SavedRecalibration]:
    """With no names, all of them for a whole study and none for a model."""
    if names is None:
        return [] if model_only or study.manifest.model_only else list(recalibrations_of(study).usable)
    found = (find_recalibration(study, name) for name in names)
    return list({each.centre: each for each in found}.values())


def _is_personal(recalibration: SavedRecalibration) -> bool:
    """An isotonic map's knots are the risks of single patients."""
    return recalibration.kind == "isotonic"


def _check(
    study: Study, *, model_only: bool, reviews: bool, recalibrations: Sequence[SavedRecalibration]
) -> None:
    if not model_only:
        return
    if study.manifest.trained_on:
        raise MilcoreError(
            f"'{study.name}' is an external validation. Export the models from the study that was trained."
        )
    if reviews:
        raise MilcoreError("Reviews are about patients, so a model-only file cannot hold them.")
    if personal := [each.title for each in recalibrations if _is_personal(each)]:
        raise MilcoreError(
            f"The recalibration '{personal[0]}' is isotonic, and holds single patients' risks. Leave it out, "
            "or save one of another kind."
        )
