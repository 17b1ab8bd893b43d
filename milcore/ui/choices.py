"""Choosing among things by their ids.

The browser sends an option's label back, so with Streamlit alone two equal labels, or a label that passes to
another thing, pick the wrong one. Here a choice is held by id outside its widget, no two labels are equal,
and a widget lasts only while its labels stand for the same ids. A click on an outdated one does nothing.

With `on_change`, the caller holds the choice (in the address, a draft or a file) and passes it as `value`.
Without, `st.session_state[key]` holds it, also while the widget is not drawn, and `value` is the default.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")
Titles = Mapping[T, str] | Iterable[T]
"""By id. Ids alone are their own titles."""


def choose(
    label: str,
    titles: Titles[T],
    value: T,
    *,
    key: str,
    on_change: Callable[[T], object] | None = None,
    widget: Callable[..., Any] = st.selectbox,
    **options: Any,
) -> T:
    """Draw a select box, `st.radio` or `st.segmented_control`, and return the id that it shows.

    The widget is empty if `value` is not among the ids.
    """
    labels = _labels(titles)
    ids = {text: id_ for id_, text in labels.items()}
    if on_change is None and key in st.session_state and st.session_state[key] in labels:
        value = st.session_state[key]
    shown = labels.get(value)
    if widget is st.segmented_control:
        options = {"default": shown, "required": True} | options
    else:
        options["index"] = None if shown is None else list(ids).index(shown)
    report = on_change or partial(st.session_state.__setitem__, key)
    binding = bind(_key(key, labels), shown, lambda text: report(ids[text]) if text in ids else None)
    widget(label, list(ids), **binding, **options)
    return value


def choose_several(
    label: str,
    titles: Titles[T],
    values: Sequence[T] = (),
    *,
    key: str,
    on_change: Callable[[tuple[T, ...]], object] | None = None,
    widget: Callable[..., Any] = st.multiselect,
    **options: Any,
) -> tuple[T, ...]:
    """Draw a multiselect or `st.pills`, and return the ids that it shows, in the order of choosing.

    With `accept_new_options`, a typed text is its own id.
    """
    labels = _labels(titles)
    ids = {text: id_ for id_, text in labels.items()}
    held = values if on_change else st.session_state.get(key, values)
    chosen = tuple(id_ for id_ in held if id_ in labels)
    shown = [labels[id_] for id_ in chosen]
    if widget is not st.multiselect:
        options["selection_mode"] = "multi"
    report = on_change or partial(st.session_state.__setitem__, key)
    binding = bind(_key(key, labels), shown, lambda texts: report(tuple(map(ids.get, texts, texts))))
    widget(label, list(ids), default=shown, **binding, **options)
    return chosen


def bind(key: str, shown: Any, on_change: Callable[[Any], object]) -> dict[str, Any]:
    """Return the `key` and `on_change` that keep any widget at `shown`, which must also be its default.

    A widget that holds anything else is replaced, since one in a closed popover misses a value that is set.
    """
    editions = st.session_state.setdefault("widget-editions", Counter())
    editions[key] += st.session_state.get(f"{key}-{editions[key]}", shown) != shown
    current = f"{key}-{editions[key]}"
    # After a restart, the browser still holds a value of which this session knows nothing.
    st.session_state.setdefault(current, shown)
    return {"key": current, "on_change": lambda: on_change(st.session_state[current])}


def _labels(titles: Titles[T]) -> dict[T, str]:
    """Number the titles that repeat."""
    if not isinstance(titles, Mapping):
        titles = {id_: str(id_) for id_ in titles}
    labels, taken = {}, set()
    for id_, title in titles.items():
        label, number = title, 1
        while label in taken:
            number += 1
            label = f"{title} ({number})"
        labels[id_] = label
        taken.add(label)
    return labels


def _key(key: str, labels: Mapping[Any, str]) -> str:
    return f"{key}-{hashlib.sha256(repr(labels).encode()).hexdigest()[:8]}"
