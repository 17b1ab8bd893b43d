"""How well does each method tell the outcomes apart, at its threshold, and beside the lead?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from milcore.analysis.blocks import Answer, Block, Download, FigureBlock, Note, Section, TableBlock, numbered
from milcore.analysis.comparison import Comparison, are_nested, compare, paired
from milcore.analysis.evaluation import ALL_MEASURES
from milcore.analysis.figures.forest import estimates_figure, shares_figure
from milcore.analysis.figures.performance import (
    distribution_figure,
    precision_recall_figure,
    roc_figure,
    trade_off_figure,
)
from milcore.analysis.measures import (
    CALL_MEASURES,
    GEYSELS_TABLE,
    MEASURES,
    RHODE_TABLE,
    THRESHOLD_MEASURES,
    PValue,
    Quantity,
    clear_sign,
    format_estimate,
    format_number,
)
from milcore.analysis.sections.measure_tables import measure_tables
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Layout
from milcore.analysis.series import Scored, grouped
from milcore.analysis.tables import tidy_table
from milcore.mil.methods import method_title, validation_title
from milcore.stats import delong
from milcore.stats.classification import is_positive
from milcore.stats.discrimination import youden_threshold
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.words import in_words

_LAYOUTS: dict[Layout, tuple[str, ...]] = {
    "geysels": GEYSELS_TABLE,
    "rhode": RHODE_TABLE,
    "all": ALL_MEASURES,
}
_MOST_PANELS = 12
"""In one figure, so that it fits a page."""
_CELLS = (("true positives", "false negatives"), ("false positives", "true negatives"))
_KEY_MEASURES = ("sensitivity", "specificity", "auroc")
_OVERVIEW_MEASURES = ("auroc", *THRESHOLD_MEASURES)


def overview(selected: Selected) -> Section:
    """Set sensitivity and specificity beside the AUROC."""
    leads = selected.leads(selected.series)
    members = grouped(selected.series, "validation")[leads[0].validation]
    results = [overview_metrics(selected, series) for series in members]
    panels = {MEASURES[name].title: [metrics[name] for metrics in results] for name in _KEY_MEASURES}
    names, colours = [method_title(one.method) for one in members], [one.colour for one in members]
    caption = (
        f"{validation_title(leads[0].validation) or 'All cases'}: sensitivity and specificity at "
        f"{selected.threshold_phrase}, and the AUROC, with 95% intervals."
    )
    figure = FigureBlock("overview", caption, shares_figure(names, colours, panels))
    caption = "Discrimination and classification."
    blocks: list[Block] = [
        *(_headline(selected, lead) for lead in leads),
        figure,
        *measure_tables(selected, "overview", caption, selected.series, _OVERVIEW_MEASURES),
    ]
    if (study := selected.dataset.study) and study.bag_sizes.max() == 1 and len(members) > 1:
        blocks.append(Note("Each case has one image, so the ways of combining images hardly differ."))
    return Section("Performance", blocks, ("23a",))


def overview_metrics(selected: Selected, series: Scored) -> Mapping[str, Estimate]:
    return selected.evaluate(series, _OVERVIEW_MEASURES).metrics


def _headline(selected: Selected, lead: Scored) -> Answer:
    metrics, subject = overview_metrics(selected, lead), selected.summarised(lead)
    if (auroc := metrics["auroc"]).estimate is None:
        return Answer(subject, f"There is no AUROC. {auroc.reason}")
    sentences = [f"The AUROC was {format_estimate(auroc)}.", _against_chance(auroc)]
    if all(metrics[name].estimate is not None for name in _KEY_MEASURES):
        found, cleared = (Quantity(metrics[name], 0, percent=True) for name in _KEY_MEASURES[:2])
        negative, positive = selected.dataset.label_names
        opening = selected.at_threshold if lead.is_risk else "At its cut-off"
        others = "others" if len(selected.dataset.classes) > 3 else f"“{negative}” ones"
        calls = (
            f"{opening}, it found {found} of the “{positive}” cases (sensitivity) and cleared {cleared} "
            f"of the {others} (specificity)."
        )
        sentences.insert(0, calls)
    return Answer(subject, " ".join(filter(None, sentences)))


def _against_chance(auroc: Estimate) -> str:
    if auroc.lower is None or auroc.upper is None or auroc.lower > 0.5:
        return ""
    return "That is worse than chance." if auroc.upper < 0.5 else "That may be mere chance."


def main_results(selected: Selected) -> Section:
    answers = [_answer(selected, members) for members in grouped(selected.series, "validation").values()]
    measures = _LAYOUTS[layout_of(selected)]
    tables = measure_tables(selected, "main-results", "Main results.", selected.series, measures)
    everything = Download(
        "all-measures",
        "Every measure at full precision",
        lambda: tidy_table([selected.evaluate(series, ALL_MEASURES) for series in selected.series]),
    )
    return Section("Main results", [*answers, *tables, everything], ("23a",))


def layout_of(selected: Selected) -> Layout:
    """By default a study has the table of the paper that it follows, and a user's table every measure."""
    papers: Layout = "geysels" if selected.dataset.summary == "pooled" else "rhode"
    return selected.selection.layout or (papers if selected.dataset.study else "all")


