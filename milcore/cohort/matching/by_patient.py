"""The files of a row that names none: by a pattern, a folder, a file's name or the DICOM patient id."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from posixpath import basename, dirname

from milcore.cohort.matching.folder import (
    ImageFolder,
    Match,
    Request,
    by_patient,
    folder_names,
    grouped,
    prefixes,
)
from milcore.cohort.matching.mask_names import stem
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.sides import initial_in_path, side_in_path, side_of, side_of_bag
from milcore.tables.cells import fold, identity
from milcore.words import listing

_WORD = re.compile(r"\d+|[^\W\d_]+")
_LONGEST_ID_IN_WORDS = 6
_BEFORE_A_PATIENT = {"patient", "pat", "pt", "p", "case", "subject", "subj", "sub", "id", "participant"}
_BEFORE_A_COUNTER = {"img", "im", "i", "image", "dsc", "dscn", "frame", "slice", "series", "ser", "se", "vid"}

_Place = tuple[int, int]
"""Which folder from the top, or -1 for the file; and which word, from the start or from the end."""
_START_OF_NAME = (-1, 0)


@dataclass
class PatientMatcher:
    folder: ImageFolder
    requests: list[Request]
    patients: set[str]
    pattern: Pattern | None

    @cached_property
    def _headers_name_patients(self) -> bool:
        return len(self.patients.intersection(self.folder.by_dicom_id)) > len(self.patients) / 2

    @cached_property
    def _inner(self) -> "InnerIds":
        paths = (path for path in self.folder.files if self.patients.isdisjoint(folder_names(path)))
        return inner_ids(filter(self.folder.is_scan, paths), self.patients)

    @cached_property
    def _by_inner_id(self) -> dict[str, list[str]]:
        owners = self._inner.owners
        return grouped((owners[path], path) for path in self.folder.files if path in owners)

    @cached_property
    def _by_pattern(self) -> dict[str, dict[str, list[str]]]:
        named = ((self._fields(path).get("patient"), path) for path in self.folder.files)
        return by_patient((written, path) for written, path in named if written and self.folder.is_scan(path))

    def _fields(self, path: str) -> dict[str, str]:
        return self.pattern.read(path, self.patients) if self.pattern else {}

    def match(self, request: Request) -> Match:
        match = self._patients_files(request.patient)
        if not match.paths or not (request.bag or request.side or request.fields):
            return match
        sides = self._sides(match.paths, request)
        other = tuple(path for path in match.paths if request.side and sides[path] not in ("", request.side))
        paths = tuple(
            path
            for path in match.paths
            if path not in other
            and all(_is_same(self._fields(path).get(name, ""), cell) for name, cell in request.fields)
            and all(self._is_of(path, sides[path], word, request) for word in request.bag)
        )
        if paths:
            return replace(match, paths=paths, other_side=other)
        wanted = listing([*request.bag, *dict(request.fields).values()] or [request.side])
        where = "its path or its DICOM laterality" if request.side else "its path"
        return Match(failure=f"no file of patient {listing([request.patient])} has {wanted} in {where}")

    def _patients_files(self, patient: str) -> Match:
        if self.pattern:
            return self._fitting(patient, self.pattern)
        is_number = identity(patient).isdigit()
        # Scanners number their files and folders, so a number in a path counts for less than a header.
        if is_number and self._headers_name_patients:
            return self._dicom_id(patient)
        if found := self._patient_folder(patient):
            return found
        if is_number and self._inner.beats_prefix:
            return self._inside_a_name(patient) or self._dicom_id(patient)
        if found := self._patient_in_name(patient):
            return found
        in_headers = identity(patient) in self.folder.by_dicom_id
        return (None if in_headers else self._inside_a_name(patient)) or self._dicom_id(patient)

    def _sides(self, paths: tuple[str, ...], request: Request) -> dict[str, str]:
        """A lone L or R counts only where the patient's files or bags are evidently split by side."""
        if not request.side:
            return dict.fromkeys(paths, "")
        initials = {path: initial_in_path(path) for path in paths}
        split = bool(request.bag) or {"left", "right"} <= set(initials.values())
        return {
            path: side_of(self._fields(path).get("side") or self._fields(path).get("eye", ""))
            or side_in_path(path)
            or self.folder.side(path)
            or (initials[path] if split else "")
            for path in paths
        }

    def _is_of(self, path: str, side: str, word: str, request: Request) -> bool:
        """Whether a file belongs to the bag that `word` stands for."""
        if side and side == side_of_bag(word, request.patient):
            return True
        fields = {identity(value) for name, value in self._fields(path).items() if name != "patient"}
        return identity(word) in fields or _mentions(dirname(path) if fields else path, word)

    def _fitting(self, patient: str, pattern: Pattern) -> Match:
        spellings = self._by_pattern.get(identity(patient), {})
        shared = self._spellings[identity(patient)] > 1
        found = [spellings.get(patient, [])] if shared else spellings.values()
        paths = [path for spelled in found for path in spelled]
        has_folders = "/" in pattern.text.replace("\\", "/")
        failure = f"no file fits the pattern '{pattern.text}' with {listing([patient])} as the patient"
        return _found(patient, paths, "pattern", alike=[] if has_folders else paths) or Match(failure=failure)

    @cached_property
    def _spellings(self) -> Counter[str]:
        return Counter(map(identity, {request.patient for request in self.requests}))

    def _patient_folder(self, patient: str) -> Match | None:
        # A numbered series folder inside another patient's folder is not a patient.
        named = self.folder.folders.named(identity(patient))
        folders = [folder for folder in named if self.patients.isdisjoint(folder_names(folder))]
        folders = [folder for folder in folders if basename(folder) == patient] or folders
        if len(folders) > 1:
            return Match.unclear(patient, folders)
        return self.folder.contents(folders[0], "patient folder") if folders else None

    def _patient_in_name(self, patient: str) -> Match | None:
        """`P1_2.png` is P1's, unless there is a patient `P1_2` or it lies in another patient's folder."""
        key = identity(patient)
        paths = [
            path
            for path in self.folder.by_prefix.get(key, [])
            if next(prefix for prefix in prefixes(path) if prefix in self.patients) == key
            and self.patients.isdisjoint(folder_names(path))
            and self.folder.is_scan(path)
        ]
        return _found(patient, paths, "patient in file name", alike=paths)

    def _inside_a_name(self, patient: str) -> Match | None:
        paths = self._by_inner_id.get(identity(patient), [])
        in_name = [path for path in paths if identity(patient) not in "/".join(folder_names(path))]
        return _found(patient, paths, "patient inside a name", alike=in_name)

    def _dicom_id(self, patient: str) -> Match:
        spellings = self.folder.by_dicom_id.get(identity(patient), {})
        found = [spellings[patient]] if patient in spellings else list(spellings.values())
        if len(found) > 1:
            return Match.unclear(patient, [paths[0] for paths in found])
        if found:
            return Match(tuple(filter(self.folder.is_scan, found[0])), "DICOM patient id")
        if self._inner.doubtful:
            failure = f"in names such as '{self._inner.doubtful}', two numbers could each be the patient"
            return Match(failure=failure, ambiguous=True)
        return Match(failure=f"no folder, file name or DICOM patient id matches patient {listing([patient])}")


