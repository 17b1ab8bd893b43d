"""The results of a report: the analysis pages' own tables and figures, with captions for print."""

from collections.abc import Sequence

import plotly.graph_objects as go

from milcore.analysis.answers import calibration_answers, discrimination_answer
from milcore.analysis.calibration import CurveKind, calibration_plot
from milcore.analysis.cohort import count_sentence
from milcore.analysis.comparison import compare, comparison_table
from milcore.analysis.figures.calibration import calibration_figure
from milcore.analysis.figures.forest import difference_figure
from milcore.analysis.figures.performance import (
    distribution_figure,
    precision_recall_figure,
    roc_figure,
    trade_off_figure,
)
from milcore.analysis.figures.utility import decision_figure
from milcore.analysis.measures import (
    CALL_MEASURES,
    GEYSELS_TABLE,
    RANK_MEASURES,
    RHODE_TABLE,
    THRESHOLD_MEASURES,
    format_estimate,
)
from milcore.analysis.report import groups, participants
from milcore.analysis.report.added_value import added_value_section
from milcore.analysis.report.document import Block, Figure, ReportTable, Section, numbered
from milcore.analysis.report.findings import Findings
from milcore.analysis.report.methods_text import interval_sentence, threshold_phrase
from milcore.analysis.report.scope import Scope
from milcore.analysis.series import Series, grouped
from milcore.analysis.tables import (
    BIAS_NOTE,
    CALIBRATION_ERRORS,
    footnotes,
    keeping,
    paper_table,
    verdict_table,
)
from milcore.analysis.utility import DEFAULT_THRESHOLD_NOTE, read_range, read_utility, utility_table
from milcore.analysis.verdict import BASIS
from milcore.mil.methods import method_title, validation_title
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import CURVE_ERRORS

MOST_PANELS = 12
"""In one figure, so that it fits a page."""


def summary(scope: Scope, findings: Findings) -> Section:
    """It opens with the same answers as the pages."""
    blocks: list[Block] = [count_sentence(scope.dataset, scope.cases)]
    calibration = {each.subject: each.text for each in calibration_answers(list(findings.verdicts.values()))}
    for members in scope.validations.values():
        answer = discrimination_answer(*members, resamples=scope.resamples)
        blocks.append(f"{answer} {calibration.get(answer.subject, '')}".strip())
    for lead in (each for each in scope.leads if each.is_risk):
        auroc, utility = findings.results[lead].metrics["auroc"], findings.utilities[lead]
        over_folds = ", as a mean over folds" if scope.summary == "fold-mean" else ""
        blocks.append(
            f"{lead.title}: AUROC {format_estimate(auroc)}{over_folds}. {findings.verdicts[lead].sentence} "
            f"{read_utility(utility, scope.utility_threshold)} {read_range(utility)}"
        )
    first = scope.leads[0].validation
    blocks += [each.sentence for each in scope.added_values if each.validation == first]
    measures = GEYSELS_TABLE if scope.summary == "pooled" else RHODE_TABLE
    caption = f"Main results. A case is called positive at or above {threshold_phrase(scope)}."
    return Section("Summary", [*blocks, _measures(scope, findings, "main-results", caption, measures)])


def results_sections(scope: Scope, findings: Findings) -> list[Section]:
    sections = [
        Section("Participants", participants.flow_blocks(scope), ("20a",)),
        Section("Characteristics", participants.characteristics_blocks(scope), ("20b",)),
        Section("Cohort", groups.cohort(scope), ("20a", "21")),
        Section("Discrimination", _discrimination(scope, findings), ("23a",)),
        Section(
            "Calibration", _calibration(scope, findings), ("23a", "24") if scope.recalibration else ("23a",)
        ),
        Section("Clinical utility", _utility(scope, findings), ("23a",)),
        added_value_section(scope, scope.added_values),
        Section("Differences between methods", _differences(scope, findings)),
        Section("Repeated splits", groups.repeated_splits(scope), ("23a",)),
        Section("Centres", groups.centres(scope), ("23b",)),
        Section("Subgroups", groups.subgroups(scope), ("23a",)),
        Section("Finding the positive images", groups.localisation(scope)),
        Section("Sample size", participants.sample_size_blocks(scope), ("10",)),
    ]
    return [section for section in sections if section.blocks]


