"""One clinical variable: how its cells are read, in the training table and ever after."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from milcore.tables import spelling
from milcore.words import listing

Kind = Literal["number", "category", "ordered"]
Status = Literal["ok", "missing", "unreadable", "out of range"]
_KIND_TITLES = {"number": "Number", "category": "Categories", "ordered": "Ordered categories"}


@dataclass(frozen=True)
class Value:
    variable: "Variable"
    status: Status
    shown: str
    """The number with its unit, the category as the variable spells it, or the unreadable text."""
    number: float = np.nan
    """The number, or the category's place among the levels. NaN if there is neither."""

    @property
    def note(self) -> str | None:
        name, seen = self.variable.name, self.variable.seen
        average = "The training patients' average stands in for it."
        if self.status == "missing":
            return f"The value of {name} is missing. {average}"
        if self.status == "unreadable":
            return f"{listing([self.shown])} is no value of {name} that the model knows ({seen}). {average}"
        if self.status == "out of range":
            return (
                f"The value of {name}, {self.shown}, is outside the training range ({seen}). It counts as "
                "the nearer end of that range."
            )
        return None


class Variable(BaseModel):
    """Stored with the models, so it holds no value that is one patient's own."""

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """Of categories; from low to high if they are ordered."""
    low: float = 0
    high: float = 0
    """With `low`, the training range of a number, rounded outward."""
    unit: str = ""
    grouping: spelling.Grouping = ""
    missing_codes: tuple[float, ...] = ()
    skewed: bool = False
    """The models take log(1 + x)."""

    @property
    def seen(self) -> str:
        """The training range or the categories, in words."""
        if self.kind == "number":
            return f"{self.low:,.10g} to {self._with_unit(self.high)}"
        return (" < " if self.kind == "ordered" else ", ").join(self.levels)

    @property
    def understood_as(self) -> str:
        return f"{_KIND_TITLES[self.kind]}: {self.seen}"

    def read(self, cell: object) -> Value:
        text = "" if cell is None else str(cell).strip()
        if self.kind != "number" and (place := self._place(text)) is not None:
            return Value(self, "ok", self.levels[place], place)
        if spelling.not_known(text):
            return Value(self, "missing", "missing")
        found = spelling.measurement(text, self.grouping) if self.kind == "number" else None
        if found is None or (self.unit and found.unit not in ("", self.unit)):
            return Value(self, "unreadable", text)
        if found.value in self.missing_codes:
            return Value(self, "missing", "missing")
        within = self.low <= found.value <= self.high
        return Value(self, "ok" if within else "out of range", self._with_unit(found.value), found.value)

    def read_all(self, cells: pd.Series) -> list[Value]:
        known = {cell: self.read(cell) for cell in set(cells)}
        return [known[cell] for cell in cells]

    def numbers(self, cells: pd.Series) -> np.ndarray:
        return np.array([value.number for value in self.read_all(cells)], dtype=float)

    def terms(self, cells: pd.Series) -> np.ndarray:
        """(cases, terms), NaN where missing: one term, or an indicator for each unordered category."""
        numbers = self.numbers(cells)[:, None]
        if self.kind == "category":
            return np.where(np.isnan(numbers), np.nan, numbers == np.arange(len(self.levels)))
        if self.kind == "ordered":
            return numbers
        within = numbers.clip(self.low, self.high)
        return np.log1p(within) if self.skewed else within

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "category" else 1

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {spelling.key(level): place for place, level in enumerate(self.levels)}
        family = spelling.synonyms(places)
        usual = {family[text]: place for text, place in places.items() if family}
        return {word: usual[name] for word, name in family.items() if name in usual} | places

    def _place(self, text: str) -> int | None:
        text = spelling.key(text)
        if text in self._places or self.kind != "ordered" or not (grade := spelling.grade(text)):
            return self._places.get(text)
        return next((place for level, place in self._places.items() if spelling.grade(level) == grade), None)

    def _with_unit(self, number: float) -> str:
        return f"{number:,.10g}{'' if self.unit == '%' else ' '}{self.unit}".strip()
