"""The folder of scans, its files looked up by name, folder or DICOM patient id, and what a row asks of it."""

# Unlike pathlib, os.path answers "no" for a name that is too long or may not be read, and it is much quicker.
# ruff: noqa: PTH112, PTH113, PTH118, PTH208

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import TypeVar

from milcore.cohort.matching.mask_names import is_image_folder, is_mask_folder, mask_name, stem
from milcore.errors import MilcoreError
from milcore.imaging import Source
from milcore.imaging.files import read, read_from_header
from milcore.imaging.formats import IMAGE_SUFFIXES, UnreadFormat, identify, unread_format
from milcore.imaging.names import is_clutter
from milcore.tables.cells import identity
from milcore.words import listing, natural_key

MAX_LISTED_FILES = 1_000_000
_MASKS_OPENED = 5
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class ByName:
    """Files or folders, by the name that they may share with others."""

    by_name: dict[str, list[str]]

    def named(self, name: str, *, under: str | None = None) -> list[str]:
        return self.by_name.get(name, []) if under is None else self._by_folder.get((under, name), [])

    @cached_property
    def _by_folder(self) -> dict[tuple[str, str], list[str]]:
        entries = ((name, path) for name, paths in self.by_name.items() for path in paths)
        return grouped(((folder, name), path) for name, path in entries for folder in set(folder_names(path)))


class ImageFolder:
    """Paths are posix text, relative to `root`. Each index is built only when a row first needs it.

    A `confined` folder goes with an uploaded table: nothing outside it is matched, opened or looked for.
    """

    def __init__(self, root: Path, *, confined: bool = False) -> None:
        if not root.is_dir():
            raise MilcoreError(f"{root} is not a folder. Give the folder that holds the images.")
        self.root = root.resolve()
        self.confined = confined
        self._prefix = os.path.join(self.root, "")
        self._sides: dict[str, str] = {}
        self._opened: dict[tuple[str, str], dict[str, bool]] = {}

    def relative(self, path: str | Path) -> str:
        """The plainest spelling of a path. One outside the folder stays absolute."""
        full = os.path.normpath(self._full(path))
        plain = (full[len(self._prefix) :] or ".") if self._contains(full) else full
        return plain.replace(os.sep, "/")

    def allows(self, path: str) -> bool:
        if not self.confined:
            return True
        full = self._full(path)
        return self._contains(os.path.normpath(full)) and self._contains(os.path.realpath(full))

    def has_file(self, path: str) -> bool:
        return self.allows(path) and os.path.isfile(self._full(path))

    def has_folder(self, path: str) -> bool:
        return self.allows(path) and os.path.isdir(self._full(path))

    def _full(self, path: str | Path) -> str:
        return os.path.join(self._prefix, path)

    def _contains(self, full: str) -> bool:
        return os.path.normcase(full + os.sep).startswith(os.path.normcase(self._prefix))

    def is_scan(self, path: str) -> bool:
        """Whether the file's name or first bytes promise an image that is no mask."""
        if posixpath.splitext(path)[1].lower() in IMAGE_SUFFIXES:
            return not self.is_mask(path)
        if posixpath.basename(path).upper() == "DICOMDIR" or not self.has_file(path):
            return False
        try:
            return identify(Source.from_path(self.root / path)) not in (None, "zip")
        except OSError:
            return True  # the audit says why it cannot be read

    def is_mask(self, path: str) -> bool:
        """Whether a file is named like a mask, and shows no tissue.

        If the first few that are named in one way agree, the rest are not opened.
        """
        if (name := mask_name(path)) is None or not self.allows(path):
            return False
        opened = self._opened.setdefault((name.word, name.folder), {})
        if path not in opened:
            if len(opened) >= _MASKS_OPENED and len(verdicts := set(opened.values())) == 1:
                return verdicts.pop()
            scan = read(Source.from_path(self.root / path), max_frames=1)
            if not scan.frames:
                return "mask" in name.word + name.folder
            opened[path] = scan.is_mask or scan.frames[0].is_blank
        return opened[path]

    def masks_near(self, images: Iterable[str]) -> list[str]:
        """List the masks beside the images, and in folders such as `masks` beside or above them."""
        parents = {self.root / posixpath.dirname(image) for image in images}
        above = {up for parent in parents for up in parent.parents if up.is_relative_to(self.root)}
        found: set[str] = set()
        above |= {parent.parent for parent in parents if is_image_folder(parent.name)}
        for folder in parents | above:
            with suppress(OSError):
                for name in os.listdir(folder) if self.allows(str(folder)) else ():
                    path = self.relative(folder / name)
                    if is_mask_folder(name) and self.has_folder(path) and folder / name != self.root:
                        found.update(self.files_under(path))
                    elif folder in parents and not is_clutter(name):
                        found.add(path)
        return list(filter(self.is_mask, sorted(filter(mask_name, found), key=natural_key)))

    def unread_format(self, path: str) -> UnreadFormat | None:
        """Of a file that no row names. A name that promises a readable image is taken at its word."""
        if posixpath.splitext(path)[1].lower() in IMAGE_SUFFIXES:
            return None
        try:
            return unread_format(Source.from_path(self.root / path))
        except OSError:
            return None

    def side(self, path: str) -> str:
        """What a DICOM file's header says: `left`, `right` or nothing."""
        if path not in self._sides:
            self._sides[path] = read_from_header(Source.from_path(self.root / path), "side") or ""
        return self._sides[path]

    def files_under(self, folder: str) -> list[str]:
        found: list[str] = []
        for parent, folders, names in os.walk(self._full(folder)):
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += (self.relative(os.path.join(parent, name)) for name in names)
            if len(found) > MAX_LISTED_FILES:
                raise MilcoreError(
                    f"{self.root / folder} holds over {MAX_LISTED_FILES:,} files, too many to search. "
                    "Choose the folder that holds only this study's images."
                )
        return sorted((path for path in found if not is_clutter(path) and self.allows(path)), key=natural_key)

    def contents(self, folder: str, by: str) -> "Match":
        paths = tuple(filter(self.is_scan, self.files_under(folder)))
        return Match(paths, by) if paths else Match(failure=f"the folder '{folder}' holds no images")

    @cached_property
    def files(self) -> list[str]:
        return self.files_under("")

    @cached_property
    def scans(self) -> ByName:
        """By stem."""
        return ByName(grouped((stem(path), path) for path in self.files if self.is_scan(path)))

    @cached_property
    def folders(self) -> ByName:
        files = filterfalse(self.is_mask, self.files)
        parents = {path[: cut.start()] for path in files for cut in re.finditer("/", path)}
        return ByName(grouped((identity(posixpath.basename(path)), path) for path in sorted(parents)))

    @cached_property
    def by_prefix(self) -> dict[str, list[str]]:
        return grouped((prefix, path) for path in self.files for prefix in prefixes(path))

    @cached_property
    def by_dicom_id(self) -> dict[str, dict[str, list[str]]]:
        sources = (Source.from_path(self.root / path, name=path) for path in self.files)
        return by_patient((read_from_header(source, "patient_id"), source.name) for source in sources)


