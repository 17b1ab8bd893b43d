"""Small parts that the review pages share."""

from datetime import datetime

import streamlit as st

AUTHOR_KEY = "review-author"


def offline_notice(key: str, what: str) -> None:
    """Draw an error that frame.css hides while the server can be reached."""
    st.container(key=f"offline-{key}").error(
        f"Not saved yet: {what}. The server cannot be reached. Keep this page open until it is back.",
        icon=":material/cloud_off:",
    )


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%d %b %Y, %H:%M %Z}"
