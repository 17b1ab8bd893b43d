"""A table's column, read once for all that use it. The outcome has no say in how."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.tables import spelling
from milcore.tables.cells import are_plain
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.names import matching, rejoined
from milcore.tables.numbers import (
    AmbiguousError,
    Grouping,
    Measurement,
    converted,
    decimal_marks,
    heading_unit,
    is_convertible,
    measurement,
    thousands_mark,
    unit_key,
)
from milcore.tables.spelling import is_rads, is_usual_code, missing_codes
from milcore.words import counted, listing, natural_key

Kind = Literal["number", "category", "ordered"]
Status = Literal["ok", "missing", "unreadable", "out of range"]

MOST_LEVELS = 60
MOST_EXACT_VALUES = 6
"""A column of no more numbers than this, such as 1 and 2 for sex, is counted value by value."""
_MOST_GRADES = 20
_MOSTLY = 0.8
_MONTH = "jan|feb|m[aä]r|mrt|apr|ma[iy]|mei|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
_DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d( .*)?|\d\d?([./-])\d\d?\2\d{{4}}|\d\d?[-. ]+({_MONTH})|({_MONTH})[-. ]+\d\d", re.I
)


@dataclass(frozen=True)
class Value:
    status: Status
    shown: str
    """The number with its unit, the level as the column spells it, or else the cell."""
    number: float = math.nan
    """The number, or the place among the levels. NaN if there is neither."""
    limit: str = ""
    """`<`, `≤`, `>` or `≥`, where the number is only a limit."""

    @property
    def rank(self) -> float:
        """The number, moved by the least step so that `<5` sorts below 5."""
        return math.nextafter(self.number, {"<": -math.inf, ">": math.inf}.get(self.limit, self.number))


class Coding(BaseModel):
    """How a column's cells become values. It holds no cell, so it can be stored and applied to new ones."""

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """Of categories; from low to high if they are ordered."""
    unit: str = ""
    """As the cells give it."""
    grouping: Grouping = ""
    missing_codes: tuple[float, ...] = ()
    wording: Entry | None = Field(default=None, exclude=True, repr=False)

    @property
    def entry(self) -> Entry:
        """How it is worded. The cells' own unit goes before any other."""
        entry = self.wording or Dictionary()[self.name]
        return entry.model_copy(update={"unit": self.unit}) if self.unit else entry

    @property
    def label(self) -> str:
        """For messages. Until it is worded, that is the name that the user typed."""
        return self.wording.label if self.wording else self.name

    def check_predictor(self) -> None:
        if self.entry.role == "afterwards":
            label = "" if matching(self.label, [self.name]) else f" ({self.label})"
            raise MilcoreError(
                f"'{self.name}'{label} is known only afterwards, so it may not be a predictor. Leave it out "
                "or, unless the outcome was made from it, correct its role in the data dictionary."
            )

    def worded(self, dictionary: Dictionary) -> Self:
        return self.model_copy(update={"wording": dictionary[self.name]})

    @property
    def measured_in(self) -> str:
        """The unit of the cells, or else of the heading."""
        return self.unit or heading_unit(self.name)

    def read(self, cell: object) -> Value:
        text = _text(cell)
        if self.kind != "number" and (place := self._place(text)) is not None:
            return Value("ok", self.levels[place], place)
        found = measurement(spelling.code_and_label(text)[0], self.grouping)
        code = found.value if found and not found.limit else (spelling.grade(spelling.key(text)) or [None])[0]
        if spelling.not_known(text) or (code is not None and self._is_code(code)):
            return Value("missing", text)
        if self.kind != "number" or found is None or (number := self._in_own_unit(found)) is None:
            return Value("unreadable", text)
        return Value("ok", found.limit + self.written(number), number, found.limit)

    def read_all(self, cells: Iterable[object]) -> list[Value]:
        texts = list(map(_text, cells))
        known = {text: self.read(text) for text in set(texts)}
        return [known[text] for text in texts]

    def numbers(self, cells: Iterable[object]) -> np.ndarray:
        return np.array([value.number for value in self.read_all(cells)], dtype=float)

    def written(self, number: float) -> str:
        """Write a value as its level, or as a number with its unit."""
        if self.kind != "number":
            return self.levels[int(number)]
        return f"{number:,.10g}{'' if self.unit == '%' else ' '}{self.unit}".strip()

    def _is_code(self, number: float) -> bool:
        return number in self.missing_codes

    def _in_own_unit(self, found: Measurement) -> float | None:
        if found.unit and (self.unit or (self.measured_in and is_convertible(found.unit))):
            return converted(found.value, found.unit, self.measured_in)
        return found.value

    @cached_property
    def _places(self) -> dict[str, int]:
        """The levels' places, under their own spellings, their labels and their synonyms."""
        places = {spelling.key(level): place for place, level in enumerate(self.levels)}
        family = spelling.synonyms(places)
        usual = {family[text]: place for text, place in places.items() if family}
        labels = {spelling.code_and_label(text)[1]: place for text, place in places.items()}
        return {word: usual[name] for word, name in family.items() if name in usual} | labels | places

    def _place(self, cell: str) -> int | None:
        text = spelling.key(cell)
        for form in (text, *spelling.code_and_label(text)[::-1]):
            if form in self._places:
                return self._places[form]
        return next((place for place, side in self._sides(cell) if side == 0), None)

    def _sides(self, cell: str) -> list[tuple[int, int]]:
        """Say of each level whether it is below (-1), at (0) or above (1) a cell that is on their scale."""
        if self.kind != "ordered" or spelling.not_known(cell):
            return []
        text, keys = spelling.key(cell), list(map(spelling.key, self.levels))
        ranks = spelling.ranks({text, *keys})
        if not ranks:
            return []
        return [
            (place, (ranks[key] > ranks[text]) - (ranks[key] < ranks[text])) for place, key in enumerate(keys)
        ]


