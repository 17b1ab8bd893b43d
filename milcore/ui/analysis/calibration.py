"""The sections of the Calibration page."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from milcore.analysis.answers import calibration_answers
from milcore.analysis.calibration import CURVE_TITLES, CalibrationPlot, Parts, calibration_plot
from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.figures.calibration import calibration_figure, shared_calibration_figure
from milcore.analysis.figures.grid import GREY, OUTCOME_COLOURS
from milcore.analysis.measures import CALIBRATION_MEASURES, MEASURES, Quantity
from milcore.analysis.series import Series, grouped
from milcore.analysis.tables import footnotes, in_sections, tidy_table, verdict_table
from milcore.analysis.verdict import BASIS, CalibrationVerdict, judge_calibration
from milcore.mil.methods import ALL_METHODS, method_title, validation_title
from milcore.stats.bins import Binning
from milcore.stats.flexible import FLEXIBLE_RESAMPLES
from milcore.stats.measures import CURVE_ERRORS
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose, choose_intervals
from milcore.ui.analysis.view import View

PANELS_ACROSS = 4
PANEL_HEIGHTS = {1: 340, 2: 340, 3: 270}
"""By the number of panels across the page, which sets their width."""
BINNING_TITLES: dict[Binning, str] = {"width": "Equal width", "quantile": "Equal counts"}
ALT = "Observed frequency against predicted risk"


def answer(view: View) -> None:
    display.answers(calibration_answers(_verdicts(view, view.series)))


def _verdicts(view: View, series: Sequence[Series]) -> list[CalibrationVerdict]:
    return [view.cached(judge_calibration, each) for each in series]


def curves(view: View) -> None:
    """The methods on one plot for each validation, over their verdicts."""
    titles = {method: method_title(method) for method in grouped(view.series, "method")}
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        key, focus = st.container(), next(iter(titles))
        with st.popover("Plot options", icon=":material/tune:"):
            if len(titles) > 1:
                focus = choose("Bins, band and histogram of", titles, key="detail", width=220)
            options = _plot_options(view, default_parts="none" if len(titles) > 1 else "fold")
    with key:
        _key(view, options["parts"], of=titles[focus])
    bare = options | {"parts": "none"}
    plots = [view.cached(calibration_plot, s, **options if s.method == focus else bare) for s in view.series]
    figure = shared_calibration_figure(plots, view.dataset.label_names, focus=focus)
    # One panel across the whole page would be far wider than it is high.
    alone = len(grouped(view.series, "validation")) == 1
    with st.container(width=620 if alone else "stretch"):
        clicked = display.show_figure(figure, name="calibration", alt=ALT, clickable=True)
    if clicked:
        _bin_cases(view, plots, [each.title for each in view.series], *clicked)
    verdicts = _verdicts(view, view.series)
    table = verdict_table(verdicts)
    shown, sections = in_sections(table.assign(Verdict=pd.Series(verdicts, dtype=object)))
    shown = shown.rename(columns={"Method": display.summary_heading(view.dataset) or "Method"})
    display.table(shown, colours=[each.colour for each in view.series], sections=sections)
    st.caption(BASIS)
    display.notes(
        [*(note for plot in plots for note in plot.notes), *footnotes([v.evidence for v in verdicts])]
    )
    display.download(table, "calibration-verdicts", view=view)


def each_method(view: View) -> None:
    """Figure 2: a card for each method, with its validation schemes side by side."""
    with st.container(horizontal=True):
        options = _plot_options(view, default_parts="fold")
    _key(view, options["parts"], of="all cases")
    methods = list(grouped(view.series, "method").items())
    panels = max(len(members) for _, members in methods)
    across = min(max(PANELS_ACROSS // panels, 1), 3, len(methods))
    height = PANEL_HEIGHTS.get(across * panels, 220)
    for start in range(0, len(methods), across):
        columns = st.container(key=f"cards-of-{panels}-{start}").columns(across)
        for column, (method, members) in zip(columns, methods[start : start + across], strict=False):
            with column.container(border=True, gap="xsmall"):
                meaning = ALL_METHODS[method].description if method in ALL_METHODS else None
                st.html(display.MARKUP.card_title(method_title(method), meaning, members[0].colour))
                titles = [validation_title(each.validation) for each in members]
                panel_row(view, members, titles, name=f"calibration-{method}", height=height, **options)
    st.caption(f"{BASIS} The Measures tab has the bootstrap's.")


def _plot_options(view: View, *, default_parts: Parts) -> dict[str, Any]:
    rows = view.series[0].rows
    parts: dict[Parts, str] = {"fold": "Each fold", "center": "Each centre"}
    parts = {column: title for column, title in parts.items() if rows[column].nunique() > 1}
    parts["none"] = "None"
    curve_help = (
        "The logistic curve is the paper's, and can only shift and stretch. Lowess and the restricted cubic "
        "splines also show bends."
    )
    options: dict[str, Any] = {
        "curve": choose("Curve", CURVE_TITLES, key="curve", help=curve_help),
        "parts": "none",
    }
    if len(parts) > 1:
        default = default_parts if default_parts in parts else None
        parts_help = "Logistic curves for parts of the data."
        options["parts"] = choose("Thin curves", parts, key="parts", default=default, help=parts_help)
    return options | {
        "binning": choose(
            "Bins", BINNING_TITLES, key="binning", help="Equal counts cuts at the risks' quantiles."
        ),
        "bins": st.slider("Number of bins", 2, 20, 10, key="bins", bind="query-params", width=150),
    }


def _key(view: View, parts: Parts, *, of: str) -> None:
    marks = [
        ("dashed", GREY, "Perfect calibration"),
        ("round", "inherit", f"A bin of {of}: click for its cases"),
    ]
    if parts != "none":
        marks.append(("thin", GREY, "Each fold or held-out centre" if parts == "fold" else "Each centre"))
    marks.append(("band", "inherit", "95% band"))
    marks += [("square", *pair) for pair in zip(OUTCOME_COLOURS, view.dataset.label_names, strict=True)]
    st.html(display.MARKUP.key(marks))


def panel_row(
    view: View, series: Sequence[Series], titles: Sequence[str], *, name: str, height: int, **options: Any
) -> None:
    """Calibration plots side by side, each over its verdict, and then the cases of a clicked bin."""
    plots = [view.cached(calibration_plot, each, **options) for each in series]
    figure = calibration_figure(plots, view.dataset.label_names, titles=titles, height=height)
    # A plot that has the page to itself would grow too wide, so its numbers stand beside it.
    alone = len(view.series) == len(series) == 1
    drawing, words = st.columns(2, gap="large") if alone else (st.container(), st.container(gap="xsmall"))
    with drawing:
        clicked = display.show_figure(figure, name=name, alt=ALT, clickable=True)
    verdicts = _verdicts(view, series)
    results = [each.evidence for each in verdicts]
    numbers = [
        {MEASURES[measure].title: Quantity(metric) for measure, metric in result.metrics.items()}
        | {"Cases (events)": f"{result.n:,} ({result.events:,})"}
        for result in results
    ]
    with words:
        st.html(display.MARKUP.verdicts(verdicts))
        heading = display.summary_heading(view.dataset) or " "
        display.table(pd.DataFrame(numbers, index=titles).T.reset_index(names=heading), compact=True)
        if clicked:
            _bin_cases(view, plots, titles, *clicked)
        display.notes([*(note for plot in plots for note in plot.notes), *footnotes(results, titles)])


def _bin_cases(
    view: View, plots: Sequence[CalibrationPlot], titles: Sequence[str], plot: int, number: int
) -> None:
    # A click can outlive the figure that it was made on.
    if plot < len(plots) and number < len(plots[plot].bins):
        series, chosen = plots[plot].series, plots[plot].bins[number]
        title = " · ".join(
            filter(None, (titles[plot], f"Risks from {chosen.lower:.1%} to {chosen.upper:.1%}"))
        )
        display.case_list(view, series.where(np.isin(range(len(series.rows)), chosen.rows)), title)


def measures(view: View) -> None:
    smoothers = {kind: title for kind, title in CURVE_TITLES.items() if kind != "logistic"}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        groups = {CALIBRATION_MEASURES: "Slope, intercepts and ECE", CURVE_ERRORS: "ICI, E50, E90 and Emax"}
        names = choose("Measures", groups, key="errors", width=240)
        if names == CURVE_ERRORS:
            options: dict[str, Any] = {"smoother": choose("Flexible curve", smoothers, key="smoother")}
            method = f"95% intervals from {FLEXIBLE_RESAMPLES} resamples of the patients."
        else:
            options = {"intervals": choose_intervals()}
            method = "95% intervals. The verdicts always rest on Wald's, which the Curves tab shows."
        results = [view.cached(evaluate_series, each, measures=names, **options) for each in view.series]
        display.download(tidy_table(results).assign(**options), "calibration", view=view)
    display.results_table(view.dataset, view.series, results)
    st.caption(method)
