"""The results of a report: the analysis pages' own tables and figures, with captions for print."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.breakdown import break_down, breakdown_table, read_breakdown
from milcore.analysis.calibration import CurveKind, calibration_plot
from milcore.analysis.cohort import counts_table, shortcut_table, shortcuts
from milcore.analysis.comparison import compare, comparison_table
from milcore.analysis.localisation import IMAGE_LABEL, localisation_table, localise
from milcore.analysis.measures import GEYSELS_TABLE, RHODE_TABLE, THRESHOLD_MEASURES, format_estimate
from milcore.analysis.reading import read_calibration
from milcore.analysis.series import Series
from milcore.analysis.tables import BIAS_NOTE, footnotes, paper_table
from milcore.analysis.utility import read_utility, utility_table
from milcore.figures.calibration import calibration_figure
from milcore.figures.cohort import bag_size_figure
from milcore.figures.forest import difference_figure, forest_figure
from milcore.figures.performance import (
    distribution_figure,
    precision_recall_figure,
    roc_figure,
    trade_off_figure,
)
from milcore.figures.utility import decision_figure
from milcore.methods import method_title, validation_title
from milcore.reporting.document import Block, Figure, Section, Table
from milcore.reporting.findings import Findings
from milcore.reporting.methods_text import count_sentence, interval_sentence, threshold_phrase
from milcore.reporting.scope import Scope
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import CURVE_ERRORS

MOST_PANELS = 12
"""In one figure, so that it fits a page."""


def summary(scope: Scope, findings: Findings) -> Section:
    blocks: list[Block] = [count_sentence(scope)]
    for lead in scope.leads:
        auroc = findings.results[lead].metrics["auroc"]
        reason = f" {auroc.reason}" if auroc.estimate is None else ""
        blocks.append(
            f"{lead.title}: AUROC {format_estimate(auroc)}.{reason} "
            f"{read_calibration(findings.pooled[lead], lead).sentence} "
            f"{read_utility(findings.utilities[lead], scope.act_at)}"
        )
    measures = GEYSELS_TABLE if scope.summary == "pooled" else RHODE_TABLE
    caption = f"Main results. A case is called positive at or above {threshold_phrase(scope)}."
    return Section("Summary", [*blocks, _measures(scope, findings, "main-results", caption, measures)])


def results_sections(scope: Scope, findings: Findings) -> list[Section]:
    updated = ("24",) * bool(scope.recalibration)
    sections = [
        Section("Cohort", _cohort(scope), ("20a", "21")),
        Section("Discrimination", _discrimination(scope, findings), ("23a",)),
        Section("Calibration", _calibration(scope, findings), ("23a", *updated)),
        Section("Clinical utility", _utility(scope, findings), ("23a",)),
        Section("Differences between methods", _differences(scope, findings)),
        Section("Centres", _centres(scope), ("23b",)),
        Section("Finding the positive images", _localisation(scope)),
    ]
    return [section for section in sections if section.blocks]


def _measures(scope: Scope, findings: Findings, name: str, caption: str, measures: Sequence[str]) -> Table:
    results = [
        replace(result, metrics={measure: result.metrics[measure] for measure in measures})
        for result in findings.results.values()
    ]
    biased = [BIAS_NOTE] * bool({"ece", *CURVE_ERRORS} & set(measures))
    notes = (interval_sentence(scope, lowess=measures == CURVE_ERRORS), *biased, *footnotes(results))
    return Table(name, caption, paper_table(results), notes)


def _numbered(name: str, number: int, total: int) -> str:
    return f"{name}-{number}" if total > 1 else name


def _square(plot: go.Figure) -> go.Figure:
    """A panel that stands alone would be stretched across the page."""
    if "xaxis2" not in plot.layout.to_plotly_json():
        plot.layout.width = 390
    return plot


def _cohort(scope: Scope) -> list[Block]:
    cases, names = scope.cases, scope.dataset.label_names
    blocks: list[Block] = [
        Table(
            "cohort", "Cases by centre and outcome, with Wilson's 95% intervals.", counts_table(cases, names)
        )
    ]
    if scope.dataset.study:
        caption = "Images per case, by centre and outcome. Centres with under 5% of the patients are merged."
        blocks.append(Figure("images-per-case", caption, bag_size_figure(cases, names, height=200)))
    if checks := shortcuts(cases):
        caption = (
            "How well the outcome can be guessed with no look at any image (0.5 is chance), with DeLong's "
            "95% intervals. A model can learn such a shortcut."
        )
        blocks.append(Table("shortcuts", caption, shortcut_table(checks)))
    return blocks


def _discrimination(scope: Scope, findings: Findings) -> list[Block]:
    overall = ("auroc", "auprc", "brier", "scaled_brier", "log_loss")
    at_threshold = f"Classification at or above {threshold_phrase(scope)}."
    blocks: list[Block] = [
        _measures(scope, findings, "discrimination", "Discrimination and overall performance.", overall),
        Figure(
            "roc", "ROC curves. The dashed line is chance.", _square(roc_figure(scope.series, height=290))
        ),
        Figure(
            "precision-recall",
            "Precision against recall. The dashed line is the prevalence, which is what chance gives.",
            _square(precision_recall_figure(scope.series, height=290)),
        ),
    ]
    pages = _pages(scope)
    for number, (place, members) in enumerate(pages, 1):
        titles = [method_title(each.method) for each in members]
        figure = distribution_figure(members, scope.dataset.label_names, titles=titles, height=130)
        caption = f"{place}Predicted risks by outcome. A dashed line marks the threshold, if it is fixed."
        blocks.append(Figure(_numbered("risks", number, len(pages)), caption, figure))
    blocks.append(_measures(scope, findings, "classification", at_threshold, (*THRESHOLD_MEASURES, "f1")))
    return blocks


def _pages(scope: Scope) -> list[tuple[str, list[Series]]]:
    """The series of each figure of small panels, with the start of its caption."""
    return [
        (f"{validation_title(name)}. " if name else "", members[start : start + MOST_PANELS])
        for name, members in scope.validations.items()
        for start in range(0, len(members), MOST_PANELS)
    ]


def _calibration(scope: Scope, findings: Findings) -> list[Block]:
    blocks: list[Block] = []
    pages = _pages(scope)
    for number, (place, members) in enumerate(pages, 1):
        name, titles = _numbered("calibration", number, len(pages)), [method_title(s.method) for s in members]
        blocks.append(_curves(scope, name, f"{place}Logistic", members, titles, "logistic"))
    coefficients = ("slope", "intercept_in_the_large", "intercept", "oe_ratio")
    table = _measures(scope, findings, "calibration", "Calibration slope, intercepts and O:E.", coefficients)
    readings = [read_calibration(result, series).sentence for series, result in findings.pooled.items()]
    how = "The reading follows from the pooled slope and intercept in the large, and their intervals."
    distances = "Distances between the risks and the lowess calibration curve."
    return [
        *blocks,
        _curves(scope, "calibration-lowess", "Lowess", scope.leads, [s.title for s in scope.leads], "lowess"),
        replace(table, frame=table.frame.assign(Reading=readings), notes=(*table.notes, how)),
        _measures(scope, findings, "calibration-errors", distances, CURVE_ERRORS),
    ]


def _curves(
    scope: Scope, name: str, opening: str, series: list[Series], titles: list[str], curve: CurveKind
) -> Figure:
    plots = [
        calibration_plot(s, curve=curve, parts="fold" if curve == "logistic" else "none") for s in series
    ]
    thin = " Thin curves are single folds or held-out centres." * any(plot.parts for plot in plots)
    caption = (
        f"{opening} calibration curves with 95% bands. Points are bins of equal width, with Wilson's 95% "
        f"intervals.{thin} Below is the spread of the risks, with “{scope.dataset.label_names[1]}” in red."
    )
    figure = calibration_figure(
        plots, scope.dataset.label_names, titles=titles, height=205 if len(plots) > 3 else 320
    )
    concerned: dict[str, list[str]] = {}
    for title, plot in zip(titles, plots, strict=True):
        for note in plot.notes:
            concerned.setdefault(note, []).append(title)
    notes = tuple(f"{', '.join(names)}: {note}" for note, names in concerned.items())
    return Figure(name, caption, _square(figure), notes)


def _utility(scope: Scope, findings: Findings) -> list[Block]:
    utilities, lead = list(findings.utilities.values()), scope.leads[0].method
    return [
        Figure(
            "decision-curves",
            f"Decision curves, with the 95% band of {method_title(lead)}. A model helps where it lies above "
            "both treating everyone and treating no one.",
            decision_figure(utilities, threshold=scope.act_at, banded=lead, height=290),
        ),
        Table(
            "net-benefit",
            f"Net benefit for every 100 cases when acting at a risk of {scope.act_at:.0%}, with 95% "
            "intervals from resampling the patients.",
            utility_table(utilities, scope.act_at),
            ("Net benefit depends on how common the outcome is, so it holds only for settings like this.",),
        ),
    ]


def _differences(scope: Scope, findings: Findings) -> list[Block]:
    blocks: list[Block] = []
    for number, lead in enumerate(scope.leads, 1):
        comparisons = []
        for rival in (each for each in scope.validations[lead.validation] if each is not lead):
            try:
                comparisons.append(compare(rival, lead, resamples=scope.resamples))
            except UndefinedError:
                # The reason may name a case, and this file is meant to be passed around.
                blocks.append(f"{rival.title} cannot be paired with {lead.title}: their cases differ.")
        if comparisons:
            name = _numbered("differences", number, len(scope.leads))
            names = [method_title(each.series.method) for each in comparisons]
            caption = f"Each method minus {lead.title}, pooling the same cases, with 95% intervals."
            frame = comparison_table(comparisons).drop(columns="Minus").assign(Method=names)
            notes = tuple(note for each in comparisons for note in each.notes)
            blocks += [
                Table(name, caption, frame, notes),
                Figure(name, caption, difference_figure(comparisons, names)),
            ]
    pooled = list(findings.pooled.values())
    if blocks and any(result.metrics["auroc"].estimate is not None for result in pooled):
        caption = "Pooled discrimination against calibration error, with 95% intervals. Top left is best."
        blocks.append(Figure("trade-off", caption, trade_off_figure(scope.series, pooled, height=260)))
    return blocks


def _centres(scope: Scope) -> list[Block]:
    blocks: list[Block] = []
    for number, series in enumerate(scope.by_centre, 1):
        breakdown, name = break_down(series), _numbered("centres", number, len(scope.by_centre))
        caption = f"{series.title} at each centre, with DeLong's and Wald's 95% intervals."
        blocks += [
            f"{series.title}: {read_breakdown(breakdown)}",
            Figure(name, f"{caption} In brackets, events / cases.", forest_figure(breakdown)),
            Table(name, caption, breakdown_table(breakdown), breakdown.notes),
        ]
    return blocks


def _localisation(scope: Scope) -> list[Block]:
    study = scope.dataset.study
    if study is None or IMAGE_LABEL not in study.images:
        return []
    frames, notes = [], []
    for series in scope.leads:
        try:
            found = localise(series, study, resamples=scope.resamples)
        except UndefinedError as error:
            return [str(error)]
        frame, title = localisation_table(found), validation_title(series.validation)
        frame.insert(0, "Validation", title)
        frames.append(frame)
        notes.append(
            f"{title}: {found.mixed_cases:,} cases have both kinds of image; {found.positive_images:,} of "
            f"{found.images:,} labelled images are positive."
        )
    caption = (
        "How well each image's own probability and its attention find the images labelled positive, with "
        "95% intervals. Image labels were never used in training."
    )
    return [Table("positive-images", caption, pd.concat(frames, ignore_index=True), tuple(notes))]
