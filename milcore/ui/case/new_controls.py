"""The controls of a new case: its files, its clinical values, the method, the recalibration and saving."""

from dataclasses import replace

import streamlit as st

from milcore.cases.case import Case
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.mil.methods import headline_method
from milcore.study import Study
from milcore.study.recalibrations import RAW, Choice, recalibrations_of
from milcore.ui import shell
from milcore.ui.case.upload import Upload, receive
from milcore.ui.choices import choose
from milcore.ui.clinical import values_form
from milcore.ui.internals import uploads
from milcore.ui.text import plain
from milcore.words import counted, shortened

_WAYS = ("Files or a zip", "A folder")
_MOST_LISTED = 60
_RECALIBRATIONS = "new-case-recalibrations"


def drop_zone() -> None:
    way = st.segmented_control(
        "What to add", _WAYS, default=_WAYS[0], required=True, label_visibility="collapsed"
    )
    with shell.errors_as_messages():
        if uploads.drop_zone(
            "One patient's images", receive, key=f"new-case-files-{_WAYS.index(way)}",
            label_visibility="collapsed", accept_multiple_files="directory" if way == _WAYS[1] else True,
        ):  # fmt: skip
            st.rerun()


def files(upload: Upload) -> None:
    """More files, and fewer."""
    names = upload.files.names
    with (
        st.popover("Add or remove", icon=":material/folder_open:", key="new-case-add"),
        st.container(width=380),
    ):
        drop_zone()
        if len(names) > _MOST_LISTED:
            wanted = st.text_input(f"Find among {counted(len(names), 'file')}", type="search") or ""
            names = [name for name in names if wanted.casefold() in name.casefold()]
        with st.container(gap=None, key="new-case-list"):
            for name in names[:_MOST_LISTED]:
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    st.text(name, width="stretch")
                    st.button(
                        "Remove", key=f"remove-{name}", type="tertiary", on_click=upload.remove, args=(name,)
                    )


def with_values(case: Case, upload: Upload) -> Case:
    """The clinical values in the form. Any that were typed for another study's variables are kept for it."""
    manifest = case.study.manifest
    if (models := manifest.clinical) is None:
        return case
    with st.container(horizontal=True, vertical_alignment="bottom", key="new-case-values"):
        with st.container(width="content"):
            typed = values_form(models, upload.values, key=f"values-{upload.form}-{manifest.build}")
        case = replace(case, columns=typed)
        notes = case.clinical.notes_in_brief if case.clinical else ""
        st.container(key="new-case-notes").caption(
            plain(notes) or "Every value is within the training range."
        )
    upload.values = {name: text for name, text in upload.values.items() if name not in models.names} | typed
    return case


def with_method(case: Case, chosen: str) -> Case:
    """The chosen one. Until one is chosen, clinical values put the method in charge that uses them too."""
    default = "combined" if case.columns else headline_method(case.study.methods)
    return replace(case, method=chosen if chosen in case.methods else default)


def with_recalibration(case: Case, upload: Upload) -> Case:
    study = case.study
    try:
        choice = upload.files.recalibration(study, st.session_state[_RECALIBRATIONS].get(study.name, ""))
    except MilcoreError as error:
        choice = Choice(None, (f"The risks are not recalibrated. {error}",))
    chosen = choice.recalibration
    if usable := recalibrations_of(study).usable:
        titles = {RAW: "Not recalibrated"}
        titles |= {saved.title: f"Recalibrated: {shortened(saved.title, 40)}" for saved in usable}
        choose(
            "Recalibration", titles, chosen.title if chosen else RAW, key="new-case-recalibration",
            on_change=lambda title: st.query_params.update(recalibration=title),
            label_visibility="collapsed", width=200,
        )  # fmt: skip
    warnings, notes = (*case.warnings, *choice.warnings), (*case.notes, *choice.notes)
    return replace(case, recalibration=chosen, warnings=warnings, notes=notes)


def offer_saving(upload: Upload, case: Case, worklist: Worklist | None) -> None:
    st.download_button(
        "Save the case", lambda: upload.zipped(case, worklist), "milcore-case.zip", "application/zip",
        on_click="ignore", icon=":material/download:", key="new-case-save",
        help="A zip of the ticked images, any clinical values and the report, without file names or DICOM "
        "headers. Drop it on this page to open the case again. Check the images for burned-in names before "
        "you pass it on.",
    )  # fmt: skip


def note_address(study: Study) -> None:
    """Remember the recalibration in the address, which Streamlit clears on the way to another page."""
    by_study = st.session_state.setdefault(_RECALIBRATIONS, {})
    earlier, st.session_state["new-case-study"] = st.session_state.get("new-case-study"), study.name
    asked = st.query_params.get("recalibration")
    if asked and earlier != study.name and asked == by_study.get(earlier):
        del st.query_params["recalibration"]  # It was chosen for the study before.
    elif asked:
        by_study[study.name] = asked
