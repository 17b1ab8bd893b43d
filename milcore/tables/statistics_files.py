"""SPSS and Stata data files, with each coded value as its label."""

import io
import re

import pandas as pd

from milcore.errors import MilcoreError
from milcore.isolation import ReaderError, isolated
from milcore.tables.cells import tidy
from milcore.tables.grids import MEMORY_PER_BYTE, SAVE_AGAIN, check_cell_count

# Before Stata 13 a file opens on its version, its byte order and a 1.
_SIGNATURES = {"SPSS": rb"\$FL[23]", "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"}

_Content = tuple[pd.DataFrame, dict[str, dict[str, str]]]


def statistics_program(data: bytes) -> str | None:
    return next((program for program, start in _SIGNATURES.items() if re.match(start, data)), None)


def read_statistics_file(name: str, data: bytes, program: str, encoding: str | None) -> _Content:
    """Return the rows, and what `Table.coded` holds. Values that the file declares missing are missing."""
    try:
        return isolated(_read, name, data, program, encoding, memory=MEMORY_PER_BYTE * len(data))
    except ReaderError as error:
        raise MilcoreError(f"{name} is a damaged {program} data file ({error}). {SAVE_AGAIN}") from None


def _read(name: str, data: bytes, program: str, encoding: str | None) -> _Content:
    import pyreadstat

    read = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    _, about = read(io.BytesIO(data), metadataonly=True, encoding=encoding)
    check_cell_count(name, (about.number_rows or 0) * (about.number_columns or 0))
    frame, _ = read(io.BytesIO(data), apply_value_formats=True, formats_as_category=False, encoding=encoding)
    coded = {}
    for column, labels in about.variable_value_labels.items():
        # The codes rank the labels on an ordinal scale, and where some values have no label.
        is_partly_labelled = not frame[column].dropna().isin(list(labels.values())).all()
        if is_partly_labelled or (about.variable_measure.get(column) == "ordinal" and len(labels) > 2):
            numbered = {code: tidy(label) for code, label in labels.items() if not isinstance(code, str)}
            coded[column] = {label: f"{code:g} = {label}" for code, label in numbered.items() if label}
    return frame, coded