def curves(selected: Selected) -> Section:
    series, half = selected.series, len(grouped(selected.series, "validation")) == 1
    roc = "ROC curves of all cases together. Each point is one threshold, and the dashed line is chance."
    precision = "Precision against recall. The dashed line is the prevalence, which is what chance gives."
    measures = ("auroc", "auprc", "brier", "scaled_brier", "log_loss")
    blocks: list[Block] = [
        FigureBlock("roc", roc, roc_figure(series), half=half),
        FigureBlock("precision-recall", precision, precision_recall_figure(series), half=half),
        *measure_tables(
            selected, "discrimination", "Discrimination and overall performance.", series, measures
        ),
    ]
    return Section("Discrimination", blocks, ("23a",))


def risks_by_outcome(selected: Selected) -> Section:
    blocks: list[Block] = [*map(Note, selected.without_scores("histogram of risks"))]
    for name, validation, members in panel_pages("risks", selected.risks):
        sample = members[0].sample
        caption = (
            f"Predicted risks by outcome, of {sample.n:,} cases with {sample.events:,} events. The "
            "less the two overlap, the better. A dashed line marks the threshold, if it is fixed."
        )
        figure = FigureBlock(name, caption, distribution_figure(members, selected.dataset.label_names))
        blocks.append(headed(figure, validation))
    return Section("Risks by outcome", blocks, ("23a",))


def panel_pages(name: str, series: Sequence[Scored]) -> Iterator[tuple[str, str, list[Scored]]]:
    """Yield the name, the validation and the series of each figure of small panels."""
    pages = [
        (validation, members[start : start + _MOST_PANELS])
        for validation, members in grouped(series, "validation").items()
        for start in range(0, len(members), _MOST_PANELS)
    ]
    for number, (validation, members) in enumerate(pages, 1):
        yield numbered(name, number, len(pages)), validation, members


def headed(figure: FigureBlock, validation: str) -> FigureBlock:
    """Name the validation, if there is one, above a figure and at the start of its caption."""
    title = validation_title(validation)
    return replace(figure, heading=title, caption=f"{title}. {figure.caption}") if title else figure


def _answer(selected: Selected, series: Sequence[Scored]) -> Answer:
    """Say which of one validation's methods ranks the pooled cases best, and whether it is clearly ahead."""
    validation, resamples = series[0].validation, selected.selection.resamples
    subject = selected.pooled(validation_title(validation))
    # A score that only some cases have cannot be the best: it is compared on those cases alone.
    most = max(one.sample.n for one in series)
    whole = [one for one in series if one.sample.n == most]
    best = max(whole, key=_auroc)
    auroc = selected.evaluate(best, ["auroc"], summary="pooled").metrics["auroc"]
    if auroc.estimate is None:
        return Answer(subject, f"There is no AUROC. {auroc.reason}")
    name, number = method_title(best.method), format_estimate(auroc)
    sentences = [f"{name} has an AUROC of {number}."]
    if others := [one for one in whole if one is not best]:
        gaps = {method_title(one.method): selected.cached(_gap, best, one, resamples) for one in others}
        sentences = [f"{name} has the highest AUROC, {number}.", _ahead_of(gaps)]
    sentences.insert(1, _against_chance(auroc))
    sentences += [_on_shared_cases(one, best, resamples) for one in series if one not in whole]
    unshown = [one for one in selected.offered if one.validation == validation and one not in series]
    if unshown and round(_auroc(top := max(unshown, key=_auroc)), 3) > round(_auroc(best), 3):
        sentences.append(
            f"Of the methods that are not shown, {method_title(top.method)} is higher still, at "
            f"{format_number(_auroc(top))}."
        )
    return Answer(subject, " ".join(filter(None, sentences)))


def _auroc(series: Scored) -> float:
    return delong.auroc(series.sample).estimate or 0


