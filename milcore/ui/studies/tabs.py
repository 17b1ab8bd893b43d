"""The page's tabs, and the addresses of what takes their place."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

ALL, NEW, VALIDATE, STORAGE = TABS = ("All studies", "New study", "Another hospital", "Storage")
KEY = "tab"
RESULT_KEY, OUTLINING_KEY = "external", "outline"
_NEXT = "studies-next-tab"


@contextmanager
def open_tab() -> Iterator[str]:
    """Draws the tabs, enters the one that is open, and gives its title."""
    if _NEXT in st.session_state:
        st.session_state[KEY] = st.session_state.pop(_NEXT)
    tabs = dict(zip(TABS, st.tabs(TABS, key=KEY, bind="query-params"), strict=True))
    title = next(title for title, tab in tabs.items() if tab.open)
    with tabs[title]:
        yield title


def turn_to(title: str) -> None:
    """From the next run on."""
    st.session_state[_NEXT] = title
    for key in (RESULT_KEY, OUTLINING_KEY):
        st.query_params.pop(key, None)


def show_result(validation: str) -> None:
    """From the next run on, in place of the tabs."""
    st.query_params[RESULT_KEY] = validation
