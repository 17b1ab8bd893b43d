"""Small parts that the review pages share."""

from collections.abc import Callable
from datetime import datetime

import pandas as pd
import streamlit as st

from milcore.tables.writing import csv_bytes


def offline_notice(key: str, what: str) -> None:
    """Draw an error that frame.css hides while the server can be reached."""
    st.container(key=f"offline-{key}").error(
        f"Not saved yet: {what}. The server cannot be reached. Keep this page open until it is back.",
        icon=":material/cloud_off:",
    )


def download(label: str, name: str, table: Callable[[], pd.DataFrame]) -> None:
    st.download_button(
        label, lambda: csv_bytes(table()), f"{name}.csv", "text/csv", on_click="ignore",
        icon=":material/download:",
    )  # fmt: skip


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%d %b %Y, %H:%M %Z}"
