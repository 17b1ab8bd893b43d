"""Bringing what an earlier milcore stored up to date, in memory. A study's folder is never changed."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from milcore.mil.clinical.variable import Variable
from milcore.outcome import CLASS, with_neither
from milcore.study import layout
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.identifiers import identifying_columns
from milcore.tables.names import matching
from milcore.tables.writing import as_written

# What timm stated for the built-in encoders when format 1 left the question to it.
_PIXEL_STATISTICS = {
    "facebook/dinov2-small": {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
    "google/vit-base-patch16-224": {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)},
}


def manifest(document: dict[str, Any]) -> dict[str, Any]:
    """Reword the sides, and fill in what format 1 left open. Its `format` goes on saying what is on disk."""
    if document.get("classes"):
        document = document | {"label_names": with_neither(document["label_names"])}
    if document["format"] != 1:
        return document
    encoder = document["encoder"] | _PIXEL_STATISTICS.get(document["encoder"]["name"], {})
    return document | {"encoder": encoder, "build": document.get("trained_on") or document["id"]}


def cells(table: pd.DataFrame, version: int) -> pd.DataFrame:
    """Undo the guard on text that opens like a formula. Before format 3 it was stored bare."""
    return table if version < 3 else as_written(table)


def image_columns(table: pd.DataFrame, version: int) -> pd.DataFrame:
    """Rename the cohort's own columns whose names a later format took."""
    taken = [*(layout.ADDED_IMAGE_COLUMNS if version == 1 else ()), *(["region"] if version < 4 else ())]
    return table.rename(columns={name: f"{name} (table)" for name in taken})


def identifiers(table: pd.DataFrame, patients: pd.Series, used: Sequence[str]) -> list[str]:
    """List a stored table's identifying columns, but for those that the models or comparators use."""
    own = [*layout.BAG_COLUMNS, *layout.IMAGE_COLUMNS, *layout.ADDED_IMAGE_COLUMNS, "region", CLASS]
    found = identifying_columns(table.drop(columns=own, errors="ignore"), patients)
    return [name for name in found if not matching(name, used)]


def with_codes(
    dictionary: Dictionary, variables: Iterable[Variable], cells_of: Callable[[str], list[str]]
) -> Dictionary:
    """Word as 0 and 1 the levels that were stored as no and yes, since they may stand for female and male."""
    coded = {
        variable.name: dictionary[variable.name].updated(Entry(values={"no": "0", "yes": "1"}))
        for variable in variables
        if variable.levels == ("no", "yes")
        and not dictionary[variable.name].values
        and {"0", "1"} <= {*cells_of(variable.name)}
    }
    return dictionary.replaced(coded)
