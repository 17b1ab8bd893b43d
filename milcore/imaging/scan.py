"""What reading a file gives: a scan, and the frames taken from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np

Outcome = Literal["image", "skip", "error"]


class Box(NamedTuple):
    """A rectangle in pixels. Right and bottom are exclusive, as in a slice."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> Self:
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def area(self) -> int:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        return pixels[self.top : self.bottom, self.left : self.right]


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture, whole and as a viewer shows it."""

    pixels: np.ndarray = field(repr=False)  # uint8, (rows, columns) or (rows, columns, 3)
    index: int = 0  # its place in the file, from 0
    region: Box | None = None  # the tissue region, where the file declares a believable one
    spacing_mm: tuple[float, float] | None = None  # (between rows, between columns), only if trustworthy
    angle: float | None = None  # the meridian of a radial scan, in degrees from 0 up to 180

    @property
    def whole(self) -> Box:
        return Box(0, 0, self.pixels.shape[1], self.pixels.shape[0])


@dataclass(frozen=True)
class Scan:
    """One file. A `skip` is sound but holds no scan (a report, an index); an `error` should be looked into.

    Of a DICOM header only the fields below are kept, so no name or date of birth can travel further.
    """

    name: str
    outcome: Outcome
    reason: str = ""
    frames: tuple[Frame, ...] = ()
    total_frames: int = 0
    modality: str | None = None
    patient_id: str | None = field(default=None, repr=False)

    @classmethod
    def skipped(cls, name: str, reason: str) -> Self:
        return cls(name, "skip", reason)

    @classmethod
    def failed(cls, name: str, reason: str) -> Self:
        return cls(name, "error", reason)


def mixed_patient_warning(scans: Iterable[Scan]) -> str | None:
    """A warning if the images carry several DICOM patient ids. It names files, never the ids."""
    first_files: dict[str, str] = {}
    for scan in scans:
        if scan.outcome == "image" and scan.patient_id:
            first_files.setdefault(scan.patient_id, scan.name)
    if len(first_files) < 2:
        return None
    one, other, *_ = first_files.values()
    return (
        f"These files belong to {len(first_files)} different patients, going by their DICOM patient ids "
        f"(compare {one} with {other}). A risk is for one patient: remove the others' files."
    )
