"""Users' text stays text. Streamlit reads labels, captions and messages as Markdown, images included."""

import re
from collections.abc import Iterable

import streamlit as st

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def plain(text: object) -> str:
    """Escape text for any place where Streamlit renders Markdown."""
    escaped = _PUNCTUATION.sub(r"\\\g<0>", " ".join(str(text).split()))
    # Emoji codes and bare addresses are recognised after escapes are read; a word joiner breaks them up.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)


def show_error(message: object) -> None:
    st.error(plain(message), icon=":material/error:")


def show_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        st.warning(plain(message), icon=":material/warning:")
