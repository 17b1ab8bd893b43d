"""The studies on this computer, each on a card from which it can be opened, renamed or deleted."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import streamlit as st

from milcore.analysis.aggregates import cohort_size
from milcore.analysis.card import current_card
from milcore.cases.revising import can_train_again
from milcore.errors import MilcoreError
from milcore.home.housekeeping import copy_of, delete_study, rename_study, without_study
from milcore.home.records import records_of
from milcore.study import ImageLibrary, Study, list_studies
from milcore.study.catalogue import as_name, is_in_home, is_shipped
from milcore.study.images import chosen_folder
from milcore.study.revisions import revisions_of
from milcore.ui import shell
from milcore.ui.confirm import Further, confirm
from milcore.ui.studies import again, dictionary, handover, images, outlining, starting, tabs
from milcore.ui.studies.files import SIMULATED_BADGE
from milcore.ui.text import plain, show_error
from milcore.words import counted


def study_cards() -> None:
    studies = list_studies()
    if not studies:
        st.info("There is no study yet. Train one under *New study*, or import one.")
    # The user's own come first: they are what this page is visited for.
    for name, folder in sorted(studies.items(), key=lambda item: is_shipped(item[1])):
        with st.container(border=True, key=f"study-card-{name}"):
            try:
                _card(Study(folder, name))
            except MilcoreError as error:
                _damaged_card(name, folder, error)


def main_button(study: Study, *, key: str, primary: bool = False) -> None:
    """Lead to what one most wants of this kind of study."""
    kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
    button = partial(st.button, key=f"open-{key}", type=kind)
    if study.manifest.trained_on:
        button(
            "See the result", icon=":material/compare_arrows:", on_click=tabs.show_result, args=(study.name,)
        )
    elif study.manifest.model_only:
        if button("New case", icon=":material/add_photo_alternate:"):
            shell.open_page("new_case", study)
    elif button("Open cases", icon=":material/image_search:"):
        shell.open_page("cases", study)


def _card(study: Study) -> None:
    manifest, summary = study.manifest, _summary(study)
    badges = {
        SIMULATED_BADGE: manifest.simulation,
        ":violet-badge[External validation]": manifest.trained_on,
        ":blue-badge[Model only]": manifest.model_only,
    }
    origin = "Comes with milcore" if is_shipped(study.folder) else f"Saved on {manifest.created:%d %B %Y}"
    if revisions := revisions_of(study):
        origin += f" · trained again from {plain(revisions[-1].name)}"
    has_images = not (manifest.simulation or manifest.model_only)
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap="xxsmall"):
            st.markdown(" &nbsp; ".join([f"**{plain(study.name)}**", *filter(badges.get, badges)]))
            st.markdown(summary)
            st.caption(f"{origin} · recipe {plain(manifest.recipe.name)} · {plain(manifest.encoder.name)}")
            outlining.invite(study)
        with st.container(horizontal=True, width="content"):
            main_button(study, key=f"study-{study.name}")
            if not manifest.trained_on:
                starting.validate_button(study)
            actions = _actions(study, has_images=has_images)
            chosen = st.menu_button("More", list(actions), key=f"more-{study.name}")
    if chosen:
        actions[chosen]()
    if has_images and ImageLibrary(study).folder is None:
        st.caption("Its images are not on this computer, so cases show numbers only. See *More*, *Images*.")
        images.fetch_button(study, "card")
    with shell.errors_as_messages():
        again.offer(study, key=f"study-{study.name}")


def _actions(study: Study, *, has_images: bool) -> dict[str, Callable[[], None]]:
    actions: dict[str, Callable[[], None]] = {"Model card": partial(_model_card, study)}
    if study.manifest.trained_on:
        actions["Open cases"] = partial(shell.open_page, "cases", study)
    if has_images:
        actions["Images"] = partial(images.images_dialog, study)
        if chosen_folder(study):
            actions["Reset the folder of images"] = partial(images.confirm_reset, study)
    if can_train_again(study):
        actions[outlining.TITLE] = partial(outlining.open_walk, study)
    if revisions_of(study):
        actions["Before and after"] = partial(shell.open_page, "compare", study)
    actions[dictionary.TITLE] = partial(dictionary.study_dialog, study)
    actions["Export"] = partial(handover.export_dialog, study)
    if not is_shipped(study.folder):
        actions["Rename"] = partial(_rename_dialog, study.name, study.folder)
        actions[_removal_title(study.folder)] = partial(_confirm_removal, study.name, study.folder)
    return actions


def _damaged_card(name: str, folder: Path, error: MilcoreError) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(name)}**", width="stretch")
        if not is_shipped(folder) and st.button(_removal_title(folder), f"remove-{name}"):
            _confirm_removal(name, folder)
    show_error(error)


@st.cache_data(max_entries=200, show_spinner=False, hash_funcs=shell.BY_VERSION)
def _summary(study: Study) -> str:
    size = cohort_size(study)
    centres = f" from {size.centres} centres" if size.centres > 1 else ""
    outcome, cases = study.manifest.outcome, counted(size.cases, "case")
    events = f"{size.events:,} of {cases} {plain(study.manifest.label_names[1])}"
    parts = [
        f"{'Trained on ' if study.manifest.model_only else ''}{counted(size.patients, 'patient')}{centres}",
        f"{cases} in {len(outcome.classes)} classes" if outcome.has_many else events,
        counted(size.images, "image"),
    ]
    return " · ".join(parts)


@st.dialog("Model card", width="large")
def _model_card(study: Study) -> None:
    # The card may come from someone else. An image in it would make the browser call their server.
    text = current_card(study).replace("![", "!\u2060[")
    st.markdown(text or "This study has no model card.")


@st.dialog("Rename the study")
def _rename_dialog(name: str, folder: Path) -> None:
    st.caption(
        "Its register, reviews, thresholds and other records follow it, as do its validations. Bookmarks to "
        f"its pages, and commands that name the folder {plain(folder)}, will need the new name."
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


def _removal_title(folder: Path) -> str:
    return "Delete" if is_in_home(folder) else "Remove from the list"


def _confirm_removal(name: str, folder: Path) -> None:
    loss = "Its models and results are lost for good, unless you export it first."
    further, dependents = None, []
    try:
        study = Study(folder, name)
        dependents = without_study(study)
        if copy := copy_of(study):
            loss = f"The study '{copy.name}' has the same models and results, and stays."
        if holds := (records := records_of(study)).described:
            later = (
                "Otherwise they stay, and return if the study does. You can erase them later, under Storage."
            )
            further = Further("Erase its records too, for good", records.erase, later, holds)
    except MilcoreError as error:
        dependents += [f"Its records stay, and more may depend on it. {error}"]

    def remove() -> None:
        delete_study(folder)
        _follow(name, None)

    if is_in_home(folder):
        lines = [loss, *dependents]
        question, verb, done = f"Delete the study {name}?", "Delete the study", f"Deleted {name}."
    else:
        lines = [f"Its folder, {folder}, is not touched.", *dependents]
        question, verb, done = f"Remove {name} from the list?", "Remove", f"Removed {name} from the list."
    confirm(question, verb=verb, action=remove, done=done, consequences=lines, further=further)


def _follow(name: str, successor: str | None) -> None:
    if st.session_state.get(shell.STUDY_KEY) == name:
        shell.choose_study(successor)
