"""Recalibrations kept in the home folder for new cases, each tied to the weights that it was fitted to."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel
from scipy.special import expit

from milcore import locations
from milcore.atomic import write_atomically
from milcore.errors import MilcoreError
from milcore.mil.methods import METHODS
from milcore.stats.recalibration import KIND_TITLES, Kind, Recalibration
from milcore.stats.sample import clipped_logit
from milcore.words import listing

if TYPE_CHECKING:
    from milcore.study import Study

FORMAT = 2
ALL_CENTRES = "All centres"
UNKNOWN_SOURCE = (
    "Its source is unknown: an earlier milcore saved it, and may have fitted it to other models than those "
    "that score new cases. Save it again to be sure."
)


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
        return self.centre or ALL_CENTRES

    @property
    def description(self) -> str:
        source = f" from {self.source}" if self.source else ""
        text = (
            f"{KIND_TITLES[self.kind]} recalibration for {self.centre or 'all centres'}, fitted to "
            f"{self.n:,} cases with {self.events:,} events{source}, and saved on {self.saved.isoformat()}."
        )
        return text if self.source else f"{text} {UNKNOWN_SOURCE}"

    def apply(self, method: str, risks: ArrayLike) -> np.ndarray:
        """The method's map, on risks or on a tuned threshold. A method that it lacks stays raw."""
        mend = self.methods.get(method)
        return mend.apply(risks) if mend else np.asarray(risks, dtype=float)

    def recalibrate(self, method: str, risk: float, by_fold: ArrayLike) -> tuple[float, np.ndarray]:
        """A new case's risk and its fold models' risks, from the raw ones.

        The map is applied at the stage where it was fitted: before the fold models are averaged, or after.
        """
        mended = self.apply(method, by_fold)
        if self.averaged or method not in self.methods:
            return float(self.apply(method, [risk])[0]), mended
        if method not in METHODS:  # The clinical models average their logits.
            return float(expit(clipped_logit(mended).mean())), mended
        return float(METHODS[method].pooling.average(mended)), mended


@dataclass(frozen=True)
class StudyRecalibrations:
    usable: tuple[SavedRecalibration, ...]
    """Fitted to the study's present weights, one for each centre. That for all centres comes first."""
    outdated: tuple[SavedRecalibration, ...]
    """Fitted to earlier builds of the study. They are listed, and never applied."""
    problems: tuple[str, ...]
    """A message for each file that cannot be read."""


class _File(BaseModel):
    format: Literal[2] = 2
    recalibrations: list[SavedRecalibration]


def recalibrations_of(study: "Study") -> StudyRecalibrations:
    """Never raises, so that a damaged file cannot hide a raw risk."""
    usable: dict[str, SavedRecalibration] = {}
    outdated, problems = [], []
    for study_id in _ids(study):
        try:
            stored = _read(study, study_id)
        except MilcoreError as error:
            problems.append(str(error))
            continue
        for each in stored:
            if each.build == study.manifest.build:
                usable.setdefault(each.centre, each)
            else:
                outdated.append(each)
    return StudyRecalibrations(tuple(usable[c] for c in sorted(usable)), tuple(outdated), tuple(problems))


def find_recalibration(study: "Study", name: str) -> SavedRecalibration:
    """By its centre's name in any case of letters, or "all" for the one saved for all centres."""
    found, wanted = recalibrations_of(study), name.strip().casefold()

    def named(candidates: Sequence[SavedRecalibration]) -> list[SavedRecalibration]:
        exact = [each for each in candidates if each.title == name]
        return exact or [
            e for e in candidates if wanted in (e.title.casefold(), e.centre.casefold() or "all")
        ]

    if matches := named(found.usable):
        return matches[0]
    if found.problems:
        raise MilcoreError(found.problems[0])
    cure = "Save one on the Calibration page, under Recalibration."
    if named(found.outdated):
        raise MilcoreError(
            f"The recalibration '{name}' was fitted to earlier weights of {study.name}. {cure}"
        )
    if found.usable:
        cure = f"It has {listing(each.title for each in found.usable)}."
    raise MilcoreError(f"{study.name} has no saved recalibration '{name}'. {cure}")


def save_recalibration(study: "Study", recalibration: SavedRecalibration) -> None:
    """It replaces an earlier one for the same centre and weights.

    An external validation shares its source study's weights, so both then have it.
    """
    study_id, place = _ids(study)[0], (recalibration.centre, recalibration.build)
    others = [each for each in _read(study, study_id) if (each.centre, each.build) != place]
    write_atomically(_path(study_id), dump_recalibrations([*others, recalibration]))


def forget_recalibration(study: "Study", recalibration: SavedRecalibration) -> None:
    place = (recalibration.centre, recalibration.build)
    for study_id in _ids(study):
        try:
            stored = _read(study, study_id)
        except MilcoreError:
            continue  # It was never listed from there.
        if len(kept := [each for each in stored if (each.centre, each.build) != place]) < len(stored):
            write_atomically(_path(study_id), dump_recalibrations(kept))


def dump_recalibrations(recalibrations: Sequence[SavedRecalibration]) -> bytes:
    return _File(recalibrations=list(recalibrations)).model_dump_json(indent=1).encode()


def load_recalibrations(data: bytes, place: str, *, build: str = "") -> list[SavedRecalibration]:
    """`place` names the file in messages. `build` is given to those of format 1, which recorded none."""
    try:
        document = json.loads(data)
        if document["format"] > FORMAT:
            raise MilcoreError(f"{place} was saved by a newer milcore. Upgrade milcore to use it.")
        if document["format"] == 1:
            upgraded = [each | {"build": build, "source": None} for each in document["recalibrations"]]
            document = {"recalibrations": upgraded}
        return _File.model_validate(document).recalibrations
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(place) from error


def _read(study: "Study", study_id: str) -> list[SavedRecalibration]:
    path, manifest = _path(study_id), study.manifest
    if not path.is_file():
        return []
    try:
        data = path.read_bytes()
    except OSError as error:
        raise _damaged(path) from error
    # Under format 1, a study's id named its weights too, and an external validation had its source's.
    build = manifest.trained_on if manifest.trained_on and study_id == manifest.id else study_id
    return load_recalibrations(data, str(path), build=build)


def _damaged(place: object) -> MilcoreError:
    return MilcoreError(
        f"The saved recalibrations in {place} are damaged. Restore the file, or delete it and save again."
    )


def _ids(study: "Study") -> list[str]:
    """Under which its recalibrations are filed. New ones go under the first."""
    return list(dict.fromkeys(filter(None, (study.manifest.trained_on, *study.manifest.ids))))


def _path(study_id: str) -> Path:
    # The id comes from a study's manifest, which may be someone else's: it must not steer the path.
    return locations.home() / "recalibrations" / f"{''.join(filter(str.isalnum, study_id))}.json"
