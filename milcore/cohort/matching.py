"""Rows to files: by path, by stem, by patient folder or by DICOM patient id. A doubtful match is no match."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from posixpath import basename, dirname, splitext

from milcore.cohort.cells import fold, identity
from milcore.cohort.folder import ImageFolder, Namesakes, folder_names, prefixes, stem
from milcore.words import listing

# Namesakes: a few are all weighed against a row, and many only if they lie in a folder that it names.
_FEW, _MANY = 10, 200


@dataclass(frozen=True)
class Request:
    """What one row says about its files."""

    image: str
    patient: str
    bag: tuple[str, ...] = ()
    """Words, such as `OD`, that pick this bag's files from among the patient's."""

    @property
    def path(self) -> str:
        return self.image.replace("\\", "/").rstrip("/") or self.image

    @cached_property
    def name(self) -> str:
        return stem(self.path)

    @cached_property
    def folders(self) -> list[str]:
        return folder_names(self.path)

    @cached_property
    def patient_key(self) -> str:
        return identity(self.patient)


@dataclass(frozen=True)
class Match:
    paths: tuple[str, ...] = ()
    by: str = ""
    failure: str = ""
    ambiguous: bool = False


def match_files(folder: ImageFolder, requests: Sequence[Request]) -> list[Match]:
    """One match for each request. Give all of a table's rows at once: they tell which names are shared."""
    distinct = list(dict.fromkeys(requests))
    matcher = _Matcher(folder, distinct)
    found = {row: matcher.by_cell(row) if row.image else matcher.by_patient(row) for row in distinct}
    return [found[request] for request in requests]


@dataclass
class _Matcher:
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

    @cached_property
    def headers_name_patients(self) -> bool:
        return len(self.patients.intersection(self.folder.by_dicom_id)) > len(self.patients) / 2

    def by_cell(self, request: Request) -> Match:
        if self.folder.has_file(request.path):
            return Match((self.folder.relative(request.path),), "path")
        if self.folder.has_folder(request.path):
            return self._contents(self.folder.relative(request.path), "folder")
        files = self._search(request, self.folder.scans)
        found = files or self._search(request, self.folder.folders)
        if len(found) > 1:
            return _ambiguous(request.image, found)
        if found:
            return Match((found[0],), "file name") if files else self._contents(found[0], "folder")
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

    def _contents(self, folder: str, by: str) -> Match:
        paths = tuple(filter(self.folder.is_scan, self.folder.files_under(folder)))
        return Match(paths, by) if paths else Match(failure=f"the folder '{folder}' holds no images")

    def by_patient(self, request: Request) -> Match:
        patient = request.patient
        # Scanners number their files and folders, so a number in a path counts for less than a header.
        if request.patient_key.isdigit() and self.headers_name_patients:
            match = self._dicom_id(patient)
        else:
            match = self._patient_folder(patient) or self._patient_in_name(patient) or self._dicom_id(patient)
        if not request.bag or not match.paths:
            return match
        paths = tuple(path for path in match.paths if all(_mentions(path, word) for word in request.bag))
        failure = f"no file of patient {listing([patient])} has {listing(request.bag)} in its path"
        return Match(paths, match.by) if paths else Match(failure=failure)

    def _patient_folder(self, patient: str) -> Match | None:
        # A numbered series folder inside another patient's folder is not a patient.
        named = self.folder.folders.named(identity(patient))
        folders = [folder for folder in named if self.patients.isdisjoint(folder_names(folder))]
        folders = [folder for folder in folders if basename(folder) == patient] or folders
        if len(folders) > 1:
            return _ambiguous(patient, folders)
        return self._contents(folders[0], "patient folder") if folders else None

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
        if not paths:
            return None
        in_several_folders = len(set(map(dirname, paths))) > 1
        if in_several_folders and len(set(map(stem, paths))) < len(paths):
            return _ambiguous(patient, paths)
        return Match(tuple(paths), "patient in file name")

    def _dicom_id(self, patient: str) -> Match:
        spellings = self.folder.by_dicom_id.get(identity(patient), {})
        found = [spellings[patient]] if patient in spellings else list(spellings.values())
        if len(found) > 1:
            return _ambiguous(patient, [paths[0] for paths in found])
        if found:
            return Match(tuple(filter(self.folder.is_scan, found[0])), "DICOM patient id")
        return Match(failure=f"no folder, file name or DICOM patient id matches patient {listing([patient])}")


def _same_name(one: str, other: str) -> tuple[bool, bool, bool]:
    """Whether two files' names agree exactly, but for case, and but for the extension."""
    first, second = basename(one), basename(other)
    return first == second, fold(first) == fold(second), splitext(first)[0] == splitext(second)[0]


def _mentions(path: str, word: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(fold(word))}(?![^\W_])", fold(path)) is not None


def _ambiguous(wanted: str, found: list[str]) -> Match:
    failure = f"{listing([wanted], width=200)} could be any of {listing(found, limit=3, width=200)}"
    return Match(failure=failure, ambiguous=True)
