"""One clinical variable: a column's coding, and what a model needs besides to take its values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from milcore.errors import MilcoreError
from milcore.tables import spelling
from milcore.tables.column import Coding, Value, read_column
from milcore.tables.numbers import (
    AmbiguousError,
    Measurement,
    converted,
    either_way,
    measurement,
    plainly,
    unit_key,
)
from milcore.tables.spelling import is_code, is_off_scale
from milcore.words import listing

_KIND_TITLES = {"number": "Number", "category": "Categories", "ordered": "Ordered categories"}


@dataclass(frozen=True)
class CaseValue(Value):
    """A case's value as the models take it."""

    variable: "Variable" = field(kw_only=True)
    typed: str = field(default="", kw_only=True)

    @property
    def is_blank(self) -> bool:
        """Whether it is missing in so many words, and not by a code."""
        return self.status == "missing" and spelling.not_known(self.typed)

    @property
    def named(self) -> str:
        """The value under its name, or with its unit."""
        return self.variable.entry.measured(self.shown)

    @property
    def fact(self) -> str:
        return self.variable.entry.fact(self.shown)

    @property
    def note(self) -> str | None:
        entry, name, seen = self.variable.entry, self.variable.label, self.variable.seen
        average = "The training patients' average stands in for it."
        if self.is_blank:
            return f"The value of {name} is missing. {average}"
        if self.status == "missing":
            return f"{listing([self.typed])} is taken to mean that {name} is missing. {average}"
        if self.status == "unreadable":
            return f"{listing([self.shown])} is no value of {name} that the model knows ({seen}). {average}"
        if self.status == "out of range" and self.variable.kind == "ordered":
            level = entry.value(self.variable.written(self.number))
            return f"Too few training patients had {name} {self.named}, so it counts as {level}."
        if self.status == "out of range":
            taken = float(np.clip(self.number, *self.variable.bounds))
            if not self.variable.reach:
                how = "It counts as the nearer end of that range."
            elif taken == self.number:
                how = "The models extrapolate to it."
            else:
                how = f"It counts as {float(f'{taken:.4g}'):,.10g}."
            return f"The value of {name}, {self.named}, is outside the training range ({seen}). {how}"
        found = measurement(self.typed) if self.variable.kind == "number" else None
        if found and found.value != self.number:
            return f"{listing([self.typed])} is read as {plainly(self.number)} for {name}."
        return None


