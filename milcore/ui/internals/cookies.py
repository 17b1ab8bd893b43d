"""What a browser remembers from one visit to the next. Streamlit reads cookies, but cannot set them."""

from urllib.parse import quote, unquote

import streamlit as st

_LIFETIME_SECONDS = 365 * 24 * 3600


def remember(name: str, text: str) -> None:
    cookie = f"milcore-{name}={quote(text)}; max-age={_LIFETIME_SECONDS}; samesite=strict"
    st.html(f'<script>document.cookie = "{cookie}";</script>', unsafe_allow_javascript=True)


def recall(name: str) -> str:
    """Return what the browser held when this session began."""
    return unquote(st.context.cookies.get(f"milcore-{name}", ""))
