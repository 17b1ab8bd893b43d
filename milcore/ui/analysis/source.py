"""Where the predictions come from: the chosen study, or a table held in this browser session's memory."""

import secrets

import streamlit as st

from milcore.analysis.prediction_set import PredictionSet
from milcore.cohort import PredictionChoices
from milcore.errors import MilcoreError
from milcore.imaging import Source
from milcore.ui import selection, shell
from milcore.ui.analysis import columns
from milcore.ui.analysis.columns import UploadedTable
from milcore.ui.internals import uploads
from milcore.ui.text import plain

UPLOAD = "_predictions_upload"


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
    return shell.predictions_of(shell.current_study())


def upload_button() -> None:
    with st.popover("Your own table", icon=":material/upload_file:"):
        st.markdown(
            "Analyse any model's predictions. The table needs the outcome and the risk, best named `label` "
            "and `probability`. It may have `id`, "
            "`patient`, `center`, `fold`, `method` and `validation`. Further `probability_…` columns are "
            "further methods."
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
    choices = columns.chosen(upload)
    try:
        dataset = _read_upload(upload, upload.identity, choices)
    except MilcoreError:
        with st.container(horizontal=True, border=True):
            columns.controls(upload)
        raise
    with tools.popover("Columns"), st.container(width=340):
        columns.controls(upload)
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
