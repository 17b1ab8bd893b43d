"""The selection that the analysis pages share, held outside the widgets and mirrored in the address."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from milcore.analysis.selection import Selection
from milcore.outcome import Outcome
from milcore.ui.choices import choose_several
from milcore.ui.shell import STUDY_KEY

_HELD, _PAGE, _HAS_ARRIVED = "selection", "selection-page", "selection-has-arrived"


def note_page(page: str) -> None:
    """Call on every run. A link in the sidebar empties the address, which must not empty the selection."""
    if st.session_state.get(_PAGE, page) != page:
        st.session_state[_HAS_ARRIVED] = True
    st.session_state[_PAGE] = page


def read() -> Selection:
    """Take the selection from the address, as after a reload or Back, or else carry it from the last page."""
    asked, study = in_address(), st.session_state.get(STUDY_KEY) or ""
    if st.session_state.pop(_HAS_ARRIVED, False) and asked == Selection():
        return write(replace(st.session_state.get(_HELD, asked), study=study))
    st.session_state[_HELD] = replace(asked, study=study)
    return held()


def held() -> Selection:
    """Return the selection as it was last read or changed."""
    return st.session_state[_HELD]


def change(**fields: Any) -> None:
    write(replace(held(), **fields))


def view_control(
    outcome: Outcome, chosen: Selection, on_change: Callable[[tuple[str, ...]], object] | None = None
) -> None:
    """Draw the choice of the positive classes, if there are more than two. `outcome` has the usual view."""
    if outcome.has_many:
        choose_several(
            "Positive classes", outcome.classes, chosen.positive, key="select-positive", wrap=True,
            on_change=on_change or (lambda names: write(held().viewing(names))),
            placeholder=outcome.label_names[1], max_selections=len(outcome.classes) - 1, select_all=False,
            help="Their risks are added up, and set against those of the other classes. With none chosen, "
            "they are the study's classes to worry about.",
        )  # fmt: skip


def write(selection: Selection) -> Selection:
    """Hold a selection and make it the address."""
    st.session_state[_HELD] = selection
    # The sidebar's control keeps the study in the address.
    st.query_params.from_dict(replace(selection, study="").query)
    return selection


def in_address() -> Selection:
    """Return what the address asks for, apart from the study, which is the sidebar's."""
    query = {key: st.query_params.get_all(key) for key in st.query_params if key != STUDY_KEY}
    return Selection.from_query(query)
