"""Who was left out, and are those who remain enough to measure a model?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import FigureBlock, Section, TableBlock
from milcore.analysis.figures.grid import GREY, NO_HOVER, PanelGrid, line
from milcore.analysis.percent import format_threshold
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.outcome import CLASS
from milcore.stats import sample_size
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import Measurer
from milcore.study.revisions import all_changes
from milcore.words import counted, in_words, shortened

_LONGEST_REASON = 80
_ROW_HEIGHT = 60
_ACROSS = 4
_Box = tuple[str, str]
"""The title and the counts in a box of the flow diagram."""
_RILEY = (
    "By the criteria of Riley et al. (2021), for a cohort with this one's prevalence and spread of risks, in "
    "which the risks are well calibrated and each patient gives one case. They concern measuring a model: no "
    "such formula says how many cases are enough to train one on images."
)
_AUROC_WIDTH, _WIDTH = 0.1, 0.2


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
    flow = selected.dataset.flow
    origin = "Registered" if selected.dataset.register else "In the table"
    first = _Stage(origin, flow.patients, flow.bags) if flow else scored
    exclusions = [
        _Stage(stage.reason, stage.patients, stage.bags, stage.files + stage.rows * (not stage.bags))
        for stage in (flow.exclusions if flow else ())
    ]
    if outside := scored.cases - analysed.cases:
        exclusions.append(_Stage("Outside the selection", scored.patients - analysed.patients, outside))

    notes = ["A patient counts as left out when their last case is. Earlier screening is not recorded."]
    if not flow:
        notes = ["Who was left out before these cases were scored is not recorded. State it in the paper."]
    left_out = [(f"Left out: {stage.title[:_LONGEST_REASON]}", stage.counts) for stage in exclusions]
    last = analysed.counts
    study = selected.dataset.study
    corrected = chosen[chosen["id"].isin(all_changes(study).labels if study else ())]
    relabelled = [("Of those, with a corrected label", corrected["patient"].nunique(), len(corrected))]
    if len(corrected):
        last += f", {len(corrected):,} relabelled"
    outcomes = [
        (shortened(name, 26), counted(np.sum(selected.cases.codes == code), "case"))
        for code, name in enumerate(selected.dataset.classes)
    ]
    by_class = [
        (f"Of those, {name}", chosen["patient"][chosen[CLASS] == name].nunique(), count)
        for name, count in selected.cases.class_counts.items()
        if selected.dataset.outcome.has_many
    ]
    table = pd.DataFrame(
        [
            (first.title, first.patients, first.cases),
            *((f"Left out: {stage.title}", stage.patients, stage.cases) for stage in exclusions),
            (analysed.title, analysed.patients, analysed.cases),
            *by_class,
            *(relabelled if len(corrected) else ()),
        ],
        columns=["Stage", "Patients", "Cases"],
    )
    caption = "The flow of participants." + (" None was left out." if flow and not exclusions else "")
    ends = (first.title, first.counts), (analysed.title, last)
    figure = FigureBlock("participants", caption, flow_figure(*ends, left_out, outcomes))
    section = Section("Participants", [figure, TableBlock("participants", caption, table, notes)], ("20a",))
    return section.about(positive=None, recalibration="none")


def flow_figure(first: _Box, last: _Box, exclusions: Sequence[_Box], outcomes: Sequence[_Box]) -> go.Figure:
    """Draw the exclusions beside the way from `first` to `last`, and the outcomes under that."""
    analysed = len(exclusions) + 1
    rows = analysed + 1 + math.ceil(len(outcomes) / _ACROSS)
    hidden = {"showticklabels": False, "showgrid": False}
    x, y = hidden | {"range": [-0.005, 1.005]}, hidden | {"range": [rows, 0]}
    grid = PanelGrid([""], x=x, y=y, columns=1, height=_ROW_HEIGHT * rows)

    def stroke(across: Sequence[float], down: Sequence[float]) -> None:
        grid.add(0, line(across, down, GREY, width=1) | NO_HOVER)

    def box(row: int, left: float, right: float, texts: _Box) -> None:
        top, bottom = row + 0.15, row + 0.85
        stroke([left, right, right, left, left], [top, top, bottom, bottom, top])
        for text, down in zip(texts, (0.37, 0.64), strict=True):
            grid.label(0, text, x=(left + right) / 2, y=1 - (row + down) / rows, yanchor="middle")

    stem = 0.25
    box(0, 0.05, 0.45, first)
    box(analysed, 0.05, 0.45, last)
    stroke([stem, stem], [0.85, analysed + 0.15])
    for row, texts in enumerate(exclusions, 1):
        stroke([stem, 0.32], [row + 0.5] * 2)
        box(row, 0.32, 1, texts)
    for place, texts in enumerate(outcomes):
        # The stem runs on between the first two boxes of each row.
        row, middle = analysed + 1 + place // _ACROSS, (place % _ACROSS + 0.5) / _ACROSS
        stroke([stem, stem, middle, middle], [analysed + 0.85, row, row, row + 0.15])
        box(row, middle - 0.48 / _ACROSS, middle + 0.48 / _ACROSS, texts)
    return grid.figure()


def cases_needed(selected: Selected) -> Section:
    lead = selected.first
    try:
        needs = needed_sizes(lead, act_at=selected.act_at)
    except UndefinedError as error:
        return Section("Sample size", [f"The number of cases needed cannot be worked out. {error}"], ("10",))
    sample = lead.sample
    frame = pd.DataFrame(
        {
            "To estimate": measure,
            "Width of the 95% interval": f"{_AUROC_WIDTH if measure == 'the AUROC' else _WIDTH:g}",
            "Cases needed": cases,
            "Events needed": math.ceil(cases * sample.events / sample.n),
            "This cohort": "large enough" if cases <= sample.n else "too small",
        }
        for measure, cases in needs.items()
    )
    enough = in_words([measure for measure, cases in needs.items() if cases <= sample.n])
    lacking = in_words([measure for measure, cases in needs.items() if cases > sample.n], last="or")
    verdict = f"{'large enough' if enough else 'too small'} for a precise estimate of {enough or lacking}"
    verdict += f", but not of {lacking}" if enough and lacking else ""
    most = frame.iloc[frame["Cases needed"].argmax()]
    sentence = (
        f"With {sample.n:,} cases and {sample.events:,} events, the cohort is {verdict}. An external "
        f"validation needs at least {most['Cases needed']:,} cases with {most['Events needed']:,} events, "
        f"which is set by {most['To estimate']}."
    )
    caption = f"The cases needed to measure {lead.title} precisely."
    return Section("Sample size", [sentence, TableBlock("sample-size", caption, frame, [_RILEY])], ("10",))


def needed_sizes(series: Scored, *, act_at: float) -> dict[str, int]:
    """Count the cases at which each measure's 95% interval is as narrow as Riley et al. ask."""
    sample = series.at(act_at).sample
    if reason := sample.why_no_slope:
        raise UndefinedError(reason)
    if np.ptp(sample.logits) < 1e-3:
        raise UndefinedError("The risks hardly differ, so no number of cases would show their slope.")
    names = ["auroc", "sensitivity", "specificity"]
    auroc, sensitivity, specificity = Measurer(sample).values(names, sample.once)[0]
    prevalence, se = sample.events / sample.n, sample_size.se_for(_WIDTH)
    benefit = sample_size.for_net_benefit(prevalence, sensitivity, specificity, act_at, se=se)
    return {
        "the AUROC": sample_size.for_auroc(prevalence, auroc, se=sample_size.se_for(_AUROC_WIDTH)),
        "the O:E ratio": sample_size.for_oe_ratio(prevalence, se=sample_size.log_se_for(_WIDTH)),
        "the calibration slope": sample_size.for_slope(sample.logits, se=se),
        f"the standardised net benefit at {format_threshold(act_at)}": benefit,
    }
