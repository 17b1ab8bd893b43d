"""The folder of scans, and its files looked up by name, by folder or by DICOM patient id."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from milcore.cohort.cells import identity
from milcore.errors import MilcoreError
from milcore.imaging import Source, natural_key, patient_id
from milcore.imaging.containers import is_clutter
from milcore.imaging.formats import identify
from milcore.imaging.reading import IMAGE_SUFFIXES

MAX_LISTED_FILES = 1_000_000


class ImageFolder:
    """Paths are posix text, relative to `root`. Each index is built only when a row first needs it.

    A `confined` folder goes with an uploaded table: nothing outside it is matched, opened or looked for.
    """

    def __init__(self, root: Path, *, confined: bool = False) -> None:
        if not root.is_dir():
            raise MilcoreError(f"{root} is not a folder. Give the folder that holds the images.")
        self.root = root.resolve()
        self.confined = confined

    def relative(self, path: str | Path) -> str:
        """The plainest spelling of a path. One outside the folder stays absolute."""
        full = Path(os.path.normpath(self.root / path))
        return (full.relative_to(self.root) if full.is_relative_to(self.root) else full).as_posix()

    def allows(self, path: str) -> bool:
        if not self.confined:
            return True
        inside = not Path(self.relative(path)).is_absolute()
        return inside and Path(os.path.realpath(self.root / path)).is_relative_to(self.root)

    # os.path, unlike pathlib, answers "no" for a name that is too long or may not be read.
    def has_file(self, path: str) -> bool:
        return self.allows(path) and os.path.isfile(self.root / path)  # noqa: PTH113

    def has_folder(self, path: str) -> bool:
        return self.allows(path) and os.path.isdir(self.root / path)  # noqa: PTH112

    def is_scan(self, path: str) -> bool:
        """Whether the file's name or first bytes promise an image. Only the audit decodes it."""
        name = PurePosixPath(path)
        if name.suffix.lower() in IMAGE_SUFFIXES:
            return True
        if name.name.upper() == "DICOMDIR" or not self.has_file(path):
            return False
        try:
            return identify(Source.from_path(self.root / path)) not in (None, "zip")
        except OSError:
            return True  # the audit says why it cannot be read

    def files_under(self, folder: str) -> list[str]:
        found: list[str] = []
        for parent, folders, names in os.walk(self.root / folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += (self.relative(Path(parent, name)) for name in names)
            if len(found) > MAX_LISTED_FILES:
                raise MilcoreError(
                    f"{self.root / folder} holds over {MAX_LISTED_FILES:,} files, too many to search. "
                    "Choose the folder that holds only this study's images."
                )
        return sorted((path for path in found if not is_clutter(path) and self.allows(path)), key=natural_key)

    @cached_property
    def files(self) -> list[str]:
        return self.files_under("")

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        return _index((stem(path), path) for path in self.files if self.is_scan(path))

    @cached_property
    def by_folder_and_stem(self) -> dict[str, list[str]]:
        """Keyed `folder/stem`, for each folder above a file."""
        return _index(
            (f"{folder}/{name}", path)
            for name, paths in self.by_stem.items()
            for path in paths
            for folder in dict.fromkeys(folder_names(path))
        )

    @cached_property
    def by_prefix(self) -> dict[str, list[str]]:
        return _index((prefix, path) for path in self.files for prefix in prefixes(path))

    @cached_property
    def by_folder_name(self) -> dict[str, list[str]]:
        folders = {parent for path in self.files for parent in PurePosixPath(path).parents[:-1]}
        return _index((identity(folder.name), str(folder)) for folder in sorted(folders))

    @cached_property
    def by_dicom_id(self) -> dict[str, dict[str, list[str]]]:
        """Files by patient id, and then by the way in which the id is written."""
        ids = ((patient_id(Source.from_path(self.root / path)), path) for path in self.files)
        index: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for written, paths in _index((written, path) for written, path in ids if written).items():
            index[identity(written)][written] = paths
        return dict(index)


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for key, path in pairs:
        index[key].append(path)
    return dict(index)


def stem(path: str) -> str:
    """The name less an image extension. Other dots stay: DICOM files are often named by a dotted UID."""
    name = PurePosixPath(path)
    return identity(name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name)


def prefixes(path: str) -> list[str]:
    """`p1_od_2`, `p1_od` and `p1` for `P1_OD_2.png`."""
    whole = stem(path)
    cuts = [cut.start() for cut in re.finditer("[ _(-]", whole)]
    return list(dict.fromkeys([whole, *(identity(whole[:cut]) for cut in reversed(cuts))]))


def folder_names(path: str) -> list[str]:
    """The folders that hold a file, innermost first."""
    return [identity(part) for part in PurePosixPath(path).parts[-2::-1] if part not in ("/", "..")]
