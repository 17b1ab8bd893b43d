"""What a table's columns and values are called on a page. `dictionary[column]` is the one way to word them.

It only words what a `Column` has read, so it changes no number. Addresses and stored files hold the columns'
own names.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from milcore.errors import MilcoreError, known_format, unless_damaged
from milcore.tables import spelling
from milcore.tables.cells import fold, identity
from milcore.tables.headers import header_key
from milcore.tables.names import matching
from milcore.tables.numbers import heading_unit, unit_key
from milcore.words import in_words, listing, shortened

FORMAT = 1
LONGEST_TEXT = 120
Role = Literal["", "predictor", "afterwards", "identifier"]
"""A column that is known only afterwards may predict nothing. An identifier is not kept in a study."""
Text = Annotated[
    str, AfterValidator(lambda text: shortened(re.sub(r"[\s\x00-\x1f]+", " ", text).strip(), LONGEST_TEXT))
]

_OWN_LABELS = {"center": "Centre", "image_label": "Image label"}
_USUAL_SPELLINGS = {
    fold(word).replace("-", ""): word
    for word in (
        "ADNEX", "AFP", "ALT", "ASA", "AST", "BCVA", "BI-RADS", "BMI", "CA-125", "CCT", "CEA", "CRP", "CT",
        "ECOG", "FIGO", "GGT", "HbA1c", "HE4", "ID", "IOP", "IOTA", "LI-RADS", "MRI", "O-RADS", "OCT", "pH",
        "PI-RADS", "PSA", "RMI", "TI-RADS", "TNM", "TSH", "WBC",
    )
}  # fmt: skip
_UNIT_SPELLINGS = {"u/ml": "U/ml", "u/l": "U/l", "mmhg": "mmHg"}
_BRACKETED = re.compile(r"(.+?)\s*[(\[](?:in )?([^()\[\]]+)[)\]]")
PER_CASE = re.compile(r"(mean|max)\((.+)\)")
"""How a column of single images is named once it is summarised for each case."""


class Entry(BaseModel, frozen=True, extra="forbid"):
    """How one column is worded. Whatever is blank follows from the column's name."""

    label: Text = ""
    unit: Text = ""
    values: dict[Text, Text] = {}
    """Names by code, such as `{"1": "female"}`."""
    role: Role = ""

    def __hash__(self) -> int:
        return hash(self.title)

    @property
    def title(self) -> str:
        """The label with its unit: `Diameter (mm)`."""
        is_said = re.search(rf"(?<!\w){re.escape(self.unit)}(?!\w)", self.label)
        return f"{self.label} ({self.unit})" if self.unit and not is_said else self.label

    def value(self, cell: str) -> str:
        """Name a cell, a level or a group. One that has no name stays as it is."""
        code, label = spelling.code_and_label(cell)
        return self._names.get(identity(code), label if self.values else cell)

    def is_named(self, cell: str) -> bool:
        return identity(cell) in self._names

    def code(self, name: str) -> str | None:
        """Find the one code that has this name."""
        codes = [code for code, own in self.values.items() if fold(own) == fold(name)]
        return codes[0] if len(codes) == 1 else None

    def measured(self, cell: str) -> str:
        """Name a value, or give a bare number its unit."""
        return self.with_unit(self.value(cell))

    def with_unit(self, shown: str) -> str:
        is_bare = re.fullmatch(r"[<>≤≥]?-?[\d.,]+", shown)
        return f"{shown}{'' if self.unit == '%' else ' '}{self.unit}".strip() if is_bare else shown

    def fact(self, cell: str) -> str:
        """Word a case's value: `Diameter: 65 mm`."""
        return f"{self.label}: {self.measured(cell)}"

    def has_named(self, cells: Iterable[str]) -> bool:
        """Tell whether the cells hold its names, and not its codes."""
        held = {identity(cell) for cell in set(cells) if cell} if self.values else set()
        return held <= {*map(identity, self.values.values())} and not held <= {*map(identity, self.values)}

    def updated(self, other: "Entry") -> "Entry":
        """Take what another states. What it leaves blank stays."""
        return Entry(**dict(self) | {key: said for key, said in other if said})

    def completed(self, column: str) -> "Entry":
        """Fill in the label and the unit from the column's name."""
        usual_label, usual_unit = _readable(column)
        label, unit = _without_unit(self.label, self.unit)
        return Entry(
            label=label or usual_label,
            unit=self.unit or unit or usual_unit,
            values=self.values,
            role=self.role,
        )

    @cached_property
    def _names(self) -> dict[str, str]:
        """The names under every spelling of their codes. Codes that share a name are kept apart."""
        uses = Counter(map(fold, self.values.values()))
        names = {
            identity(code): name if uses[fold(name)] == 1 else f"{name} ({code})"
            for code, name in self.values.items()
            if name
        }
        family = spelling.synonyms(names)
        usual = {family[code]: name for code, name in names.items() if family}
        return {word: usual[side] for word, side in family.items() if side in usual} | names