@dataclass(frozen=True, eq=False)
class Column:
    coding: Coding
    cells: pd.Series

    @cached_property
    def values(self) -> list[Value]:
        return self.coding.read_all(self.cells.tolist())

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each cell's number or place among the levels, and NaN for one that is blank or set aside."""
        return np.array([value.number for value in self.values], dtype=float)

    @cached_property
    def ranks(self) -> np.ndarray:
        """As `numbers`, for sorting and cutting: `<5` is just below 5."""
        return np.array([value.rank for value in self.values], dtype=float)

    @property
    def is_continuous(self) -> bool:
        return self.coding.kind == "number" and pd.Series(self.ranks).nunique() > MOST_EXACT_VALUES

    def worded(self, dictionary: Dictionary) -> "Column":
        return Column(self.coding.worded(dictionary), self.cells)

    def groups(self) -> dict[str, np.ndarray]:
        """Mark the cells of each distinct value, from low to high."""
        shown = {value.rank: value.shown for value in self.values if not math.isnan(value.number)}
        return {shown[rank]: self.ranks == rank for rank in sorted(shown)}

    def holds(self, wanted: Iterable[str]) -> np.ndarray:
        """Mark the cells that have one of the `wanted` values, however either is spelled."""
        ranks = [value.rank for value in self.coding.read_all(wanted) if value.status == "ok"]
        return np.isin(self.ranks, ranks)

    def notes(self, *, quoting: bool = False) -> list[str]:
        """Say which cells were set aside, and what was assumed.

        Free text and dates could identify a patient, so they are only counted unless `quoting`.
        """
        cells: dict[str, list[str]] = {}
        for cell, value in zip(map(_text, self.cells), self.values, strict=True):
            if cell and (remark := self._remark(cell, value)):
                cells.setdefault(remark, []).append(cell)
        notes, label = [], self.coding.label
        for remark, found in cells.items():
            is_private = not quoting and self.coding.read(found[0]).status == "unreadable"
            quoted = "" if is_private else f" ({listing(dict.fromkeys(found), limit=8)})"
            notes.append(f"In '{label}', {remark.format(counted(len(found), 'cell') + quoted)}.")
        return notes

    def _remark(self, cell: str, value: Value) -> str | None:
        """Word what became of a cell, with `{}` for the cells of which the same is true."""
        found = measurement(cell) if self.coding.kind == "number" else None
        if value.status == "missing" and spelling.not_known(cell):
            return "{} counted as missing"
        if value.status == "missing" and is_rads(self.coding.name, [cell]):
            return "{} counted as missing, being off the scale"
        if value.status == "missing":
            return "{} counted as missing, being a code far from the other values"
        if value.status == "unreadable" and _DATE.fullmatch(cell):
            return "{} counted as missing, being dates, which Excel makes of numbers such as 5.8"
        if value.status == "unreadable" and self.coding.kind == "number":
            return f"{{}} counted as missing, holding {'another unit' if found else 'no number'}"
        if value.status == "unreadable":
            return "{} counted as missing, holding no known category"
        if found and found.limit:
            return "the limit stood for the value in {}"
        if found and found.reads_either_way and found.digits[-4] == self.coding.grouping:
            return "the mark was taken to group thousands in {}"
        return "the unit was converted in {}" if found and found.value != value.number else None


