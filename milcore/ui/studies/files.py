"""The first step: the scans, the spreadsheet with its sheet and encoding, a second table and a dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import streamlit as st

from milcore.cohort.choices import ImportChoices, Join
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.saving import TEMPLATE
from milcore.cohort.simulate import simulation_beside
from milcore.imaging import Source
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.dictionary_files import is_named_dictionary, read_dictionary
from milcore.tables.grids import MAX_TABLE_BYTES
from milcore.tables.identifiers import identifying_columns
from milcore.tables.table import SeveralSheetsError, Table, read_table
from milcore.tables.workbooks import TABLE_SUFFIXES
from milcore.ui.shell import errors_as_messages
from milcore.ui.studies.dictionary import Save, draft_dialog
from milcore.ui.studies.draft import UPLOADED, Draft
from milcore.ui.studies.scans import choose_scans, listed
from milcore.ui.text import plain
from milcore.words import counted

SIMULATED_BADGE = ":orange-badge[:material/science: Simulated data]"
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_MAX_OFFERED = 50
_ENCODINGS = {
    "": "(as milcore guesses)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1254": "Turkish",
    "cp1253": "Greek",
    "cp1251": "Cyrillic",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp949": "Korean",
    "mac_roman": "Western, from an older Mac",
    "cp850": "Western, from MS-DOS",
    "utf-16": "UTF-16",
}


@dataclass(frozen=True)
class ChosenFiles:
    folder: ImageFolder
    table: Table
    joined: tuple[Table, ...]
    choices: ImportChoices
    """Those made so far."""
    coco: Source | None = None


def choose_files(draft: Draft) -> ChosenFiles | None:
    left, right = st.columns(2, border=True)
    folder = table = second = dictionary = None
    with left, errors_as_messages():
        folder = _folder(draft)
    with right:
        with errors_as_messages():
            table = _spreadsheet(draft, folder)
        if table is not None:
            is_open = bool(draft.answers.get("second table"))
            with st.expander("Second table", expanded=is_open), errors_as_messages():
                second = _second_table(draft, folder, table)
            is_open = bool(
                draft.answers.get("dictionary") or any(map(is_named_dictionary, _tables_in(folder)))
            )
            with st.expander("Data dictionary", expanded=is_open), errors_as_messages():
                dictionary = _dictionary(draft, folder, [table, *(second or ())])
    if folder is None or table is None or second is None or dictionary is None:
        st.caption(
            "Give the scans and a spreadsheet with each patient's outcome to go on. Nothing leaves the "
            "computer that runs milcore."
        )
        return None
    if simulation_beside(table.path):
        st.markdown(SIMULATED_BADGE)
    choices = ImportChoices(join=tuple(second.values()), dictionary=dictionary)
    return ChosenFiles(folder, table, tuple(second), choices)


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
    return choose_table(draft, "table", "Spreadsheet", folder)


def choose_table(draft: Draft, question: str, label: str, folder: ImageFolder | None) -> Table | None:
    """Take a table that is uploaded or lies among the scans."""
    offered = _tables_in(folder)
    likely = [path for path in offered if not is_named_dictionary(path)]
    chosen = _file(draft, question, label, folder, offered, likely[0] if len(likely) == 1 else "")
    return _read(draft, question, *chosen) if chosen else None


def _second_table(draft: Draft, folder: ImageFolder | None, first: Table) -> dict[Table, Join]:
    st.caption(
        "Further columns, with a row per patient, or per image or clip: grades or views, for instance."
    )
    offered = {"": "(none)"} | _tables_in(folder, besides=first)
    if not (chosen := _file(draft, "second table", "Second table", folder, offered, "")):
        return {}
    table = _read(draft, "second table", *chosen)
    on = draft.pick_or_none("join on", "Join by", table.headers, "(its column of files or patients)")
    return {table: Join(table.path, on or None)}


def _dictionary(draft: Draft, folder: ImageFolder | None, tables: Sequence[Table]) -> Dictionary:
    st.caption(
        "Labels, units and names for coded values: REDCap's data dictionary, or a table with a row for each "
        "column under the headings *name* and *label*."
    )
    offered = _tables_in(folder, besides=tables[0])
    proposal = next(filter(is_named_dictionary, offered), "")
    headers, given = [header for table in tables for header in table.headers], Dictionary()
    if chosen := _file(draft, "dictionary", "Data dictionary", folder, {"": "(none)"} | offered, proposal):
        path, source, version = chosen
        data = None if source.path else source.data
        given = draft.remember("dictionary", (path, version), lambda: read_dictionary(path, data))
        found = counted(len(given.found_among(headers)), "column")
        st.caption(f":material/check_circle: It describes {found} of the spreadsheet.")
    # Edits are for these columns alone.
    edits: dict[str, Entry] = draft.answers.get(question := f"labels of {headers}", {})
    if edits:
        found_as = given.found_among(headers)
        given = Dictionary(entries={found_as.get(n, n): entry for n, entry in given.entries.items()} | edits)
    if st.button("Edit labels", f"{draft.name}-labels", icon=":material/edit:"):
        _edit_labels(tables, given, lambda changed: draft.answers.update({question: edits | changed}))
    return given


def _edit_labels(tables: Sequence[Table], given: Dictionary, save: Save) -> None:
    cells, entries = dict[str, list[str]](), dict[str, Entry]()
    for table in tables:
        personal = identifying_columns(table.cells)
        cells |= {header: table.texts(header) for header in table.headers if header not in personal}
        entries |= replace(table, given=given).dictionary.entries
    draft_dialog(Dictionary(entries=entries, columns=tuple(cells)), cells.__getitem__, save)


def _tables_in(folder: ImageFolder | None, besides: Table | None = None) -> dict[str, str]:
    root, files = (folder.root, folder.files) if folder else (Path(), ())
    tables = [path for path in files if path.count("/") < 2 and path.lower().endswith(TABLE_SUFFIXES)]
    return {path: path for path in tables[:_MAX_OFFERED] if not (besides and besides.path == root / path)}


def _file(
    draft: Draft, question: str, label: str, folder: ImageFolder | None, titles: dict[str, str], proposal: str
) -> tuple[Path, Source, object] | None:
    """Take a file that is uploaded, or one of the `titles` among the scans. Return it with its version."""
    titles = draft.upload(question, label, label_visibility="collapsed") | titles
    if not any(titles):
        return None
    chosen = draft.pick(
        question, f"{label} in use", titles, proposal, placeholder="Or choose one among the scans"
    )
    root = folder.root if folder else Path()
    if chosen == UPLOADED:
        upload = draft.uploads[question]
        # Placed among the scans, the table is known for a simulated cohort's if they are simulated.
        return root / Path(upload.name).name, upload, upload
    if not chosen:
        return None
    return (path := root / chosen), Source.from_path(path), path.stat().st_mtime_ns


def _read(draft: Draft, question: str, path: Path, source: Source, version: object) -> Table:
    data = None if source.path else source.data
    encoding = ""
    if draft.remember(f"{question}: encoded", (path, version), lambda: _in_a_code_page(source)):
        hint = "The file does not say how its letters are stored. Choose if they look wrong below."
        encoding = draft.pick(f"encoding of {path.name}", "Encoding", _ENCODINGS, "", help=hint)

    def table_or_sheets() -> Table | list[str]:
        try:
            return read_table(path, data, encoding=encoding or None)
        except SeveralSheetsError as error:
            return error.sheets

    found = draft.remember(question, (path, version, encoding), table_or_sheets)
    if isinstance(found, Table):
        return found
    hint = "Several sheets look like the table. Only one is read."
    sheet = draft.pick(f"sheet of the {question}", "Sheet", found, found[0], help=hint)
    return draft.remember(
        f"{question}: sheet", (path, version, sheet), lambda: read_table(path, data, sheet=sheet)
    )


def _in_a_code_page(source: Source) -> bool:
    if not source.name.lower().endswith(_TEXT_SUFFIXES):
        return False
    try:
        with source.open() as file:
            file.read(MAX_TABLE_BYTES).decode()
    except UnicodeError:
        return True
    except OSError:  # `read_table` says why.
        pass
    return False