class Dictionary(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1] = 1
    entries: dict[str, Entry] = {}
    """What was stated, by column."""
    columns: tuple[str, ...] = Field(default=(), exclude=True)
    """Those that are shown together, no two of which may get one title."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def __getitem__(self, column: str) -> Entry:
        """Word any column, whether it has an entry or not."""
        entry = self._completed(column)
        if self._uses[fold(entry.title)] > 1:
            return Entry.model_construct(None, **dict(entry) | {"label": f"{entry.label} [{column}]"})
        return entry

    def titles(self, columns: Iterable[str]) -> dict[str, str]:
        return {column: self[column].title for column in columns}

    def condition(self, name: str, cells: Iterable[str]) -> tuple[str, str]:
        """Word a filter's column, which may be named as in a recipe, and the values that it keeps."""
        entry = self[matching(name, self.columns) or name]
        return entry.label, " or ".join(map(entry.measured, cells))

    def in_words(self, names: Iterable[str]) -> str:
        """List columns by their titles, though they are named as in a recipe."""
        return in_words([self[matching(name, self.columns) or name].title for name in names])

    def found_among(self, columns: Iterable[str]) -> dict[str, str]:
        """Find each entry's column: by its name or, as REDCap may head its exports, by its label."""
        names = dict.fromkeys(columns)
        found = {name: name for name in self.entries if name in names}
        free = defaultdict(list)
        for name in (name for name in names if name not in found):
            free[header_key(name)].append(name)
        labels = {name: entry.label for name, entry in self.entries.items() if not self.columns}
        for name, text in [*zip(self.entries, self.entries, strict=True), *labels.items()]:
            if name not in found and (column := matching(text, free[header_key(text)])):
                free[header_key(text)].remove(column)
                found[name] = column
        return found

    def check_describes(self, columns: Iterable[str], table: str) -> None:
        if self.entries and not self.found_among(columns):
            raise MilcoreError(
                f"The data dictionary describes {listing(self.entries)}, and {table} has none of those "
                "columns. Check that the two belong together."
            )

    def of(self, columns: Iterable[str]) -> "Dictionary":
        """Keep the entries of these columns, under their exact names."""
        names = tuple(dict.fromkeys(columns))
        entries = {column: self.entries[name] for name, column in self.found_among(names).items()}
        return Dictionary(entries=entries, columns=names)

    def only(self, names: Iterable[str]) -> "Dictionary":
        """Keep the entries of some of its own columns, though they are named as in a recipe."""
        kept = tuple(matching(name, self.columns) or name for name in names)
        return Dictionary(entries={n: self.entries[n] for n in kept if n in self.entries}, columns=kept)

    def changes(self, given: "Dictionary", cells: Callable[[str], Iterable[str]]) -> dict[str, Entry]:
        """Lay another's entries over those of its columns. Cells that are names already get no others."""
        return {
            name: self.entries.get(name, Entry()).updated(
                entry.model_copy(update={"values": {}}) if entry.has_named(cells(name)) else entry
            )
            for name, entry in given.of(self.columns).entries.items()
        }

    def replaced(self, entries: dict[str, Entry]) -> "Dictionary":
        return Dictionary(entries=self.entries | entries, columns=self.columns)

    def with_role(self, role: Role) -> Collection[str]:
        return [name for name, entry in self.entries.items() if entry.role == role]

    def as_bytes(self) -> bytes:
        stated = {name: entry.model_dump(exclude_defaults=True) for name, entry in self.entries.items()}
        return json.dumps({"format": FORMAT, "entries": stated}, indent=1, ensure_ascii=False).encode()

    @classmethod
    def from_bytes(cls, data: bytes, place: object) -> "Dictionary":
        with unless_damaged(f"The data dictionary {place} is damaged. Restore it, or delete it."):
            return cls.model_validate(known_format(data, FORMAT, place))

    def _completed(self, column: str) -> Entry:
        if column not in self.entries and (summary := PER_CASE.fullmatch(column)):
            own, how = self._completed(summary[2]), "highest" if summary[1] == "max" else "mean"
            values = own.values if summary[1] == "max" else {}
            return Entry(label=f"{own.label}, {how}", unit=own.unit, values=values, role=own.role)
        return self.entries.get(column, Entry()).completed(column)

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(fold(self._completed(column).title) for column in self.columns)


def _readable(column: str) -> tuple[str, str]:
    """Make a label and a unit of a name such as `diameter_mm`, `tumourSize` or `symptom#Fever`."""
    name, unit = _without_unit(column)
    if not unit and (stem := re.fullmatch(r"(.+?)(?:[_ ]in)?[_ .]([^_ .]+)", name)):
        found = unit_key(stem[2])
        if found in (heading_unit(name), "mmhg") and re.search(r"\w\w", stem[1]):
            name, unit = stem[1], _UNIT_SPELLINGS.get(found, found)
    name = re.sub(r" \(choice=(.+)\)$", r": \1", name)
    name = re.sub(r"(?<=\w)(#|___)(?=\w)", ": ", name)
    name = re.sub(r"(?<=[a-z]{3})[A-Z](?=[a-z]{2})", lambda capital: f" {capital[0].lower()}", name)
    words = re.sub(r"_|(?<=[^\W\d]{2})\.(?=[^\W\d])", " ", name).split() or [column]
    usual = [_USUAL_SPELLINGS.get(word.replace("-", "")) for word in words]
    # Only Latin letters: a capital would turn β-hCG into another word.
    if words[0].islower() and words[0][0] < "ɐ":
        words[0] = words[0][0].upper() + words[0][1:]
    label = " ".join(known or word for known, word in zip(usual, words, strict=True))
    return _OWN_LABELS.get(column, label), unit


def _without_unit(label: str, stated: str = "") -> tuple[str, str]:
    """Split `Age (years)`, but not `Age (at surgery)`."""
    found = _BRACKETED.fullmatch(label)
    is_unit = found and (fold(found[2]) == fold(stated) or unit_key(found[2]) == heading_unit(label))
    return (found[1], found[2]) if found and is_unit else (label, "")
