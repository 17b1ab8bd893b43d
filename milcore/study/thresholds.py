"""Thresholds for triage, locked for one build of a model, one method and one recalibration."""

from dataclasses import dataclass
from datetime import date

from milcore.mil.methods import method_title
from milcore.outcome import with_neither
from milcore.stats.triage import Targets, Thresholds
from milcore.study.folder import Study
from milcore.study.recalibrations import SavedRecalibration, recalibrations_of
from milcore.study.store import Store
from milcore.words import in_words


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
        return self.method, with_neither(self.label_names), self.recalibration

    @property
    def positive(self) -> str:
        return with_neither(self.label_names)[1]

    @property
    def title(self) -> str:
        return method_title(self.method) + (", recalibrated" if self.recalibration else "")

    @property
    def description(self) -> str:
        asked = {"sensitivity": self.targets.sensitivity, "specificity": self.targets.specificity}
        kept = in_words([f"{100 * target:g}% {name}" for name, target in asked.items() if target])
        how = f"Chosen for {kept} on" if kept else "Given as risks, and tried on"
        cases = f"{self.n:,} cases with {self.events:,} events from {self.source}"
        return f"{how} {cases}, and saved on {self.saved}."

    @property
    def is_sound(self) -> bool:
        given = self.thresholds.given
        return bool(given) and all(0 <= threshold <= 1 for threshold in given)


THRESHOLDS = Store("thresholds", SavedThresholds, format=1)


def thresholds_for(
    study: Study, method: str, recalibration: SavedRecalibration | None = None
) -> SavedThresholds | None:
    """Find those for a method's risks under the study's view, as `recalibration` leaves them."""
    fingerprint = recalibration.fingerprint(method) if recalibration else None
    key = method, with_neither(study.manifest.label_names), fingerprint
    return next((saved for saved in THRESHOLDS.listed(study).usable if saved.key == key), None)


def usual_recalibration(study: Study, method: str) -> SavedRecalibration | None:
    """Choose the risks on which a cohort is triaged: those that have thresholds, or else a new case's.

    The register's comes last: it is for later cases, and must not change the cohort's results.
    """
    found = recalibrations_of(study)
    candidates = found.general, None, *(saved for saved in found.usable if not saved.centre), found.default
    return next((saved for saved in candidates if thresholds_for(study, method, saved)), found.default)


def cohort_thresholds(study: Study, method: str) -> Thresholds | None:
    """Give the saved thresholds on the scale of a cohort's risks, which are raw.

    A recalibration of more than two classes reorders a view's risks, so its thresholds have no raw equal.
    """
    recalibration = None if study.manifest.outcome.has_many else usual_recalibration(study, method)
    if (saved := thresholds_for(study, method, recalibration)) is None:
        return None
    fit = recalibration.methods.get(method) if recalibration else None
    return saved.thresholds.mapped(fit.undo) if fit else saved.thresholds


def why_unapplied(study: Study, method: str) -> str:
    """Explain a risk that has no zone, if the method's thresholds were saved at all."""
    found = THRESHOLDS.listed(study)
    if found.problems:
        return f"No zone is shown. {found.problems[0]}"
    for entries, other in (
        (found.usable, "under another recalibration"),
        (found.outdated, "of earlier weights"),
    ):
        if any(saved.key[:2] == (method, with_neither(study.manifest.label_names)) for saved in entries):
            return f"No zone is shown: the saved thresholds are for risks {other}. Save some for these too."
    if views := [saved.positive for saved in found.usable if saved.method == method]:
        return f"No zone is shown: the saved thresholds are for the risk of “{views[0]}”."
    return ""
