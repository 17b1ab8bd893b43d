"""How people type numbers: with limits, units and flags, and with either mark between thousands."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import Literal

import pandas as pd

from milcore.errors import MilcoreError
from milcore.tables.cells import are_plain, fold, number
from milcore.tables.headers import named_for
from milcore.words import listing

Grouping = Literal["", ",", "."]
"""The mark between thousands."""

_SAMPLED_ROWS = 1000
_MEASUREMENT = re.compile(
    r"(?P<limit>[<>≤≥]=?)? ?(?P<digits>[+\-−]?[.,]?\d(?:[\d., '’]*\d)?(?:e[+-]?\d+)?)\.?(?P<plus>\+)?"
    r" ?(?P<unit>(?![x×] ?\d{1,3}(?:[x×a-z]|$))[^\d\s.,+\-–:/*↑↓(]\S*?)?"
    r"(?: ?(?:\*+|[↑↓]+|\((?:h|l|high|low)\))| (?:hh?|ll?|high|low))?",
    re.IGNORECASE,
)
_LIMITS = {"<=": "≤", ">=": "≥", "≤=": "≤", "≥=": "≥"}
_EITHER_WAY = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
# `[1-9]\d{0,2}[.,]\d{3}`, turned so that a search skips from mark to mark.
_THOUSANDS = re.compile(r"[.,](?=\d{3}(?!\d))(?:(?<=[1-9].)|(?<=[1-9]\d.)|(?<=[1-9]\d\d.))")
# Units of one kind, each as a multiple of the first.
_SIZES: tuple[dict[str, float], ...] = (
    {"mm": 1, "cm": 10, "m": 1000, "μm": 0.001},
    {"ml": 1, "l": 1000},
    {"g": 1, "kg": 1000, "mg": 0.001},
    {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25},
    {"%": 1},
)
_UNIT_NAMES = {
    "years": "y yr yrs year jaar jahre ans", "months": "mo month", "weeks": "wk wks week", "days": "day",
    "ml": "cc cm3", "u/ml": "iu/ml ku/l kiu/l", "%": "percent pct", "μm": "um",
}  # fmt: skip
_USUAL_UNIT = {name: usual for usual, names in _UNIT_NAMES.items() for name in names.split()}


class AmbiguousError(MilcoreError):
    """What was typed can be read in two ways."""


@dataclass(frozen=True)
class Measurement:
    value: float
    unit: str
    limit: str
    """`<`, `≤`, `>` or `≥`, where the value is only a limit."""
    digits: str
    """As typed."""

    @property
    def reads_either_way(self) -> bool:
        """Whether its mark may be the decimal one or may group thousands, as in `1,200`."""
        return _EITHER_WAY.fullmatch(self.digits) is not None


@lru_cache(maxsize=2**16)
def measurement(cell: str, grouping: Grouping = "") -> Measurement | None:
    """Read the likes of `54,5`, `<5`, `90+` and `1.350 U/ml H`. A laboratory's flag is passed over."""
    found = _MEASUREMENT.fullmatch(" ".join(unicodedata.normalize("NFKC", cell).split()))
    if not found:
        return None
    digits = found["digits"]
    for mark in " '’.,":
        is_plain = mark != grouping and mark in ".," and _EITHER_WAY.fullmatch(digits)
        if mark in digits and not is_plain and _is_grouped(digits, mark):
            digits = digits.replace(mark, "")
            break
    value = number(digits)
    if value is None or abs(value) > 1e100:
        return None
    limit = "≥" if found["plus"] else _LIMITS.get(found["limit"], found["limit"] or "")
    return Measurement(value, "" if found["unit"] == "H" else found["unit"] or "", limit, found["digits"])


def fraction(cell: str) -> float | None:
    """Read a plain number, or `35%` as 0.35."""
    value = number(cell.removesuffix("%"))
    return float(f"{value / 100:.15g}") if value is not None and cell.endswith("%") else value


def plainly(value: float) -> str:
    """Write a number so that it reads in only one way."""
    text = f"{value:.15g}"
    return f"{text}0" if _EITHER_WAY.fullmatch(text) else text


