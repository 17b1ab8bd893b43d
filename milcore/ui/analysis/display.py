"""Blocks on the screen."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from jinja2 import Environment, FileSystemLoader
from streamlit.delta_generator import DeltaGenerator

from milcore.analysis.blocks import (
    About,
    Answer,
    Block,
    Download,
    FigureBlock,
    Note,
    Section,
    TableBlock,
    figure_of,
    with_about,
)
from milcore.analysis.measures import MEASURES
from milcore.analysis.percent import format_risk
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.series import Scored
from milcore.analysis.tables import IF_CALIBRATED, IF_CALIBRATED_MEANING
from milcore.cases.worklist import case_links
from milcore.outcome import CLASS
from milcore.tables.writing import csv_bytes
from milcore.ui.text import plain
from milcore.words import counted

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
MARKUP: Any = _TEMPLATES.get_template("markup.html").module
_MOST_OPEN_NOTES, _MOST_WIDE_CELLS = 3, 5
_MEANINGS = {measure.title: measure.meaning for measure in MEASURES.values()}
_MEANINGS |= {f"{title} {IF_CALIBRATED}": IF_CALIBRATED_MEANING for title in _MEANINGS}


def section(shown: Section, selected: Selected | None = None, *, top: DeltaGenerator | None = None) -> None:
    """Draw the headline, the warnings and the first figure, in `top` if given. Other answers fold away."""
    headline, others = shown.answers[:1], shown.answers[1:]
    rest = [_once(block, shown) for block in shown.blocks if not isinstance(block, Answer)]
    figures = [block for block in rest if headline and isinstance(block, FigureBlock)][:1]
    opening: list[Block] = [*(block for block in rest if isinstance(block, Note) and block.warns), *figures]
    with top or st.container():
        blocks([*headline, *opening], selected)
    if others:
        with st.expander("In more detail"):
            st.html(MARKUP.answers(others, "details"))
    blocks([block for block in rest if block not in opening], selected)


def _once(block: Block, shown: Section) -> Block:
    """Take from a table the caption that its figure shows."""
    if isinstance(block, TableBlock) and figure_of(block, shown.blocks):
        return replace(block, caption="")
    return block


def blocks(shown: Sequence[Block], selected: Selected | None = None) -> None:
    """With `selected`, downloads say what was selected, and a click lists the cases behind a number."""
    for kind, run in groupby(shown, lambda block: "half" if getattr(block, "half", False) else type(block)):
        members: list[Any] = list(run)
        if kind is Answer:
            st.html(MARKUP.answers(members))
        elif kind == "half":
            places = st.columns(len(members)) if len(members) > 1 else [st.container(width=620)]
            for place, figure in zip(places, members, strict=True):
                with place:
                    _figure(figure, selected)
        else:
            for block in members:
                _block(block, selected)


def notes(texts: Iterable[str]) -> None:
    if lines := [f":material/info: {plain(text)}" for text in dict.fromkeys(texts)]:
        place = st.expander(counted(len(lines), "note")) if len(lines) > _MOST_OPEN_NOTES else st
        place.caption("  \n".join(lines))


def table(frame: pd.DataFrame, **options: Any) -> None:
    """Draw a table with no caption and no download. `options` are those of a `TableBlock`."""
    _cells(TableBlock("", "", frame, **options))


def _block(block: Block, selected: Selected | None) -> None:
    match block:
        case FigureBlock():
            _figure(block, selected)
        case TableBlock(folded=True):
            with st.expander(block.caption.removesuffix(".")):
                _table(replace(block, caption=""), selected)
        case TableBlock():
            _table(block, selected)
        case Download():
            _download(block.frame, block.name, block.label, {}, selected)
        case Note(warns=True):
            st.warning(plain(block), icon=":material/warning:")
        case Note():
            notes([block.text])
        case _:
            st.markdown(plain(block))


def _figure(block: FigureBlock, selected: Selected | None) -> None:
    if block.heading:
        st.markdown(f"**{plain(block.heading)}**")
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"format": "svg", "filename": block.name, "width": None, "height": None},
        "showTips": False,
    }
    clicks: dict[str, Any] = {"on_select": "rerun", "selection_mode": "points"} if block.cases_at else {}
    event = st.plotly_chart(block.plot, key=f"chart-{block.name}", config=config, alt=block.caption, **clicks)
    if block.key:
        st.html(MARKUP.key(block.key))
    st.caption(plain(block.caption))
    if block.cases_at and selected:
        # A click can outlive the figure that it was made on.
        with suppress(LookupError):
            _case_list(selected, *block.cases_at(*event.selection.points[0]["customdata"]))
    notes(block.notes)


def _table(block: TableBlock, selected: Selected | None) -> None:
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", key=f"caption-{block.name}"):
        st.markdown(plain(block.caption), width="stretch")
        _download(block.unrounded, block.name, "CSV", block.about, selected)
    if block.cases_at and selected:
        if cell := _buttons(block):
            _case_list(selected, *block.cases_at(*cell))
    else:
        _cells(block)
    notes(block.notes)


def _cells(block: TableBlock) -> None:
    frame, headings = block.under_headings()
    rows = list(frame.itertuples(index=False, name=None))
    st.html(
        MARKUP.table(list(frame.columns), rows, block.colours, headings, _MEANINGS | dict(block.meanings))
    )


def _buttons(block: TableBlock) -> tuple[int, int] | None:
    """Draw a button for each cell, and return the row and column of the one whose cases are wanted."""
    key, across = f"cell-{block.name}", block.frame.shape[1] - 1
    chosen = st.session_state.get(key)
    widths = [2, *[3] * across] if across <= _MOST_WIDE_CELLS else [3.5, *[1] * across]
    with st.container(key=f"cells-{block.name}", gap="xsmall", width=max(620, 75 * across)):
        for column, title in zip(st.columns(widths, gap="xsmall"), block.frame.columns, strict=True):
            column.caption(plain(title), text_alignment="center")
        for row, (name, *texts) in enumerate(block.frame.itertuples(index=False)):
            side, *columns = st.columns(widths, gap="xsmall", vertical_alignment="center")
            side.caption(plain(name), text_alignment="center")
            for number, (column, text) in enumerate(zip(columns, texts, strict=True)):
                cell, label = (row, number), plain(f"{text:,}" if isinstance(text, int) else text)
                column.button(
                    f"**{label}**" if block.bold_diagonal and row == number else label,
                    key=f"{key}-{row}-{number}",
                    type="primary" if cell == chosen else "secondary",
                    on_click=st.session_state.update,
                    args=({key: None if cell == chosen else cell},),
                    width="stretch",
                    wrap=True,
                )
    notes(["Click a cell for its cases."])
    return chosen


def _download(
    frame: Callable[[], pd.DataFrame], name: str, label: str, about: About, selected: Selected | None
) -> None:
    st.download_button(
        label,
        lambda: csv_bytes(with_about(frame(), selected.context(about) if selected else about)),
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
    )


def _case_list(selected: Selected, title: str, series: Scored) -> None:
    """List the cases behind a number. Each opens under the same method, among the same cases."""
    rows, study = series.rows, selected.dataset.study
    st.markdown(f"**{plain(title)}** · {counted(len(rows), 'case')}")
    if rows.empty:
        return
    cases = pd.DataFrame({"Case": rows["id"]})
    if rows["center"].ne("").any():
        cases["Centre"] = rows["center"]
    cases["Outcome"] = rows.get(CLASS, np.array(selected.dataset.label_names)[rows["label"]])
    if series.is_risk:
        title_of_risk = f"Risk of {series.outcome.label_names[1]}" if series.outcome.has_many else "Risk"
        cases[title_of_risk] = list(map(format_risk, rows["probability"], series.thresholds))
    cases = cases.iloc[np.argsort(-(rows["probability"] - rows["label"]).abs().to_numpy(), kind="stable")]
    hint = "A table has no images to open."
    if study:
        hint = "Each opens with its raw risk, before the recalibration." if series.is_recalibrated else ""
        listed = f"{title}, after recalibration (the risks here are raw)" if series.is_recalibrated else title
        lead = series.method if series.method in study.all_methods else ""
        shown = Selection(lead=lead, validations=(series.validation,), threshold=series.threshold)
        positive = (series.outcome if series.outcome.has_many else study.manifest.outcome).positive
        shown = shown if study.viewing(positive).has_own_view else replace(shown, positive=positive)
        cases.insert(0, "Images", case_links(study, cases["Case"].tolist(), shown, title=listed))
    st.dataframe(
        cases,
        hide_index=True,
        height=min(35 * len(cases) + 38, 283),
        alt="The cases behind the selection",
        column_config={"Images": st.column_config.LinkColumn(display_text="Open", width=70)},
    )
    st.caption(f"The most surprising come first. {hint}")
    # The list may open below the fold. The script runs only when it changes, so once for each list.
    mark = hashlib.sha256(f"{title}{cases['Case'].tolist()}".encode()).hexdigest()[:12]
    st.html(MARKUP.scroll_to(f"cases-{mark}"), unsafe_allow_javascript=True)
