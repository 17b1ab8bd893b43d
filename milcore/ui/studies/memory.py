"""Slow results kept for one browser session only: they hold patients' ids and paths."""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")
_KEY = "new-study-memory"


def recall(slot: str, inputs: object) -> Any | None:
    """What `remember` last computed in this slot, if it was for the same inputs."""
    known, value = st.session_state.get(_KEY, {}).get(slot, (None, None))
    return value if known == inputs else None


def remember(slot: str, inputs: object, compute: Callable[[], T]) -> T:
    value = recall(slot, inputs)
    if value is None:
        value = compute()
        st.session_state.setdefault(_KEY, {})[slot] = inputs, value
    return value


def forget() -> None:
    st.session_state.pop(_KEY, None)
