"""Recalibrations kept in the home folder for new cases, each tied to the weights that it was fitted to."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, model_validator
from scipy.special import expit

from milcore import locations
from milcore.atomic import write_atomically
from milcore.errors import MilcoreError, unless_damaged
from milcore.mil.methods import METHODS
from milcore.stats.recalibration import KIND_TITLES, Kind, Recalibration
from milcore.stats.sample import clipped_logit
from milcore.study.folder import Study
from milcore.words import listing

FORMAT = 2
RAW = "none"
"""Asks for raw risks, in place of a centre's name."""
UNKNOWN_SOURCE = (
    "Its source is unknown: an earlier milcore saved it, and may have fitted it to other models than those "
    "that score new cases. Save it again to be sure."
)
_DAMAGED = "The saved recalibrations in {} are damaged. Restore the file, or delete it and save again."


@dataclass(frozen=True)
class SavedRecalibration:
    centre: str
    """Whose cases it was fitted to and is meant for. Empty for all centres."""
    kind: Kind
    n: int
    events: int
    saved: date
    methods: dict[str, Recalibration]
    build: str
    """The weights whose risks it was fitted to, as `Manifest.build` names them."""
    source: str | None
    """Those risks, in words. None if a milcore that did not record it saved this."""
    averaged: bool = False
    """Whether they were the fold models' average, as in an external validation, or single models' risks."""

    @property
    def title(self) -> str:
        return self.centre or "All centres"

    @property
    def place(self) -> str:
        """The title, within a sentence."""
        return self.centre or "all centres"

    @property
    def description(self) -> str:
        source = f" from {self.source}" if self.source else ""
        text = f"{self._opening}{source}, and saved on {self.saved.isoformat()}."
        return text if self.source else f"{text} {UNKNOWN_SOURCE}"

    @property
    def _opening(self) -> str:
        return (
            f"{KIND_TITLES[self.kind]} recalibration for {self.place}, fitted to {self.n:,} cases with "
            f"{self.events:,} events"
        )

    def is_described_by(self, text: str) -> bool:
        """Saved cases name their recalibration by its description, which opens alike in every release."""
        return text.startswith(self._opening) and f"saved on {self.saved.isoformat()}" in text

    def apply(self, method: str, risks: ArrayLike) -> np.ndarray:
        """Map risks or a tuned threshold. A method that it lacks stays raw."""
        fit = self.methods.get(method)
        return fit.apply(risks) if fit else np.asarray(risks, dtype=float)

    def recalibrate(self, method: str, risk: float, by_fold: ArrayLike) -> tuple[float, np.ndarray]:
        """Compute a new case's risk and its fold models' risks, from the raw ones.

        The map is applied at the stage where it was fitted: before the fold models are averaged, or after.
        """
        folds = self.apply(method, by_fold)
        if self.averaged or method not in self.methods:
            return float(self.apply(method, [risk])[0]), folds
        if method not in METHODS:  # The clinical models average their logits.
            return float(expit(clipped_logit(folds).mean())), folds
        return float(METHODS[method].pooling.average(folds)), folds


@dataclass(frozen=True)
class StudyRecalibrations:
    usable: tuple[SavedRecalibration, ...]
    """Fitted to the study's present weights, one for each centre. That for all centres comes first."""
    outdated: tuple[SavedRecalibration, ...]
    """Fitted to earlier builds of the study. They are listed, and never applied."""
    problems: tuple[str, ...]
    """A message for each file that cannot be read."""
    default: SavedRecalibration | None
    """What a new case gets unasked: the one for all centres, if its source is known. An external validation
    has none, since that one was fitted at other hospitals."""


@dataclass(frozen=True)
class Choice:
    """The recalibration that a new case gets, and what its user must be told."""

    recalibration: SavedRecalibration | None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class _File(BaseModel):
    format: Literal[2] = 2
    recalibrations: list[SavedRecalibration]

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for saved in self.recalibrations:
            if not (saved.methods and all(fit.is_sound for fit in saved.methods.values())):
                raise ValueError("a map is empty, or does not give risks in their order")
        return self


def recalibrations_of(study: Study) -> StudyRecalibrations:
    """List a study's recalibrations. It never raises, so that a damaged file cannot hide a raw risk."""
    usable: dict[str, SavedRecalibration] = {}
    outdated, problems = [], []
    for study_id in _ids(study):
        try:
            stored = _read(study, study_id)
        except MilcoreError as error:
            problems.append(str(error))
            continue
        for saved in stored:
            if saved.build == study.manifest.build:
                usable.setdefault(saved.centre, saved)
            else:
                outdated.append(saved)
    general = usable.get("")
    default = general if general and general.source and not study.manifest.trained_on else None
    by_centre = tuple(usable[centre] for centre in sorted(usable))
    return StudyRecalibrations(by_centre, tuple(outdated), tuple(problems), default)


