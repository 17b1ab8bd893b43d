"""Charts, tables, notes and downloads, as every analysis page shows them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from jinja2 import Environment, FileSystemLoader

from milcore.analysis.answers import Conclusion
from milcore.analysis.evaluation import Evaluation, Summary
from milcore.analysis.measures import GEYSELS_TABLE, MEASURES
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selection import case_table
from milcore.analysis.series import Series
from milcore.analysis.tables import (
    BIAS_NOTE,
    CALIBRATION_ERRORS,
    IF_CALIBRATED,
    IF_CALIBRATED_MEANING,
    as_numbers,
    footnotes,
    in_sections,
    keeping,
    paper_table,
    with_context,
)
from milcore.cases.address import case_links
from milcore.mil.methods import headline_method
from milcore.tables.writing import csv_bytes
from milcore.ui.analysis.view import View
from milcore.ui.text import plain
from milcore.words import counted

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
MARKUP: Any = _TEMPLATES.get_template("markup.html").module
MOST_OPEN_NOTES = 3
_MEANINGS = {measure.title: measure.meaning for measure in MEASURES.values()}
_MEANINGS |= {f"{title} {IF_CALIBRATED}": IF_CALIBRATED_MEANING for title in _MEANINGS}
_SUMMARY_HEADINGS: dict[Summary, str] = {"pooled": "Pooled over folds", "fold-mean": "Mean over folds"}


def show_figure(figure: go.Figure, *, name: str, alt: str, clickable: bool = False) -> list[int] | None:
    """Returns the custom data of the point that was clicked, if there is one."""
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"format": "svg", "filename": name, "width": None, "height": None},
        "showTips": False,
    }
    if not clickable:
        st.plotly_chart(figure, key=f"chart-{name}", config=config, alt=alt)
        return None
    event = st.plotly_chart(
        figure, key=f"chart-{name}", config=config, alt=alt, on_select="rerun", selection_mode="points"
    )
    return next((point["customdata"] for point in event.selection.points if point.get("customdata")), None)


def answers(lines: Sequence[Conclusion]) -> None:
    st.html(MARKUP.answers(lines))


def table(
    frame: pd.DataFrame,
    *,
    colours: Sequence[str] = (),
    sections: Mapping[int, str] | None = None,
    meanings: Mapping[str, str] | None = None,
    compact: bool = False,
) -> None:
    """The first column names the rows. `sections` puts a heading above some of them."""
    rows, known = list(frame.itertuples(index=False, name=None)), _MEANINGS | dict(meanings or {})
    st.html(MARKUP.table(list(frame.columns), rows, colours, sections or {}, known, compact))


def summary_heading(dataset: PredictionSet, summary: Summary = "pooled") -> str:
    """Empty where every page pools. Elsewhere one measure has two values, and each must say which it is."""
    return "" if summary == dataset.summary == "pooled" else _SUMMARY_HEADINGS[summary]


def results_table(
    dataset: PredictionSet,
    series: Sequence[Series],
    results: Sequence[Evaluation],
    summary: Summary = "pooled",
) -> None:
    """Table 1. The calibration errors, and what chance alone makes of them, are folded away below it."""
    measures, heading = tuple(results[0].metrics), summary_heading(dataset, summary)
    errors = [name for name in measures if name in CALIBRATION_ERRORS]
    main = [name for name in measures if name not in errors or measures == GEYSELS_TABLE]
    if main:
        _measures_table(series, paper_table(keeping(results, main), if_calibrated=False), heading)
    if errors:
        with st.expander("Calibration errors, beside what chance alone gives", expanded=not main):
            _measures_table(series, paper_table(keeping(results, errors)), heading)
            st.caption(BIAS_NOTE)
    notes(footnotes(results))


def _measures_table(series: Sequence[Series], frame: pd.DataFrame, heading: str) -> None:
    """Many measures of a few methods are turned to run down the page."""
    numbers = frame.drop(columns=["Validation", "Method"], errors="ignore")
    if len(frame) <= 3 and numbers.shape[1] > 8:
        table(numbers.set_axis([each.title for each in series]).T.reset_index(names=heading or "Measure"))
    else:
        frame, sections = in_sections(frame)
        frame = frame.rename(columns={"Method": heading or "Method"})
        table(frame, colours=[each.colour for each in series], sections=sections)


def notes(texts: Iterable[str]) -> None:
    if lines := [f":material/info: {plain(text)}" for text in dict.fromkeys(texts)]:
        place = st.expander(counted(len(lines), "note")) if len(lines) > MOST_OPEN_NOTES else st
        place.caption("  \n".join(lines))


def download(
    frame: pd.DataFrame | Callable[[], pd.DataFrame],
    name: str,
    *,
    view: View | None = None,
    label: str = "Download CSV",
) -> None:
    """As numbers, with columns that say what `view` selected.

    A table that is slow to make can be given as a function, which runs on the click.
    """

    def data() -> bytes:
        numbers = as_numbers(frame() if callable(frame) else frame)
        return csv_bytes(with_context(numbers, view.dataset, view.selection) if view else numbers)

    st.download_button(
        label,
        data,
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        icon=":material/download:",
    )


def case_list(view: View, series: Series, title: str) -> None:
    """The cases behind a number. Each opens under the same method, among the same cases."""
    st.markdown(f"**{plain(title)}** · {counted(len(series.rows), 'case')}")
    if series.rows.empty:
        return
    cases, study = case_table(series, view.dataset.label_names), view.dataset.study
    hint = "A table has no images to open."
    if study:
        recalibrated = series.is_recalibrated
        hint = "Each opens with its raw risk, before the recalibration." if recalibrated else ""
        links = case_links(
            study,
            cases["Case"].tolist(),
            validation=series.validation,
            method=series.method if series.method in study.all_methods else headline_method(study.methods),
            threshold=series.threshold,
            title=f"{title}, after recalibration (the risks here are raw)" if recalibrated else title,
        )
        cases.insert(0, "Images", links)
    st.dataframe(
        cases,
        hide_index=True,
        height=min(35 * len(cases) + 38, 283),
        alt="The cases behind the selection",
        column_config={"Images": st.column_config.LinkColumn(display_text="Open", width=70)},
    )
    st.caption(f"The most surprising come first. {hint}")
    # The list may open below the fold. The script runs only when it changes, so once for each list.
    mark = hashlib.sha256(f"{series.digest}{title}".encode()).hexdigest()[:12]
    st.html(MARKUP.scroll_to(f"cases-{mark}"), unsafe_allow_javascript=True)