def thousands_mark(name: str, cells: Collection[str]) -> Grouping:
    """Tell from the rest of a column what its `1,200` or `1.200` means."""
    read = [found for cell in cells if (found := measurement(cell))]
    shown = decimal_marks(cells)
    doubtful = [found for found in read if found.reads_either_way]
    if len(shown) == 1 or not doubtful:
        return "." if shown == {","} else "," if shown == {"."} else ""
    marks = {found.digits[-4] for found in doubtful}
    whole = [abs(found.value) for found in read if found.digits.isdigit()]
    if not shown and len(marks) == 1:
        # Beside 35 and 850, a decimal 1.350 would be both the smallest value and the only one so precise.
        stands_out = bool(whole) and median(whole) >= 10 * median(abs(found.value) for found in doubtful)
        if marks == {"."} and not stands_out:
            return ","
        if stands_out and (marks == {","} or any(found.digits.endswith("0") for found in doubtful)):
            return "," if marks == {","} else "."
    raise AmbiguousError(f"In the column '{name}', {either_way(doubtful[0])}")


def either_way(found: Measurement) -> str:
    """Say what is ambiguous about a number such as `1,200`, and how to write it."""
    large, small = re.sub("[.,]", "", found.digits), plainly(float(number(found.digits) or 0))
    return (
        f"{listing([found.digits])} may be {large} or {small}. Write it as one of these, with no mark "
        "between thousands."
    )


def with_marks_settled(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Rewrite the likes of `1.200` where only other columns show the file's decimal mark. With notes."""
    files = named_for(cells.columns, "image")
    columns = {header: column.tolist() for header, column in cells.items() if header not in files}
    doubtful = [header for header, typed in columns.items() if _THOUSANDS.search("\n".join(typed))]
    if not doubtful:
        return cells, []
    shown = {header: decimal_marks(set(typed[:_SAMPLED_ROWS])) for header, typed in columns.items()}
    if len(decimal := set().union(*shown.values())) != 1:
        return cells, []
    grouping: Grouping = "," if decimal == {"."} else "."
    cells, notes = cells.copy(), []
    for header in doubtful:
        settled = {
            cell: cell.replace(found.digits, plainly(found.value), 1)
            for cell in filter(_THOUSANDS.search, dict.fromkeys(columns[header]))
            if (found := measurement(cell, grouping))
            and (grouping in found.digits or ("," in found.digits and not shown[header]))
        }
        if settled:
            cells.loc[:, header] = [settled.get(cell, cell) for cell in columns[header]]
            notes.append("column '{}': {} was read as {}.".format(header, *next(iter(settled.items()))))
    return cells, notes


def decimal_marks(cells: Collection[str]) -> set[str]:
    """Collect the decimal marks of those numbers that show which theirs is."""
    if are_plain(cells):
        return {"."} if any("." in cell and not _EITHER_WAY.fullmatch(cell) for cell in cells) else set()
    shown = set()
    for found in filter(None, map(measurement, cells)):
        if (marks := re.findall("[.,]", found.digits)) and not found.reads_either_way:
            shown.add({".": ",", ",": "."}[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1])
    return shown


def _is_grouped(digits: str, mark: str) -> bool:
    return re.fullmatch(rf"[+\-−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+((?![{mark}])[.,]\d+)?", digits) is not None


def unit_key(unit: str) -> str:
    """Return the form in which `yrs` and `years` compare equal, as do `U/mL` and `kU/L`."""
    text = fold(unit).rstrip(".")
    return _USUAL_UNIT.get(text, text)


def is_convertible(unit: str) -> bool:
    return any(unit_key(unit) in sizes for sizes in _SIZES)


def converted(value: float, unit: str, to: str) -> float | None:
    """Convert between units of one kind. None if they are not."""
    unit, to = unit_key(unit), unit_key(to)
    if unit == to:
        return value
    sizes = next((sizes for sizes in _SIZES if unit in sizes and to in sizes), None)
    return float(f"{value * sizes[unit] / sizes[to]:.12g}") if sizes else None


@lru_cache(maxsize=1024)
def heading_unit(name: str) -> str:
    """Find the unit in `size_mm`, `CA-125 (U/ml)` or `ADNEX %`. A lone letter counts only in brackets."""
    text = fold(name)
    if "/" not in text and re.search("%|percent(?!ile)|pct", text):
        return "%"
    bracketed = re.search(r"[(\[](?:in )?([^()\[\]]+)[)\]]$", text)
    unit = unit_key(bracketed[1] if bracketed else re.split(r"[ _.,]", text)[-1])
    is_unit = is_convertible(unit) or re.fullmatch(r"\w+/[mdμ]?l", unit)
    return unit if is_unit and (bracketed or not re.search(r"(^|[ _.,])\w$|per[ _]\w+$", text)) else ""
