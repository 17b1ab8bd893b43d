"""Recalibration that is judged fairly, and kept in the home folder for new cases."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel

from milcore import locations
from milcore.analysis.reading import FEWEST_EVENTS
from milcore.analysis.series import Series
from milcore.atomic import write_atomically
from milcore.errors import MilcoreError
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import Measurer
from milcore.stats.recalibration import Kind, Recalibration, fit_recalibration, patient_folds

FORMAT = 1
RELIABLE_EVENTS = 100
KIND_TITLES: dict[Kind, str] = {
    "intercept": "Intercept update",
    "temperature": "Temperature",
    "logistic": "Logistic",
    "isotonic": "Isotonic",
}
CROSS_FITTING_NOTE = (
    "Each case is recalibrated by a fit to other patients only. The result is still slightly optimistic "
    "where the models that scored those patients were trained on this one."
)


def cross_fitted(series: Series, kind: Kind) -> Series:
    """Each fold's risks, mended by a fit to the other folds."""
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
    return replace(series, rows=rows.assign(threshold=thresholds) if np.ptp(series.thresholds) else rows)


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
class SavedRecalibration:
    centre: str
    """Whose cases it was fitted to and is meant for. Empty for all centres."""
    kind: Kind
    n: int
    events: int
    saved: date
    methods: dict[str, Recalibration]

    @property
    def title(self) -> str:
        return self.centre or "All centres"

    @property
    def description(self) -> str:
        place = self.centre or "all centres"
        return (
            f"{KIND_TITLES[self.kind]} recalibration for {place}, fitted to {self.n:,} cases with "
            f"{self.events:,} events and saved on {self.saved.isoformat()}."
        )

    def apply(self, method: str, fold_risks: ArrayLike) -> np.ndarray:
        """Mend each fold model's risk, before they are averaged. A method that it lacks stays raw."""
        mend = self.methods.get(method)
        return mend.apply(fold_risks) if mend else np.asarray(fold_risks, dtype=float)


class _File(BaseModel):
    format: Literal[1] = 1
    recalibrations: list[SavedRecalibration]


def fit_for_saving(series: Sequence[Series], kind: Kind, *, centre: str = "") -> SavedRecalibration:
    """One map for each method, fitted to all the cases given."""
    sample = series[0].sample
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
    return SavedRecalibration(centre, kind, sample.n, sample.events, date.today(), methods)


def saved_recalibrations(study_id: str) -> dict[str, SavedRecalibration]:
    """By centre; the one for all centres has the key "" and comes first."""
    path = _path(study_id)
    if not path.is_file():
        return {}
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > FORMAT:
            raise MilcoreError(f"{path} was saved by a newer milcore. Upgrade milcore to use it.")
        saved = _File.model_validate(document).recalibrations
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MilcoreError(
            f"The saved recalibrations in {path} are damaged. Restore the file, or delete it and save again."
        ) from error
    return {each.centre: each for each in sorted(saved, key=lambda each: each.centre)}


def save_recalibration(study_id: str, recalibration: SavedRecalibration) -> None:
    """It replaces an earlier one for the same centre."""
    _write(study_id, saved_recalibrations(study_id) | {recalibration.centre: recalibration})


def forget_recalibration(study_id: str, centre: str) -> None:
    _write(study_id, {name: each for name, each in saved_recalibrations(study_id).items() if name != centre})


def _write(study_id: str, saved: Mapping[str, SavedRecalibration]) -> None:
    write_atomically(
        _path(study_id), _File(recalibrations=list(saved.values())).model_dump_json(indent=1).encode()
    )


def _path(study_id: str) -> Path:
    # The id comes from a study's manifest, which may be someone else's: it must not steer the path.
    return locations.home() / "recalibrations" / f"{''.join(filter(str.isalnum, study_id))}.json"
