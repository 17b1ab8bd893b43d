"""What the text of one cell means, however it was typed."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from itertools import repeat

import pandas as pd

UNCOMPUTED = "#UNCOMPUTED!"
"""Stands for a workbook's formula that was saved without its result."""

# What R, SPSS, Excel, pandas and people write for "no value".
_MISSING = {
    "", "na", "n/a", "n.a.", "nan", "<na>", "null", ".", "-", "–", "—", "?",
    "#n/a", "#nv", "#null!", "#value!", "#div/0!", "#ref!", "#name?", "#num!", UNCOMPUTED.lower(),
}  # fmt: skip
UNKNOWN = {"unknown", "missing", "not available", "pending"}
"""These may be categories in their own right, but not outcomes or numbers."""
EXPORT_AS_TEXT = "Export the table again with that column formatted as text."
"""The remedy for an id that `is_rounded`."""
_INVISIBLE = re.compile("[\x00\u200b\u2060\ufeff]")
_EXCEL_TEXT = re.compile(r'="(.*)"|\'(\d+|[=+\-@].*)')
# As a spreadsheet writes it. Without the sign, 12E3 may be a code.
_SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d+)?[eE][+-]\d\d", re.ASCII)
_PLAIN_NUMBERS = re.compile(r"(?:(?:-?[0-9]++(?:\.[0-9]++)?+)?+\x00)*+")
_THREE_DECIMALS = re.compile(r"-?[1-9]\d*[.,]\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


def tidy(cell: str) -> str:
    """The cell without stray spaces or the wrapping that makes a spreadsheet keep `007` as text."""
    if not cell.isascii() or "\x00" in cell:
        cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell))
    cell = cell.strip()
    wrapped = cell[:1] in "='" and _EXCEL_TEXT.fullmatch(cell)
    return (wrapped[1] or wrapped[2] or "") if wrapped else cell


def fold(text: str) -> str:
    """The form in which two spellings of one word compare equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def letters(text: str) -> str:
    """Keep only the letters and digits, so that `Non-COVID` and `non covid` compare equal."""
    return re.sub(r"[\W_]", "", fold(text))


def identity(text: str) -> str:
    """The form in which `007`, `7` and `7.0` compare equal, as do `P1` and `p1`."""
    folded = fold(text)
    whole = re.fullmatch(r"0*(\d+)(?:[.,]0+)?|[.,]0+", folded)
    return (whole[1] or "0") if whole else folded


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def without_missing(cells: list[str]) -> list[str]:
    """Blank the cells that stand for "no value". Beside `+`, a `-` is a finding."""
    typed = set(cells) - {""}
    missing = _MISSING.intersection(map(str.lower, typed)) - ({"-"} if typed & {"+", "++"} else set())
    return ["" if cell.lower() in missing else cell for cell in cells] if missing else cells


def are_plain(cells: Iterable[str]) -> bool:
    """Tell at one go whether all cells are blank or like `-54.5`, as in most columns of a wide table."""
    return _PLAIN_NUMBERS.fullmatch("\x00".join([*cells, ""])) is not None


def is_rounded(cell: str) -> bool:
    """Whether an id has lost its last digits, as 202401150012 does when it is shown as 2.02401E+11."""
    found = re.fullmatch(r"\d(?:[.,](\d+))?[eE]\+(\d+)", cell)
    return found is not None and len(found[1] or "") < int(found[2])


def number(cell: str) -> float | None:
    """The value of a plain number with a decimal point or comma. No column here reaches the thousands."""
    text = fold(cell).replace("−", "-").replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def one_spelling(cells: pd.Series) -> pd.Series:
    """Category names, with those that differ only in case, spacing or a full stop spelled alike."""
    spellings = cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    usual: dict[str, str] = {}
    chosen = {text: usual.setdefault(fold(text).rstrip("."), " ".join(text.split())) for text in spellings}
    return cells.map(chosen).astype(str)


def as_filter(cells: list[str]) -> list[str]:
    """A column that is only carried: text, in which `54,5` and `5.45E+01` are `54.5`, and `54.0` is `54`."""
    if are_plain(set(cells)):
        return list(map(str.removesuffix, cells, repeat(".0")))
    forms = {cell: re.sub("[\u00a0\u202f]", " ", cell) for cell in set(cells)}
    numbers = {cell: "" if cell.lower() in UNKNOWN else _written_out(cell) for cell in forms}
    typed = set(numbers.values()) - {""}
    # 1,200 may be a thousand or more, as may 1.200 beside 54,5, and stays as typed.
    doubtful = any("," in text for text in typed) and any(map(_THREE_DECIMALS.fullmatch, typed))
    if typed and not doubtful and are_plain(text.replace(",", ".") for text in typed):
        forms = {cell: text.replace(",", ".").removesuffix(".0") for cell, text in numbers.items()}
    return list(map(forms.__getitem__, cells))


def _written_out(cell: str) -> str:
    """In plain digits. A rounded id is left as it is, or it would pass for exact."""
    text = fold(cell) if re.search("[０-９]", cell) else cell
    if _SCIENTIFIC.fullmatch(text) and not is_rounded(text):
        return f"{Decimal(text.replace(',', '.')).normalize():f}"
    return text


def degrees(cell: str) -> float | None:
    """An angle, with or without its unit; None where the cell is no angle."""
    value = number(re.sub(r"\s*(°|º|deg(rees?)?)$", "", cell, flags=re.IGNORECASE))
    return value if value is not None and abs(value) <= 360 else None