def read_column(cells: pd.Series, *, order: Sequence[str] = (), categorical: bool = False) -> Column:
    """Read a named series of cells, or refuse it with the cause.

    `order` states its categories from low to high. `categorical` says that its values have no order,
    though they may look as if they had.
    """
    name, counts = str(cells.name), Counter[str]()
    for cell, count in Counter(cells.tolist()).items():
        counts[_text(cell)] += count
    findings = {"-"} if "+" in counts or "++" in counts else set()
    for cell in [cell for cell in counts if spelling.not_known(cell) and cell not in findings]:
        del counts[cell]
    if not counts:
        raise MilcoreError(f"The column '{name}' has no values. Fill it in, or choose another.")
    return Column(_stated(name, order, counts) if order else _coding(name, counts, categorical), cells)


def reads_as_typed(name: str, cells: Iterable[str]) -> bool:
    """Tell, far more quickly than `read_column`, that a column is of numbers that leave nothing to doubt."""
    typed = set(cells) - {""}
    if not are_plain(typed) or is_rads(name) or any(map(is_usual_code, typed)):
        return False
    return "." not in "".join(typed) or decimal_marks(typed) == {"."}


def _text(cell: object) -> str:
    return cell.strip() if isinstance(cell, str) else "" if pd.isna(cell) is True else str(cell)


def _stated(name: str, order: Sequence[str], counts: Counter[str]) -> Coding:
    coding = Coding(name=name, kind="ordered", levels=tuple(rejoined(order, counts)))
    if len(set(map(spelling.key, coding.levels))) < len(coding.levels):
        raise MilcoreError(f"The order given for '{name}' names a category twice. Name each once.")
    left_out = [cell for cell in counts if coding.read(cell).status != "ok"]
    if sum(counts[cell] for cell in left_out) > (1 - _MOSTLY) * counts.total():
        raise MilcoreError(
            f"The order given for '{name}' leaves out {listing(left_out)}. Name every category, from low to "
            f"high, with {setting(f'order.{name}', 'low,medium,high')}."
        )
    return coding


