"""How well does each method tell the outcomes apart?"""

from collections.abc import Iterator, Sequence

from milcore.analysis.blocks import Answer, Block, Download, FigureBlock, Note, Section, numbered
from milcore.analysis.comparison import are_nested, compare, paired
from milcore.analysis.evaluation import ALL_MEASURES
from milcore.analysis.figures.performance import distribution_figure, precision_recall_figure, roc_figure
from milcore.analysis.measures import GEYSELS_TABLE, RHODE_TABLE, format_estimate, format_number
from milcore.analysis.sections.measure_tables import measure_tables
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Layout
from milcore.analysis.series import Series, grouped
from milcore.analysis.tables import tidy_table
from milcore.mil.methods import method_title, validation_title
from milcore.stats import delong
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.words import in_words

_LAYOUTS: dict[Layout, tuple[str, ...]] = {
    "geysels": GEYSELS_TABLE,
    "rhode": RHODE_TABLE,
    "all": ALL_MEASURES,
}
_MOST_PANELS = 12
"""In one figure, so that it fits a page."""


def main_results(selected: Selected) -> Section:
    answers = [_answer(selected, members) for members in grouped(selected.series, "validation").values()]
    measures = _LAYOUTS[layout_of(selected)]
    tables = measure_tables(selected, "main-results", "Main results.", selected.series, measures)
    everything = Download(
        "all-measures",
        "Every measure at full precision",
        lambda: tidy_table([selected.evaluate(series, ALL_MEASURES) for series in selected.series]),
    )
    blocks: list[Block] = [*answers, *tables, everything]
    return Section("Main results", blocks, ("23a",))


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
    for name, place, members in panel_pages("risks", selected.risks):
        sample = members[0].sample
        caption = (
            f"{place}Predicted risks by outcome, of {sample.n:,} cases with {sample.events:,} events. The "
            "less the two overlap, the better. A dashed line marks the threshold, if it is fixed."
        )
        titles = [method_title(series.method) for series in members]
        height = 150 if len(members) > 2 else 240
        figure = distribution_figure(members, selected.dataset.label_names, titles=titles, height=height)
        blocks.append(FigureBlock(name, caption, figure))
    return Section("Risks by outcome", blocks, ("23a",))


def panel_pages(name: str, series: Sequence[Series]) -> Iterator[tuple[str, str, list[Series]]]:
    """Yield the name, the start of the caption and the series of each figure of small panels."""
    pages = [
        (f"{validation_title(validation)}. " if validation else "", members[start : start + _MOST_PANELS])
        for validation, members in grouped(series, "validation").items()
        for start in range(0, len(members), _MOST_PANELS)
    ]
    for number, (place, members) in enumerate(pages, 1):
        yield numbered(name, number, len(pages)), place, members


def _answer(selected: Selected, series: Sequence[Series]) -> Answer:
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
    if auroc.lower is not None and auroc.upper is not None and auroc.lower <= 0.5:
        sentences.insert(1, "That is worse than chance." if auroc.upper < 0.5 else "That may be mere chance.")
    sentences += [_on_shared_cases(one, best, resamples) for one in series if one not in whole]
    unshown = [one for one in selected.offered if one.validation == validation and one not in series]
    if unshown and round(_auroc(top := max(unshown, key=_auroc)), 3) > round(_auroc(best), 3):
        sentences.append(
            f"Of the methods that are not shown, {method_title(top.method)} is higher still, at "
            f"{format_number(_auroc(top))}."
        )
    return Answer(subject, " ".join(sentences))


def _auroc(series: Series) -> float:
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


def _on_shared_cases(series: Series, best: Series, resamples: int) -> str:
    name = method_title(series.method)
    if (gap := _gap(series, best, resamples)) is None:
        return f"{name} cannot be compared with it on the same cases."
    ours, theirs = paired(series, best)
    if (gap.lower or 0) > 0:
        verdict = "clearly does better"
    else:
        verdict = "clearly does worse" if (gap.upper or 0) < 0 else "is not clearly different"
    return (
        f"On the {len(ours.rows):,} cases that have both, {name} {verdict}: {_auroc(ours):.3f} against "
        f"{_auroc(theirs):.3f}."
    )


def _gap(series: Series, reference: Series, resamples: int) -> Estimate | None:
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
