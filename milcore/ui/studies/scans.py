"""Where the scans are: a zip that is uploaded and kept, or a folder that is read in place."""

from pathlib import Path, PurePosixPath

import streamlit as st

from milcore.access import allowed_roots, check_folder, is_shared
from milcore.cohort.archives import keep_zip, kept_folders, scans_home
from milcore.cohort.matching.folder import ImageFolder
from milcore.imaging import Source
from milcore.ui.internals.uploads import drop_zone, return_memory
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain
from milcore.words import counted

_ZIP, _FOLDER = "Zip file", "Folder"


def choose_scans(draft: Draft, *, folder_first: bool = False) -> Path | None:
    if allowed_roots() == ():
        return _uploaded(draft)
    way = draft.pick(
        "scans", "Where the scans are", [_ZIP, _FOLDER], _FOLDER if folder_first else _ZIP,
        widget=st.segmented_control, label_visibility="collapsed",
    )  # fmt: skip
    return _uploaded(draft) if way == _ZIP else _typed(draft)


def listed(draft: Draft, root: Path, slot: str = "folder") -> ImageFolder:
    """List the folder's files, and do so anew whenever one has come, gone or been renamed."""

    def list_files() -> tuple[ImageFolder, dict[Path, int | None]]:
        folder = ImageFolder(root, confined=True)
        with st.spinner("Listing the files"):
            parents = {parent for path in folder.files for parent in PurePosixPath(path).parents}
        return folder, {path: _modified(path) for path in {root, *(root / parent for parent in parents)}}

    folder, stamps = draft.remember(slot, root, list_files)
    if any(_modified(path) != stamp for path, stamp in stamps.items()):
        draft.read_files_again()
        folder, _ = draft.remember(slot, root, list_files)
    return folder


def typed_path(text: str) -> Path:
    # Windows' "Copy as path" adds quotation marks.
    return check_folder(text.strip().strip('"'))


def _typed(draft: Draft) -> Path | None:
    typed = draft.text(
        "folder",
        f"Folder on {'the server' if is_shared() else 'this computer'}",
        placeholder="/data/ultrasound-export",
        help="The scans are read where they lie, and never changed or copied.",
    )
    return typed_path(typed) if typed else None


def _uploaded(draft: Draft) -> Path | None:
    def keep(sources: list[Source]) -> None:
        with st.spinner("Unpacking"):
            folder, refused = keep_zip(sources[0].name, sources[0].data)
        draft.answers |= {"upload": folder.name, f"not unpacked in {folder.name}": refused}

    st.caption(
        "A zip is unpacked and kept, unchanged, until you delete it under *Storage*.",
        help=f"In {plain(scans_home())}",
    )
    if drop_zone("Zip of scans", keep, key=f"{draft.name}-zip", label_visibility="collapsed"):
        return_memory()
    folders = {folder.name: folder for folder in kept_folders()}
    if not folders:
        return None
    name = draft.pick(
        "upload", "Uploaded scans", list(folders), "", placeholder="Or choose an earlier upload"
    )
    if refused := draft.answers.get(f"not unpacked in {name}"):
        st.warning(f"{counted(len(refused), 'file')} in the zip could not be unpacked.")
        st.dataframe([{"File": scan.name, "Reason": scan.reason} for scan in refused])
    return folders.get(name)


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