def choose_recalibration(study: Study, asked: str | None, saved_with: str | None = None) -> Choice:
    """Decide what a new case gets: the one asked for, else the one that it was saved with, else the default.

    `asked` is a name for `find_recalibration`, or `RAW`. `saved_with` is a description, or `RAW`.
    """
    if asked == RAW:
        return Choice(None)
    found = recalibrations_of(study)
    chosen, warnings = found.default, found.problems
    if asked:
        chosen = find_recalibration(study, asked)
    elif saved_with:
        chosen = next((saved for saved in found.usable if saved.is_described_by(saved_with)), None)
        if not chosen and saved_with != RAW:
            warnings += (f"The case was saved with one that is not here. {saved_with}",)
    if chosen:
        return Choice(chosen, warnings)
    notes: tuple[str, ...] = ()
    if found.usable:
        titles = listing(saved.title for saved in found.usable)
        notes = (f"The risks are raw. A saved recalibration applies to this case only if chosen: {titles}.",)
    elif found.outdated:
        notes = ("A saved recalibration is not applied: it was fitted to earlier weights of this study.",)
    return Choice(None, tuple(f"The risks are not recalibrated. {warning}" for warning in warnings), notes)


def find_recalibration(study: Study, name: str) -> SavedRecalibration:
    """Find one by its centre's name in any case of letters, or by "all" for the one for all centres."""
    found, wanted = recalibrations_of(study), name.strip().casefold()

    def is_named(saved: SavedRecalibration) -> bool:
        return wanted in (saved.title.casefold(), saved.centre.casefold() or "all")

    if matches := list(filter(is_named, found.usable)):
        return max(matches, key=lambda saved: saved.title == name)
    if found.problems:
        raise MilcoreError(found.problems[0])
    hint = "Save one on the Calibration page, under Recalibration."
    if any(map(is_named, found.outdated)):
        raise MilcoreError(
            f"The recalibration '{name}' was fitted to earlier weights of {study.name}. {hint}"
        )
    if found.usable:
        hint = f"It has {listing(saved.title for saved in found.usable)}."
    raise MilcoreError(f"{study.name} has no saved recalibration '{name}'. {hint}")


def save_recalibration(study: Study, recalibration: SavedRecalibration) -> None:
    """Replace the one that the study lists for the same centre and weights, or else add this.

    An external validation shares its source study's weights, so a new one is filed where both find it.
    """
    place = (recalibration.centre, recalibration.build)
    files = {study_id: _read(study, study_id) for study_id in _ids(study)}
    holders = (key for key, stored in files.items() if place in [(old.centre, old.build) for old in stored])
    study_id = next(holders, study.manifest.trained_on or study.manifest.id)
    others = [saved for saved in files[study_id] if (saved.centre, saved.build) != place]
    write_atomically(_path(study_id), dump_recalibrations([*others, recalibration]))


def forget_recalibration(study: Study, recalibration: SavedRecalibration) -> None:
    for study_id in _ids(study):
        try:
            stored = _read(study, study_id)
        except MilcoreError:
            continue  # It was never listed from there.
        if recalibration in stored:
            stored.remove(recalibration)
            write_atomically(_path(study_id), dump_recalibrations(stored))


def dump_recalibrations(recalibrations: Sequence[SavedRecalibration]) -> bytes:
    return _File(recalibrations=list(recalibrations)).model_dump_json(indent=1).encode()


def load_recalibrations(data: bytes, place: str, *, build: str = "") -> list[SavedRecalibration]:
    """`place` names the file in messages. `build` is given to those of format 1, which recorded none."""
    with unless_damaged(_DAMAGED.format(place)):
        document = json.loads(data)
        if document["format"] > FORMAT:
            raise MilcoreError(f"{place} was saved by a newer milcore. Upgrade milcore to use it.")
        if document["format"] == 1:
            upgraded = [saved | {"build": build, "source": None} for saved in document["recalibrations"]]
            document = {"recalibrations": upgraded}
        return _File.model_validate(document).recalibrations


def _read(study: Study, study_id: str) -> list[SavedRecalibration]:
    path, manifest = _path(study_id), study.manifest
    if not path.is_file():
        return []
    with unless_damaged(_DAMAGED.format(path)):
        data = path.read_bytes()
    # Under format 1, a study's id named its weights too, and an external validation had its source's.
    build = manifest.trained_on if manifest.trained_on and study_id == manifest.id else study_id
    return load_recalibrations(data, str(path), build=build)


def _ids(study: Study) -> list[str]:
    """List the ids that they are filed under. An external validation's own come before its source's."""
    return list(dict.fromkeys(filter(None, (*study.manifest.ids, study.manifest.trained_on))))


def _path(study_id: str) -> Path:
    # The id comes from a study's manifest, which may be someone else's: it must not steer the path.
    return locations.home() / "recalibrations" / f"{''.join(filter(str.isalnum, study_id))}.json"
