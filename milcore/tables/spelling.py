"""How people type clinical values: numbers with units, grades, words for yes and for "not known"."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from milcore.tables.cells import fold, is_missing, number

Grouping = Literal["", ",", "."]
"""The mark between thousands."""

# "None" is not here: it is a finding, as in "ascites: none".
_NOT_KNOWN = re.compile(
    r"(not|un|no) ?(available|applicable|known|recorded|reported|done|measured|assessed|stated|data)"
    r"|missing|unk|n[./]?d\.?|k\.? ?a\.?|n\.a|-+|\?+"
)
_MEASUREMENT = re.compile(r"([<>≤≥]=?)? ?([+\-−]?[.,]?\d[\d., ']*(?:e[+-]?\d+)?) ?([^\d\s.,+\-–:/]\S*)?")
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6}
# `Scanner 2` and `Site 3` are numbered, but not ranked.
_SCALE = r"\D*rads|\D*grade|\D*stage|figo|class|category|score|[cp]?[tn]|g"
_GRADE = re.compile(rf"(?:({_SCALE})[ -]?)?(\d{{1,2}}|iv|vi?|i{{1,3}}) ?([a-d]\d?)?")
_BAND = re.compile(r"([<≤])? ?[>≥]?=? ?(\d+(?:\.\d+)?) ?(?:\+|(?:-|–|to) ?\d+(?:\.\d+)?)?(?: ?[a-z]+)?")
_DEGREES = (
    ("none", "no", "absent", "never", "normal"),
    ("minimal", "trace", "very low"),
    ("mild", "low", "small", "slight", "former"),
    ("moderate", "intermediate", "medium"),
    ("severe", "high", "large", "marked", "current"),
    ("very high", "very severe"),
)
_DEGREE = {word: place for place, words in enumerate(_DEGREES) for word in words}
_SYNONYMS = (
    {"no": ("n", "false", "0", "absent", "nein", "non"), "yes": ("y", "true", "1", "present", "ja", "oui")},
    {"negative": ("neg",), "positive": ("pos",)},
    {"female": ("f", "w", "woman"), "male": ("m", "man")},
)
_FAMILIES = [{word: usual for usual, words in each.items() for word in (usual, *words)} for each in _SYNONYMS]


def not_known(cell: str) -> bool:
    text = fold(cell)
    return is_missing(text) or _NOT_KNOWN.fullmatch(text) is not None


def key(cell: str) -> str:
    """The form in which `4A`, `4 a` and `4a.` compare equal, as do `2` and `2.0`."""
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", fold(cell).rstrip("."))
    return re.sub(r"(?<=\d) (?=[a-d]$)", "", text)


def synonyms(keys: Collection[str]) -> dict[str, str]:
    """The usual word for each spelling, if all of these are words for one pair such as yes and no."""
    return next((family for family in _FAMILIES if family.keys() >= set(keys)), {})


@dataclass(frozen=True)
class Measurement:
    value: float
    unit: str
    limit: bool
    """Typed as `<5` or `>1000`."""


def measurement(cell: str, grouping: Grouping = "") -> Measurement | None:
    found = _MEASUREMENT.fullmatch(fold(cell))
    if not found:
        return None
    digits = found[2].strip()
    for mark in filter(None, (" ", "'", grouping)):
        if _grouped(digits, mark):
            digits = digits.replace(mark, "")
    value = number(digits)
    if value is None or abs(value) > 1e100:
        return None
    return Measurement(value, found[3] or "", bool(found[1]))


def thousands_mark(cells: Collection[str]) -> Grouping:
    """`1,200` alone is ambiguous. The rest of its column tells which mark is the decimal one."""
    typed = [found[2].strip() for cell in cells if (found := _MEASUREMENT.fullmatch(fold(cell)))]
    comma, point = (any(mark in text and not _grouped(text, mark) for text in typed) for mark in ",.")
    if comma:
        return "" if point else "."
    return "," if point or not all("," in text for text in typed) else ""


def _grouped(digits: str, mark: str) -> bool:
    return re.fullmatch(rf"[+\-−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+((?![{mark}])[.,]\d+)?", digits) is not None


def grade(text: str) -> tuple[int, str] | None:
    """`bi-rads 4a` is (4, "a"), and `iiic` is (3, "c")."""
    found = _GRADE.fullmatch(text)
    return (_ROMAN.get(found[2]) or int(found[2]), found[3] or "") if found else None


def evident_order(keys: Collection[str]) -> list[str] | None:
    """From low to high, for words of degree, grades such as `4a` or `T2`, and bands such as `40-49`."""
    if all(text in _DEGREE for text in keys):
        return sorted(keys, key=_DEGREE.__getitem__)
    grades = {text: found for text in keys if (found := grade(text))}
    scales = {scale[1] for text in grades if (scale := _GRADE.fullmatch(text))} - {None}
    if len(grades) == len(keys) and len(scales) <= 1:
        return sorted(keys, key=grades.__getitem__)
    bands = {text: (float(band[2]), not band[1]) for text in keys if (band := _BAND.fullmatch(text))}
    return sorted(keys, key=bands.__getitem__) if len(bands) == len(keys) else None
