"""Who was left out, and who remains?"""

from dataclasses import dataclass

import pandas as pd

from milcore.analysis.blocks import Block, FigureBlock, Section, TableBlock
from milcore.analysis.figures.flow import flow_figure
from milcore.analysis.selected import Selected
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


def participants(selected: Selected) -> Section:
    everyone, chosen = selected.dataset.predictions.drop_duplicates(["id", "patient"]), selected.cases.rows
    scored = _Stage("With predictions", everyone["patient"].nunique(), len(everyone))
    analysed = _Stage("Analysed", chosen["patient"].nunique(), len(chosen))
    flow = selected.dataset.study.manifest.flow if selected.dataset.study else None
    first = _Stage("In the table", flow.patients, flow.bags) if flow else scored
    exclusions = [
        _Stage(stage.reason, stage.patients, stage.bags, stage.files + stage.rows * (not stage.bags))
        for stage in (flow.exclusions if flow else ())
    ]
    if outside := scored.cases - analysed.cases:
        exclusions.append(_Stage("Outside the selection", scored.patients - analysed.patients, outside))
    if not flow and not exclusions:
        unknown = "Who was left out before these cases were scored is not recorded. State it in the paper."
        return Section("Participants", [unknown], ("20a",))

    notes = ["A patient counts as left out when their last case is. Earlier screening is not recorded."]
    left_out = [(f"Left out: {stage.title[:_LONGEST_REASON]}", stage.counts) for stage in exclusions]
    last = f"{analysed.title}: {analysed.counts}, {chosen['label'].sum():,} with the outcome"
    table = pd.DataFrame(
        [
            (first.title, first.patients, first.cases),
            *((f"Left out: {stage.title}", stage.patients, stage.cases) for stage in exclusions),
            (analysed.title, analysed.patients, analysed.cases),
        ],
        columns=["Stage", "Patients", "Cases"],
    )
    caption = "The flow of participants." + ("" if exclusions else " None was left out.")
    blocks: list[Block] = [TableBlock("participants", caption, table, notes)]
    if exclusions:
        figure = flow_figure(f"{first.title}: {first.counts}", left_out, last)
        blocks.insert(0, FigureBlock("participants", caption, figure))
    return Section("Participants", blocks, ("20a",))
