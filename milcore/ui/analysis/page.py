"""The frame of every analysis page: its data, the selection bar, its tabs and its sections."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import streamlit as st

from milcore.analysis.blocks import Note, Section
from milcore.analysis.carrying_over import applicable
from milcore.analysis.selected import Selected
from milcore.ui import selection, shell
from milcore.ui.analysis import controls, display, source
from milcore.ui.text import plain
from milcore.words import listing


def open_page(title: str, lead: str, *, with_risks: bool = True) -> Selected:
    """Draw the heading and the selection bar. Without `with_risks`, only the cases can be chosen."""
    selection.read()
    top, notices, dataset = st.container(horizontal=True), st.container(), None
    try:
        with notices:
            dataset = source.current_dataset()
    finally:
        # A faulty table, or the lack of any study, must still leave the way to another table open.
        with top:
            shell.heading(title, lead, simulated=dataset is not None and dataset.simulated)
        with top.container(horizontal=True, width="content"):
            source.register_choice()
            source.upload_button()
    chosen, dropped = applicable(selection.held(), dataset)
    if chosen != selection.held():
        selection.write(chosen)
    with notices:
        display.blocks([Note(warning, warns=True) for warning in (*dataset.warnings, *dataset.notes)])
        if dataset.columns_used:
            st.caption(plain(dataset.columns_used))
        if dropped:
            message = f"{dataset.name} has no {listing(dropped)}, so that part of the selection was dropped."
            st.warning(plain(message), icon=":material/filter_alt_off:")
    controls.selection_bar(dataset, chosen, with_risks=with_risks)
    if not with_risks:
        chosen = replace(chosen, lead="", scores=(), recalibration=None)
    selected = Selected(dataset, chosen)
    with st.container():
        display.notes(selected.notices)
    return selected


@contextmanager
def tabs(key: str, *titles: str) -> Iterator[str]:
    """Draw tabs, and enter the one that is open. Only that one is computed."""
    drawn = st.tabs(titles, key=key, bind="query-params")
    title, tab = next((title, tab) for title, tab in zip(titles, drawn, strict=True) if tab.open)
    with tab:
        yield title


def show(
    selected: Selected,
    question: Callable[[Selected], Section],
    *choices: Callable[[Selected], None],
    otherwise: str = "",
    headed: bool = False,
) -> None:
    """Draw a section, with controls for its `choices` under its opening. An empty one says `otherwise`."""
    top = st.container()
    if choices:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            for choice in choices:
                choice(selected)
    section = question(selected)
    if headed and (section.blocks or otherwise):
        top.subheader(section.title)
    display.section(section, selected, top=top)
    if otherwise and not section.blocks:
        st.info(otherwise)
