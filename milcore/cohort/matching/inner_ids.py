"""A patient's id in the middle of a file's or a folder's name: `37` in `patient_37_L1.mp4`.

An id such as `P37` is known wherever it stands. A bare number could as well be a counter or a day, so it
counts only in the one place where the folder as a whole keeps its patients.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from milcore.cohort.matching.folder import folder_names, stem
from milcore.tables.cells import identity

_WORD = re.compile(r"\d+|[^\W\d_]+")
_LONGEST_ID_IN_WORDS = 6
_BEFORE_A_PATIENT = {"patient", "pat", "pt", "p", "case", "subject", "subj", "sub", "id", "participant"}
_BEFORE_A_COUNTER = {"img", "im", "i", "image", "dsc", "dscn", "frame", "slice", "series", "ser", "se", "vid"}

_Place = tuple[int, int]
"""Which folder from the top, or -1 for the file; and which word, from the start or from the end."""
_START_OF_NAME = (-1, 0)


@dataclass(frozen=True)
class InnerIds:
    owners: dict[str, str]
    """By path, the patient in the form of `identity`."""
    doubtful: str = ""
    """A file in whose name two numbers could each be the patient."""
    beats_prefix: bool = False
    """Whether the numbers that start the file names are something other than patients."""


@dataclass
class _Candidate:
    """What comes of taking the word in one place for the patient."""

    owners: dict[str, str] = field(default_factory=dict)
    strangers: set[str] = field(default_factory=set)
    announced: bool = False

    @property
    def patients(self) -> int:
        return len(set(self.owners.values()))

    def clash(self, other: "_Candidate") -> str:
        return next((path for path, key in self.owners.items() if other.owners.get(path, key) != key), "")


def inner_ids(paths: Iterable[str], patients: Collection[str]) -> InnerIds:
    distinctive = {key for key in patients if len(_WORD.findall(key)) > 1}
    plain = set(patients) - distinctive
    named: dict[str, str] = {}
    readings: dict[_Place, _Candidate] = defaultdict(_Candidate)
    for path in paths:
        names = {-1: stem(path), **dict(enumerate(reversed(folder_names(path))))}
        if distinctive and len(found := set(_distinctive_ids(names.values(), distinctive))) == 1:
            named[path] = found.pop()
        for place, before, word in _words(names) if plain else ():
            if word in plain and before not in _BEFORE_A_COUNTER:
                readings[place].owners[path] = word
                readings[place].announced |= before in _BEFORE_A_PATIENT
            elif word.isdigit():
                readings[place].strangers.add(word)
    placed = _best_place(readings, len(plain))
    return InnerIds(placed.owners | named, placed.doubtful, placed.beats_prefix)


def _words(names: dict[int, str]) -> Iterator[tuple[_Place, str, str]]:
    for level, name in names.items():
        words = _WORD.findall(name)
        for position, (before, word) in enumerate(zip(["", *words], words, strict=False)):
            key = identity(word) if word.isdigit() else word
            yield (level, position), before, key
            yield (level, position - len(words)), before, key


def _distinctive_ids(names: Iterable[str], patients: set[str]) -> Iterator[str]:
    """`P1_2` hides the `P1` within it."""
    for name in names:
        spans = [word.span() for word in _WORD.finditer(name)]
        taken = 0
        for position, (start, _) in enumerate(spans):
            ends = [end for _, end in spans[position : position + _LONGEST_ID_IN_WORDS]]
            end = max((end for end in ends if name[start:end] in patients), default=0)
            if end > taken:
                taken = end
                yield name[start:end]


def _best_place(readings: dict[_Place, _Candidate], patients: int) -> InnerIds:
    likely = [
        each
        for each in readings.values()
        if each.announced or (each.patients > patients / 2 and len(each.strangers) <= each.patients / 4)
    ]
    if not likely:
        return InnerIds({})
    best = max(likely, key=lambda each: (each.announced, each.patients, len(each.owners)))
    rivals = [
        each
        for each in readings.values()
        if each.announced >= best.announced and each.patients > best.patients / 2
    ]
    if doubtful := next(filter(None, map(best.clash, rivals)), ""):
        return InnerIds({}, doubtful)
    return InnerIds(best.owners, beats_prefix=bool(best.clash(readings.get(_START_OF_NAME, _Candidate()))))
