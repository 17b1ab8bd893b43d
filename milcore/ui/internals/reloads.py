"""A text that a browser's tab carries through a reload, in its session storage.

Unlike the address, that is in no link, history or log. Unlike a cookie, it is one tab's own.
"""

import streamlit as st

# The earlier text is replaced only once the server has it, so a second reload cannot lose it.
_SCRIPT = """export default function ({ data, setStateValue }) {
  const earlier = sessionStorage.getItem(data.key);
  if (!earlier || data.arrived) sessionStorage.setItem(data.key, data.text);
  else if (earlier !== data.text) setStateValue("earlier", earlier);
}"""


def carry(name: str, text: str) -> str | None:
    """Leave the text in the tab. On one run, soon after a reload, return what the session before left."""
    key = f"milcore-carried-{name}"
    had_arrived = st.session_state.get(f"{key}-arrived", False)
    earlier = st.session_state.get(key, {}).get("earlier")
    arrived = st.session_state[f"{key}-arrived"] = had_arrived or bool(earlier)
    with st.container(key="carried"):
        mount = st.components.v2.component("milcore_carried", js=_SCRIPT)
        mount(key=key, data={"key": key, "text": text, "arrived": arrived}, on_earlier_change=lambda: None)
    return str(earlier) if earlier and not had_arrived else None
