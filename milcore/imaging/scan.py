"""What every reader takes and gives: a source, a sampling of its frames, and the scan."""

import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, Self

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.blank import is_blank
from milcore.imaging.names import Side

Outcome = Literal["image", "skip", "error"]

MAX_ASPECT = 50
MAX_RATE = 1000  # frames a second; FFmpeg gives a file's clock rate where it finds no frame rate

DEFAULT_MAX_FRAMES = 8

Decode = Callable[[list[int]], Iterable["Frame"]]  # the frames at some indices, which ascend


@dataclass(frozen=True)
class Source:
    """A named file, on disk or in memory. Uploads are read without ever being written to disk."""

    name: str
    path: Path | None = None
    data: bytes = field(default=b"", repr=False)

    @classmethod
    def from_path(cls, path: Path | str, *, name: str | None = None) -> Self:
        path = Path(path)
        return cls(name or path.name or path.resolve().name, path=path)

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Self:
        return cls(name, data=bytes(data))

    @property
    def is_special(self) -> bool:
        """Whether it is a folder, a device or a named pipe. Opening a pipe would wait for ever."""
        return self.path is not None and not self.path.is_file() and self.path.exists()

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.path else io.BytesIO(self.data)

    def size(self) -> int:
        return self.path.stat().st_size if self.path else len(self.data)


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
    # The audit asks whether these give the outcome away.
    width: int = 0
    height: int = 0
    has_colour: bool = False
    scanner: str | None = None  # its model's name
    date: str | None = field(default=None, repr=False)  # as 20260306; never stored or shown

    @classmethod
    def skipped(cls, name: str, reason: str) -> Self:
        return cls(name, "skip", reason)

    @classmethod
    def failed(cls, name: str, reason: str) -> Self:
        return cls(name, "error", reason)


def plausible_aspect(height: float, width: float) -> float:
    """Compute a pixel's height over its width: 1 if it is square to within rounding, or absurd."""
    ratio = float(height) / float(width) if float(width) > 0 else 1.0
    return ratio if 1 / MAX_ASPECT <= ratio <= MAX_ASPECT and abs(ratio - 1) > 0.01 else 1.0


def plausible_date(text: str | None) -> str | None:
    """Read the day that opens a DICOM or EXIF time. Anonymisers leave the likes of 19000101."""
    day = re.sub(r"\D", "", text or "")[:8]
    return day if re.fullmatch(r"(19[89]|20\d)\d{5}", day) else None


def plausible_rate(rate: float) -> float | None:
    return rate if 0 < rate < MAX_RATE else None


def mixed_patient_warning(scans: Iterable[Scan]) -> str | None:
    """Warn if the images carry several DICOM patient ids. It names files, never the ids."""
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


@dataclass(frozen=True)
class FrameSampling:
    """Up to `max_frames` evenly spaced frames, the first and last among them; or `only` the given frames.

    Without `skip_blank`, the frames are those that studies trained without it were shown, and must stay so.
    """

    max_frames: int = DEFAULT_MAX_FRAMES
    only: tuple[int, ...] | None = None
    skip_blank: bool = False

    def indices(self, total: int, *, stated: int = 0, radial: bool = False) -> list[int]:
        """Choose among `total` frames. All of a radial scan's stay: each is a view of its own."""
        limits.check_frame_count(total)
        if self.only is not None:
            for index in self.only:
                check_index(index, total)
            return sorted(set(self.only))
        if 0 < stated < total and not self.skip_blank:
            total = stated  # those studies saw no frame past the count in the header
        count = total if radial else min(total, self.max_frames)
        if count == total:
            return list(range(total))
        return np.linspace(0, total - 1, count).round().astype(int).tolist()

    def take(self, name: str, indices: list[int], total: int, decode: Decode) -> Scan:
        """Decode the frames at `indices`, or the nearest that are not blank, into a scan."""
        frames = list(decode(indices))
        blank = {frame.index: frame.is_blank for frame in frames}
        if self.skip_blank and any(blank.values()):
            substitutes = _substitutes(blank, total, decode)
            frames = [frame for frame in frames if not blank[frame.index]]
            frames += decode(substitutes) if substitutes else []
        frames.sort(key=lambda frame: frame.index)
        return Scan(name, "image", frames=tuple(frames), total_frames=total, blank_frames=sum(blank.values()))


def check_index(index: int, total: int) -> None:
    if not 0 <= index < total:
        raise MilcoreError(
            f"There is no frame {index + 1}: the file has {total:,}. Check that it has not been replaced."
        )


def _substitutes(blank: dict[int, bool], total: int, decode: Decode) -> list[int]:
    """Find for each blank frame the nearest that is neither blank nor taken. Those seen join `blank`."""
    sampled, chosen = set(blank), set[int]()
    waiting, reach = [index for index in blank if blank[index]], 2
    while waiting:
        near = {index: range(max(index - reach, 0), min(index + reach + 1, total)) for index in waiting}
        if unseen := sorted(set().union(*near.values()) - blank.keys()):
            blank.update((frame.index, frame.is_blank) for frame in decode(unseen))
        for index, others in near.items():
            if free := [i for i in others if not (blank[i] or i in sampled or i in chosen)]:
                chosen.add(min(free, key=lambda other: abs(other - index)))
                waiting.remove(index)
        if reach >= total:
            break
        reach *= 8  # a video is played through in each round, so there should be few
    return sorted(chosen)
