"""Where a cohort's outlines come from, with a preview of them on their images."""

import streamlit as st

from milcore.cohort.choices import FROM_MASKS, NO_COLUMN
from milcore.cohort.importing import Import
from milcore.imaging import Source
from milcore.ui.studies.draft import UPLOADED, Draft
from milcore.ui.studies.preview import show_outlines
from milcore.ui.text import plain
from milcore.words import counted

# No header starts with a slash.
_FOUND, _FILE = "/found", "/file/"
_QUESTION = "outlines"
_MAX_OFFERED = 20


def choose_outlines(draft: Draft, proposed: Import) -> tuple[dict[str, object], Source | None]:
    """Return the changes to the import's choices, and the COCO file if one is chosen."""
    folder = proposed.folder
    choice, zone = st.columns(2)
    with zone:
        uploaded = draft.upload(_QUESTION, "Or a COCO JSON file")
    documents = [path for path in folder.files if path.lower().endswith(".json") and path.count("/") < 3]
    titles = {
        _FOUND: "(those that are found)",
        NO_COLUMN: "(none)",
        FROM_MASKS: "(masks named after the images)",
        **uploaded,
        **{_FILE + path: f"{path} (COCO)" for path in documents[:_MAX_OFFERED]},
        **{header: header for header in proposed.detail_columns},
    }
    with choice:
        hint = (
            "A column holds masks' paths, or boxes as left top right bottom. A mask's colour means nothing."
        )
        chosen = draft.pick(_QUESTION, "Outlines", titles, _FOUND, help=hint)
    if chosen == UPLOADED:
        return {}, draft.uploads[_QUESTION]
    if chosen.startswith(_FILE):
        return {}, Source.from_path(folder.root / chosen.removeprefix(_FILE))
    return {} if chosen == _FOUND else {"region": chosen}, None


def preview_outlines(draft: Draft, imported: Import) -> None:
    cells = imported.outlines.cells
    if not cells:
        st.caption("Optional. A few masks or boxes round lesions teach the model where to look.")
        return
    files = counted(imported.files["path"].nunique(), "file")
    st.caption(f"{len(cells):,} of {files} have an outline, from {plain(imported.outlines.origin)}.")
    show_outlines(draft, imported.folder.root, cells)
