"""The report's account of the participants: who was left out, who remains, and whether they are enough."""

from dataclasses import dataclass

import pandas as pd

from milcore.analysis import sample_size
from milcore.analysis.characteristics import characteristics
from milcore.analysis.figures.flow import flow_figure
from milcore.analysis.report.document import Block, Figure, ReportTable
from milcore.analysis.report.scope import Scope
from milcore.stats.estimate import UndefinedError
from milcore.words import counted

_LONGEST_REASON = 80


@dataclass(frozen=True)
class _Stage:
    title: str
    patients: int
    cases: int
    files: int = 0

    @property
    def counts(self) -> str:
        heads = [counted(self.patients, "patient"), counted(self.cases, "case")] if self.cases else []
        return ", ".join([*heads, counted(self.files, "image")] if self.files else heads)


def flow_blocks(scope: Scope) -> list[Block]:
    everyone, chosen = scope.dataset.predictions.drop_duplicates(["id", "patient"]), scope.cases.rows
    scored = _Stage("With predictions", everyone["patient"].nunique(), len(everyone))
    analysed = _Stage("Analysed", chosen["patient"].nunique(), len(chosen))
    flow = scope.dataset.study.manifest.flow if scope.dataset.study else None
    first = _Stage("In the table", flow.patients, flow.bags) if flow else scored
    exclusions = [
        _Stage(each.reason, each.patients, each.bags, each.files + each.rows * (not each.bags))
        for each in (flow.exclusions if flow else ())
    ]
    if outside := scored.cases - analysed.cases:
        exclusions.append(
            _Stage("Outside this report's selection", scored.patients - analysed.patients, outside)
        )
    if not flow and not exclusions:
        return ["Who was left out before these cases were scored is not recorded. State it in the paper."]

    notes = ["A patient counts as left out when their last case is. Earlier screening is not recorded."]
    left_out = [(f"Left out: {each.title[:_LONGEST_REASON]}", each.counts) for each in exclusions]
    last = f"{analysed.title}: {analysed.counts}, {chosen['label'].sum():,} with the outcome"
    table = pd.DataFrame(
        [
            (first.title, first.patients, first.cases),
            *((f"Left out: {each.title}", each.patients, each.cases) for each in exclusions),
            (analysed.title, analysed.patients, analysed.cases),
        ],
        columns=["Stage", "Patients", "Cases"],
    )
    caption = "The flow of participants." + ("" if exclusions else " None was left out.")
    listed = ReportTable("participants", caption, table, tuple(notes))
    if not exclusions:
        return [listed]
    return [
        Figure("participants", caption, flow_figure(f"{first.title}: {first.counts}", left_out, last)),
        listed,
    ]


def characteristics_blocks(scope: Scope) -> list[Block]:
    found = characteristics(scope.dataset, scope.cases)
    if found.table.empty:
        return []
    return [
        ReportTable("characteristics", "The cases by outcome, with missing data.", found.table, found.notes)
    ]


def sample_size_blocks(scope: Scope) -> list[Block]:
    lead = next(each for each in scope.leads if each.is_risk)
    try:
        size = sample_size.needed_size(lead, act_at=scope.utility_threshold)
    except UndefinedError as error:
        return [f"The number of cases needed cannot be worked out. {error}"]
    caption = f"The cases needed to measure {lead.title} precisely."
    return [size.sentence, ReportTable("sample-size", caption, size.table, (sample_size.NOTE,))]
