"""Rows to files: by path or by name, else by the patient's id. A doubtful match is no match."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from posixpath import basename, splitext

from milcore.cohort.matching.by_patient import PatientMatcher
from milcore.cohort.matching.folder import ImageFolder, Namesakes, folder_names
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.requests import Match, Request, ambiguous, contents
from milcore.tables.cells import fold
from milcore.words import listing

# Namesakes: a few are all weighed against a row, and many only if they lie in a folder that it names.
_FEW, _MANY = 10, 200


def match_files(
    folder: ImageFolder, requests: Sequence[Request], pattern: Pattern | None = None
) -> list[Match]:
    """One match for each request. Give all of a table's rows at once: they tell which names are shared."""
    distinct = list(dict.fromkeys(requests))
    by_cell, by_patient = _CellMatcher(folder, distinct), PatientMatcher(folder, distinct, pattern)
    found = {row: (by_cell if row.image else by_patient).match(row) for row in distinct}
    return [found[request] for request in requests]


@dataclass
class _CellMatcher:
    folder: ImageFolder
    requests: list[Request]

    @cached_property
    def patients(self) -> set[str]:
        return {request.patient_key for request in self.requests}

    @cached_property
    def endings(self) -> Counter[tuple[str, ...]]:
        """How many of the table's paths end in each stem, each stem and folder, and so on."""
        spelled = {(request.name, *request.folders) for request in self.requests}
        return Counter(parts[:length] for parts in spelled for length in range(1, len(parts) + 1))

    def match(self, request: Request) -> Match:
        if self.folder.has_file(request.path):
            return Match((self.folder.relative(request.path),), "path")
        if self.folder.has_folder(request.path):
            return contents(self.folder, self.folder.relative(request.path), "folder")
        files = self._search(request, self.folder.scans)
        found = files or self._search(request, self.folder.folders)
        if len(found) > 1:
            return ambiguous(request.image, found)
        if found:
            return Match((found[0],), "file name") if files else contents(self.folder, found[0], "folder")
        fault = "was not found" if self.folder.allows(request.path) else "lies outside the folder of scans"
        return Match(failure=f"{listing([request.image], width=200)} {fault}")

    def _search(self, request: Request, among: Namesakes) -> list[str]:
        """The namesakes that answer to the row. More than one is an ambiguity."""
        everywhere = among.named(request.name)
        if len(everywhere) <= _FEW:
            return self._closest(request, everywhere)
        # Every patient may have an IM0001, and weighing them all for each row would take hours.
        for folder in (request.patient_key, *request.folders):
            nearby = among.named(request.name, under=folder)
            if len(nearby) <= _MANY and (found := self._closest(request, nearby)):
                return found
        # Nothing singles one out. A sample tells whether any of them could be meant.
        return everywhere if len(self._closest(request, everywhere[:_FEW])) > 1 else []

    def _closest(self, request: Request, namesakes: list[str]) -> list[str]:
        """The namesakes whose folders agree best with the row."""
        scores = {}
        for path in namesakes:
            folders = folder_names(path)
            depth = sum(takewhile(bool, map(str.__eq__, request.folders, folders)))
            if self._believable(request, folders, depth):
                scores[path] = depth, request.patient_key in folders, _same_name(path, request.path)
        top = max(scores.values(), default=None)
        return [path for path, score in scores.items() if score == top]

    def _believable(self, request: Request, folders: list[str], depth: int) -> bool:
        """Whether a namesake whose last `depth` folders agree is the file, not a mask or someone else's."""
        wanted, patient = request.folders, request.patient_key
        known = self.folder.folders.by_name
        if depth < min(len(wanted), len(folders)) and wanted[depth] in known:
            return False
        if depth < len(wanted) and self.endings[(request.name, *wanted[:depth])] > 1:
            return False
        has_own_folder = patient in wanted or patient in known
        return patient in folders or not has_own_folder or self.patients.isdisjoint(folders)


def _same_name(one: str, other: str) -> tuple[bool, bool, bool]:
    """Whether two files' names agree exactly, but for case, and but for the extension."""
    first, second = basename(one), basename(other)
    return first == second, fold(first) == fold(second), splitext(first)[0] == splitext(second)[0]
