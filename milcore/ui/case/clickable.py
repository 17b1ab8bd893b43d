"""HTML from the case templates, in which a click on anything with `data-choice` reaches Python."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def clickable(html: str, *, key: str, on_choice: Callable[[str], None] | None = None) -> str | None:
    """Return the choice in the run that follows the click. `on_choice` gets it before that run starts."""

    def report() -> None:
        if on_choice and (choice := st.session_state[key].get("choice")):
            on_choice(choice)

    mount = st.components.v2.component(
        "milcore_clickable", html='<div class="case"></div>', js=_SCRIPT, isolate_styles=False
    )
    return mount(key=key, data={"html": html}, on_choice_change=report).get("choice")
