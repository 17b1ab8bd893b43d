"""Renaming and deleting a study, with what depends on it named first."""

from functools import partial
from pathlib import Path

import streamlit as st

from milcore.errors import MilcoreError
from milcore.home.housekeeping import copy_of, delete_study, rename_study, without_study
from milcore.study import Study
from milcore.study.catalogue import as_name, is_in_home
from milcore.ui import shell
from milcore.ui.confirm import confirm
from milcore.ui.text import plain


@st.dialog("Rename the study")
def rename_dialog(name: str, folder: Path) -> None:
    st.caption(
        "Its reviews, reader studies, recalibrations and validations follow it. Bookmarks to its pages, and "
        f"commands that name the folder {plain(folder)}, will need the new name."
    )
    with st.form("rename", border=False):
        wanted = as_name(st.text_input("New name", name))
        pressed = st.form_submit_button("Rename", type="primary")
    if not pressed:
        return
    with shell.errors_as_messages():
        if wanted != name and folder.exists():
            rename_study(folder, wanted)
            _follow(name, wanted)
            st.toast(f"{plain(name)} is now {plain(wanted)}.", icon=":material/check_circle:")
        st.rerun()


def removal_title(folder: Path) -> str:
    return "Delete" if is_in_home(folder) else "Remove from the list"


def confirm_removal(name: str, folder: Path) -> None:
    loss = "Its models and results are lost for good, unless you export it first."
    try:
        study = Study(folder, name)
        dependents = without_study(study)
        if copy := copy_of(study):
            loss = f"The study '{copy.name}' has the same models and results, and stays."
    except MilcoreError as error:
        dependents = [f"What depends on it cannot be told. {error}"]
    action = partial(_remove, name, folder)
    if is_in_home(folder):
        lines = [loss, *dependents]
        question, verb, done = f"Delete the study {name}?", "Delete the study", f"Deleted {name}."
    else:
        lines = [f"Its folder, {folder}, is not touched.", *dependents]
        question, verb, done = f"Remove {name} from the list?", "Remove", f"Removed {name} from the list."
    confirm(question, verb=verb, action=action, done=done, consequences=lines)


def _remove(name: str, folder: Path) -> None:
    delete_study(folder)
    _follow(name, None)


def _follow(name: str, successor: str | None) -> None:
    if st.session_state.get(shell.STUDY_KEY) == name:
        shell.choose_study(successor)
