"""A drop zone that hands its files over and keeps no copy.

Streamlit holds an upload in its file manager and in the widget's state until the session is collected as
garbage, which may be hours after its tab was closed.
"""

import gc
from collections.abc import Callable
from typing import Any

import pyarrow  # type: ignore[import-untyped]
import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from milcore.errors import MilcoreError
from milcore.imaging import Source


def drop_zone(label: str, receive: Callable[[list[Source]], object], *, key: str, **options: Any) -> bool:
    """Draw `st.file_uploader` with `options`, and say whether `receive` was just given files.

    The zone is empty again afterwards. `receive` must not call `st.rerun`. A click that interrupts it makes
    it run again with the same files.
    """
    drops = st.session_state.get(f"{key}-drops", 0)
    place = st.empty()
    # No `type` is given, because DICOM files often have no extension.
    files = _files(place.file_uploader(label, key=f"{key}-{drops}", **options))
    if not files:
        return False

    def empty() -> None:
        copies = _files(st.session_state[f"{key}-{drops}"])
        st.session_state[f"{key}-drops"] = drops + 1
        _release([*files, *copies])
        place.file_uploader(label, key=f"{key}-{drops + 1}", **options)

    try:
        receive([Source.from_bytes(file.name, file.getvalue()) for file in files])
    except MilcoreError:
        empty()
        raise
    empty()
    return True


def return_memory() -> None:
    """Give the system what is no longer referred to. Call it after letting go of an upload."""
    gc.collect()
    pyarrow.system_memory_pool().release_unused()  # malloc_trim, where the C library has it


def _files(value: object) -> list[UploadedFile]:
    # The browser may report a drop again after it was taken, and its files then arrive as placeholders.
    values = value if isinstance(value, list) else [value]
    return [file for file in values if isinstance(file, UploadedFile)]


def _release(files: list[UploadedFile]) -> None:
    context = get_script_run_ctx()
    for file in files:
        file.truncate(0)
        if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)
