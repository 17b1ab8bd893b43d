"""Where the predictions come from: the chosen study, or a table held in this browser session's memory."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import streamlit as st

from milcore.analysis.prediction_set import PredictionSet
from milcore.cases.register.store import Register
from milcore.cohort import PredictionChoices
from milcore.doors import CHOICES
from milcore.errors import MilcoreError
from milcore.imaging import Source
from milcore.study import Study
from milcore.tables.table import SeveralSheetsError, read_table
from milcore.ui import selection, shell
from milcore.ui.choices import choose
from milcore.ui.internals import uploads
from milcore.ui.register.shared import dataset_of
from milcore.ui.text import plain

UPLOAD = "_predictions_upload"


@dataclass(frozen=True)
class UploadedTable:
    identity: str
    name: str
    data: bytes
    study: str | None
    """The study that was open at the time. Choosing another puts the table away."""


def _chosen(upload: UploadedTable) -> PredictionChoices:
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
    ).changed(classes=text("classes"))


def _column_controls(upload: UploadedTable) -> None:
    """Whatever is left empty is found from the table itself."""
    choices = _chosen(upload)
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
        st.text_input(help="With a risk for each class: normal,benign=A+B,malignant.", **field("classes"))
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


def current_dataset() -> PredictionSet:
    """Return the dataset, and draw what must be said of it."""
    upload: UploadedTable | None = st.session_state.get(UPLOAD)
    is_open = upload is not None and upload.study == st.session_state.get(shell.STUDY_KEY)
    was_asked_for = selection.held().uploaded
    if was_asked_for != is_open:
        selection.change(uploaded=is_open)
    if upload and is_open:
        return _uploaded(upload)
    if upload:
        _put_away()
        st.info(f"Your table {plain(upload.name)} was closed, since you chose another study.")
    elif was_asked_for and UPLOAD not in st.session_state:
        st.warning(
            "This address was for an uploaded table. A table is kept only until the page is reloaded, so "
            "these are the study's results. Upload it again under **Your own table**.",
            icon=":material/warning:",
        )
    study = shell.current_study()
    if (asked := selection.held().register) in _registers(study):
        return dataset_of(Register(study, is_demo=asked == "simulated"))
    if asked:
        selection.change(register="")
        st.info(
            f"That register of {plain(study.name)} has no outcomes, so these are the study's own results."
        )
    return shell.predictions_of(study)


def _registers(study: Study) -> dict[str, str]:
    """List those with an outcome to analyse. A damaged database must not hide the study's results."""
    titles: dict[str, str] = {}
    with suppress(MilcoreError):
        for name, title in (("own", "The register"), ("simulated", "The simulated year")):
            counts = Register(study, is_demo=name == "simulated").counts()
            titles |= {name: title} if counts.standing > counts.pending else {}
    return titles


def register_choice() -> None:
    with suppress(MilcoreError):
        if not selection.held().uploaded and (titles := _registers(shell.current_study())):
            choose(
                "Cases from", {"": "The study's cohort"} | titles, selection.held().register, width=190,
                key="select-register", on_change=lambda name: selection.change(register=name),
                label_visibility="collapsed",
            )  # fmt: skip


def upload_button() -> None:
    with st.popover("Your own table", icon=":material/upload_file:"):
        st.markdown(
            "Analyse any model's predictions. The table needs the outcome and the risk, best named `label` "
            "and `probability`. It may have `id`, "
            "`patient`, `center`, `fold`, `method` and `validation`. Further `probability_…` columns are "
            "further methods or, if they are named after three or more classes, their risks."
        )
        label = "Predictions table (CSV, Excel, SPSS or Stata)"
        if uploads.drop_zone(label, _take, key="predictions-file", max_upload_size=200):
            st.rerun()


def _uploaded(upload: UploadedTable) -> PredictionSet:
    with st.container(horizontal=True, vertical_alignment="center", key="upload-banner"):
        st.markdown(
            f":material/description: Showing your table **{plain(upload.name)}**. It stays in this browser "
            "session's memory and is not saved.",
            width="stretch",
        )
        tools = st.container(width="content")
        st.button("Back to the study", on_click=_put_away)
    choices = _chosen(upload)
    try:
        dataset = _read_upload(upload, upload.identity, choices)
    except MilcoreError:
        with st.container(horizontal=True, border=True):
            _column_controls(upload)
        raise
    with tools.popover("Columns"), st.container(width=340):
        _column_controls(upload)
    return dataset


def _take(files: list[Source]) -> None:
    study = st.session_state.get(shell.STUDY_KEY)
    with files[0].open() as file:
        st.session_state[UPLOAD] = UploadedTable(secrets.token_hex(), files[0].name, file.read(), study)


def _put_away() -> None:
    st.session_state[UPLOAD] = None


@st.cache_resource(max_entries=1, scope="session", show_spinner="Reading the table")
def _read_upload(_upload: UploadedTable, identity: str, choices: PredictionChoices) -> PredictionSet:
    return PredictionSet.from_table(_upload.name, _upload.data, choices=choices)
