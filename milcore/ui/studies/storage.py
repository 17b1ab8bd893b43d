"""What the home folder takes on disk, and the scans and records that can be erased from it."""

from datetime import date
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st
from rich.filesize import decimal

from milcore import locations
from milcore.cohort.archives import kept_folders
from milcore.home import housekeeping
from milcore.home.records import Records, left_behind, of_shipped_studies
from milcore.study.catalogue import forget_study, missing_studies
from milcore.ui import shell
from milcore.ui.confirm import confirm
from milcore.ui.text import plain
from milcore.words import in_words


def disk_use() -> None:
    parts = housekeeping.home_parts()
    st.subheader(f"{decimal(sum(size for *_, size in parts))} in the home folder")
    st.caption(plain(locations.home()))
    rows = [(title, holds, decimal(size)) for title, holds, size in parts]
    st.table(pd.DataFrame(rows, columns=["Part", "Holds", "Size"]), border="horizontal", hide_index=True)
    cached = housekeeping.size_on_disk(locations.home() / housekeeping.CACHE)
    if st.button("Clear the cache", icon=":material/mop:", disabled=not cached):
        confirm(
            f"Clear the cache of {decimal(cached)}?",
            verb="Clear it",
            action=housekeeping.clear_cache,
            done=f"Cleared the cache, and freed {decimal(cached)}.",
            consequences=["No study changes. The next training encodes its images anew, which takes longer."],
        )


def uploaded_scans() -> None:
    st.subheader("Uploaded scans")
    folders = kept_folders()
    if not folders:
        st.caption("None. A zip that you upload for a study is kept here until you delete it.")
    for folder in folders:
        _upload(folder)


def _upload(folder: Path) -> None:
    users = in_words([study.name for study in housekeeping.studies_showing(folder)]) or "no study"
    uploaded, size = date.fromtimestamp(folder.stat().st_mtime), decimal(housekeeping.size_on_disk(folder))
    about = f"{size} · uploaded on {uploaded:%d %B %Y} · used by {users}"
    if _row(folder.name, about, "Delete", f"delete-scans-{folder.name}"):
        confirm(
            f"Delete the scans {folder.name}?",
            verb="Delete these scans",
            action=partial(housekeeping.delete_scans, folder),
            done=f"Deleted {folder.name}, and freed {size}.",
            consequences=housekeeping.without_scans(folder),
        )


def records() -> None:
    """Offer those that no study's *Delete* can reach."""
    st.subheader("Records")
    st.caption(
        "Those of your own studies can be erased when you delete the study. Any others are listed here."
    )
    for folder in missing_studies():
        if _row(folder.name, f"This study is not at {folder}.", "Remove from the list", f"forget-{folder}"):
            confirm(
                f"Remove {folder.name} from the list?",
                verb="Remove",
                action=partial(forget_study, folder),
                done=f"Removed {folder.name} from the list.",
                consequences=["Its records stay, among those of studies that are not listed."],
            )
    with shell.errors_as_messages():
        for name, found in of_shipped_studies().items():
            _records(f"your records of {name}", found, "The study stays.")
        note = "They may include those of a study that you moved, and outlines drawn for one not yet trained."
        _records("the records of studies that are not listed", left_behind(), note)


def _records(title: str, found: Records, note: str) -> None:
    holds = found.described
    if holds and _row(title[0].upper() + title[1:], " ".join(holds), "Erase", f"erase-{title}"):
        confirm(
            f"Erase {title}?",
            verb="Erase them for good",
            action=found.erase,
            done=f"Erased {title}.",
            consequences=[*holds, note],
        )


def _row(title: str, about: str, button: str, key: str) -> bool:
    """Draw a thing that can be removed, and tell whether its button was pressed."""
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap="xxsmall"):
            st.markdown(f"**{plain(title)}**")
            st.caption(plain(about))
        return st.button(button, key=key, icon=":material/delete:")