class Variable(Coding):
    """A coding with its range. Stored with the models, it holds no value that is one patient's own."""

    low: float = 0
    high: float = 0
    """With `low`, the training range of a number."""
    reach: float = 0
    """How far beyond each end of that range the models follow a value, as a share of its width."""
    skewed: bool = False
    """The models take log(1 + x)."""
    joins_neighbour: bool = False
    """A grade or a band that is not among the levels counts as the one below it, or else as the lowest."""
    steps: tuple[int, ...] = ()
    """The term of each ordered level, where levels were removed after the fit. Otherwise it is its place."""

    @property
    def seen(self) -> str:
        """The training range or the categories, in words."""
        if self.kind != "number":
            return (" < " if self.kind == "ordered" else ", ").join(map(self.entry.value, self.levels))
        if codes := self.named_codes:
            return ", ".join(f"{code} = {name}" for code, name in codes.items())
        return f"{self.low:,.10g} to {self.entry.with_unit(self.written(self.high))}"

    @property
    def named_codes(self) -> dict[str, str]:
        """The names of a number that is a code, if the dictionary names every value in its range."""
        codes = {code: self.read(code) for code in self.entry.values} if self.kind == "number" else {}
        held = {value.number: code for code, value in codes.items() if value.status == "ok"}
        if not held or [*sorted(held), max(held)] != [*(self.low + np.arange(len(held))), self.high]:
            return {}
        return {held[number]: self.entry.value(held[number]) for number in sorted(held)}

    @property
    def understood_as(self) -> str:
        return f"{_KIND_TITLES[self.kind]}: {self.seen}"

    @property
    def bounds(self) -> tuple[float, float]:
        """The values beyond which a number counts as no further out."""
        if not self.skewed:
            margin = self.reach * (self.high - self.low)
            return self.low - margin, self.high + margin
        growth = ((1 + self.high) / (1 + self.low)) ** self.reach - 1
        return max(self.low - (1 + self.low) * growth / (1 + growth), 0), self.high + (1 + self.high) * growth

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "category" else 1

    def read(self, cell: object) -> CaseValue:
        value = super().read(cell)
        status, number = value.status, value.number
        if status == "unreadable" and self.joins_neighbour and (sides := self._sides(value.shown)):
            status, number = "out of range", max((place for place, side in sides if side < 0), default=0)
        if status == "ok" and self.kind == "number" and not self.low <= number <= self.high:
            status = "out of range"
        shown, typed = "missing" if status == "missing" else value.shown, "" if cell is None else str(cell)
        return CaseValue(status, shown, number, value.limit, variable=self, typed=typed.strip())

    def refusal(self, cell: object) -> str | None:
        """Say why what was typed for a new case cannot be taken, if it cannot."""
        value, is_number = self.read(cell), self.kind == "number"
        found = measurement(cell) if is_number and isinstance(cell, str) else None
        is_slip = value.status == "missing" and not (value.is_blank or self._is_usual_code(value.typed))
        if value.status == "unreadable" or is_slip or (found and self._is_foreign(found.unit)):
            unit = f"in {self.measured_in}" if self.measured_in else "without a unit"
            wanted = f"a number {unit}; the training range is" if is_number else "one of"
            return f"{listing([cell])} is no value of {self.label}. Give {wanted} {self.seen}."
        if found and found.reads_either_way and found.digits[-4] != self.grouping:
            is_plausible = abs(value.number) * 1000 <= (100 if self.skewed else 10) * abs(self.high)
            return f"For {self.label}, {either_way(found)}" if is_plausible else None
        return None

    def aligned(self, cells: pd.Series) -> pd.Series:
        """Rewrite those of another cohort's cells that its own column reads otherwise than training did."""
        if self.kind != "number":
            return cells
        try:
            column = read_column(cells)
        except AmbiguousError:
            raise
        except MilcoreError:  # such as an empty column, whose cells are then read one by one
            return cells
        rewritten = {}
        for cell, own in dict(zip(cells, column.values, strict=True)).items():
            trained = self.read(cell)
            if own.status == "missing" and trained.status == "out of range":
                rewritten[cell] = ""
            elif own.status == "ok" and column.coding.kind == "number":
                plain = f"{own.limit}{plainly(own.number)} {column.coding.unit}".strip()
                if not np.isnan(number := self.read(plain).number) and number != trained.number:
                    rewritten[cell] = plain
        return cells.replace(rewritten) if rewritten else cells

    def terms(self, cells: Iterable[object]) -> np.ndarray:
        """(cases, terms), NaN where missing: one term, or an indicator for each unordered category."""
        numbers = self.numbers(cells)[:, None]
        if self.kind == "category":
            return np.where(np.isnan(numbers), np.nan, numbers == np.arange(len(self.levels)))
        if self.kind == "ordered":
            steps = np.array([*(self.steps or range(len(self.levels))), np.nan])
            return steps[np.nan_to_num(numbers, nan=-1).astype(int)]
        within = numbers.clip(*self.bounds)
        return np.log1p(within) if self.skewed else within

    def keeping(self, places: Sequence[int]) -> "Variable":
        """Remove the other ordered levels. Those at `places` keep their terms, and so their risks."""
        steps = self.steps or range(len(self.levels))
        kept = {"levels": tuple(self.levels[n] for n in places), "steps": tuple(steps[n] for n in places)}
        return self.model_copy(update=kept | {"joins_neighbour": True})

    def _is_code(self, number: float) -> bool:
        """Know the usual codes too, though the training table may have held none."""
        if super()._is_code(number):
            return True
        if self.kind != "number":
            return is_off_scale(self.name, number)
        is_far = is_off_scale(self.name, number) or is_code(number, self.low, self.high, repeated=False)
        return is_far and not self.low <= number <= self.high

    def _is_usual_code(self, typed: str) -> bool:
        """Tell BI-RADS 0 or a 999, which mean "no value", from a slip such as BI-RADS 7."""
        found = measurement(typed)
        return not found or found.value == 0 or is_code(found.value, 2, 2)

    def _in_own_unit(self, found: Measurement) -> float | None:
        # A workbook's 35% was once read as 0.35, and a model may have been trained on that.
        if found.unit == "%" and not self.unit and self.high <= 1:
            return found.value / 100
        return super()._in_own_unit(found)

    def _is_foreign(self, unit: str) -> bool:
        """Tell whether nothing shows a typed unit to be the training table's."""
        if not unit or (unit == "%" and self.high <= 1):
            return False
        if self.measured_in:
            return converted(1, unit, self.measured_in) is None
        return unit_key(unit) not in ("years", "%") and "/" not in unit
