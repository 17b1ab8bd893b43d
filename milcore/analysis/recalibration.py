"""Recalibration: judged fairly on cross-fitted risks, and fitted for the models that score new cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from milcore.analysis.evaluation import Evaluation, evaluate_series, mean_over_cases
from milcore.analysis.measures import cells
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import Scored, narrow
from milcore.analysis.tables import footnotes
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.mil.methods import validation_title
from milcore.outcome import MOST_CLASSES, Outcome
from milcore.stats.estimate import UndefinedError
from milcore.stats.multinomial import class_logits, cross_entropy
from milcore.stats.recalibration import KIND_TITLES, Kind, fit_to_classes, kinds_for, patient_folds
from milcore.study import Study
from milcore.study.recalibrations import SavedRecalibration
from milcore.words import listing

RELIABLE_EVENTS = 100
JUDGED_BY = ("slope", "intercept_in_the_large", "oe_ratio", "brier", "log_loss")
CROSS_FITTING_NOTE = (
    "Each case is recalibrated by a fit to other patients only. The result is still slightly optimistic "
    "where the models that scored those patients were trained on this one."
)


def cross_fitted(series: Scored, kind: Kind) -> Scored:
    """Recalibrate each fold's risks by a fit to the other folds. A mere score stays as it is."""
    if not series.is_risk:
        return series
    folds = folds_of(series)
    if len(np.unique(folds)) < 2:
        raise UndefinedError("Recalibration cannot be cross-fitted on one patient.")
    outcome, thresholds = series.outcome, series.thresholds.copy()
    classes, raw = outcome.codes(series.rows), outcome.risks(series.rows)
    scarce = [name for code, name in enumerate(outcome.classes) if len(set(folds[classes == code])) < 2]
    if scarce and outcome.has_many and kind != "temperature":
        raise UndefinedError(
            f"This kind needs cases of every class, in two folds or more, and there are too few of "
            f"{listing(scarce, limit=MOST_CLASSES)}. Temperature does not."
        )
    risks = np.empty_like(raw)
    for fold in np.unique(folds):
        held_out = folds == fold
        try:
            fit = fit_to_classes(classes[~held_out], raw[~held_out], kind)
        except UndefinedError as error:
            raise UndefinedError(f"Recalibration fails once a fold is held out. {error}") from error
        risks[held_out] = fit.apply_to_classes(raw[held_out])
        thresholds[held_out] = fit.move(thresholds[held_out], raw[held_out], outcome.is_positive)
    rows = outcome.with_risks(series.rows, risks)
    # Thresholds tuned fold by fold belong to the raw scale, and move with it. A fixed one stays.
    rows = rows.assign(threshold=thresholds) if np.ptp(series.thresholds) else rows
    return replace(series, rows=rows, is_recalibrated=True)


def folds_of(series: Scored) -> np.ndarray:
    """The table's own folds if they keep patients whole; otherwise seeded groups of patients."""
    rows = series.rows
    whole = len(rows.drop_duplicates(["patient", "fold"])) == series.sample.patient_count
    if whole and rows["fold"].nunique() > 1:
        return pd.factorize(rows["fold"])[0]
    return patient_folds(series.sample, series.codes)


@dataclass(frozen=True, eq=False)
class Judgement:
    """One method's raw risks beside their cross-fitted recalibration of each kind."""

    recalibrated: Mapping[Kind, Scored]
    """A kind that cannot be fitted is absent, and `failures` says why."""
    evaluations: Mapping[str, Evaluation]
    """The measures `JUDGED_BY`, under "Raw" and each kind's title."""
    failures: Mapping[Kind, str]
    has_classes: bool = False
    """Whether there are more than two."""

    @property
    def table(self) -> pd.DataFrame:
        return judged_table(self.evaluations, self.has_classes)

    @property
    def notes(self) -> list[str]:
        caveats = footnotes(list(self.evaluations.values()), list(self.evaluations))
        return [*caveats, *self.failures.values(), CROSS_FITTING_NOTE]

    def advises(self, kind: Kind) -> bool:
        return kind in self.recalibrated and not self.warning(kind)

    def warning(self, kind: Kind) -> str:
        """Say why this `kind` cannot be fitted, or that it raises the log loss. Empty if neither."""
        if kind in self.failures:
            return self.failures[kind]
        # Rounded as they are shown, so that a warning never rests on a gap that cannot be seen.
        losses = {
            title: round(result.metrics["log_loss"].estimate or 0, 3)
            for title, result in self.evaluations.items()
        }
        before = losses["Raw"]
        if (after := losses.get(KIND_TITLES[kind], before)) <= before:
            return ""
        helps = losses.get(KIND_TITLES["intercept"], before) < before
        advice = (
            "Try the intercept update, which needs fewer cases and helps here."
            if helps
            else "Keep the raw risks."
        )
        return (
            "This recalibration makes the risks worse on held-out cases: the log loss"
            f"{' over all classes' * self.has_classes} rises from {before:.3f} to {after:.3f}. {advice}"
        )


