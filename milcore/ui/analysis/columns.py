"""Saying how an uploaded predictions table is to be read. Each table has choices of its own."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from milcore.cohort import PredictionChoices
from milcore.errors import MilcoreError
from milcore.tables.table import SeveralSheetsError, read_table


@dataclass(frozen=True)
class UploadedTable:
    identity: str
    name: str
    data: bytes
    study: str | None
    """The study that was open at the time. Choosing another puts the table away."""


def chosen(upload: UploadedTable) -> PredictionChoices:
    def text(name: str) -> str | None:
        return (st.session_state.get(_key(upload, name)) or "").strip() or None

    positive = text("positive")
    return PredictionChoices(
        label=text("label"),
        probability=tuple(st.session_state.get(_key(upload, "probability")) or ()),
        positive=(positive,) if positive else (),
        sheet=text("sheet"),
        encoding=text("encoding"),
    )


def controls(upload: UploadedTable) -> None:
    """Whatever is left empty is found from the table itself."""
    choices, found = chosen(upload), "As found"
    sheets, _ = _outline(upload, upload.identity, None, choices.encoding)
    _, headers = _outline(upload, upload.identity, choices.sheet, choices.encoding)

    def kept(name: str) -> dict[str, Any]:
        return {"key": _key(upload, name), "persist_state": "session"}

    if sheets:
        st.selectbox("Sheet", sheets, None, placeholder="Choose one", **kept("sheet"))
    if headers:
        st.selectbox("The true outcome", headers, None, placeholder=found, **kept("label"))
        explanation = "Several columns are several methods."
        st.multiselect(
            "The predicted risk",
            headers,
            placeholder=found,
            help=explanation,
            wrap=True,
            **kept("probability"),
        )
        st.text_input("The outcome that the risks are for", placeholder=found, **kept("positive"))
    st.text_input(
        "Text encoding", placeholder=found, help="Such as cp1250, if letters look wrong.", **kept("encoding")
    )


def _key(upload: UploadedTable, name: str) -> str:
    return f"_table_{name}_{upload.identity}"


@st.cache_data(max_entries=4, scope="session", show_spinner=False)
def _outline(
    _upload: UploadedTable, identity: str, sheet: str | None, encoding: str | None
) -> tuple[list[str], list[str]]:
    """The sheets if one must be chosen, and else the headers."""
    try:
        return [], read_table(_upload.name, _upload.data, sheet=sheet, encoding=encoding).headers
    except SeveralSheetsError as error:
        return error.sheets, []
    except MilcoreError:
        return [], []  # Reading the predictions meets the same fault, and reports it.
