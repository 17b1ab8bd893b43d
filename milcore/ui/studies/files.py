"""Step 1: the scans and the spreadsheet."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from milcore.access import check_folder, is_shared
from milcore.cohort.archives import keep_zip, kept_folders, scans_home
from milcore.cohort.folder import ImageFolder
from milcore.cohort.grids import MAX_TABLE_BYTES
from milcore.cohort.saving import TEMPLATE
from milcore.cohort.table import SeveralSheetsError, Table, read_table
from milcore.simulate import simulation_beside
from milcore.ui import shell
from milcore.ui.studies.memory import remember
from milcore.ui.text import plain
from milcore.words import counted

_ZIP, _FOLDER, _KEPT = "Zip file", "Folder", "Earlier upload"
SIMULATED_BADGE = ":orange-badge[:material/science: Simulated data]"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_MAX_TABLES_OFFERED = 50


@dataclass(frozen=True)
class ChosenFiles:
    folder: ImageFolder
    table: Table


def choose_files() -> ChosenFiles | None:
    left, right = st.columns(2, border=True)
    folder = table = None
    with left, shell.errors_as_messages():
        folder = _choose_folder()
    with right, shell.errors_as_messages():
        table = _choose_table(folder)
    if folder is None or table is None:
        st.caption(
            "Give the scans and a spreadsheet with each patient's outcome to go on. Next you confirm the "
            "columns, check the cohort and see what the model will see. Nothing leaves the computer that "
            "runs milcore."
        )
        return None
    if simulation_beside(table.path):
        st.markdown(SIMULATED_BADGE)
    return ChosenFiles(folder, table)


def _choose_folder() -> ImageFolder | None:
    st.markdown(
        "**Scans**", help="DICOM, PNG, JPEG, TIFF or BMP images, or MP4 and AVI clips, in any folders."
    )
    sources = [_ZIP, _FOLDER, *([_KEPT] if kept_folders() else [])]
    source = st.segmented_control(
        "Where the scans are",
        sources,
        default=_ZIP,
        required=True,
        key="scans-source",
        label_visibility="collapsed",
    )
    root = {_ZIP: _uploaded_zip, _FOLDER: _typed_folder, _KEPT: _earlier_upload}[source]()
    if root is None:
        return None
    folder = remember("folder", root, lambda: ImageFolder(root, confined=True))
    with st.spinner("Listing the files"):
        st.caption(f":material/check_circle: {counted(len(folder.files), 'file')} in {plain(root.name)}")
    return folder


def _typed_folder() -> Path | None:
    typed = st.text_input(
        f"Folder on {'the server' if is_shared() else 'this computer'}",
        placeholder="/data/ultrasound-export",
        help="The scans are read where they lie, and never changed or copied.",
    )
    return typed_path(typed) if typed.strip() else None


def typed_path(text: str) -> Path:
    # Windows' "Copy as path" adds quotation marks.
    return check_folder(text.strip().strip('"'))


def _uploaded_zip() -> Path | None:
    upload = st.file_uploader("Zip of scans", key="scans-zip", label_visibility="collapsed")
    if upload is None:
        return None
    upload_id, root, left_out = st.session_state.get("unpacked", (None, None, []))
    if upload_id != upload.file_id or not root.is_dir():
        st.caption(
            f"Training needs the scans on disk. They will be kept, unchanged, in {plain(scans_home())}."
        )
        if st.button("Save the scans", type="primary", icon=":material/save:"):
            with st.spinner("Unpacking"):
                st.session_state["unpacked"] = upload.file_id, *keep_zip(upload.name, upload.getvalue())
            st.rerun()
        return None
    if left_out:
        st.warning(f"{counted(len(left_out), 'file')} in the zip could not be unpacked.")
        st.dataframe([{"File": scan.name, "Reason": scan.reason} for scan in left_out])
    return root


def _earlier_upload() -> Path | None:
    folders = {folder.name: folder for folder in kept_folders()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        root = folders[st.selectbox("Scans saved earlier", list(folders))]
        with st.popover("Delete", icon=":material/delete:"):
            st.write("Studies trained on these scans keep their results, but can no longer show images.")
            st.button(
                "Delete these scans", on_click=shutil.rmtree, args=(root,), kwargs={"ignore_errors": True}
            )
    return root


def _choose_table(folder: ImageFolder | None) -> Table | None:
    st.markdown("**Spreadsheet**", help="Excel, CSV or text. Columns of names and birth dates are not kept.")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("One row per image or per patient, with the outcome.")
        st.download_button(
            "Template", TEMPLATE, "cohort.csv", icon=":material/download:", on_click="ignore", type="tertiary"
        )
    upload = st.file_uploader(
        "Spreadsheet",
        key="cohort-table",
        max_upload_size=MAX_TABLE_BYTES // 2**20,
        label_visibility="collapsed",
    )
    if upload is not None:
        # Placed among the scans, the table is known for a simulated cohort's if they are simulated.
        path = (folder.root if folder else Path()) / Path(upload.name).name
        return _read(path, upload.getvalue(), (path, upload.file_id))
    if folder is None or not (found := _tables_in(folder)):
        return None
    name = st.selectbox("Or use one that lies among the scans", found, index=0 if len(found) == 1 else None)
    return _read(folder.root / name, None, (folder, name)) if name else None


def _tables_in(folder: ImageFolder) -> list[str]:
    near_the_top = (path for path in folder.files if path.count("/") < 2)
    return [path for path in near_the_top if path.lower().endswith(_TABLE_SUFFIXES)][:_MAX_TABLES_OFFERED]


def _read(path: Path, data: bytes | None, identity: object) -> Table:
    def table_or_sheets() -> Table | list[str]:
        try:
            return read_table(path, data)
        except SeveralSheetsError as error:
            return error.sheets

    found = remember("table", identity, table_or_sheets)
    if isinstance(found, Table):
        return found
    sheet = st.selectbox("Sheet", found, help="Several sheets look like the table. Only one is read.")
    return remember("sheet", (identity, sheet), lambda: read_table(path, data, sheet=sheet))
