"""Which of a table's outcomes is the positive one."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from milcore.cohort.cells import identity, is_missing, one_spelling
from milcore.cohort.table import Table
from milcore.errors import MilcoreError
from milcore.words import listing

_PLAIN = (
    {"0", "no", "n", "false", "negative", "neg", "absent", "nein", "falsch", "non", "faux", "nee", "onwaar"},
    {"1", "yes", "y", "true", "positive", "pos", "present", "ja", "wahr", "oui", "vrai", "waar"},
)
# A column's values must all come from one pair: "m" is malignant beside "b", but not beside "f".
_LETTERS = (({"f"}, {"t"}), ({"b"}, {"m"}))
_WORDS = (
    ({"benign", "normal", "healthy", "non-malignant", "benigne", "benigno"},
     {"malignant", "cancer", "malign", "maligne", "maligno"}),
    ({"intact", "non-perforated", "nonperforated", "not perforated", "unperforated", "no perforation",
      "healthy"}, {"perforated", "perforation"}),
    ({"normal", "healthy", "control"}, {"abnormal", "disease", "diseased", "case"}),
    ({"no event", "non-event"}, {"event"}),
)  # fmt: skip
_UNKNOWN = {"unknown", "missing", "not available", "pending"}

Names = str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class Labels:
    values: pd.Series
    """0, 1, or -1 for a row whose outcome is missing or is neither of the chosen ones."""
    names: tuple[str, str]


def outcomes(cells: pd.Series) -> list[str]:
    """The distinct outcomes in a column, each in its commonest spelling, commonest first."""
    found: dict[str, str] = {}
    for text in one_spelling(cells).value_counts().index:
        if not is_missing(text) and _key(text) not in _UNKNOWN:
            found.setdefault(_key(text), text)
    return list(found.values())


def known_positives(values: list[str]) -> list[str] | None:
    """Those of `values` that are positive by convention, or None if no convention covers them all."""
    # A saved cohort calls its merged outcomes "benign or normal".
    words = {value: set(_key(value).split(" or ")) for value in values}
    for negatives, positives in (_PLAIN, *_LETTERS, *_WORDS):
        if all(said <= negatives or said <= positives for said in words.values()):
            return [value for value in values if words[value] <= positives]
    return None


def read_labels(table: Table, column: str, *, positive: Names = None, negative: Names = None) -> Labels:
    """Code a column as 0 and 1. `positive` and `negative` name outcomes, as a list or joined by commas."""
    cells = table.cells[column]
    values = outcomes(cells)
    if not values:
        raise MilcoreError(f"{table.name}: column '{column}' holds no outcomes. Fill it in.")
    positives = _chosen(table, column, values, positive) if positive else known_positives(values)
    if positives is None:
        raise _unclear(table, column, values)
    negatives = [value for value in values if value not in positives]
    if negative:
        negatives = [value for value in _chosen(table, column, values, negative) if value not in positives]
    elif len(negatives) > 1 and known_positives(negatives) != []:
        raise MilcoreError(
            f"{table.name}: beside {listing(positives)}, column '{column}' holds {listing(negatives)}. "
            "Correct any that is mistyped. If they are all negative, give them one name, or list them: "
            "`milcore train --set negative=A,B`, `milcore check --negative A,B`."
        )
    codes = {_key(value): code for code, side in enumerate((negatives, positives)) for value in side}
    coded = cells.map({text: codes.get(_key(text), -1) for text in cells.unique()}).astype(int)
    return Labels(coded, (_name(negatives, "negative"), _name(positives, "positive")))


def _key(text: str) -> str:
    return identity(text.removesuffix("."))


def _chosen(table: Table, column: str, values: list[str], names: Names) -> list[str]:
    by_key = {_key(value): value for value in values}
    if isinstance(names, str):
        names = [names] if _key(names) in by_key else names.split(",")
    wanted = [_key(name) for name in names or ()]
    if absent := [name for name in wanted if name not in by_key]:
        raise MilcoreError(
            f"{table.name}: column '{column}' never says {listing(absent)}. Choose from {listing(values)}."
        )
    return [value for key, value in by_key.items() if key in wanted]


def _unclear(table: Table, column: str, values: list[str]) -> MilcoreError:
    if len(values) > 2 and known_positives(values[:2]):
        stray = next(value for value in values[2:] if known_positives([*values[:2], value]) is None)
        row = table.cells.index[table.cells[column].map(_key) == _key(stray)][0]
        return MilcoreError(
            f"{table.place(row, column)}: {listing([stray])} is neither {listing(values[:1])} nor "
            f"{listing(values[1:2])}. An outcome has two values: correct it, or remove the row."
        )
    return MilcoreError(
        f"{table.name}: column '{column}' holds {listing(values)}, and it is not clear which is positive. "
        "Write the outcomes as 0 and 1 or, for a cohort, name it: `milcore train --set positive=NAME`, "
        "`milcore check --positive NAME`."
    )


def _name(values: list[str], fallback: str) -> str:
    """The table's own words for one side, unless they are mere codes."""
    words = [value for value in values if len(_key(value)) > 1 and _key(value) not in _PLAIN[0] | _PLAIN[1]]
    if known_positives(words) is not None:
        words = list(map(_key, words))
    return " or ".join(sorted(words)) or fallback
