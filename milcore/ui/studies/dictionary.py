"""Editing a data dictionary: that of a study in the making, or of one that was trained."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd
import streamlit as st

from milcore.errors import MilcoreError
from milcore.imaging import Source
from milcore.study import Study
from milcore.study.dictionaries import save_edits
from milcore.tables.dictionary import LONGEST_TEXT, Dictionary, Entry
from milcore.tables.dictionary_files import dictionary_table, read_dictionary, value_names, written_values
from milcore.tables.grids import MAX_TABLE_BYTES
from milcore.ui import shell
from milcore.ui.internals.uploads import drop_zone
from milcore.ui.text import plain
from milcore.words import listing, natural_key

TITLE = "Data dictionary"
_MOST_VALUES = 8
_VALUES, _AFTERWARDS = "Names for values", "Known only afterwards"

Save = Callable[[dict[str, Entry]], object]


@st.dialog(TITLE, width="large")
def study_dialog(study: Study) -> None:
    st.caption(
        f"What every page and document of {plain(study.name)} calls its columns. No result changes. Your "
        "edits are kept in the home folder, and go with the study when you export it."
    )
    save = partial(save_edits, study.manifest)

    def take(files: list[Source]) -> None:
        given = read_dictionary(files[0].name, files[0].data)
        given.check_describes(study.dictionary.columns, study.name)
        save(study.dictionary.changes(given, study.cells))

    _grid(study.dictionary, study.cells, save)
    with st.expander("From or to a file"), shell.errors_as_messages():
        label = "REDCap's dictionary, a table with *name* and *label*, or an SPSS or Stata file"
        if drop_zone(label, take, key="study-dictionary", max_upload_size=MAX_TABLE_BYTES // 2**20):
            _done()
        data, icon = dictionary_table(study.dictionary), ":material/download:"
        st.download_button("Saved dictionary (CSV)", data, "dictionary.csv", icon=icon, on_click="ignore")


@st.dialog(TITLE, width="large")
def draft_dialog(dictionary: Dictionary, cells: Callable[[str], list[str]], save: Save) -> None:
    st.caption("What every page and document will call the columns. You can change it after training too.")
    _grid(dictionary, cells, save)


def edited_entry(column: str, row: Mapping[str, object], before: Entry) -> Entry:
    label, unit, typed = (
        text if isinstance(text := row[key], str) else "" for key in ("Label", "Unit", _VALUES)
    )
    if typed.strip() and not value_names(typed):
        raise MilcoreError(
            f"The names for the values of '{column}' read {listing([typed])}. Write them as "
            "1 = female | 2 = male. Nothing was saved."
        )
    role = "afterwards" if row[_AFTERWARDS] else "" if before.role == "afterwards" else before.role
    return Entry(label=label, unit=unit, values=value_names(typed), role=role)


def _grid(dictionary: Dictionary, cells: Callable[[str], list[str]], save: Save) -> None:
    if not dictionary.columns:
        st.info("The table has no column besides the patient, the outcome and the images.")
        return
    entries = {name: dictionary.entries.get(name, Entry()).completed(name) for name in dictionary.columns}
    shown = pd.DataFrame(
        {"Column": name, "Holds": _few_values(cells(name)), "Label": entry.label, "Unit": entry.unit}
        | {_VALUES: written_values(entry), _AFTERWARDS: entry.role == "afterwards"}
        for name, entry in entries.items()
    )
    config = {
        "Label": st.column_config.TextColumn(max_chars=LONGEST_TEXT, width="medium"),
        _VALUES: st.column_config.TextColumn(help="Such as 1 = female | 2 = male", width="medium"),
        _AFTERWARDS: st.column_config.CheckboxColumn(
            help="Such as the histology. It may not be a predictor."
        ),
    }
    with st.form("dictionary", border=False):
        edited = st.data_editor(
            shown, hide_index=True, disabled=["Column", "Holds"], column_config=config, placeholder=""
        )
        st.caption("Double-click a cell to edit it.")
        pressed = st.form_submit_button("Save", type="primary")
    if pressed:
        with shell.errors_as_messages():
            rows = dict(zip(entries, edited.to_dict("records"), strict=True))
            after = {name: edited_entry(name, rows[name], entry) for name, entry in entries.items()}
            save({name: entry for name, entry in after.items() if entry != entries[name]})
            _done()


def _few_values(cells: list[str]) -> str:
    values = sorted(set(cells) - {""}, key=natural_key)
    return ", ".join(values) if len(values) <= _MOST_VALUES else f"{len(values):,} different values"


def _done() -> None:
    st.toast("The data dictionary is saved.", icon=":material/check_circle:")
    st.rerun()
