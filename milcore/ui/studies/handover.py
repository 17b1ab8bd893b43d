"""Exporting a study for a colleague, and importing one. Both first show what the file holds."""

from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st
from rich.filesize import decimal

from milcore.home import exchange, exporting, importing
from milcore.home.records import reviewed_cases
from milcore.imaging import Source
from milcore.study import Study
from milcore.study.catalogue import as_name
from milcore.study.outlines import absent_masks, has_outlines, study_coco
from milcore.ui import shell
from milcore.ui.internals.uploads import drop_zone, return_memory
from milcore.ui.text import plain
from milcore.words import counted

_MODEL, _WHOLE = "Model only", "Whole study"
_CAPTIONS = {
    _MODEL: "To score new cases and to validate, at another hospital.",
    _WHOLE: "With every patient's row, to review and analyse.",
}
_RECEIVED = "received-study"


@st.dialog("Export", width="medium")
def export_dialog(study: Study) -> None:
    manifest = study.manifest
    kinds = [_MODEL] if manifest.model_only else [_WHOLE] if manifest.trained_on else [_MODEL, _WHOLE]
    title = f"What to hand over of {plain(study.name)}"
    model_only = st.radio(title, kinds, captions=[_CAPTIONS[kind] for kind in kinds]) == _MODEL
    with shell.errors_as_messages():
        reviewed = 0 if model_only else reviewed_cases(manifest.ids)
        with_reviews = bool(reviewed) and st.checkbox(f"With the reviews of {counted(reviewed, 'case')}")
        chosen = [
            saved
            for saved in exporting.exportable_recalibrations(study, model_only=model_only)
            if st.checkbox(f"With the recalibration for {plain(saved.title)}", help=plain(saved.description))
        ]
        with_encoder = bool(exporting.local_weights(study)) and st.checkbox(
            "With the encoder's weights",
            True,
            help="They came from a file, and the models are of no use without them. Check that their licence "
            "lets you pass them on.",
        )
        with st.spinner("Gathering"):
            export = exporting.prepare_export(
                study,
                model_only=model_only,
                reviews=with_reviews,
                recalibrations=chosen,
                with_encoder=with_encoder,
            )
        _show(export.contents)
        name = f"{study.name}-model.zip" if model_only else f"{study.name}.zip"
        st.download_button(
            "Download", export.zipped, name, "application/zip",
            type="primary", icon=":material/download:", on_click="ignore", key="export-download",
        )  # fmt: skip
        if not model_only and has_outlines(study):
            library = shell.image_library(study)
            st.download_button(
                "Outlines alone, as COCO JSON", partial(study_coco, library), f"{study.name}-outlines.json",
                "application/json", type="tertiary", icon=":material/download:", on_click="ignore",
                help="With the boxes that the model found, and the files' names.",
            )  # fmt: skip
            if note := absent_masks(library):
                st.caption(note)


def _forget_file() -> None:
    if st.session_state.pop(_RECEIVED, None):
        return_memory()


def import_button() -> None:
    if st.button("Import a study", icon=":material/upload:", help="From a file that a colleague exported."):
        _forget_file()
        _import_dialog()


@st.dialog("Import a study", width="medium", on_dismiss=_forget_file)
def _import_dialog() -> None:
    def receive(sources: list[Source]) -> None:
        st.session_state.pop(_RECEIVED, None)
        st.session_state[_RECEIVED] = sources[0], exchange.read_index(sources[0])[1]

    with shell.errors_as_messages():
        drop_zone("A zip that milcore exported", receive, key="import-zip")
    if _RECEIVED not in st.session_state:
        return
    source, contents = st.session_state[_RECEIVED]
    st.markdown(f"**{plain(Path(source.name).name)}** · {_MODEL if contents.model_only else _WHOLE}")
    _show(contents)
    with st.form("import", border=False):
        name = as_name(st.text_input("Its name here", importing.proposed_name(contents)))
        pressed = st.form_submit_button("Import", type="primary")
    if not pressed:
        return
    with shell.errors_as_messages():
        with st.spinner("Checking the file"):
            imported = importing.import_study(source, name)
            _forget_file()
        shell.choose_study(name)
        st.toast(f"Imported {plain(name)}.", icon=":material/check_circle:")
        for note in imported.notes:
            st.toast(plain(note), icon=":material/warning:", duration="infinite")
        st.rerun()


def _show(contents: exchange.Contents) -> None:
    rows = [(kind.title, kind.holds, decimal(size)) for kind, size in contents.parts.items()]
    st.table(pd.DataFrame(rows, columns=["Part", "Holds", "Size"]), border="horizontal", hide_index=True)
    if contents.model_only:
        st.success(plain(contents.privacy), icon=":material/verified_user:")
    else:
        st.warning(plain(contents.privacy), icon=":material/privacy_tip:")
