"""Triage of the selected cases: which thresholds apply, what they achieve, and saving them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cached_property
from typing import Literal

import numpy as np

from milcore.analysis.percent import format_threshold
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import folds_of
from milcore.analysis.selected import Selected
from milcore.analysis.series import NOT_RECORDED, Scored
from milcore.errors import MilcoreError
from milcore.mil.methods import validation_title
from milcore.stats.estimate import UndefinedError
from milcore.stats.shares import fewest_to_show
from milcore.stats.triage import ZONES, Achieved, Sorting, Targets, Thresholds, choose_thresholds, sort_cases
from milcore.study.recalibrations import RAW, SavedRecalibration, find_recalibration
from milcore.study.thresholds import SavedThresholds, thresholds_for, usual_recalibration

USUAL_TARGETS = Targets(sensitivity=0.95, specificity=0.9)
Basis = Literal["cross-fitted", "fixed", "recorded"]


@dataclass(frozen=True, eq=False)
class Triage:
    """A method's cases sorted into zones, as `milcore.thresholds` returns them."""

    series: Scored
    basis: Basis
    """Whether the thresholds were chosen on these cases, stood beforehand, or gave each row its zone."""
    thresholds: Thresholds | None
    """None where each case has the zone that was recorded for it."""
    targets: Targets | None
    sorting: Sorting
    label_names: tuple[str, str]
    prevalence: float | None = None
    """The user's own, at which the zones' shares and the predictive values are given."""
    recalibration: SavedRecalibration | None = None
    saved: SavedThresholds | None = None
    """Set if these are the thresholds that are saved."""
    cautions: tuple[str, ...] = ()

    @cached_property
    def achieved(self) -> Achieved:
        return self.sorting.achieved(self.prevalence)

    @cached_property
    def by_centre(self) -> Mapping[str, Achieved]:
        """The same thresholds in each centre, at its own prevalence. Empty if there is only one."""
        centres = self.series.rows["center"].replace("", NOT_RECORDED).to_numpy()
        names = list(self.series.samples_by("center"))
        return {name: self.sorting.part(centres == name).achieved() for name in names if len(names) > 1}

    @property
    def warnings(self) -> list[str]:
        return [*self.cautions, *self._too_few()]

    def _too_few(self) -> list[str]:
        if self.targets is None:
            return []
        rows, found = self.series.rows, []
        for label, measure in ((1, "sensitivity"), (0, "specificity")):
            target, patients = (
                getattr(self.targets, measure),
                rows["patient"][rows["label"] == label].nunique(),
            )
            if target and patients < (needed := fewest_to_show(target)):
                takes = f"It takes at least {needed:,}" if target < 1 else "No number would"
                found.append(
                    f"This cohort is too small to support {100 * target:g}% {measure}: it has {patients:,} "
                    f"“{self.label_names[label]}” patients. {takes}, even with no mistake among them. Lower "
                    "the target, or gather more cases."
                )
        return found

    def document(self) -> dict[str, object]:
        """Give its numbers for JSON."""
        thresholds, targets = self.thresholds or Thresholds(), self.targets or Targets()
        whole = self.achieved.document()
        whole["rule_out"] |= {"threshold": thresholds.rule_out, "target": targets.sensitivity}
        whole["rule_in"] |= {"threshold": thresholds.rule_in, "target": targets.specificity}
        whole |= {"view": self.series.outcome.positive} if self.series.outcome.has_many else {}
        return whole | {
            "method": self.series.method,
            "validation": self.series.validation,
            "basis": self.basis,
            "prevalence": self.prevalence,
            "recalibration": self.recalibration and self.recalibration.description,
            "saved": self.saved is not None,
            "centres": {name: achieved.document() for name, achieved in self.by_centre.items()},
            "warnings": self.warnings,
        }


def asked_for(selected: Selected) -> dict[str, float | None]:
    """Give the selection's fields of `Targets`, unchecked. Empty if it sets none."""
    asked = {name: getattr(selected.selection, name) for name in asdict(USUAL_TARGETS)}
    return asked if any(value is not None for value in asked.values()) else {}


def triage_of(selected: Selected) -> Triage:
    """Triage the lead method's cases: as the selection asks, or else as recorded, as saved or as is usual."""
    dataset, chosen, asked = selected.dataset, selected.selection, asked_for(selected)
    if chosen.prevalence is not None and not 0 < chosen.prevalence < 1:
        raise MilcoreError(f"The prevalence is {chosen.prevalence:g}. Give a fraction, such as 0.05 for 5%.")
    series, names = selected.first_raw, dataset.label_names
    if not asked and (as_recorded := recorded(selected)):
        return replace(as_recorded, prevalence=chosen.prevalence)
    recalibration = recalibration_of(selected)
    if recalibration:
        risks = recalibration.apply(series.method, series.outcome.risks(series.rows))
        series = replace(series, rows=series.outcome.with_risks(series.rows, risks), is_recalibrated=True)
    saved = saved_for(selected)
    targets = Targets(**asked) if asked else saved.targets if saved else USUAL_TARGETS
    labels, risks, patients = (series.rows[name].to_numpy() for name in ("label", "probability", "patient"))
    cautions = []
    if saved and not asked and not _were_chosen_on(saved, dataset, series):
        thresholds, folds = saved.thresholds, None
        if targets.are_chosen and dataset.study and dataset.study.manifest.id == saved.chosen_on:
            cautions.append("The thresholds were chosen on some of these patients, which flatters them.")
    else:
        thresholds = choose_thresholds(labels, risks, targets)
        folds = folds_of(series) if targets.are_chosen else None
        if saved and dataset.study and dataset.study.manifest.id != saved.chosen_on:
            cautions.append("These thresholds are new, so this is no test of the saved ones.")
        saved = saved if saved and (saved.targets, saved.thresholds) == (targets, thresholds) else None
    cautions += _doubts(thresholds, targets)
    if dataset.study and not dataset.study.has_own_view:
        own = dataset.study.viewing(()).manifest.label_names[1]
        cautions.append(
            f"A new case gets the risk of “{own}”, so thresholds for “{names[1]}” give it no zone. Saved, "
            "they serve the cohort's cases, the report and an external validation under this view."
        )
    refit = None if folds is None else (targets, folds)
    sorting = sort_cases(labels, risks, patients, thresholds, refit=refit)
    basis: Basis = "fixed" if folds is None else "cross-fitted"
    return Triage(
        series, basis, thresholds, targets, sorting, names, chosen.prevalence, recalibration, saved,
        tuple(cautions),
    )  # fmt: skip


