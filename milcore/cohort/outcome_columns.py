"""Columns that hold the outcome again: under another name, with its classes grouped, or in more detail.

Agreement alone proves nothing in a few patients, where a good test may be right every time. It counts under
an outcome's heading, or in so many patients that a test which errs in 5% would have been caught.
"""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from milcore.mil.clinical.columns import MOST_CATEGORIES, clinical_columns
from milcore.outcome import Outcome
from milcore.tables import spelling
from milcore.tables.cells import letters
from milcore.tables.headers import CARRIED, SYNONYMS
from milcore.words import listing

_FEWEST_PATIENTS = 60
"""By the rule of three."""
_FEWEST_ON_A_SIDE = 10
_SLIPS = 0.02
"""The share of the smaller side that may be mistyped."""
_HEADINGS = (*SYNONYMS["label"], "histology", "histopathology", "dx")
_QUALIFIER = "(?:is|has|true|final|group|grouped|binary|bin|code|coded|num|numeric|text|name|category|[0-9])*"


def restating_columns(cases: pd.DataFrame, outcome: Outcome) -> list[str]:
    """Find the columns that say nothing but the class, or its group. `cases` has a row per bag."""
    codes = outcome.codes(cases)
    return [
        name
        for name in clinical_columns(cases)
        if any(
            ((counts > 0).sum(axis=0) <= 1).all() and _separates(counts, name, outcome)
            for counts in _patient_counts(cases, name, codes, len(outcome.classes))
        )
    ]


def restating_note(names: list[str]) -> str:
    return f"The outcome is only restated in {listing(names, limit=len(names))}, which will not be kept."


def tells_outcome(cases: pd.DataFrame, name: str, outcome: Outcome) -> bool:
    """Tell whether a column's values set some classes apart from the rest, as a histology does."""
    tables = _patient_counts(cases, name, outcome.codes(cases), len(outcome.classes))
    return any(_separates(counts, name, outcome) for counts in tables)


def _patient_counts(cases: pd.DataFrame, name: str, codes: np.ndarray, classes: int) -> Iterator[np.ndarray]:
    """Yield (values, classes) without the blanks, and then with them: a blank may stand for "no"."""
    cells = cases[name].fillna("").astype(str)
    if cells.nunique() > 2 * MOST_CATEGORIES:
        return
    keys = {cell: "" if spelling.not_known(cell) else spelling.key(cell) for cell in cells.unique()}
    places = {key: place for place, key in enumerate(dict.fromkeys(["", *keys.values()]))}
    counts = np.zeros((len(places), classes), int)
    for _, cell, code in set(zip(cases["patient"].tolist(), cells.tolist(), codes.tolist(), strict=True)):
        counts[places[keys[cell]], code] += code >= 0
    yield counts[1:]
    if counts[0].any():
        yield counts


def _separates(counts: np.ndarray, name: str, outcome: Outcome) -> bool:
    """Try each way to put the classes on two sides. `counts` is (values, classes)."""
    sides = np.array(list(product([0, 1], repeat=len(outcome.classes) - 1)))
    inside = counts[:, 1:] @ sides.T
    outside = counts.sum(axis=1, keepdims=True) - inside
    smaller = np.minimum(inside.sum(axis=0), outside.sum(axis=0))
    agree = np.minimum(inside, outside).sum(axis=0) <= _SLIPS * smaller
    # A value's first patient could not have disagreed.
    confirming = counts.sum() - len(counts)
    if _is_headed_as_outcome(name, outcome):
        return bool(confirming >= len(counts) and (agree & (smaller > 0)).any())
    return bool(confirming >= _FEWEST_PATIENTS and (agree & (smaller >= _FEWEST_ON_A_SIDE)).any())


def _is_headed_as_outcome(name: str, outcome: Outcome) -> bool:
    """`is_malignant` and `Diagnosis group` are. `Label (reader 1)` and `predicted_class` are opinions."""
    heading, classes = letters(name.removesuffix(CARRIED)), map(letters, outcome.classes)
    words = "|".join([*_HEADINGS, *(own for own in classes if len(own) > 2)])
    return re.fullmatch(f"{_QUALIFIER}(?:{words})+{_QUALIFIER}", heading) is not None
