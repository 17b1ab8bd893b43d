"""Receiving a study. The file may come from anyone: all of it is checked before any of it is put in place."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from milcore.analysis.aggregates import summarise
from milcore.atomic import draft_in, write_atomically
from milcore.cases.review.exchange import import_reviews
from milcore.errors import MilcoreError, cause_and_cure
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
from milcore.home.exchange.redaction import identifier_columns, without_identifiers
from milcore.home.exchange.soundness import check_sound
from milcore.imaging import Source, limits, unpack
from milcore.imaging.archives import members, open_archive, read_member
from milcore.imaging.names import is_clutter
from milcore.pipelines.jobs import check_free
from milcore.study import Study, list_studies
from milcore.study.catalogue import LONGEST_NAME, as_name, is_shipped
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


@dataclass(frozen=True)
class Imported:
    study: Study
    notes: tuple[str, ...]
    """What came with it and was not taken."""


def preview_import(source: Source) -> Contents:
    """What the file holds, by its index alone."""
    return _read_index(source)[1]


def proposed_name(contents: Contents) -> str:
    """The sender's, unless it is that of a study that every milcore has."""
    name = as_name(contents.name) or "imported"
    taken = list_studies().get(name)
    return f"{name[: LONGEST_NAME - 5]}-copy" if taken and is_shipped(taken) else name


def import_study(source: Source, name: str | None = None) -> Imported:
    """Add it to the home folder, whole or not at all. Nothing that is there already is replaced."""
    index, contents = _read_index(source)
    folder = check_free(proposed_name(contents) if name is None else name)
    try:
        with draft_in(folder.parent) as draft:
            return _install(source, index, draft, folder)
    except OSError as error:
        raise MilcoreError(f"Could not import into {folder}: {cause_and_cure(error)}") from error


def _read_index(source: Source) -> tuple[Index, Contents]:
    try:
        with open_archive(source, limits.Budget()) as archive:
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
    except MilcoreError as error:
        raise MilcoreError(f"{source.name}: {error}") from None
    sizes = {name: member.file_size for name, member in found.items()}
    return index, Contents.of(index.name, sizes, documents, model_only=index.model_only)


def _parsed(data: bytes) -> Index:
    try:
        document = json.loads(data)
        if document["format"] > FORMAT:
            raise MilcoreError("It was exported by a newer milcore. Upgrade milcore to import it.")
        return Index.model_validate(document)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise MilcoreError(f"Its {INDEX} is damaged. {_AGAIN}") from None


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
    check_sound(study, encoder.received_weights(study, unpacked / ENCODER))
    if manifest.model_only:
        summarise(study)
    return study
