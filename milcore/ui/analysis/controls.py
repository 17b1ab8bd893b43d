"""Controls whose values live in the URL and carry across the analysis pages."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
import streamlit as st
from streamlit.errors import StreamlitAPIException

from milcore.analysis.evaluation import Intervals
from milcore.analysis.percent import format_threshold
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import DEFAULT_THRESHOLD, Series
from milcore.analysis.utility import default_threshold
from milcore.ui.text import plain

T = TypeVar("T")
_PAGE, _HAS_RERUN = "_analysis_page", "_analysis_page_has_rerun"
_SAID_IF_DROPPED = ("show", "split", "reference", "lead", "compared_under")
"""The single choices that name a study's own methods or columns, which another study may lack."""


def keep_address(page: str) -> None:
    """Call it before any control, so that the address sets them after a change of page, and after Back.

    Streamlit first takes the last page's controls out of the address. A rerun starts from all of it again.
    """
    last, st.session_state[_PAGE] = st.session_state.get(_PAGE, page), page
    if last != page:
        st.session_state[_HAS_RERUN] = True
        st.rerun()
    if st.session_state.pop(_HAS_RERUN, False):
        st.query_params.update()  # Sends it to the browser.


def choose(
    label: str,
    titles: Mapping[T, str],
    *,
    key: str,
    default: T | None = None,
    help: str | None = None,
    width: int = 165,
) -> T:
    """One of several options. The `default` is listed first."""
    options = sorted(titles, key=lambda option: option != default)
    _follow_default(key, options[0])
    if (asked := st.query_params.get(key)) and asked not in titles.values() and key in _SAID_IF_DROPPED:
        st.toast(
            plain(f"There is no “{asked}” here, so “{label}” is now “{titles[options[0]]}”."), duration="long"
        )
    if st.session_state.get(key, options[0]) not in titles:
        st.session_state[key] = options[0]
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
    label: str, titles: Mapping[str, str], *, key: str, help: str | None = None, placeholder: str = ""
) -> tuple[str, ...]:
    """None chosen means all. With nothing to choose between, no control is drawn."""
    if len(titles) < 2:
        return ()
    chosen = st.multiselect(
        label,
        list(titles),
        format_func=titles.__getitem__,
        placeholder=placeholder or ("Both" if len(titles) == 2 else f"All {label.lower()}"),
        wrap=True,
        key=key,
        bind="query-params",
        help=help,
    )
    return tuple(chosen)


def drop_unknown(key: str, options: Sequence[str], title: Callable[[str], str]) -> list[str]:
    """Before `choose_some`: takes what is not on offer out of the choice and the address, and names it."""
    held, offered = st.session_state.get(key) or [], {title(name): name for name in options}
    asked = dict.fromkeys(filter(None, [*map(title, held), *st.query_params.get_all(key)]))
    dropped = [each for each in asked if each not in offered]
    if dropped and len(options) > 1:
        st.session_state[key] = [offered[each] for each in asked if each in offered]
    elif dropped:
        st.session_state.pop(key, None)
        # If a control was bound to it, Streamlit clears it when the run ends without that control.
        with suppress(StreamlitAPIException):
            st.query_params.pop(key, None)
    return dropped


def dataset_key(name: str, dataset: PredictionSet) -> str:
    """For a list of a dataset's columns. Another dataset gets a control and a default of its own."""
    return f"{name}-{hashlib.sha256(dataset.name.encode()).hexdigest()[:4]}"


def choose_series(series: Sequence[Series], label: str = "Show", *, key: str = "show") -> Series:
    by_title = {each.title: each for each in series}
    if len(by_title) == 1:
        return series[0]
    return by_title[choose(label, {title: title for title in by_title}, key=key, width=320)]


def choose_threshold(series: Sequence[Series]) -> float | None:
    """None stands for the thresholds that came with the predictions."""
    own = np.unique(
        np.concatenate(
            [each.thresholds for each in series if each.is_risk] or [np.array([DEFAULT_THRESHOLD])]
        )
    )
    has_own = own.tolist() != [DEFAULT_THRESHOLD]
    use_own = has_own and st.toggle(
        "Each fold's own threshold" if len(own) > 1 else f"The stored threshold, {format_threshold(own[0])}",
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


def choose_act_at(dataset: PredictionSet) -> tuple[float, bool]:
    """The threshold for net benefit, and whether it is still the default."""
    default = round(100 * default_threshold(dataset.predictions))
    _follow_default("act_at", default)
    explanation = (
        "For net benefit. It is a clinical judgement about harms, and is not to be tuned on the data."
    )
    chosen = choose_percent("The risk at which you would act", default, key="act_at", help=explanation)
    return chosen, chosen == default / 100


def choose_intervals() -> Intervals:
    titles: dict[Intervals, str] = {"bootstrap": "Bootstrap", "formula": "DeLong and Wald"}
    explanation = (
        "DeLong's and Wald's are what R prints for the AUROC, slope and intercepts, with the sandwich "
        "error for the intercept in the large. Other measures keep the bootstrap."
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