def _coding(name: str, counts: Counter[str], categorical: bool) -> Coding:
    read = {cell: found for cell in counts if (found := measurement(spelling.code_and_label(cell)[0]))}
    codes = missing_codes(name, counts, read)
    coding = Coding(name=name, kind="number", missing_codes=codes)
    coded = {cell for cell in counts if codes and cell != "-" and coding.read(cell).status == "missing"}
    counts = Counter({cell: count for cell, count in counts.items() if cell not in coded})
    read = {cell: found for cell, found in read.items() if cell in counts}
    keys = {cell: spelling.key(cell) for cell in counts}
    distinct = set(keys.values())
    if family := spelling.synonyms(distinct):
        # The table's own words are kept where it has just two: 0 and 1 may stand for female and male.
        rarest_first = sorted(keys.items(), key=lambda item: (counts[item[0]], item[0]))
        sides = {family[text]: cell if len(distinct) <= 2 else family[text] for cell, text in rarest_first}
        levels = [sides[side] for side in sorted(sides)]
        return coding.model_copy(update={"kind": "category", "levels": tuple(levels)})
    ranks = spelling.ranks(distinct) if len(distinct) <= _MOST_GRADES and not categorical else {}
    is_numeric = sum(counts[cell] for cell in read) >= _MOSTLY * counts.total()
    if is_numeric and not categorical and not (ranks and _are_levels(keys, read)):
        grouping = thousands_mark(name, read)
        return coding.model_copy(update={"grouping": grouping, "unit": _unit(name, counts, read)})
    _refuse_dates_and_text(name, counts, len(distinct))
    commonest: dict[spelling.Rank | str, str] = {}
    for cell, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        commonest.setdefault(ranks[keys[cell]] if ranks else keys[cell], cell)
    levels = sorted(commonest.values(), key=lambda cell: ranks[keys[cell]] if ranks else natural_key(cell))
    return coding.model_copy(update={"kind": "ordered" if ranks else "category", "levels": tuple(levels)})


def _are_levels(keys: dict[str, str], read: dict[str, Measurement]) -> bool:
    """Tell grades and bands, such as `4a`, `2 = mild`, `<50` or `>3` beside 3, from measurements."""
    limits = [found.value for found in read.values() if found.limit]
    exact = {found.value for found in read.values() if not found.limit}
    are_grades = all(map(spelling.grade, keys.values())) and not all(map(str.isdigit, keys.values()))
    is_topped = len(exact) <= MOST_EXACT_VALUES and not exact.isdisjoint(limits)
    return are_grades or is_topped or len(read) < len(keys) or len(limits) > len(exact)


def _unit(name: str, counts: Counter[str], read: dict[str, Measurement]) -> str:
    """Return the one unit of the cells. A number without one is in the heading's."""
    units: Counter[str] = Counter()
    for cell, found in read.items():
        units[unit_key(found.unit)] += counts[cell]
    bare, headed = units.pop("", 0), heading_unit(name)
    # A single cell's letters are more likely a slip than the column's unit.
    usual = [unit for unit, count in units.most_common() if count > 1]
    mixed = [headed, *usual] if bare and headed and usual and usual[0] != headed else usual
    if len(mixed) > 1:
        raise AmbiguousError(
            f"The column '{name}' mixes {listing(mixed)}. Give every value in one unit or, if these are "
            f"categories, state their order with {setting(f'order.{name}', 'A,B,C')}."
        )
    unit = usual[0] if usual else next(iter(units), "")
    if bare and not headed and is_convertible(unit) and unit != "years":
        sizes = [median(f.value for f in read.values() if bool(f.unit) == given) for given in (True, False)]
        if max(sizes) > 2.5 * min(sizes):
            raise AmbiguousError(
                f"The column '{name}' mixes '{unit}' and numbers without a unit, which look to be in another "
                f"(about {sizes[0]:g} against {sizes[1]:g}). Give every value in one unit."
            )
    return next((found.unit for found in read.values() if unit_key(found.unit) in usual), "")


def _refuse_dates_and_text(name: str, counts: Counter[str], distinct: int) -> None:
    dates = [cell for cell in counts if _DATE.fullmatch(cell)]
    if dates and any(spelling.ranks([spelling.key(cell)]) for cell in counts.keys() - set(dates)):
        typed = [f"{int(cell[5:7])}-{int(cell[8:10])}" for cell in sorted(dates) if cell[4:5] == "-"]
        raise AmbiguousError(
            f"The column '{name}' holds dates among its values: {listing(sorted(dates))}. Excel turns ranges "
            f"such as {listing(typed or ['2-5'])} into dates, and numbers such as 5.8 too. Format the column "
            "as text, and type those cells again."
        )
    if distinct > MOST_LEVELS or len(dates) == len(counts):
        raise MilcoreError(
            f"The column '{name}' holds {distinct:,} different {'dates' if dates else 'texts'}, so it is "
            "neither a number nor a category. Group them into categories, or choose another column."
        )
