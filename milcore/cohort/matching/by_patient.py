"""The files of a row that names none: by a pattern, a folder, a file's name or the DICOM patient id."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename, dirname

from milcore.cohort.matching.folder import ImageFolder, folder_names, prefixes, stem
from milcore.cohort.matching.inner_ids import InnerIds, inner_ids
from milcore.cohort.matching.patterns import Pattern
from milcore.cohort.matching.requests import Match, Request, ambiguous, contents
from milcore.cohort.matching.sides import initial_in_path, side_in_path, side_of, side_of_bag
from milcore.tables.cells import fold, identity
from milcore.words import listing


@dataclass
class PatientMatcher:
    folder: ImageFolder
    requests: list[Request]
    pattern: Pattern | None

    @cached_property
    def patients(self) -> set[str]:
        return {request.patient_key for request in self.requests}

    @cached_property
    def _headers_name_patients(self) -> bool:
        return len(self.patients.intersection(self.folder.by_dicom_id)) > len(self.patients) / 2

    @cached_property
    def _inner(self) -> InnerIds:
        paths = (path for path in self.folder.files if self.patients.isdisjoint(folder_names(path)))
        return inner_ids(filter(self.folder.is_scan, paths), self.patients)

    @cached_property
    def _by_inner_id(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in filter(self._inner.owners.__contains__, self.folder.files):
            index[self._inner.owners[path]].append(path)
        return index

    @cached_property
    def _by_pattern(self) -> dict[str, dict[str, list[str]]]:
        """Files by patient, and then by the way in which the id is written."""
        index: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for path in self.folder.files:
            if (written := self._fields(path).get("patient")) and self.folder.is_scan(path):
                index[identity(written)][written].append(path)
        return index

    def _fields(self, path: str) -> dict[str, str]:
        return self.pattern.read(path, self.patients) if self.pattern else {}

    def match(self, request: Request) -> Match:
        match = self._patients_files(request.patient)
        if not match.paths or not (request.bag or request.side):
            return match
        sides = self._sides(match.paths, request)
        other = tuple(path for path in match.paths if request.side and sides[path] not in ("", request.side))
        paths = tuple(
            path
            for path in match.paths
            if path not in other
            and all(self._is_of(path, sides[path], word, request) for word in request.bag)
        )
        if paths:
            return replace(match, paths=paths, other_side=other)
        wanted = listing(request.bag or [request.side])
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
        paths = [path for each in found for path in each]
        if "/" not in pattern.text.replace("\\", "/") and _have_namesakes(paths):
            return ambiguous(patient, paths)
        failure = f"no file fits the pattern '{pattern.text}' with {listing([patient])} as the patient"
        return Match(tuple(paths), "pattern") if paths else Match(failure=failure)

    @cached_property
    def _spellings(self) -> Counter[str]:
        return Counter(map(identity, {request.patient for request in self.requests}))

    def _patient_folder(self, patient: str) -> Match | None:
        # A numbered series folder inside another patient's folder is not a patient.
        named = self.folder.folders.named(identity(patient))
        folders = [folder for folder in named if self.patients.isdisjoint(folder_names(folder))]
        folders = [folder for folder in folders if basename(folder) == patient] or folders
        if len(folders) > 1:
            return ambiguous(patient, folders)
        return contents(self.folder, folders[0], "patient folder") if folders else None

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
        if _have_namesakes(paths):
            return ambiguous(patient, paths)
        return Match(tuple(paths), "patient in file name") if paths else None

    def _inside_a_name(self, patient: str) -> Match | None:
        paths = self._by_inner_id.get(identity(patient), [])
        in_name = [path for path in paths if identity(patient) not in "/".join(folder_names(path))]
        if _have_namesakes(in_name):
            return ambiguous(patient, in_name)
        return Match(tuple(paths), "patient inside a name") if paths else None

    def _dicom_id(self, patient: str) -> Match:
        spellings = self.folder.by_dicom_id.get(identity(patient), {})
        found = [spellings[patient]] if patient in spellings else list(spellings.values())
        if len(found) > 1:
            return ambiguous(patient, [paths[0] for paths in found])
        if found:
            return Match(tuple(filter(self.folder.is_scan, found[0])), "DICOM patient id")
        if self._inner.doubtful:
            failure = f"in names such as '{self._inner.doubtful}', two numbers could each be the patient"
            return Match(failure=failure, ambiguous=True)
        return Match(failure=f"no folder, file name or DICOM patient id matches patient {listing([patient])}")


def _have_namesakes(paths: list[str]) -> bool:
    """The same names in two folders may be images and their masks."""
    return len(set(map(dirname, paths))) > 1 and len(set(map(stem, paths))) < len(paths)


def _mentions(path: str, word: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(fold(word))}(?![^\W_])", fold(path)) is not None
