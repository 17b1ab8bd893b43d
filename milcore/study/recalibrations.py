"""Recalibrations kept in the home folder for new cases, each tied to the weights that it was fitted to."""

import hashlib
from dataclasses import dataclass
from datetime import date

import numpy as np

from milcore.errors import MilcoreError
from milcore.mil.methods import METHODS
from milcore.stats.multinomial import class_logits, class_risks
from milcore.stats.recalibration import KIND_TITLES, Kind, Recalibration
from milcore.study.folder import Study
from milcore.study.store import Entry, Listed, Store
from milcore.words import listing

RAW = "none"
"""Asks for raw risks, in place of a centre's name."""
REGISTER = "Register"
"""Stands for the centre in one that was fitted to the study's register."""
DEMO = "Simulated year"
"""And for one that was fitted to the simulated year. No case gets it unasked."""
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
    def key(self) -> str:
        return self.centre

    @property
    def is_sound(self) -> bool:
        return bool(self.methods) and all(fit.is_sound for fit in self.methods.values())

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

    def fingerprint(self, method: str) -> str | None:
        """Identify what it does to a method's risks. None if it leaves them raw."""
        if (fit := self.methods.get(method)) is None:
            return None
        numbers = np.array([self.averaged, *fit.intercepts, fit.slope, *fit.raw, *fit.mended], dtype="<f8")
        return hashlib.sha256(numbers.tobytes()).hexdigest()[:16]

    def apply(self, method: str, risks: np.ndarray) -> np.ndarray:
        """Map risks (..., classes). A method that it lacks stays raw."""
        fit = self.methods.get(method)
        return fit.apply_to_classes(risks) if fit else risks

    def recalibrate(
        self, method: str, risks: np.ndarray, by_fold: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute a new case's risks (classes,) and its folds' (fold models, classes), from the raw ones.

        The map is applied at the stage where it was fitted: before the fold models are averaged, or after.
        """
        folds = self.apply(method, by_fold)
        if self.averaged or method not in self.methods:
            return self.apply(method, risks), folds
        if method not in METHODS:  # The clinical models average their logits.
            return class_risks(class_logits(folds).mean(axis=0)), folds
        return METHODS[method].pooling.average(folds), folds


@dataclass(frozen=True)
class StudyRecalibrations(Listed[SavedRecalibration]):
    general: SavedRecalibration | None
    """The one for all centres, if its source is known. An external validation does not get it, since it was
    fitted at other hospitals."""

    @property
    def default(self) -> SavedRecalibration | None:
        """What a new case gets unasked: the register's, or else the `general` one."""
        return next((saved for saved in self.usable if saved.centre == REGISTER), self.general)


@dataclass(frozen=True)
class Choice:
    """The recalibration that a new case gets, and what its user must be told."""

    recalibration: SavedRecalibration | None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def _upgraded(entry: Entry, version: int, build: str) -> Entry:
    """Format 1 recorded neither the weights nor the source. Format 2 knew only two classes."""
    return entry | {"build": build, "source": None} if version == 1 else entry


RECALIBRATIONS = Store("recalibrations", SavedRecalibration, format=3, upgrade=_upgraded)
save_recalibration, forget_recalibration = RECALIBRATIONS.save, RECALIBRATIONS.forget


def recalibrations_of(study: Study) -> StudyRecalibrations:
    """List a study's recalibrations by centre, with the one for all centres first."""
    found = RECALIBRATIONS.listed(study)
    usable = {saved.centre: saved for saved in found.usable}
    general = usable.get("")
    general = general if general and general.source and not study.manifest.trained_on else None
    by_centre = tuple(usable[centre] for centre in sorted(usable))
    return StudyRecalibrations(by_centre, found.outdated, found.problems, general)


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
