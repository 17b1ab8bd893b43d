"""Saying how an uploaded predictions table is to be read. Each table has choices of its own."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from milcore.cohort import PredictionChoices
from milcore.doors import CHOICES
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

    return PredictionChoices(
        label=text("label"),
        probability=tuple(st.session_state.get(_key(upload, "probability")) or ()),
        positive=tuple(filter(None, [text("positive")])),
        negative=tuple(filter(None, [text("negative")])),
        positive_name=text("positive_name"),
        negative_name=text("negative_name"),
        sheet=text("sheet"),
        encoding=text("encoding"),
    )


def controls(upload: UploadedTable) -> None:
    """Whatever is left empty is found from the table itself."""
    choices = chosen(upload)
    sheets, _ = _outline(upload, upload.identity, None, choices.encoding)
    _, headers = _outline(upload, upload.identity, choices.sheet, choices.encoding)

    def field(name: str, placeholder: str = "As found") -> dict[str, Any]:
        key = _key(upload, name)
        return {"label": CHOICES[name], "placeholder": placeholder, "key": key, "persist_state": "session"}

    if sheets:
        st.selectbox(options=sheets, index=None, **field("sheet", "Choose one"))
    if headers:
        st.selectbox(options=headers, index=None, help="The true one.", **field("label"))
        explanation = "Several columns are several methods."
        st.multiselect(options=headers, help=explanation, wrap=True, **field("probability"))
        st.text_input(help="The outcome that the risks are for, or several with commas.", **field("positive"))
        st.text_input(help="Rows with any other outcome are left out.", **field("negative", "All others"))
        if choices.negative or choices.positive_name or choices.negative_name:
            st.text_input(**field("positive_name"))
            st.text_input(**field("negative_name"))
    st.text_input(help="Such as cp1250, if letters look wrong.", **field("encoding"))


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