def recalibration_of(selected: Selected) -> SavedRecalibration | None:
    """Find the saved recalibration that the risks go through before they meet the thresholds."""
    study, asked, method = selected.dataset.study, selected.selection.scale, selected.first_raw.method
    if study is None or asked == RAW:
        return None
    found = find_recalibration(study, asked) if asked else usual_recalibration(study, method)
    return found if found and method in found.methods else None


def saved_for(selected: Selected) -> SavedThresholds | None:
    study = selected.dataset.study
    return thresholds_for(study, selected.first.method, recalibration_of(selected)) if study else None


def recorded(selected: Selected) -> Triage | None:
    return selected.cached(_as_recorded, selected.dataset, selected.first_raw)


def has_thresholds(selected: Selected) -> bool:
    """Whether the user has settled on any, as opposed to being offered the usual ones."""
    return bool(asked_for(selected) or recorded(selected) or saved_for(selected))


def for_saving(selected: Selected, triage: Triage) -> SavedThresholds:
    """Lock the thresholds for new cases, or say why they would not suit them."""
    study, series = selected.dataset.study, triage.series
    if study is None or series.method not in study.all_methods:
        raise UndefinedError(
            "Thresholds are saved with a study's model. Choose a study and one of its methods."
        )
    if series.validation != (stored := study.manifest.validations[0]):
        raise UndefinedError(
            f"These risks come from “{validation_title(series.validation)}”, whose models score no new case. "
            f"To save thresholds, show “{validation_title(stored)}”."
        )
    if selected.restriction:
        raise UndefinedError(
            "Saved thresholds serve every new case. Clear the centres, folds and subgroup to save them."
        )
    if triage.targets is None or triage.thresholds is None or not triage.thresholds.given:
        raise UndefinedError("There is no threshold to save. Ask for another target.")
    return SavedThresholds(
        method=series.method,
        label_names=triage.label_names,
        recalibration=triage.recalibration.fingerprint(series.method) if triage.recalibration else None,
        build=study.manifest.build,
        thresholds=triage.thresholds,
        targets=triage.targets,
        n=series.sample.n,
        events=series.sample.events,
        source=f"{study.name} ({validation_title(series.validation).lower()})",
        chosen_on=study.manifest.id,
        saved=date.today(),
    )


def _were_chosen_on(saved: SavedThresholds, dataset: PredictionSet, series: Scored) -> bool:
    study = dataset.study
    own = study and (study.manifest.id, study.manifest.validations[0], series.sample.n)
    return own == (saved.chosen_on, series.validation, saved.n)


def _as_recorded(dataset: PredictionSet, series: Scored) -> Triage | None:
    """Judge the zones that came with the rows, if any did. A column `zone` may also mean something else."""
    rows = series.rows
    if dataset.register:
        entries = dataset.register.known
        entries = entries[entries["method"] == series.method].drop_duplicates("id")
        rows = rows.assign(zone=rows["id"].map(entries.set_index("id")["zone"]))
    zones = rows["zone"].fillna("") if "zone" in rows else None
    if zones is None or not ({*zones} - {""}) or not {*zones} <= {"", *ZONES}:
        return None
    kept, zones = series.where(zones != ""), zones[zones != ""].to_numpy()
    labels, patients = kept.rows["label"].to_numpy(), np.unique(kept.rows["patient"], return_inverse=True)[1]
    sorting = Sorting(labels == 1, patients, zones)
    lacking = len(rows) - len(zones)
    cautions = (f"Left out, with no zone recorded: {lacking:,} of {len(rows):,} cases.",) if lacking else ()
    return Triage(kept, "recorded", None, None, sorting, dataset.label_names, cautions=cautions)


def _doubts(thresholds: Thresholds, targets: Targets) -> list[str]:
    if targets.specificity and thresholds.rule_in is None:
        return ["No threshold keeps that specificity, so no case is ruled in. Lower the target."]
    if not thresholds.cross:
        return []
    low, high = map(format_threshold, sorted(thresholds.given))
    return [
        f"The thresholds cross: any one from {low} to {high} would do for both. The cases between them meet "
        "both rules and are referred, which is safer than was asked. Raise a target, or keep one threshold."
    ]