def _measures(
    scope: Scope, findings: Findings, name: str, caption: str, measures: Sequence[str]
) -> ReportTable:
    ranks = bool(set(measures) & {*RANK_MEASURES, *CALL_MEASURES})
    results = keeping([findings.results[each] for each in (scope.series if ranks else scope.risks)], measures)
    biased = [BIAS_NOTE] if set(measures) & set(CALIBRATION_ERRORS) else []
    notes = (interval_sentence(scope, lowess=measures == CURVE_ERRORS), *biased, *footnotes(results))
    return ReportTable(name, caption, paper_table(results), notes)


def _square(plot: go.Figure) -> go.Figure:
    """A panel that stands alone would be stretched across the page."""
    if "xaxis2" not in plot.layout.to_plotly_json():
        plot.layout.width = 390
    return plot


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
        blocks.append(Figure(numbered("risks", number, len(pages)), caption, figure))
    blocks.append(_measures(scope, findings, "classification", at_threshold, (*THRESHOLD_MEASURES, "f1")))
    return blocks


def _pages(scope: Scope) -> list[tuple[str, list[Series]]]:
    """The series of each figure of small panels, with the start of its caption."""
    return [
        (f"{validation_title(name)}. " if name else "", members[start : start + MOST_PANELS])
        for name, members in grouped(scope.risks, "validation").items()
        for start in range(0, len(members), MOST_PANELS)
    ]


def _calibration(scope: Scope, findings: Findings) -> list[Block]:
    blocks: list[Block] = []
    pages = _pages(scope)
    for number, (place, members) in enumerate(pages, 1):
        name, titles = numbered("calibration", number, len(pages)), [method_title(s.method) for s in members]
        blocks.append(_curves(scope, name, f"{place}Logistic", members, titles, "logistic"))
    coefficients = ("slope", "intercept_in_the_large", "intercept", "oe_ratio")
    distances = "Distances between the risks and the lowess calibration curve."
    verdicts, leads = verdict_table(list(findings.verdicts.values())), [s for s in scope.leads if s.is_risk]
    return [
        ReportTable("verdicts", "Whether the risks can be taken at face value.", verdicts, (BASIS,)),
        *blocks,
        _curves(scope, "calibration-lowess", "Lowess", leads, [each.title for each in leads], "lowess"),
        _measures(scope, findings, "calibration", "Calibration slope, intercepts and O:E.", coefficients),
        _measures(scope, findings, "calibration-errors", distances, CURVE_ERRORS),
    ]


def _curves(
    scope: Scope, name: str, opening: str, series: list[Series], titles: list[str], curve: CurveKind
) -> Figure:
    plots = [
        calibration_plot(s, curve=curve, parts="fold" if curve == "logistic" else "none") for s in series
    ]
    thin = " Thin curves are single folds or held-out centres." if any(plot.parts for plot in plots) else ""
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
    setting = "Net benefit depends on how common the outcome is, so it holds only for settings like this."
    return [
        Figure(
            "decision-curves",
            f"Decision curves, with the 95% band of {method_title(lead)}. A model helps where it lies above "
            "both treating everyone and treating no one.",
            decision_figure(utilities, threshold=scope.utility_threshold, banded=lead, height=290),
        ),
        ReportTable(
            "net-benefit",
            f"Net benefit for every 100 cases when acting at a risk of {scope.utility_threshold:.0%}, "
            "with 95% intervals from resampling the patients.",
            utility_table(utilities, scope.utility_threshold),
            (setting,) if scope.act_at else (setting, DEFAULT_THRESHOLD_NOTE),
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
            name = numbered("differences", number, len(scope.leads))
            names = [method_title(each.series.method) for each in comparisons]
            caption = f"Each method minus {lead.title}, pooling the same cases, with 95% intervals."
            frame = comparison_table(comparisons).drop(columns="Minus").assign(Method=names)
            notes = tuple(note for each in comparisons for note in each.notes)
            blocks += [
                ReportTable(name, caption, frame, notes),
                Figure(name, caption, difference_figure(comparisons, names)),
            ]
    pooled = [findings.pooled[each] for each in scope.risks]
    if blocks and any(result.metrics["auroc"].estimate is not None for result in pooled):
        caption = "Pooled discrimination against calibration error, with 95% intervals. Top left is best."
        blocks.append(Figure("trade-off", caption, trade_off_figure(scope.risks, pooled, height=260)))
    return blocks