def _found(patient: str, paths: list[str], by: str, *, alike: list[str]) -> Match | None:
    """Match `paths`, unless `alike` has the same names in two folders, as images and their masks do."""
    if len(set(map(dirname, alike))) > 1 and len(set(map(stem, alike))) < len(alike):
        return Match.unclear(patient, alike)
    return Match(tuple(paths), by) if paths else None


def _is_same(field: str, cell: str) -> bool:
    """Tell whether a name and a cell say the same. Visit `2` is visit `V02`."""
    one, other = identity(field), identity(cell)
    if one.isdigit() != other.isdigit():
        one, other = (identity(re.sub(r"^\D+", "", text)) for text in (one, other))
    return one == other


def _mentions(path: str, word: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(fold(word))}(?![^\W_])", fold(path)) is not None


@dataclass(frozen=True)
class InnerIds:
    owners: dict[str, str]
    """By path, the patient in the form of `identity`."""
    doubtful: str = ""
    """A file in whose name two numbers could each be the patient."""
    beats_prefix: bool = False
    """Whether the numbers that start the file names are something other than patients."""


@dataclass
class _Reading:
    """What comes of taking the word in one place for the patient."""

    owners: dict[str, str] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)
    announced: bool = False

    @property
    def patients(self) -> int:
        return len(set(self.owners.values()))

    def clash(self, other: "_Reading") -> str:
        return next((path for path, key in self.owners.items() if other.owners.get(path, key) != key), "")


def inner_ids(paths: Iterable[str], patients: Collection[str]) -> InnerIds:
    """Find ids in the middle of files' or folders' names: `37` in `patient_37_L1.mp4`.

    An id such as `P37` is known wherever it stands. A bare number could as well be a counter or a day, so it
    counts only in the one place where the folder as a whole keeps its patients.
    """
    distinctive = {key for key in patients if len(_WORD.findall(key)) > 1}
    plain = set(patients) - distinctive
    named: dict[str, str] = {}
    readings: dict[_Place, _Reading] = defaultdict(_Reading)
    for path in paths:
        names = {-1: stem(path), **dict(enumerate(reversed(folder_names(path))))}
        if distinctive and len(found := set(_distinctive_ids(names.values(), distinctive))) == 1:
            named[path] = found.pop()
        for place, before, word in _words(names) if plain else ():
            if word in plain and before not in _BEFORE_A_COUNTER:
                readings[place].owners[path] = word
                readings[place].announced |= before in _BEFORE_A_PATIENT
            elif word.isdigit():
                readings[place].unknown.add(word)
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


def _best_place(readings: dict[_Place, _Reading], patients: int) -> InnerIds:
    likely = [
        reading
        for reading in readings.values()
        if reading.announced
        or (reading.patients > patients / 2 and len(reading.unknown) <= reading.patients / 4)
    ]
    if not likely:
        return InnerIds({})
    best = max(likely, key=lambda reading: (reading.announced, reading.patients, len(reading.owners)))
    others = [
        reading
        for reading in readings.values()
        if reading.announced >= best.announced and reading.patients > best.patients / 2
    ]
    if doubtful := next(filter(None, map(best.clash, others)), ""):
        return InnerIds({}, doubtful)
    return InnerIds(best.owners, beats_prefix=bool(best.clash(readings.get(_START_OF_NAME, _Reading()))))
