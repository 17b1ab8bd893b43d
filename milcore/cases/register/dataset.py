"""From a register's entries to what the analysis takes."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from milcore.analysis.prediction_set import BAG_SIZE
from milcore.analysis.prospective import CALL, PROSPECTIVE, Prospective
from milcore.cases.register.entry import Stored
from milcore.cases.register.store import Register
from milcore.errors import MilcoreError
from milcore.outcome import CLASS, RISK_PREFIX, Outcome
from milcore.stats.triage import Thresholds
from milcore.study import Study
from milcore.tables.headers import CARRIED
from milcore.words import listing

_FIELDS = ("patient", "center", "date", "method", "zone", "unfamiliar", "build", "recalibration", "blinding")
ByMethod = dict[str, float]


def two_way(entry: Stored, study: Study) -> tuple[int, ByMethod, ByMethod]:
    """Turn classes into a label (-1 while pending), and each method's raw and shown risk of label 1."""
    names, positive = study.manifest.outcome.classes, study.manifest.outcome.positive
    try:
        raw, shown = (
            {m: min(sum(risks[stage][name] for name in positive), 1.0) for m, risks in entry.risks.items()}
            for stage in ("raw", "shown")
        )
        return int(names[names.index(entry.outcome)] in positive) if entry.outcome else -1, raw, shown
    except (KeyError, ValueError) as error:
        raise MilcoreError(
            f"'{entry.code}' was registered under other outcomes than this study's, {listing(names)}. "
            "Open the register from the study that scored it."
        ) from error


def positive_from(entry: Stored) -> ByMethod:
    """Give each method's threshold for a call. As in any analysis, the lowest for triage comes first."""
    own, triage = entry.thresholds["positive"], entry.thresholds["triage"]
    return dict.fromkeys(own, Thresholds(**triage).lowest) if triage else own


def prospective(register: Register) -> Prospective:
    return _viewed(register, register.entries(), register.study.manifest.outcome.positive)


def _viewed(register: Register, everything: Sequence[Stored], positive: Collection[str]) -> Prospective:
    """Thresholds, zones and clinicians' calls were for the study's own view, and no other has them."""
    study = register.study.viewing(positive)
    entries = [entry for entry in everything if not entry.withdrawn]
    views = [two_way(entry, study) for entry in entries]
    cases = pd.DataFrame(
        [[entry.code, *(getattr(entry, name) for name in _FIELDS)] for entry in entries],
        columns=["id", *_FIELDS],
    )
    cases = cases if study.has_own_view else cases.assign(zone="")
    cases["label"] = np.array([label for label, *_ in views], dtype=int)
    leads = [shown.get(entry.method) for entry, (*_, shown) in zip(entries, views, strict=True)]
    cases["probability"] = np.array(leads, dtype=float)
    places = cases.index[cases["label"] >= 0]
    raw, shown = (pd.DataFrame([views[place][stage] for place in places], places) for stage in (1, 2))
    predictions = _predictions(cases.loc[places], [entries[place] for place in places], shown, study)
    superseded = sum(entry.successor is not None for entry in everything)
    return Prospective(
        register.name, study, cases, predictions, raw, partial(_viewed, register, everything),
        withdrawn=len(everything) - len(entries) - superseded, superseded=superseded,
        simulated=register.is_demo or any(entry.simulated for entry in entries), is_demo=register.is_demo,
    )  # fmt: skip


def _predictions(
    cases: pd.DataFrame, entries: Sequence[Stored], risks: pd.DataFrame, study: Study
) -> pd.DataFrame:
    if cases.empty:
        return pd.DataFrame()
    own = pd.DataFrame([_columns(entry) for entry in entries], cases.index, dtype=str).fillna("")
    clinical = study.manifest.clinical
    own = own.assign(**{name: "" for name in (clinical.names if clinical else ()) if name not in own})
    thresholds = pd.DataFrame(list(map(positive_from, entries)), cases.index)
    rows = cases[["id", "patient", "center", "label"]].assign(validation=PROSPECTIVE, fold="")
    tables = [rows.assign(method=m, probability=risks[m], threshold=thresholds[m]) for m in risks]
    outcome = study.manifest.outcome
    if outcome.has_many:
        tables = [
            table.join(_classes(entries, m, outcome).set_axis(cases.index))
            for table, m in zip(tables, risks, strict=True)
        ]
    table = pd.concat(tables).dropna(subset="probability")
    table = table.join(own.rename(columns={name: name + CARRIED for name in table})).reset_index(drop=True)
    table = table if study.has_own_view else table.drop(columns=["threshold", CALL], errors="ignore")
    table.attrs = {"label_names": study.manifest.label_names, "outcome": outcome}
    return table


def _classes(entries: Sequence[Stored], method: str, outcome: Outcome) -> pd.DataFrame:
    """Give each entry's class, and a method's risk of every class as it was shown."""
    shown = [entry.risks[method]["shown"] if method in entry.risks else {} for entry in entries]
    risks = pd.DataFrame(shown, columns=outcome.classes, dtype=float).add_prefix(RISK_PREFIX)
    return risks.assign(**{CLASS: [entry.outcome for entry in entries]})


def _columns(entry: Stored) -> Mapping[str, str]:
    return {**entry.columns, **({CALL: entry.call} if entry.call else {}), BAG_SIZE: str(entry.images)}


def entries_table(register: Register) -> pd.DataFrame:
    """List every entry for a download, withdrawn ones too, with each method's risk as it was shown."""
    rows = []
    for entry in register.entries():
        *_, shown = two_way(entry, register.study)
        row = {"entry": entry.id, "id": entry.code, **{name: getattr(entry, name) for name in _FIELDS}}
        row |= {"label": entry.outcome, "call": entry.call, "withdrawn": entry.withdrawn}
        row |= {"registered": entry.at, **({"data": "simulated"} if entry.simulated else {})}
        row |= {f"probability_{method}": risk for method, risk in shown.items()}
        rows.append(row | {name: value for name, value in entry.columns.items() if name not in row})
    return pd.DataFrame(rows)
