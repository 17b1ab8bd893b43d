"""Left and right, as tables and file names write them."""

import re

import pandas as pd

from milcore.imaging.names import WORDS, side_from_word
from milcore.tables.cells import fold

EYES = {"od", "os", "oi", "og", "oe"}
"""Latin, and the left eye in Spanish, French and Portuguese."""
_WORDS = {"left", "right", "od", "os", "oi"}
# In a file's name these may mean something else, as L does for "longitudinal".
_INITIALS = set(WORDS) - _WORDS
_BOTH = {"", "ou", "both", "both eyes", "bilateral"}


def side_of(cell: str) -> str:
    """`left`, `right`, or blank if the cell is neither."""
    return side_from_word(cell) or ""


def side_of_bag(bag: str, patient: str) -> str:
    """Of a bag named `OD`, or `P1-OD` after its patient."""
    return side_of(bag) or side_of(fold(bag).removeprefix(fold(patient)).lstrip(" _-"))


def holds_sides(cells: pd.Series) -> bool:
    values = [value for value in cells.unique() if fold(value) not in _BOTH]
    return bool(values) and all(map(side_of, values))


def side_in_path(path: str) -> str:
    return _innermost(path, _WORDS)


def initial_in_path(path: str) -> str:
    """`L1` is the name of a view or a vertebra, and no side."""
    return _innermost(re.sub(r"[^\W\d_]+\d", "0", path), _INITIALS)


def _innermost(path: str, words: set[str]) -> str:
    for name in reversed(fold(path).split("/")):
        if found := {WORDS[word] for word in re.findall(r"[^\W\d_]+", name) if word in words}:
            return found.pop() if len(found) == 1 else ""
    return ""
