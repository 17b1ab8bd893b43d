"""Recalibrating on a register after a signal, judged as it would have gone: forward in time."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from milcore.analysis.prospective import PROSPECTIVE, Prospective, latest_run
from milcore.analysis.recalibration import (
    events_for_new_cases,
    judged,
    judged_table,
    rarest_class,
    usual_kind,
)
from milcore.analysis.series import Scored
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import Kind, fit_to_classes
from milcore.study.recalibrations import DEMO, REGISTER, SavedRecalibration

_BLOCKS = 4


@dataclass(frozen=True, eq=False)
class Update:
    fit: SavedRecalibration
    """To all the cases since the change."""
    table: pd.DataFrame
    """Of the later cases: as registered, and then as a fit to the cases before them would have had them."""
    helps: bool


def propose_update(register: Prospective) -> Update:
    """Fit each method's raw risks to the outcomes since the latest change, for the study's present models."""
    if not register.signals:
        raise UndefinedError("The watch has not signalled, so there is no reason to recalibrate.")
    change, build = latest_run(register.signals)[0], register.study.manifest.build
    cases = register.known.loc[change.first :]
    cases = cases[cases["build"] == build]
    outcome = register.study.manifest.outcome
    events = events_for_new_cases(register.study, cases)
    rarest, count = rarest_class(outcome, cases)
    if count < FEWEST_EVENTS:
        known = (
            f"{count} are '{rarest}'" if outcome.has_many else f"{events} and {len(cases) - events} are in"
        )
        raise UndefinedError(
            f"A recalibration needs {FEWEST_EVENTS} cases of each outcome. Of those that the present models "
            f"have scored since the change, {known}. Enter more outcomes."
        )
    kind, classes = usual_kind(outcome, cases), outcome.codes(cases)
    raw = {method: risks.loc[cases.index].to_numpy() for method, risks in register.raw.items()}
    methods = {
        m: fit_to_classes(classes, risks, kind) for m, risks in raw.items() if np.isfinite(risks).all()
    }
    centre, source = DEMO if register.is_demo else REGISTER, f"{register.name} since {change.since}"
    fit = SavedRecalibration(centre, kind, len(cases), events, date.today(), methods, build, source, True)
    updated = np.empty((len(cases), len(outcome.classes)))
    for method, own in cases.groupby("method").indices.items():
        updated[own] = forward_in_time(classes, raw[str(method)], kind)[own]
    if not (later := np.isfinite(updated).all(axis=1)).any():
        raise UndefinedError("Too few cases have an outcome to judge a recalibration. Enter more outcomes.")
    registered = cases[later].assign(fold="")
    before, after = (
        judged(Scored("", PROSPECTIVE, "", rows, outcome=outcome))
        for rows in (registered, outcome.with_risks(registered, updated[later]))
    )
    table = judged_table({"As registered": before, "Recalibrated": after}, outcome.has_many)
    table.insert(1, "Cases", before.n)
    losses = [result.metrics["log_loss"].estimate or 0 for result in (before, after)]
    return Update(fit, table, helps=losses[1] < losses[0])


def forward_in_time(classes: np.ndarray, risks: np.ndarray, kind: Kind) -> np.ndarray:
    """Recalibrate each quarter of the cases by a fit to those before it. Without such a fit, give NaN."""
    updated = np.full(risks.shape, np.nan)
    for block in np.array_split(np.arange(len(risks)), _BLOCKS)[1:]:
        try:
            fit = fit_to_classes(classes[: block[0]], risks[: block[0]], kind)
        except UndefinedError:
            continue
        updated[block] = fit.apply_to_classes(risks[block])
    return updated