def grouped(pairs: Iterable[tuple[_Key, str]]) -> dict[_Key, list[str]]:
    index: dict[_Key, list[str]] = {}
    for key, path in pairs:
        index.setdefault(key, []).append(path)
    return index


def by_patient(pairs: Iterable[tuple[str | None, str]]) -> dict[str, dict[str, list[str]]]:
    """Group paths by their patient, and then by the way in which the id is written."""
    index: dict[str, dict[str, list[str]]] = {}
    for written, path in pairs:
        if written:
            index.setdefault(identity(written), {}).setdefault(written, []).append(path)
    return index


def prefixes(path: str) -> list[str]:
    """`p1_od_2`, `p1_od` and `p1` for `P1_OD_2.png`."""
    whole = stem(path)
    cuts = [cut.start() for cut in re.finditer("[ _(-]", whole)]
    return list(dict.fromkeys([whole, *(identity(whole[:cut]) for cut in reversed(cuts))]))


def folder_names(path: str) -> list[str]:
    """The folders that hold a file, innermost first."""
    return [identity(part) for part in path.split("/")[-2::-1] if part not in ("", ".", "..")]


@dataclass(frozen=True)
class Request:
    """What one row says about its files."""

    image: str
    patient: str
    bag: tuple[str, ...] = ()
    """Words, such as `OD`, that pick this bag's files from among the patient's."""
    side: str = ""
    """Of the patient's files, those known to be of the other side are not this row's."""
    fields: tuple[tuple[str, str], ...] = ()
    """Fields of the pattern, such as the visit, each with what this row's files must have there."""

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
    other_side: tuple[str, ...] = ()
    """The patient's files that were passed over for their side."""

    @classmethod
    def unclear(cls, wanted: str, found: list[str]) -> "Match":
        failure = f"{listing([wanted], width=200)} could be any of {listing(found, limit=3, width=200)}"
        return cls(failure=failure, ambiguous=True)
