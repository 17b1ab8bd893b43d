"""The studies on this computer, each with its model card and the place of its images."""

from pathlib import Path
from typing import Literal

import streamlit as st

from milcore import locations
from milcore.cohort import archives
from milcore.errors import MilcoreError
from milcore.study import ImageLibrary, Study, list_studies, point_at_images
from milcore.ui import shell
from milcore.ui.studies.files import SIMULATED_BADGE, typed_path
from milcore.ui.text import plain
from milcore.words import counted

_BREAST = "breast-ultrasound"


def study_cards() -> None:
    studies = list_studies()
    if not studies:
        st.info("There is no study yet. Train one under *New study*.")
    for name, folder in studies.items():
        with st.container(border=True):
            try:
                _card(Study(folder, name))
            except MilcoreError as error:
                st.markdown(f"**{plain(name)}**")
                st.error(plain(error), icon=":material/error:")


def open_button(name: str, *, key: str, primary: bool = False) -> None:
    def choose() -> None:
        st.session_state[shell.STUDY_KEY] = name

    kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
    if st.button("Open cases", key=f"open-{key}", type=kind, icon=":material/image_search:", on_click=choose):
        st.switch_page("pages/cases.py")


def _card(study: Study) -> None:
    manifest, summary = study.manifest, _summary(study.folder, study.folder.stat().st_mtime_ns)
    badges = [SIMULATED_BADGE] if manifest.simulation else []
    badges += [":violet-badge[External validation]"] if manifest.trained_on else []
    origin = "Comes with milcore" if _is_shipped(study) else f"Saved on {manifest.created:%d %B %Y}"
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap="xxsmall"):
            st.markdown(" &nbsp; ".join([f"**{plain(study.name)}**", *badges]))
            st.markdown(summary)
            st.caption(f"{origin} · recipe {plain(manifest.recipe.name)} · {plain(manifest.recipe.encoder)}")
        if not manifest.simulation and st.button("Images", f"images-{study.name}", icon=":material/folder:"):
            _images(study)
        if st.button("Model card", f"card-{study.name}", icon=":material/description:"):
            _model_card(study)
        open_button(study.name, key=f"study-{study.name}")
    if not manifest.simulation and ImageLibrary(study).folder is None:
        st.info(
            "Its images are not on this computer, so its cases show numbers only. Add them under *Images*."
        )
        _fetch_button(study, "card")


def _is_shipped(study: Study) -> bool:
    return study.folder.parent == locations.shipped_studies()


@st.cache_data(max_entries=200, show_spinner=False)
def _summary(folder: Path, modified: int) -> str:
    study = Study(folder)
    bags = study.bags
    centres = bags["center"].nunique()
    parts = [
        counted(bags["patient"].nunique(), "patient") + (f" from {centres} centres" if centres > 1 else ""),
        f"{bags['label'].sum():,} of {counted(len(bags), 'case')} {plain(study.manifest.label_names[1])}",
        counted(len(study.images), "image"),
    ]
    return " · ".join(parts)


@st.dialog("Model card", width="large")
def _model_card(study: Study) -> None:
    # The card may come from someone else. An image in it would make the browser call their server.
    text = study.card.replace("![", "!\u2060[")
    st.markdown(text or "This study has no model card.")


@st.dialog("Images of this study", width="medium", on_dismiss="rerun")
def _images(study: Study) -> None:
    st.caption("A study refers to its images and never holds them. If they have moved, say where to.")
    with st.form("image-folder", border=False):
        typed = st.text_input(
            "Folder of scans", help="Files are matched by name, in any format or subfolder."
        )
        pressed = st.form_submit_button("Use this folder", type="primary")
    with shell.errors_as_messages():
        if pressed and typed.strip():
            _point(study, typed_path(typed))
        elif folder := ImageLibrary(study).folder:
            st.caption(f"Now: {plain(folder)}")
    _fetch_button(study, "dialog")


def _point(study: Study, folder: Path) -> None:
    found, total = point_at_images(study, folder), study.images["path"].nunique()
    rest = "" if found == total else " The other cases show their numbers only."
    st.success(f"Found {found:,} of {counted(total, 'image file')} in {plain(folder)}.{rest}")


def _fetch_button(study: Study, place: str) -> None:
    if study.name != _BREAST or not _is_shipped(study):
        return
    archive = archives.BREAST_USG
    if st.button(
        f"Fetch the public BrEaST images ({archive.megabytes} MB)",
        key=f"fetch-{place}",
        icon=":material/cloud_download:",
        help="One of the study's two centres, from The Cancer Imaging Archive (Pawłowska et al., CC BY 4.0).",
    ):
        with shell.errors_as_messages(), st.empty():
            folder = archives.fetch(archive, lambda share: st.progress(share, "Downloading"))
            _point(study, folder)
