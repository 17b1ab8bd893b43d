"""Giving a study its images: a folder to which they have moved, uploaded scans, or the public download."""

from functools import partial
from pathlib import Path

import streamlit as st

from milcore.access import is_shared
from milcore.cohort import archives
from milcore.home.housekeeping import halted_readers
from milcore.study import ImageLibrary, Study
from milcore.study.catalogue import is_shipped
from milcore.study.images import Status, chosen_folder, forget_folder, use_folder
from milcore.ui import shell
from milcore.ui.confirm import confirm
from milcore.ui.studies.draft import open_draft
from milcore.ui.studies.scans import choose_scans
from milcore.ui.text import plain
from milcore.words import counted

_BREAST = "breast-ultrasound"
_PUBLIC_CENTRE = "BrEaST"
_DOUBTS: dict[Status, str] = {
    "mismatch": "not the image that was scored, and withheld.",
    "unreadable": "unreadable.",
    "missing": "not there. Their cases show numbers only.",
    "unverified": "unverified. This study is too old to tell a converted copy from another picture.",
}


@st.dialog("Images of this study", width="medium", on_dismiss="rerun")
def images_dialog(study: Study) -> None:
    st.caption(
        "A study refers to its images and never holds them. Files are matched by name, in any format or "
        "subfolder, and each picture is checked against the one that was scored."
    )
    with shell.errors_as_messages():
        folder = choose_scans(open_draft(f"images of {study.name}"), folder_first=not is_shared())
        if st.button("Use these scans", type="primary", disabled=folder is None) and folder:
            _point(study, folder)
        elif now := ImageLibrary(study).folder:
            st.caption(f"Now: {plain(now)}")
    fetch_button(study, "dialog")


def confirm_reset(study: Study) -> None:
    confirm(
        f"Reset the folder of images of {study.name}?",
        verb="Reset it",
        action=partial(forget_folder, study),
        done=f"{study.name} no longer looks in that folder.",
        consequences=[
            f"{chosen_folder(study)} is not touched.",
            "The study goes back to the folder that it was trained from. If that is not on this computer, "
            "its cases show numbers only.",
            *(f"Without images: {line}" for line in halted_readers(study)),
        ],
    )


def fetch_button(study: Study, place: str, *, bag: str | None = None) -> None:
    """Offer the public images. Beside a `bag`, its page is then drawn again with them."""
    if study.name != _BREAST or not is_shipped(study.folder):
        return
    if (
        bag
        and chosen_folder(study)
        and _PUBLIC_CENTRE not in set(study.bags["center"][study.bags["bag"] == bag])
    ):
        return
    archive = archives.BREAST_USG
    if st.button(
        f"Fetch the public BrEaST images ({archive.megabytes} MB)",
        key=f"fetch-{place}",
        icon=":material/cloud_download:",
        type="primary" if bag else "secondary",
        help="One of the study's two centres, with the radiologists' outlines, from The Cancer Imaging "
        "Archive (Pawłowska et al., CC BY 4.0).",
    ):
        with shell.errors_as_messages():
            bar = st.empty()
            folder = archives.fetch(archive, lambda share: bar.progress(share, "Downloading"))
            bar.empty()
            _point(study, folder)
            if bag:
                st.toast(
                    f"The cases of {_PUBLIC_CENTRE} now have their images.", icon=":material/check_circle:"
                )
                st.rerun()


def _point(study: Study, folder: Path) -> None:
    with st.spinner("Checking each picture"):
        found = use_folder(study, folder)
    shown, total = found["verified"] + found["unverified"], found.total()
    library = ImageLibrary(study)
    masks = sum(library.locate(mask) is not None for mask in library.masks)
    outlines = f", and {masks:,} of {counted(len(library.masks), 'mask')}" if library.masks else ""
    st.success(f"Found {shown:,} of {counted(total, 'image file')} in {plain(folder.name)}{outlines}.")
    if warnings := [
        f"- {counted(found[status], 'file')}: {text}" for status, text in _DOUBTS.items() if found[status]
    ]:
        st.warning("\n".join(warnings))
