"""The sections of the Calibration page."""

from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from milcore.analysis.calibration import CURVE_TITLES, CalibrationPlot, Parts, calibration_plot
from milcore.analysis.evaluation import Evaluation, evaluate_series
from milcore.analysis.measures import CALIBRATION_MEASURES, MEASURES, format_estimate
from milcore.analysis.reading import Reading, read_calibration
from milcore.analysis.series import Series, grouped
from milcore.analysis.tables import BIAS_NOTE, footnotes, tidy_table
from milcore.figures.calibration import calibration_figure
from milcore.figures.grid import GREY, OUTCOME_COLOURS
from milcore.methods import METHODS, method_title, validation_title
from milcore.stats.bins import Binning
from milcore.stats.flexible import FLEXIBLE_RESAMPLES
from milcore.stats.measures import CURVE_ERRORS
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose, choose_intervals
from milcore.ui.analysis.view import View

HEADLINE_MEASURES = ("slope", "intercept_in_the_large", "auroc")
PANELS_ACROSS = 4
PANEL_HEIGHTS = {1: 340, 2: 340, 3: 270}
"""By the number of panels across the page, which sets their width."""
BINNING_TITLES: dict[Binning, str] = {"width": "Equal width", "quantile": "Equal counts"}


def curves(view: View) -> None:
    """Figure 2: a card for each method, with its validation schemes side by side."""
    options = _plot_options(view)
    _key(view, options["parts"])
    methods = list(grouped(view.series, "method").items())
    panels = max(len(members) for _, members in methods)
    across = min(max(PANELS_ACROSS // panels, 1), 3, len(methods))
    height = PANEL_HEIGHTS.get(across * panels, 220)
    for start in range(0, len(methods), across):
        for column, (method, members) in zip(
            st.columns(across), methods[start : start + across], strict=False
        ):
            with column.container(border=True, gap="xsmall"):
                _card_title(members[0])
                titles = [validation_title(each.validation) for each in members]
                panel_row(view, members, titles, name=f"calibration-{method}", height=height, **options)
    st.caption("In brackets, Wald's and DeLong's 95% intervals. The Measures tab has the bootstrap's.")


def _card_title(series: Series) -> None:
    meaning = METHODS[series.method].description if series.method in METHODS else None
    name = display.term(method_title(series.method), meaning)
    st.html(f'<div class="card-title">{display.dot(series.colour)}{name}</div>')


def _plot_options(view: View) -> dict[str, Any]:
    rows = view.series[0].rows
    parts: dict[Parts, str] = {"fold": "Each fold", "center": "Each centre"}
    parts = {column: title for column, title in parts.items() if rows[column].nunique() > 1} | {
        "none": "None"
    }
    with st.container(horizontal=True):
        return {
            "curve": choose(
                "Curve",
                CURVE_TITLES,
                key="curve",
                help="The logistic curve is the paper's, and can only shift and stretch. Lowess and the "
                "restricted cubic splines also show bends.",
            ),
            "parts": choose("Thin curves", parts, key="parts", help="Logistic curves for parts of the data.")
            if len(parts) > 1
            else "none",
            "binning": choose(
                "Bins", BINNING_TITLES, key="binning", help="Equal counts cuts at the risks' quantiles."
            ),
            "bins": st.slider("Number of bins", 2, 20, 10, key="bins", bind="query-params", width=220),
        }


def _key(view: View, parts: Parts) -> None:
    thin = {"fold": "Each fold or held-out centre", "center": "Each centre"}.get(parts)
    marks = [
        (f"border-top:2px dashed {GREY}", "Perfect calibration"),
        ("border-top:3px solid", "All cases, with 95% band"),
        *([(f"border-top:1px solid {GREY}", thin)] if thin else []),
        (
            "width:.65em;height:.65em;border-radius:50%;background:currentColor",
            "A bin: click it for its cases",
        ),
        *(
            (f"width:.7em;height:.7em;background:{colour}", name)
            for colour, name in zip(OUTCOME_COLOURS, view.dataset.label_names, strict=True)
        ),
    ]
    entries = "".join(f'<span><i style="{style}"></i>{escape(text)}</span>' for style, text in marks)
    st.html(f'<div class="key">{entries}</div>')


def panel_row(
    view: View, series: Sequence[Series], titles: Sequence[str], *, name: str, height: int, **options: Any
) -> None:
    """Calibration plots side by side, each over its reading, and then the cases of a clicked bin."""
    plots = [view.cached(calibration_plot, each, **options) for each in series]
    figure = calibration_figure(plots, view.dataset.label_names, titles=titles, height=height)
    # A plot that has the page to itself would grow too wide, so its numbers stand beside it.
    alone = len(view.series) == len(series) == 1
    drawing, words = st.columns(2, gap="large") if alone else (st.container(), st.container(gap="xsmall"))
    with drawing:
        alt = "Observed frequency against predicted risk"
        clicked = display.chart(figure, name=name, alt=alt, clickable=True)
    results = [view.cached(_headline, each) for each in series]
    with words:
        _summaries(view, results, [view.cached(_reading, each) for each in series], titles)
        if clicked:
            _bin_cases(view, plots, titles, *clicked)
        display.notes([*(note for plot in plots for note in plot.notes), *footnotes(results, titles)])


def _headline(series: Series) -> Evaluation:
    """Wald's intervals belong with the curves' Wald bands, and are the ones that R prints on such a plot."""
    return evaluate_series(series, measures=HEADLINE_MEASURES, intervals="formula")


def _reading(series: Series) -> Reading:
    return read_calibration(_headline(series), series)


def _summaries(
    view: View, results: Sequence[Evaluation], readings: Sequence[Reading], titles: Sequence[str]
) -> None:
    boxes = "".join(f'<p class="{each.verdict}">{escape(each.sentence)}</p>' for each in readings)
    st.html(f'<div class="readings">{boxes}</div>')
    numbers = [
        {MEASURES[name].title: format_estimate(metric) for name, metric in result.metrics.items()}
        | {"Cases (events)": f"{result.n:,} ({result.events:,})"}
        for result in results
    ]
    heading = display.summary_heading(view.dataset) or " "
    display.table(pd.DataFrame(numbers, index=titles).T.reset_index(names=heading), compact=True)


def _bin_cases(
    view: View, plots: Sequence[CalibrationPlot], titles: Sequence[str], panel: int, number: int
) -> None:
    # A click can outlive the figure that it was made on.
    if panel < len(plots) and number < len(plots[panel].bins):
        series, chosen = plots[panel].series, plots[panel].bins[number]
        title = " · ".join(
            filter(None, (titles[panel], f"Risks from {chosen.lower:.1%} to {chosen.upper:.1%}"))
        )
        display.case_list(view.dataset, series, series.rows.iloc[list(chosen.rows)], title)


def measures(view: View) -> None:
    smoothers = {kind: title for kind, title in CURVE_TITLES.items() if kind != "logistic"}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        groups = {CALIBRATION_MEASURES: "Slope, intercepts and ECE", CURVE_ERRORS: "ICI, E50, E90 and Emax"}
        names = choose("Measures", groups, key="errors", width=240)
        if names == CURVE_ERRORS:
            options: dict[str, Any] = {"smoother": choose("Flexible curve", smoothers, key="smoother")}
            method = f"95% intervals from {FLEXIBLE_RESAMPLES} resamples of the patients. "
        else:
            options, method = {"intervals": choose_intervals()}, "95% intervals. "
        results = [view.cached(evaluate_series, each, measures=names, **options) for each in view.series]
        display.download(tidy_table(results), "calibration")
    display.results_table(view.dataset, view.series, results)
    st.caption(f"{method}{BIAS_NOTE}")
