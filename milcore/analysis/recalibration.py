"""Recalibration: judged fairly on cross-fitted risks, and fitted for the models that score new cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from milcore.analysis.evaluation import Evaluation, evaluate_series
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selection import narrow
from milcore.analysis.series import Series, split_series
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.mil.methods import validation_title
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import Measurer
from milcore.stats.recalibration import KIND_TITLES, Kind, fit_recalibration, patient_folds  # noqa: F401
from milcore.study.recalibrations import SavedRecalibration

if TYPE_CHECKING:
    from milcore.study import Study

RELIABLE_EVENTS = 100
JUDGED_BY = ("slope", "intercept_in_the_large", "oe_ratio", "brier", "log_loss")
CROSS_FITTING_NOTE = (
    "Each case is recalibrated by a fit to other patients only. The result is still slightly optimistic "
    "where the models that scored those patients were trained on this one."
)


def cross_fitted(series: Series, kind: Kind) -> Series:
    """Each fold's risks, mended by a fit to the other folds. A mere score stays as it is."""
    if not series.is_risk:
        return series
    folds = _folds(series)
    if len(np.unique(folds)) < 2:
        raise UndefinedError("Recalibration cannot be cross-fitted on one patient.")
    risks, thresholds = series.rows["probability"].to_numpy(copy=True), series.thresholds.copy()
    for fold in np.unique(folds):
        held_out = folds == fold
        try:
            mend = fit_recalibration(series.where(~held_out).sample, kind)
        except UndefinedError as error:
            raise UndefinedError(f"Recalibration fails once a fold is held out. {error}") from error
        risks[held_out], thresholds[held_out] = mend.apply(risks[held_out]), mend.apply(thresholds[held_out])
    rows = series.rows.assign(probability=risks)
    # Thresholds tuned fold by fold belong to the raw scale, and move with it. A fixed one stays.
    rows = rows.assign(threshold=thresholds) if np.ptp(series.thresholds) else rows
    return replace(series, rows=rows, is_recalibrated=True)


def harm_warning(raw: Series, mended: Mapping[Kind, Series], kind: Kind) -> str:
    """Empty unless the cross-fitted log loss of this `kind` is above that of the raw risks."""
    if kind not in mended or (after := _log_loss(mended[kind])) <= (before := _log_loss(raw)):
        return ""
    if kind == "intercept" or "intercept" not in mended:
        advice = "Keep the raw risks."
    elif _log_loss(mended["intercept"]) < before:
        advice = "Try the intercept update, which needs fewer cases and does help here."
    else:
        advice = "The intercept update needs fewer cases, but does not help here either. Keep the raw risks."
    return (
        "This recalibration makes the risks worse on held-out cases: the log loss rises from "
        f"{before:.3f} to {after:.3f}. {advice}"
    )


def _log_loss(series: Series) -> float:
    """Rounded as it is shown, so that a warning never rests on a gap that cannot be seen."""
    return round(Measurer(series.sample).points(["log_loss"])["log_loss"].estimate or 0, 3)


def _folds(series: Series) -> np.ndarray:
    """The table's own folds if they keep patients whole; otherwise seeded groups of patients."""
    rows = series.rows
    whole = len(rows.drop_duplicates(["patient", "fold"])) == series.sample.patient_count
    if whole and rows["fold"].nunique() > 1:
        return pd.factorize(rows["fold"])[0]
    return patient_folds(series.sample)


@dataclass(frozen=True)
class Judgement:
    before: Evaluation
    after: Evaluation
    """Of the cross-fitted risks. Both hold the measures `JUDGED_BY`."""
    warning: str
    """Why it is not advised. Empty if it is."""


def judge_recalibration(raw: Series, kind: Kind) -> Judgement:
    mended = {each: cross_fitted(raw, each) for each in dict.fromkeys((kind, "intercept"))}
    before, after = (evaluate_series(s, measures=JUDGED_BY, intervals="formula") for s in (raw, mended[kind]))
    return Judgement(before, after, harm_warning(raw, mended, kind))


def cases_for_saving(
    dataset: PredictionSet, study: "Study", *, centres: Sequence[str] = (), validation: str | None = None
) -> list[Series]:
    """The raw risks, by method, that a recalibration of `study` for new cases may be fitted to.

    Other models have other faults: one that never saw a centre is biased there, and those that trained on
    it are not. So risks from any but the study's stored models are refused, with the reason.
    """
    stored = study.manifest.validations[0]
    everything = narrow(split_series(dataset.predictions), centres=centres)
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
    series = [
        each for each in everything if each.validation == validation and each.method in study.all_methods
    ]
    if not series:
        raise UndefinedError(
            f"To recalibrate {study.name} for your own centre, upload its predictions for your cases, with "
            "the study's method names in a 'method' column."
        )
    return series


def fit_for_saving(
    dataset: PredictionSet,
    study: "Study",
    kind: Kind,
    *,
    name: str | None = None,
    centres: Sequence[str] = (),
    validation: str | None = None,
) -> SavedRecalibration:
    """One map for each of the study's methods, fitted to all of `cases_for_saving`.

    `name` is the centre or hospital that it is for; by default the chosen `centres`, or else all.
    """
    series = cases_for_saving(dataset, study, centres=centres, validation=validation)
    sample, validation = series[0].sample, series[0].validation
    averaged = validation in ("external", "")
    centre = (", ".join(centres) if name is None else name).strip()
    if not centre and (averaged or dataset.study is None):
        raise UndefinedError("Name the hospital or centre that these cases come from.")
    if sample.rarer_outcome < FEWEST_EVENTS:
        raise UndefinedError(
            f"A recalibration needs at least {FEWEST_EVENTS} cases of each outcome; "
            f"these have {sample.events} and {sample.n - sample.events}. Select more cases."
        )
    methods = {}
    for each in series:
        try:
            methods[each.method] = fit_recalibration(each.sample, kind)
        except UndefinedError as error:
            raise UndefinedError(f"{each.title}: {error} Nothing was saved.") from error
    source = (
        f"{dataset.name} ({validation_title(validation).lower()})" if dataset.study else "an uploaded table"
    )
    return SavedRecalibration(
        centre, kind, sample.n, sample.events, date.today(), methods, study.manifest.build, source, averaged
    )
