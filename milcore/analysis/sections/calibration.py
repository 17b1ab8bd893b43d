"""Do the risks mean what they say, and would a recalibration help?"""

from collections.abc import Sequence

import numpy as np

from milcore.analysis.blocks import Answer, Block, FigureBlock, Note, Section, TableBlock, numbered
from milcore.analysis.figures.calibration import (
    CURVE_TITLES,
    CalibrationPlot,
    calibration_figure,
    calibration_plot,
)
from milcore.analysis.figures.grid import GREY, OUTCOME_COLOURS
from milcore.analysis.measures import CALIBRATION_MEASURES
from milcore.analysis.percent import format_risk
from milcore.analysis.prediction_set import CLASS_WEIGHTS_NOTE
from milcore.analysis.recalibration import judge_recalibration
from milcore.analysis.sections.measure_tables import measure_tables
from milcore.analysis.sections.performance import headed, panel_pages
from milcore.analysis.selected import Selected
from milcore.analysis.selection import CurveKind, Parts
from milcore.analysis.series import Scored, collected, grouped
from milcore.analysis.tables import each_once, footnotes, paper_table
from milcore.analysis.verdict import AUROC_BASIS, BASIS, judge_calibration
from milcore.mil.methods import method_title, validation_title
from milcore.stats.measures import CURVE_ERRORS
from milcore.stats.recalibration import KIND_TITLES
from milcore.words import in_words

Plots = Sequence[CalibrationPlot]
Sides = tuple[str, str]
_IN_CLASS = ("in another class", "in the class")


def calibration(selected: Selected) -> Section:
    """Draw the methods on one plot for each validation, over their verdicts."""
    risks, selection = selected.risks, selected.selection
    validations = grouped(risks, "validation")
    blocks: list[Block] = [_answer(selected, lead) for lead in selected.leads(risks)]
    if selected.dataset.recipe.class_weights and not selection.recalibration:
        blocks.append(Note(CLASS_WEIGHTS_NOTE, warns=True))
    blocks += map(Note, selected.without_scores("calibration"))
    focus = selected.first.method
    parts = selection.parts or ("fold" if len(risks) == len(validations) else "none")
    plots = [_plot(selected, s, selection.curve, parts if s.method == focus else "none") for s in risks]
    caption = (
        f"{_caption(selected, plots, selection.curve)} The band, the bins and the spread are those of "
        f"{method_title(focus)}."
    )
    figure = _figure(selected, "calibration", caption, plots, list(map(validation_title, validations)), focus)
    names = [method_title(series.method) for series in risks]
    table = _verdict_table(
        selected, "verdicts", "Calibration: the verdict, and the measures behind it.", risks, names
    )
    return Section(
        "Calibration", [*blocks, figure, table], ("23a", "24") if selection.recalibration else ("23a",)
    )


def each_method(selected: Selected) -> Section:
    """Figure 2 of Geysels et al.: a panel for each method."""
    blocks = []
    for name, validation, members in panel_pages("calibration-by-method", selected.risks):
        titles = [method_title(series.method) for series in members]
        blocks.append(headed(_panels(selected, name, "", members, titles), validation))
    return Section("Calibration of each method", blocks, ("23a",))


def each_class(selected: Selected) -> Section:
    """With more than two classes, draw the lead's risk of each against the rest."""
    leads = selected.leads([series for series in selected.risks if series.outcome.has_many])
    blocks: list[Block] = []
    for number, lead in enumerate(leads, 1):
        name, classes = numbered("calibration-by-class", number, len(leads)), lead.by_class
        plots = [_plot(selected, series, selected.selection.curve, "none") for series in classes.values()]
        subject = f"{selected.pooled(lead.title)}, each class against the rest."
        caption = f"{subject} {_caption(selected, plots, selected.selection.curve, _IN_CLASS)}"
        series, titles = list(classes.values()), list(classes)
        verdicts = _verdict_table(
            selected, name, f"{subject} The verdict on its calibration.", series, titles, "Class"
        )
        blocks += [
            _class_answer(selected, lead),
            _figure(selected, name, caption, plots, titles, None, _IN_CLASS),
            verdicts,
        ]
    return Section("Calibration of each class", blocks, ("23a",)).about(positive=None)


def _class_answer(selected: Selected, lead: Scored) -> Answer:
    states = collected(
        (selected.cached(judge_calibration, series).state if series.sample.events else "absent", f"“{name}”")
        for name, series in lead.by_class.items()
    )
    words = {"miscalibrated": "off", "agrees": "good", "unclear": "uncertain"}
    parts = [f"{word} for {in_words(states[state])}" for state, word in words.items() if state in states]
    sentences = [f"Class by class, calibration was {', and '.join(parts)}."]
    if "absent" in states:
        sentences.append(f"No case was {in_words(states['absent'], last='or')}.")
    if "miscalibrated" in states:
        sentences.append("With several classes judged, one may have been off by chance.")
    return Answer(selected.pooled(lead.title), " ".join(sentences))


def coefficients(selected: Selected) -> Section:
    caption = "Calibration slope, intercepts, O:E and ECE."
    tables = measure_tables(selected, "calibration", caption, selected.risks, CALIBRATION_MEASURES)
    return Section("Calibration measures", tables, ("23a",))


def bends(selected: Selected) -> Section:
    curve = selected.selection.smoother
    leads = selected.leads(selected.risks)
    figure = _panels(selected, "calibration-flexible", "", leads, [s.title for s in leads], curve, "none")
    caption = f"Distances between the risks and the flexible curve ({CURVE_TITLES[curve].lower()})."
    tables = measure_tables(selected, "calibration-errors", caption, selected.risks, CURVE_ERRORS)
    return Section("Bends in calibration", [figure, *tables], ("23a",))


