"""Rows to files: by path, by stem, by patient folder or by DICOM patient id. A doubtful match is no match."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from milcore.cohort.cells import fold, identity, listing
from milcore.errors import MilcoreError
from milcore.imaging import Source, natural_key, read
from milcore.imaging.containers import is_clutter
from milcore.imaging.formats import identify
from milcore.imaging.reading import IMAGE_SUFFIXES

MAX_INDEXED_FILES = 1_000_000


@dataclass(frozen=True)
class Request:
    """What one row says about its files."""

    image: str
    patient: str
    bag: tuple[str, ...] = ()


@dataclass(frozen=True)
class Match:
    paths: tuple[str, ...] = ()
    by: str = ""
    failure: str = ""
    ambiguous: bool = False


class ImageFolder:
    """The folder of scans. It is listed only if a row cannot be matched by its path alone.

    A `confined` folder came with an upload: nothing outside it is matched, opened or even looked for.
    """

    def __init__(self, root: Path, *, confined: bool = False) -> None:
        if not root.is_dir():
            raise MilcoreError(f"{root} is not a folder. Give the folder that holds the images.")
        self.root = root.resolve()
        self.confined = confined

    def match(self, requests: list[Request]) -> list[Match]:
        distinct = dict.fromkeys(requests)
        spellings = Counter(_stem(image) for image in {_posix(request.image) for request in distinct})
        owners = Counter(identity(patient) for patient in {request.patient for request in distinct})
        matches = {
            request: self._by_cell(request, shared_name=spellings[_stem(_posix(request.image))] > 1)
            if request.image
            else self._by_patient(request, owners)
            for request in distinct
        }
        return [matches[request] for request in requests]

    @cached_property
    def files(self) -> list[str]:
        return self._list("")

    def _list(self, folder: str) -> list[str]:
        found: list[str] = []
        for parent, folders, names in os.walk(self.root / folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += (self._relative(Path(parent, name)) for name in names)
            if len(found) > MAX_INDEXED_FILES:
                raise MilcoreError(
                    f"{self.root / folder} holds over {MAX_INDEXED_FILES:,} files, too many to search. "
                    "Choose the folder that holds only this study's images."
                )
        return sorted(
            (path for path in found if not is_clutter(path) and self._allowed(path)), key=natural_key
        )

    def _relative(self, path: Path) -> str:
        path = Path(os.path.normpath(path))
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def _allowed(self, path: str) -> bool:
        if not self.confined:
            return True
        inside = not Path(self._relative(self.root / path)).is_absolute()
        return inside and Path(os.path.realpath(self.root / path)).is_relative_to(self.root)

    def _is_scan(self, path: str) -> bool:
        name = PurePosixPath(path)
        if name.suffix.lower() in IMAGE_SUFFIXES:
            return True
        if name.name.upper() == "DICOMDIR" or not os.path.isfile(self.root / path):  # noqa: PTH113
            return False
        try:
            return identify(Source.from_path(self.root / path)) not in (None, "zip")
        except OSError:
            return True  # the audit says why it cannot be read

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self.files:
            index[_stem(path)].append(path)
        return index

    @cached_property
    def _by_folder_name(self) -> dict[str, list[str]]:
        folders = {str(parent) for path in self.files for parent in PurePosixPath(path).parents[:-1]}
        index = defaultdict(list)
        for folder in sorted(folders):
            index[identity(PurePosixPath(folder).name)].append(folder)
        return index

    @cached_property
    def _by_dicom_id(self) -> dict[str, dict[str, list[str]]]:
        index: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for path in self.files:
            if written := read(Source.from_path(self.root / path), max_frames=1).patient_id:
                index[identity(written)][written].append(path)
        return index

    def _by_cell(self, request: Request, *, shared_name: bool) -> Match:
        cell = _posix(request.image)
        # os.path, unlike pathlib, answers "no" for a name that is too long or not allowed.
        if self._allowed(cell) and os.path.isfile(self.root / cell):  # noqa: PTH113
            return Match((self._relative(self.root / cell),), "path")
        if self._allowed(cell) and os.path.isdir(self.root / cell):  # noqa: PTH112
            return self._folder(self._relative(self.root / cell), "folder")
        files = [path for path in self._by_stem.get(_stem(cell), []) if self._is_scan(path)]
        folders = self._by_folder_name.get(identity(PurePosixPath(cell).name), [])
        for found, by in ((files, "name"), (folders, "folder name")):
            best = self._closest(request, found, shared_name=shared_name)
            if len(best) > 1:
                return _ambiguous(request.image, best)
            if best:
                return Match((best[0],), by) if found is files else self._folder(best[0], by)
        if not self._allowed(cell):
            return Match(failure=f"{listing([request.image])} lies outside the folder of scans")
        return Match(failure=f"{listing([request.image])} was not found")

    def _closest(self, request: Request, found: list[str], *, shared_name: bool) -> list[str]:
        """Among namesakes, those whose folders agree best with the row."""
        cell = PurePosixPath(_posix(request.image))
        wanted, patient = _folders(str(cell)), identity(request.patient)
        # Where the row's own folder is there, a namesake elsewhere is another patient's image, or a mask.
        anchored = bool(wanted) and (wanted[-1] in self._by_folder_name or patient in wanted or shared_name)

        def agreement(path: str) -> tuple[int, bool, bool, bool]:
            folders = _folders(path)
            depth = len(os.path.commonprefix([wanted[::-1], folders[::-1]]))
            name = PurePosixPath(path)
            return depth, patient in folders, name.name == cell.name, fold(name.name) == fold(cell.name)

        scores = {path: agreement(path) for path in found}
        in_own_folder = patient in wanted or (not wanted and patient in self._by_folder_name)
        scores = {
            path: score
            for path, score in scores.items()
            if (
                score[0]
                or not anchored
                or (score[1] and not shared_name and wanted[-1] not in self._by_folder_name)
            )
            and (score[1] or not in_own_folder or identity(PurePosixPath(path).name) == patient)
        }
        top = max(scores.values(), default=None)
        return [path for path, score in scores.items() if score == top]

    def _folder(self, folder: str, by: str) -> Match:
        paths = tuple(filter(self._is_scan, self._list(folder)))
        return Match(paths, by) if paths else Match(failure=f"the folder '{folder}' holds no images")

    @cached_property
    def _by_prefix(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self.files:
            for prefix in dict.fromkeys(_prefixes(path)):
                index[prefix].append(path)
        return index

    def _by_patient(self, request: Request, patients: Counter[str]) -> Match:
        patient = identity(request.patient)
        match = self._patient_folder(request.patient, patients)
        if match is None:
            # `P1_2.png` is P1's second image, unless there is a patient `P1_2`.
            named = [
                path
                for path in self._by_prefix.get(patient, [])
                if next(filter(patients.__contains__, _prefixes(path))) == patient and self._is_scan(path)
            ]
            match = Match(tuple(named), "file name") if named else self._dicom_patient(request.patient)
        return _only_bag(match, request)

    def _patient_folder(self, patient: str, patients: Counter[str]) -> Match | None:
        # A numbered series folder inside another patient's folder is not a patient.
        folders = [
            folder
            for folder in self._by_folder_name.get(identity(patient), [])
            if not any(parent in patients for parent in _folders(folder))
        ]
        folders = [folder for folder in folders if PurePosixPath(folder).name == patient] or folders
        if len(folders) > 1:
            return _ambiguous(patient, folders)
        return self._folder(folders[0], "patient folder") if folders else None

    def _dicom_patient(self, patient: str) -> Match:
        spellings = self._by_dicom_id.get(identity(patient), {})
        if patient in spellings or len(spellings) == 1:
            return Match(tuple(spellings.get(patient) or next(iter(spellings.values()))), "DICOM patient id")
        if spellings:
            return _ambiguous(patient, [paths[0] for paths in spellings.values()])
        return Match(failure=f"no folder, file name or DICOM patient id matches patient {listing([patient])}")


def _only_bag(match: Match, request: Request) -> Match:
    """Of a patient's files, those whose folders or name mention the bag, such as `OD`."""
    if not request.bag or not match.paths:
        return match
    paths = tuple(path for path in match.paths if all(_mentions(path, part) for part in request.bag))
    failure = f"no file of patient {listing([request.patient])} has {listing(request.bag)} in its path"
    return Match(paths, match.by) if paths else Match(failure=failure)


def _mentions(path: str, word: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(fold(word))}(?![^\W_])", fold(path)) is not None


def _ambiguous(wanted: str, found: list[str]) -> Match:
    return Match(failure=f"{listing([wanted])} could be any of {listing(found, limit=3)}", ambiguous=True)


def _posix(cell: str) -> str:
    return cell.replace("\\", "/").rstrip("/") or cell


def _stem(path: str) -> str:
    """The name less an image extension. Other dots stay: DICOM files are often named by a dotted UID."""
    name = PurePosixPath(path)
    return identity(name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name)


def _folders(path: str) -> list[str]:
    return [identity(part) for part in PurePosixPath(path).parts[:-1] if part not in ("/", "..")]


def _prefixes(path: str) -> list[str]:
    """`p1_od_2`, `p1_od` and `p1` for `P1_OD_2.png`."""
    stem = _stem(path)
    return [stem, *(identity(stem[: cut.start()]) for cut in reversed(list(re.finditer("[ _(-]", stem))))]