def judge_recalibration(raw: Scored) -> Judgement:
    recalibrated, failures = {}, {}
    for kind, title in kinds_for(len(raw.outcome.classes)).items():
        try:
            recalibrated[kind] = cross_fitted(raw, kind)
        except UndefinedError as error:
            failures[kind] = f"{title}: {error}"
    candidates = {"Raw": raw} | {KIND_TITLES[kind]: series for kind, series in recalibrated.items()}
    evaluations = {title: judged(series) for title, series in candidates.items()}
    return Judgement(recalibrated, evaluations, failures, raw.outcome.has_many)


def judged(series: Scored) -> Evaluation:
    """Measure `JUDGED_BY`. One fit serves every view of many classes, so their log loss is over all."""
    result = evaluate_series(series, measures=JUDGED_BY, intervals="formula")
    if not series.outcome.has_many:
        return result
    losses = cross_entropy(class_logits(series.class_risks), series.codes)
    return replace(result, metrics=result.metrics | {"log_loss": mean_over_cases(series, losses)})


def judged_table(evaluations: Mapping[str, Evaluation], has_classes: bool) -> pd.DataFrame:
    table = pd.DataFrame({"Risks": title, **cells(result.metrics)} for title, result in evaluations.items())
    return table.rename(columns={"Log loss": "Log loss over all classes"}) if has_classes else table


def _cases_for_saving(
    dataset: PredictionSet, study: Study, centres: Sequence[str], validation: str | None
) -> list[Scored]:
    """The raw risks, by method, that a recalibration of `study` for new cases may be fitted to.

    Other models have other faults: one that never saw a centre is biased there, and those that trained on
    it are not. So risks from any but the study's stored models are refused, with the reason.
    """
    stored = study.manifest.validations[0]
    everything = [kept for series in dataset.series if (kept := narrow(series, centres=centres))]
    validation = (stored if dataset.study else everything[0].validation) if validation is None else validation
    if validation not in (stored, "external", ""):
        raise UndefinedError(
            f"These risks come from “{validation_title(validation)}”, whose models score no new case. A fit "
            f"to them would give wrong risks. To save one, show “{validation_title(stored)}”."
        )
    if validation == "loco" and centres:
        raise UndefinedError(
            "These risks come from the one model that never saw this centre. New cases are also scored by "
            "models that did, so only a recalibration for all centres can be saved."
        )
    series = [one for one in everything if one.validation == validation and one.method in study.all_methods]
    if not series:
        raise UndefinedError(
            f"To recalibrate {study.name} for your own centre, upload its predictions for your cases, with "
            "the study's method names in a 'method' column."
        )
    own, given = study.manifest.outcome, series[0].outcome
    if (own.has_many or given.has_many) and set(own.classes) != set(given.classes):
        raise UndefinedError(
            f"To recalibrate {study.name}, give a risk for each of its own classes: "
            f"{listing(own.classes, limit=MOST_CLASSES)}."
        )
    return series


def rarest_class(outcome: Outcome, cases: pd.DataFrame) -> tuple[str, int]:
    """Name it, and count its cases."""
    counts = np.bincount(outcome.codes(cases), minlength=len(outcome.classes))
    return outcome.classes[counts.argmin()], int(counts.min())


def events_for_new_cases(study: Study, cases: pd.DataFrame) -> int:
    """Count them under the study's own view: a saved fit serves every view, and is described by that one."""
    outcome = study.viewing(()).manifest.outcome
    return int(outcome.is_positive[outcome.codes(cases)].sum())


def usual_kind(outcome: Outcome, cases: pd.DataFrame) -> Kind:
    return "logistic" if rarest_class(outcome, cases)[1] >= RELIABLE_EVENTS else "intercept"


def fit_for_saving(
    dataset: PredictionSet,
    study: Study,
    kind: Kind,
    *,
    name: str | None = None,
    centres: Sequence[str] = (),
    validation: str | None = None,
) -> SavedRecalibration:
    """Fit one map for each of the study's methods, to all of the selected cases.

    `name` is the centre or hospital that it is for; by default the chosen `centres`, or else all.
    """
    series = _cases_for_saving(dataset, study, centres, validation)
    sample, validation = series[0].sample, series[0].validation
    averaged = validation in ("external", "")
    centre = (", ".join(centres) if name is None else name).strip()
    if not centre and (averaged or dataset.study is None):
        raise UndefinedError("Name the hospital or centre that these cases come from.")
    outcome, events, methods = study.manifest.outcome, events_for_new_cases(study, series[0].rows), {}
    if min(events, sample.n - events) < FEWEST_EVENTS:
        raise UndefinedError(
            f"A recalibration needs at least {FEWEST_EVENTS} cases of each outcome; "
            f"these have {events} and {sample.n - events}. Select more cases."
        )
    rarest, count = rarest_class(outcome, series[0].rows)
    if count < FEWEST_EVENTS and kind != "temperature":
        raise UndefinedError(
            f"This kind needs at least {FEWEST_EVENTS} cases of each class, and '{rarest}' has {count}. "
            "Select more cases, or choose Temperature."
        )
    for one in series:
        try:
            methods[one.method] = fit_to_classes(outcome.codes(one.rows), outcome.risks(one.rows), kind)
        except UndefinedError as error:
            raise UndefinedError(f"{one.title}: {error} It cannot be saved.") from error
    source = (
        f"{dataset.name} ({validation_title(validation).lower()})" if dataset.study else "an uploaded table"
    )
    return SavedRecalibration(
        centre, kind, sample.n, events, date.today(), methods, study.manifest.build, source, averaged
    )
