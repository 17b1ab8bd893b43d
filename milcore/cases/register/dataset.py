"""From a register's entries to what the analysis takes."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from milcore.analysis.percent import format_beside
from milcore.analysis.prediction_set import BAG_SIZE
from milcore.analysis.prospective import CALL, PROSPECTIVE, Prospective
from milcore.cases.register.entry import Stored
from milcore.cases.register.store import Register
from milcore.errors import MilcoreError
from milcore.outcome import CLASS, Outcome
from milcore.stats.triage import Thresholds
from milcore.study import Study
from milcore.tables.headers import CARRIED
from milcore.words import listing

_FIELDS = ("patient", "center", "date", "method", "zone", "unfamiliar", "build", "recalibration", "blinding")
ByMethod = dict[str, float]


def _two_way(entry: Stored, study: Study) -> tuple[int, ByMethod]:
    """Turn classes into a label (-1 while pending), and each method's shown risk of label 1."""
    names, positive = study.manifest.outcome.classes, study.manifest.outcome.positive
    try:
        shown = {
            m: min(sum(risks["shown"][name] for name in positive), 1.0) for m, risks in entry.risks.items()
        }
        return int(names[names.index(entry.outcome)] in positive) if entry.outcome else -1, shown
    except (KeyError, ValueError) as error:
        raise MilcoreError(
            f"'{entry.code}' was registered under other outcomes than this study's, {listing(names)}. "
            "Open the register from the study that scored it."
        ) from error


def _positive_from(entry: Stored) -> ByMethod:
    """Give each method's threshold for a call. As in any analysis, the lowest for triage comes first."""
    own, triage = entry.thresholds["positive"], entry.thresholds["triage"]
    return dict.fromkeys(own, Thresholds(**triage).lowest) if triage else own


def risk_text(entry: Stored, study: Study) -> str:
    """Write the lead's risk as it was shown: on the right side of its thresholds."""
    if entry.hidden:
        return "Hidden"
    triage = entry.thresholds["triage"]
    thresholds = Thresholds(**triage).given if triage else [entry.thresholds["positive"][entry.method]]
    return format_beside(_two_way(entry, study)[1][entry.method], thresholds)


def prospective(register: Register) -> Prospective:
    return _viewed(register, register.entries(), register.study.manifest.outcome.positive)


def _viewed(register: Register, everything: Sequence[Stored], positive: Collection[str]) -> Prospective:
    """Thresholds, zones and clinicians' calls were for the study's own view, and no other has them."""
    study = register.study.viewing(positive)
    entries = [entry for entry in everything if not entry.withdrawn]
    outcome = study.manifest.outcome
    cases = pd.DataFrame(
        [[entry.code, *(getattr(entry, name) for name in _FIELDS)] for entry in entries],
        columns=["id", *_FIELDS],
    )
    cases = cases if study.has_own_view else cases.assign(zone="")
    cases["label"] = np.array([_two_way(entry, study)[0] for entry in entries], dtype=int)
    cases = outcome.with_risks(cases, _risks(entries, None, "shown", outcome).to_numpy())
    places = cases.index[cases["label"] >= 0]
    known = [entries[place] for place in places]
    if outcome.has_many:
        cases[CLASS] = [entry.outcome for entry in entries]
    methods = dict.fromkeys(method for entry in known for method in entry.risks)
    raw, shown = (
        {method: _risks(known, method, stage, outcome).set_axis(places) for method in methods}
        for stage in ("raw", "shown")
    )
    predictions = _predictions(cases.loc[places], known, shown, study)
    superseded = sum(entry.successor is not None for entry in everything)
    return Prospective(
        register.name, study, cases, predictions, raw, partial(_viewed, register, everything),
        withdrawn=len(everything) - len(entries) - superseded, superseded=superseded,
        simulated=register.is_demo or any(entry.simulated for entry in entries), is_demo=register.is_demo,
    )  # fmt: skip


def _predictions(
    cases: pd.DataFrame, entries: Sequence[Stored], risks: Mapping[str, pd.DataFrame], study: Study
) -> pd.DataFrame:
    if cases.empty:
        return pd.DataFrame()
    own = pd.DataFrame([_columns(entry) for entry in entries], cases.index, dtype=str).fillna("")
    clinical = study.clinical
    own = own.assign(**{name: "" for name in (clinical.names if clinical else ()) if name not in own})
    thresholds = pd.DataFrame(list(map(_positive_from, entries)), cases.index)
    rows = cases.filter(["id", "patient", "center", "label", CLASS]).assign(validation=PROSPECTIVE, fold="")
    outcome = study.manifest.outcome
    tables = [
        outcome.with_risks(rows.assign(method=method), risks[method].to_numpy()).assign(
            threshold=thresholds[method]
        )
        for method in risks
    ]
    table = pd.concat(tables).dropna(subset="probability")
    table = table.join(own.rename(columns={name: name + CARRIED for name in table})).reset_index(drop=True)
    table = table if study.has_own_view else table.drop(columns=["threshold", CALL], errors="ignore")
    table.attrs = {"label_names": study.manifest.label_names, "outcome": outcome}
    return table


def _risks(entries: Sequence[Stored], method: str | None, stage: str, outcome: Outcome) -> pd.DataFrame:
    """Give the `raw` or `shown` risks of a method, or of each entry's lead, by class. NaN if it has none."""
    risks = [entry.risks.get(method or entry.method, {}).get(stage, {}) for entry in entries]
    return pd.DataFrame(risks, columns=outcome.classes, dtype=float)


def _columns(entry: Stored) -> Mapping[str, str]:
    return {**entry.columns, **({CALL: entry.call} if entry.call else {}), BAG_SIZE: str(entry.images)}


def entries_table(register: Register) -> pd.DataFrame:
    """List every entry for a download, withdrawn ones too, with each method's risk as it was shown."""
    rows = []
    for entry in register.entries():
        _, shown = _two_way(entry, register.study)
        row = {"entry": entry.id, "id": entry.code, **{name: getattr(entry, name) for name in _FIELDS}}
        row |= {"label": entry.outcome, "call": entry.call, "withdrawn": entry.withdrawn}
        row["superseded_by"] = str(entry.successor or "")
        row |= {"registered": entry.at, **({"data": "simulated"} if entry.simulated else {})}
        row |= {f"probability_{method}": risk for method, risk in shown.items()}
        if register.study.manifest.outcome.has_many:
            for method, risks in entry.risks.items():
                row |= {f"probability_{method}_{name}": risk for name, risk in risks["shown"].items()}
        rows.append(row | {name: value for name, value in entry.columns.items() if name not in row})
    return pd.DataFrame(rows)
