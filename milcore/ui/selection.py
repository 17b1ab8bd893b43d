"""The one selection of a browser session. It is held outside the widgets, and mirrored in the address."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from milcore.analysis.selection import Selection
from milcore.ui.shell import STUDY_KEY

_HELD, _PAGE, _HAS_ARRIVED = "selection", "selection-page", "selection-has-arrived"


def note_page(page: str) -> None:
    """Call on every run. A link in the sidebar empties the address, which must not empty the selection."""
    if st.session_state.get(_PAGE, page) != page:
        st.session_state[_HAS_ARRIVED] = True
    st.session_state[_PAGE] = page


def read() -> Selection:
    """Take the selection from the address, as after a reload or Back, or else carry it from the last page."""
    asked, study = Selection.from_query(query()), st.session_state.get(STUDY_KEY) or ""
    if st.session_state.pop(_HAS_ARRIVED, False) and replace(asked, study="") == Selection():
        return write(replace(st.session_state.get(_HELD, asked), study=study))
    st.session_state[_HELD] = replace(asked, study=study)
    return held()


def held() -> Selection:
    """Return the selection as it was last read or changed."""
    return st.session_state[_HELD]


def change(**fields: Any) -> None:
    write(replace(held(), **fields))


def write(selection: Selection, more: Mapping[str, Sequence[str]] | None = None) -> Selection:
    """Hold a selection and make it the address, with `more` of a page's own keys."""
    st.session_state[_HELD] = selection
    # The sidebar's control keeps the study in the address.
    st.query_params.from_dict({**replace(selection, study="").query, **(more or {})})
    return selection


def query() -> dict[str, list[str]]:
    return {key: st.query_params.get_all(key) for key in st.query_params}
