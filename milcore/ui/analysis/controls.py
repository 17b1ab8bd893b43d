"""Controls whose values live in the URL and carry across the analysis pages."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import streamlit as st

from milcore.analysis.evaluation import Intervals
from milcore.analysis.series import DEFAULT_THRESHOLD, Series

T = TypeVar("T")


def choose(
    label: str,
    titles: Mapping[T, str],
    *,
    key: str,
    default: T | None = None,
    help: str | None = None,
    width: int = 190,
) -> T:
    """One of several options. The `default` is listed first."""
    options = sorted(titles, key=lambda option: option != default)
    _follow_default(key, options[0])
    return st.selectbox(
        label,
        options,
        format_func=titles.__getitem__,
        key=key,
        bind="query-params",
        help=help,
        width=width,
    )


def choose_some(
    label: str, titles: Mapping[str, str], *, key: str, help: str | None = None
) -> tuple[str, ...]:
    """None chosen means all. With nothing to choose between, no control is drawn."""
    if len(titles) < 2:
        return ()
    chosen = st.multiselect(
        label,
        list(titles),
        format_func=titles.__getitem__,
        placeholder="Both" if len(titles) == 2 else f"All {label.lower()}",
        key=key,
        bind="query-params",
        help=help,
    )
    return tuple(chosen)


def choose_series(series: Sequence[Series], label: str = "Show", *, key: str = "show") -> Series:
    by_title = {each.title: each for each in series}
    if len(by_title) == 1:
        return series[0]
    return by_title[choose(label, {title: title for title in by_title}, key=key, width=330)]


def choose_threshold(series: Sequence[Series]) -> float | None:
    """None stands for the thresholds that came with the predictions."""
    own = np.unique(np.concatenate([each.thresholds for each in series]))
    has_own = own.tolist() != [DEFAULT_THRESHOLD]
    use_own = has_own and st.toggle(
        "Each fold's own threshold" if len(own) > 1 else f"The stored threshold, {own[0] * 100:g}%",
        True,
        key="own_threshold",
        bind="query-params",
        help="The operating point that came with these predictions. A study tunes it without the test fold.",
    )
    if use_own:
        return None
    return choose_percent(
        "Threshold", 50, key="threshold", help="A case is called positive at or above this risk."
    )


def choose_intervals() -> Intervals:
    titles: dict[Intervals, str] = {"bootstrap": "Bootstrap", "formula": "DeLong and Wald"}
    explanation = (
        "DeLong's and Wald's are what R prints for the AUROC, slope and intercepts. Other measures keep "
        "the bootstrap."
    )
    return choose("Intervals", titles, key="intervals", help=explanation, width=170)


def choose_percent(label: str, default: int, *, key: str, help: str) -> float:
    return (
        st.slider(label, 1, 99, default, format="%d%%", key=key, bind="query-params", help=help, width=260)
        / 100
    )


def _follow_default(key: str, default: object) -> None:
    """A keyed widget keeps its value for good; one left at the last study's default takes the new one."""
    previous = st.session_state.get(f"_default_{key}", default)
    if previous != default and st.session_state.get(key, previous) == previous:
        st.session_state[key] = default
    st.session_state[f"_default_{key}"] = default
