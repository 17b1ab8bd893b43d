"""Users' text stays text. Streamlit reads labels, captions and messages as Markdown, images included."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def plain(text: object) -> str:
    """Escape text for any place where Streamlit renders Markdown."""
    escaped = _PUNCTUATION.sub(r"\\\g<0>", " ".join(str(text).split()))
    # Emoji codes and bare addresses are recognised after escapes are read; a word joiner breaks them up.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)
