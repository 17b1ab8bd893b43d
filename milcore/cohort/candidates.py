"""Tables in which more than one column could be the outcome."""

from collections.abc import Sequence

import pandas as pd

from milcore.cohort.labels import known_positives, outcome_key, outcomes
from milcore.tables.headers import TRUTH, header_key, named_for
from milcore.tables.table import Table


def outcome_candidates(table: Table) -> list[str]:
    """The best-named column of outcomes, then those named like one that tell a different story."""
    named = [
        header for header in named_for(table.headers, "label") if not holds_fractions(table.filled(header))
    ]
    return [*named[:1], *(other for other in named[1:] if _is_rival(table, named[0], other))]


def is_plainly_first(candidates: Sequence[str]) -> bool:
    """Whether the first has milcore's own name, and no other claims to be the truth."""
    return candidates[0] == "label" and not any(
        header_key(other) in ("label", *TRUTH) for other in candidates[1:]
    )


def holds_fractions(cells: pd.Series) -> bool:
    """Whether a column holds measurements or risks rather than classes."""
    values = pd.Series(cells.unique(), dtype=str)
    return values.str.fullmatch(r"[+-]?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?|[\d.,]+ ?%").sum() > max(
        len(values) / 2, 1
    )


def _is_rival(table: Table, first: str, other: str) -> bool:
    classes = len(outcomes(table.cells[other]))
    claims_as_much = header_key(other) in (header_key(first), *TRUTH)
    if not (classes == 2 or (claims_as_much and classes)):
        return False
    pairs = pd.DataFrame({header: _classes(table.cells[header]) for header in (first, other)})
    pairs = pairs.dropna().drop_duplicates()
    if pairs.isin([True, False]).all(axis=None):
        return bool((pairs[first] != pairs[other]).any())
    return not (pairs[first].is_unique and pairs[other].is_unique)


def _classes(cells: pd.Series) -> pd.Series:
    """Whether each row is positive or, if no convention tells, its outcome."""
    values = outcomes(cells)
    positives = known_positives(values)
    meaning = {outcome_key(value): value if positives is None else value in positives for value in values}
    return cells.map({text: meaning.get(outcome_key(text)) for text in cells.unique()})
