"""What reading a file gives: a scan, and the frames taken from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from milcore.imaging.blank import is_blank
from milcore.imaging.sides import Side

Outcome = Literal["image", "skip", "error"]

MAX_ASPECT = 50
MAX_RATE = 1000  # frames a second; FFmpeg gives a file's clock rate where it finds no frame rate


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
    aspect: float = 1.0  # a pixel's height over its width. For drawing only: the model sees a square

    @cached_property
    def is_blank(self) -> bool:
        """Whether the tissue region is one flat colour, whatever is written round it."""
        return is_blank((self.region or self.whole).cut(self.pixels))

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
    side: Side | None = None  # of the body, by the DICOM laterality
    is_clip: bool = False  # its frames follow in time, unlike meridians, slices or pages
    frame_rate: float | None = None  # a clip's frames a second, if it says
    blank_frames: int = 0  # among those that were decoded
    is_mask: bool = False  # every frame taken is painted shapes, with no tissue
    unread_format: str | None = None  # the name of a scan's format that milcore cannot read

    @classmethod
    def skipped(cls, name: str, reason: str) -> Self:
        return cls(name, "skip", reason)

    @classmethod
    def failed(cls, name: str, reason: str) -> Self:
        return cls(name, "error", reason)


def plausible_aspect(height: float, width: float) -> float:
    """A pixel's height over its width: 1 if it is square to within rounding, or the claim is absurd."""
    ratio = float(height) / float(width) if float(width) > 0 else 1.0
    return ratio if 1 / MAX_ASPECT <= ratio <= MAX_ASPECT and abs(ratio - 1) > 0.01 else 1.0


def plausible_rate(rate: float) -> float | None:
    return rate if 0 < rate < MAX_RATE else None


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
