"""What a row asks of the folder of scans, and the answer."""

from dataclasses import dataclass
from functools import cached_property

from milcore.cohort.matching.folder import ImageFolder, folder_names, stem
from milcore.tables.cells import identity
from milcore.words import listing


@dataclass(frozen=True)
class Request:
    """What one row says about its files."""

    image: str
    patient: str
    bag: tuple[str, ...] = ()
    """Words, such as `OD`, that pick this bag's files from among the patient's."""
    side: str = ""
    """Of the patient's files, those known to be of the other side are not this row's."""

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


def contents(folder: ImageFolder, path: str, by: str) -> Match:
    paths = tuple(filter(folder.is_scan, folder.files_under(path)))
    return Match(paths, by) if paths else Match(failure=f"the folder '{path}' holds no images")


def ambiguous(wanted: str, found: list[str]) -> Match:
    failure = f"{listing([wanted], width=200)} could be any of {listing(found, limit=3, width=200)}"
    return Match(failure=failure, ambiguous=True)
