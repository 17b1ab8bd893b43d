"""Thresholds for triage, locked for one build of a model, one method and one recalibration."""

from dataclasses import dataclass
from datetime import date

from milcore.mil.methods import method_title
from milcore.stats.triage import Targets, Thresholds
from milcore.study.folder import Study
from milcore.study.recalibrations import SavedRecalibration
from milcore.study.store import Store


@dataclass(frozen=True)
class SavedThresholds:
    method: str
    label_names: tuple[str, str]
    """The question whose risk they divide: negative, positive."""
    recalibration: str | None
    """The fingerprint of the map that the risks go through first. None for raw risks."""
    build: str
    thresholds: Thresholds
    targets: Targets
    n: int
    events: int
    source: str
    """The cases that they were chosen on, in words."""
    chosen_on: str
    """The id of those cases' study."""
    saved: date

    @property
    def key(self) -> tuple[str, tuple[str, str], str | None]:
        return self.method, self.label_names, self.recalibration

    @property
    def title(self) -> str:
        return method_title(self.method) + (", recalibrated" if self.recalibration else "")

    @property
    def is_sound(self) -> bool:
        given = self.thresholds.given
        return bool(given) and all(0 <= threshold <= 1 for threshold in given)


THRESHOLDS = Store("thresholds", SavedThresholds, format=1)


def thresholds_for(
    study: Study,
    method: str,
    recalibration: SavedRecalibration | None = None,
    label_names: tuple[str, str] | None = None,
) -> SavedThresholds | None:
    """Find those for a method's risks as `recalibration` leaves them. The outcome defaults to the study's."""
    fingerprint = recalibration.fingerprint(method) if recalibration else None
    key = method, label_names or study.manifest.label_names, fingerprint
    return next((saved for saved in THRESHOLDS.listed(study).usable if saved.key == key), None)