def _panels(
    selected: Selected,
    name: str,
    opening: str,
    series: Sequence[Scored],
    titles: Sequence[str],
    curve: CurveKind | None = None,
    parts: Parts | None = None,
) -> FigureBlock:
    """Set calibration plots side by side. `curve` and `parts` are the selection's unless they are given."""
    curve = curve or selected.selection.curve
    plots = [_plot(selected, one, curve, parts or selected.selection.parts or "fold") for one in series]
    return _figure(selected, name, opening + _caption(selected, plots, curve), plots, titles, focus=None)


def _figure(
    selected: Selected,
    name: str,
    caption: str,
    plots: Plots,
    titles: Sequence[str],
    focus: str | None,
    sides: Sides | None = None,
) -> FigureBlock:
    """With `sides`, the plots are of different outcomes, which only their `titles` tell apart."""
    subjects = titles if sides else [plot.series.title for plot in plots]
    sides = sides or selected.dataset.label_names

    def cases_at(plot: int, number: int) -> tuple[str, Scored]:
        series, chosen = plots[plot].series, plots[plot].bins[number]
        title = f"{subjects[plot]} · Risks from {chosen.lower:.1%} to {chosen.upper:.1%}"
        return title, series.where(np.isin(range(len(series.rows)), chosen.rows))

    notes = each_once([(subject, plot.notes) for subject, plot in zip(subjects, plots, strict=True)])
    figure = calibration_figure(plots, sides, titles, focus)
    return FigureBlock(name, caption, figure, notes, len(titles) == 1, _key(selected, plots, sides), cases_at)


def _verdict_table(
    selected: Selected, name: str, caption: str, series: Sequence[Scored], titles: Sequence[str], of: str = ""
) -> TableBlock:
    """Tabulate each verdict beside its numbers. `of` says what the rows are, if they are no methods."""
    verdicts = [selected.cached(judge_calibration, one) for one in series]
    results = [verdict.evidence for verdict in verdicts]
    frame = paper_table(results).assign(Method=titles)
    frame.insert(frame.columns.get_loc("Method") + 1, "Verdict", np.array(verdicts, dtype=object))
    notes = [BASIS, AUROC_BASIS, *footnotes(results, titles if of else ())]
    frame = frame.rename(columns={"Method": of or selected.pooled("") or "Method"})
    return TableBlock(name, caption, frame, notes, colours=[s.colour for s in series])


def _answer(selected: Selected, series: Scored) -> Answer:
    risk, share = series.rows[["probability", "label"]].mean()
    average = f"The average risk was {format_risk(risk)}, and {_share(share)} of the cases had the outcome."
    return Answer(selected.pooled(series.title), f"{selected.cached(judge_calibration, series)} {average}")


def _share(share: float) -> str:
    """Write 0% or 100% only where that is exact."""
    return f"{share:.0%}" if share in (0, 1) else format_risk(share)


def _plot(selected: Selected, series: Scored, curve: CurveKind, parts: Parts) -> CalibrationPlot:
    bins, binning = selected.selection.bins, selected.selection.binning
    return selected.cached(calibration_plot, series, curve=curve, parts=parts, bins=bins, binning=binning)


def _caption(selected: Selected, plots: Plots, curve: CurveKind, sides: Sides | None = None) -> str:
    selection = selected.selection
    red = f"those {sides[1]}" if sides else f"“{selected.dataset.label_names[1]}”"
    return (
        f"Calibration curves ({CURVE_TITLES[curve].lower()}) with 95% bands. Points are "
        f"{selection.bins} bins of equal {'width' if selection.binning == 'width' else 'counts'}, with "
        "Wilson's 95% intervals. "
        f"{f'Thin curves are {_parts(selected)}. ' if any(plot.parts for plot in plots) else ''}"
        f"Below is the spread of the risks, with {red} in red."
    )


def _parts(selected: Selected) -> str:
    return "single centres" if selected.selection.parts == "center" else "single folds or held-out centres"


def _key(selected: Selected, plots: Plots, sides: Sides) -> list[tuple[str, str, str]]:
    marks = [("dashed", GREY, "Perfect calibration"), ("round", "inherit", "A bin: click for its cases")]
    if any(plot.parts for plot in plots):
        marks.append(("thin", GREY, _parts(selected).capitalize()))
    outcomes = zip(OUTCOME_COLOURS, sides, strict=True)
    return [*marks, ("band", "inherit", "95% band"), *(("square", *outcome) for outcome in outcomes)]


def recalibration(selected: Selected) -> Section:
    raw, kind = selected.first_raw, selected.selection.trial
    judgement, shown = selected.cached(judge_recalibration, raw), {"Before": raw}
    if kind in judgement.recalibrated:
        shown[f"After: {KIND_TITLES[kind].lower()}"] = judgement.recalibrated[kind]
    series, titles = list(shown.values()), list(shown)
    subject = f"{selected.pooled(raw.title)}, before and after recalibration."
    caption = f"{selected.pooled(raw.title)}, under each kind of recalibration, with 95% intervals."
    blocks: list[Block] = [
        *(Note(warning, warns=True) for warning in [judgement.warning(kind)] if warning),
        _panels(selected, "recalibration", f"{subject} ", series, titles, parts="none"),
        _verdict_table(selected, "recalibration-verdicts", subject, series, titles, "Risks"),
        TableBlock("recalibration", caption, judgement.table, judgement.notes),
    ]
    about = {"method": raw.method, "validation": raw.validation, "recalibration": "as the rows say"}
    return Section("Recalibration", blocks).about(**about)