def _ahead_of(gaps: dict[str, Estimate | None]) -> str:
    clear = {name: gap.estimate or 0 for name, gap in gaps.items() if gap and (gap.lower or 0) > 0}
    unclear = [name for name, gap in gaps.items() if gap and name not in clear]
    unpaired = [name for name, gap in gaps.items() if gap is None]
    sentences = []
    if clear:
        margin = f"{'up to ' if len(clear) > 1 else ''}{max(clear.values()):.3f}"
        sentences.append(f"It is clearly ahead of {in_words(list(clear))}, by {margin}.")
    if unclear:
        sentences.append(f"Its lead over {in_words(unclear)} may be chance.")
    if unpaired:
        sentences.append(f"It cannot be compared with {in_words(unpaired, last='or')} on the same cases.")
    return " ".join(sentences)


def _on_shared_cases(series: Scored, best: Scored, resamples: int) -> str:
    name = method_title(series.method)
    if (gap := _gap(series, best, resamples)) is None:
        return f"{name} cannot be compared with it on the same cases."
    ours, theirs = paired(series, best)
    verdict = {1: "clearly does better", 0: "is not clearly different", -1: "clearly does worse"}[
        clear_sign(gap)
    ]
    return (
        f"On the {len(ours.rows):,} cases that have both, {name} {verdict}: {_auroc(ours):.3f} against "
        f"{_auroc(theirs):.3f}."
    )


def _gap(series: Scored, reference: Scored, resamples: int) -> Estimate | None:
    """Return the difference in AUROC, with DeLong's interval where that is valid, if their cases give one."""
    try:
        first, second = paired(series, reference)
    except UndefinedError:
        return None
    if are_nested(first, second):
        gap = compare(first, second, measures=["auroc"], resamples=resamples).differences["auroc"]
    else:
        gap = delong.paired_test(first.sample, second.sample).difference
    return None if gap.estimate is None else gap


def at_the_threshold(selected: Selected) -> Section:
    lead = selected.leads([series for series in selected.series if series.makes_calls])[0]
    tables = measure_tables(selected, "classification", "Classification.", selected.series, CALL_MEASURES)
    return Section("At the threshold", [_confusion_matrix(selected, lead), *tables], ("23a",))


def _confusion_matrix(selected: Selected, series: Scored) -> TableBlock:
    called, event = is_positive(series.rows["probability"], series.thresholds), series.rows["label"] == 1

    def cases_at(row: int, column: int) -> tuple[str, Scored]:
        title = f"{_CELLS[row][column].capitalize()} of {method_title(series.method)}"
        return title, series.where((event != row) & (called != column))

    names = selected.dataset.label_names[::-1]
    counts = [[len(cases_at(row, column)[1].rows) for column in (0, 1)] for row in (0, 1)]
    rows = [
        [
            f"Truly {name}",
            *(f"{count:,} {cell}" for count, cell in zip(counts[row], _CELLS[row], strict=True)),
        ]
        for row, name in enumerate(names)
    ]
    frame = pd.DataFrame(rows, columns=["Outcome", *(f"Called {name}" for name in names)])
    notes = []
    if series.is_risk and series.sample.rarer_outcome:
        youden = youden_threshold(series.sample)
        notes.append(f"Youden's threshold here is {youden:.1%}. Being tuned on these cases, it flatters.")
    threshold = selected.threshold_phrase if series.is_risk else "its cut-off"
    return TableBlock(
        "confusion-matrix",
        f"The calls of {series.title}, at {threshold}.",
        frame,
        notes,
        numbers=pd.DataFrame(counts, frame["Outcome"], frame.columns[1:]).reset_index(),
        about={"method": series.method, "validation": series.validation, "threshold": threshold},
        cases_at=cases_at,
    )


def differences(selected: Selected) -> Section:
    blocks: list[Block] = []
    leads, resamples = selected.leads(selected.series), selected.selection.resamples
    for number, lead in enumerate(leads, 1):
        others = [s for s in selected.series if s.validation == lead.validation and s is not lead]
        # The lead under another validation differs in one way only, too.
        others += [series for series in leads[1:] if number == 1 and series.method == lead.method]
        comparisons = []
        for series in others:
            try:
                comparisons.append(selected.cached(compare, series, lead, resamples=resamples))
            except UndefinedError as error:
                blocks.append(Note(str(error)))
        if comparisons:
            blocks += _difference_blocks(
                selected, numbered("differences", number, len(leads)), lead, comparisons
            )
    results = [selected.evaluate(series, ("auroc", "ece"), summary="pooled") for series in selected.risks]
    if len(results) > 1 and any(result.metrics["auroc"].estimate is not None for result in results):
        caption = "Pooled discrimination against calibration error, with 95% intervals. Top left is best."
        blocks.append(FigureBlock("trade-off", caption, trade_off_figure(selected.risks, results)))
    return Section("Differences between methods", blocks)


def _difference_blocks(
    selected: Selected, name: str, lead: Scored, comparisons: list[Comparison]
) -> list[Block]:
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
