"""Putting a received study in place, with what came along, and replacing nothing."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from milcore import locations
from milcore.atomic import draft_in, make_folder, write_atomically
from milcore.cases.outlining import picture_set
from milcore.cases.review.exchange import import_reviews
from milcore.cases.review.outlines import add_outlines, read_outlines
from milcore.errors import MilcoreError, explained
from milcore.home import exchange, redacting
from milcore.home.exchange import AGAIN, AUTHORS, ENCODER, OUTLINES, REVIEWS, Contents, Index
from milcore.home.verifying import verified
from milcore.imaging import Source, unpack
from milcore.pipelines.jobs.job import check_free
from milcore.study import Study, layout, list_studies
from milcore.study.authors import AuthorsForm, form_ids, read_form, save_answers
from milcore.study.catalogue import LONGEST_NAME, as_name, is_shipped
from milcore.study.recalibrations import RECALIBRATIONS, REGISTER, SavedRecalibration
from milcore.study.store import Store, T
from milcore.study.thresholds import THRESHOLDS
from milcore.tables.identifiers import dropped_note
from milcore.words import counted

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
        study = verified(index, unpacked)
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
    document = redacting.naming_weights(json.loads(manifest.read_bytes()), str(place))
    manifest.write_text(json.dumps(document, indent=2), encoding="utf-8")


def _drop_identifiers(study: Study) -> list[str]:
    """Remove those that an earlier milcore exported, and say so."""
    if not (names := redacting.identifier_columns(study)):
        return []
    for name, data in redacting.without_identifiers(study).items():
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
