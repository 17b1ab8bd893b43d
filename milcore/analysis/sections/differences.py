"""How far does each method differ from the lead, on the same cases?"""

import pandas as pd

from milcore.analysis.blocks import Block, FigureBlock, Note, Section, TableBlock, numbered
from milcore.analysis.comparison import Comparison, compare
from milcore.analysis.figures.forest import estimates_figure
from milcore.analysis.figures.performance import trade_off_figure
from milcore.analysis.measures import MEASURES, PValue, Quantity
from milcore.analysis.selected import Selected
from milcore.analysis.series import Series
from milcore.mil.methods import method_title
from milcore.stats.estimate import UndefinedError


def differences(selected: Selected) -> Section:
    blocks: list[Block] = []
    leads = selected.leads(selected.series)
    for number, lead in enumerate(leads, 1):
        others = [s for s in selected.series if s.validation == lead.validation and s is not lead]
        # The lead under another validation differs in one way only, too.
        others += [series for series in leads[1:] if number == 1 and series.method == lead.method]
        comparisons = []
        for series in others:
            try:
                comparisons.append(
                    selected.cached(compare, series, lead, resamples=selected.selection.resamples)
                )
            except UndefinedError as error:
                blocks.append(Note(str(error)))
        if comparisons:
            blocks += _blocks(selected, numbered("differences", number, len(leads)), lead, comparisons)
    results = [selected.evaluate(series, ("auroc", "ece"), summary="pooled") for series in selected.risks]
    if len(results) > 1 and any(result.metrics["auroc"].estimate is not None for result in results):
        caption = "Pooled discrimination against calibration error, with 95% intervals. Top left is best."
        blocks.append(FigureBlock("trade-off", caption, trade_off_figure(selected.risks, results)))
    return Section("Differences between methods", blocks)


def _blocks(selected: Selected, name: str, lead: Series, comparisons: list[Comparison]) -> list[Block]:
    series = [comparison.series for comparison in comparisons]
    names = [one.title if one.method == lead.method else method_title(one.method) for one in series]
    colours, measures = [one.colour for one in series], list(comparisons[0].differences)
    panels = {
        f"Δ {MEASURES[m].title}": [comparison.differences[m] for comparison in comparisons] for m in measures
    }
    better = ["Higher is better" if MEASURES[measure].ideal else "Lower is better" for measure in measures]
    frame = pd.DataFrame(
        {"Method": names, "Cases": [one.sample.n for one in series]}
        | {title: list(map(Quantity, estimates)) for title, estimates in panels.items()}
        | {"Δ AUROC, DeLong": [Quantity(comparison.delong.difference) for comparison in comparisons]}
        | {"DeLong p": [PValue.of(comparison.delong.p_value) for comparison in comparisons]}
    )
    caption = f"Each row minus {selected.pooled(lead.title)}, on the same cases, with 95% intervals."
    notes = [
        "An interval that crosses 0 shows no clear difference. Nothing is adjusted for the number of rows.",
        *(note for comparison in comparisons for note in comparison.notes),
    ]
    return [
        FigureBlock(name, caption, estimates_figure(names, colours, panels, better)),
        TableBlock(name, caption, frame, notes, colours=colours, about={"minus": lead.title}),
    ]
