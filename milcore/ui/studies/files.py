"""The first step: the scans, the spreadsheet, and perhaps a second table."""

from dataclasses import dataclass

import streamlit as st

from milcore.cohort.choices import ImportChoices, Join
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.saving import TEMPLATE
from milcore.cohort.simulate import simulation_beside
from milcore.tables.table import Table
from milcore.ui.shell import errors_as_messages
from milcore.ui.studies.draft import Draft
from milcore.ui.studies.scans import choose_scans, listed
from milcore.ui.studies.spreadsheets import choose_table, tables_in
from milcore.ui.text import plain
from milcore.words import counted

SIMULATED_BADGE = ":orange-badge[:material/science: Simulated data]"


@dataclass(frozen=True)
class ChosenFiles:
    folder: ImageFolder
    table: Table
    joined: tuple[Table, ...]
    choices: ImportChoices
    """Those made so far."""


def choose_files(draft: Draft) -> ChosenFiles | None:
    left, right = st.columns(2, border=True)
    folder = table = second = None
    with left, errors_as_messages():
        folder = _folder(draft)
    with right:
        with errors_as_messages():
            table = _spreadsheet(draft, folder)
        if table is not None:
            with (
                st.expander("Second table", expanded=bool(draft.answers.get("second table"))),
                errors_as_messages(),
            ):
                second = _second_table(draft, folder, table)
    if folder is None or table is None or second is None:
        st.caption(
            "Give the scans and a spreadsheet with each patient's outcome to go on. Nothing leaves the "
            "computer that runs milcore."
        )
        return None
    if simulation_beside(table.path):
        st.markdown(SIMULATED_BADGE)
    return ChosenFiles(folder, table, tuple(second), ImportChoices(join=tuple(second.values())))


def _folder(draft: Draft) -> ImageFolder | None:
    st.markdown("**Scans**", help="DICOM, PNG, JPEG, TIFF or BMP images, or video clips, in any folders.")
    root = choose_scans(draft)
    if root is None:
        return None
    folder = listed(draft, root)
    st.caption(f":material/check_circle: {counted(len(folder.files), 'file')} in {plain(root.name)}")
    return folder


def _spreadsheet(draft: Draft, folder: ImageFolder | None) -> Table | None:
    st.markdown(
        "**Spreadsheet**",
        help="Excel, OpenDocument, SPSS, Stata, CSV or text. Columns of names and birth dates are not kept.",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("One row per image or per patient, with the outcome.")
        st.download_button(
            "Template", TEMPLATE, "cohort.csv", icon=":material/download:", on_click="ignore", type="tertiary"
        )
    among_scans = tables_in(folder)
    return choose_table(
        draft, "table", "Spreadsheet", folder, among_scans[0] if len(among_scans) == 1 else ""
    )


def _second_table(draft: Draft, folder: ImageFolder | None, first: Table) -> dict[Table, Join]:
    st.caption(
        "Further columns, with a row per patient, or per image or clip: grades or views, for instance."
    )
    table = choose_table(draft, "second table", "Second table", folder, "", optional=True, besides=first)
    if table is None:
        return {}
    on = draft.pick(
        "join on",
        "Join by",
        ["", *table.headers],
        "",
        format_func=lambda header: header or "(its column of files or patients)",
    )
    return {table: Join(table.path, on or None)}
