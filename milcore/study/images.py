"""A study's images, which it refers to but never holds. No picture is given out unless it could be the one
that was scored."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

import numpy as np

from milcore import access
from milcore.atomic import write_atomically
from milcore.cohort import simulate
from milcore.cohort.matching.mask_names import mask_name
from milcore.errors import MilcoreError, explained
from milcore.imaging import Frame, Region, Source, digest, prepare, read_frames
from milcore.imaging.bags import Instance
from milcore.imaging.fingerprints import fingerprint, same_pictures
from milcore.imaging.names import match_moved
from milcore.imaging.outlines import masks_in, outline_of, read_cell
from milcore.parallel import in_parallel
from milcore.study import layout
from milcore.study.folder import Study

Status = Literal["verified", "unverified", "mismatch", "unreadable", "missing"]
UNVERIFIED = (
    "Unverified: this study is too old to tell a converted copy of the scored image from another picture."
)


@dataclass(frozen=True)
class StoredInstance:
    """What a study remembers of a still or a clip."""

    path: str
    name: str
    is_clip: bool
    indices: tuple[int, ...]
    """The scored frames' places in the file. A still has one."""
    total_frames: int
    """Of a clip."""
    frame_rate: float | None
    digest: str
    fingerprints: tuple[str, ...]
    """One for each scored frame; none in a study of format 1."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        frames, rate = row.get("frames", ""), row.get("frame_rate", "")
        return cls(
            path=row["path"],
            name=row["name"],
            is_clip=bool(frames),
            indices=tuple(map(int, frames.split())) or (int(row["frame"]),),
            total_frames=int(row.get("total_frames") or 1),
            frame_rate=float(rate) if rate else None,
            digest=row["digest"],
            fingerprints=tuple(row.get("fingerprint", "").split()),
        )


def instance_row(instance: Instance) -> dict[str, object]:
    """Give the row of `images.csv`. Empty columns are left out, so that stills have none for clips."""
    row: dict[str, object] = {
        "frame": shown_frame(instance.indices),
        "angle": instance.angle,
        "digest": instance.digest,
        "cropped": int(instance.cropped),
        "fingerprint": " ".join(instance.fingerprints),
    }
    if instance.is_clip:
        rate = instance.scan.frame_rate
        row["frames"] = " ".join(map(str, instance.indices))
        row["total_frames"] = str(instance.scan.total_frames)
        row["frame_rate"] = np.format_float_positional(rate, 3, trim="-") if rate else ""
    return row | {name: value for name, value in (("view", instance.view), ("side", instance.side)) if value}


def shown_frame(indices: tuple[int, ...]) -> int:
    """Pick the frame that stands for a clip: its middle, as a sweep starts and ends beside its subject."""
    return indices[len(indices) // 2]


class NotScoredError(MilcoreError):
    """A file of the right name holds another picture."""


class ImageLibrary:
    """The pixels behind `study.images`: generated for a simulated study, else read from its folder."""

    def __init__(self, study: Study, folder: Path | None = None) -> None:
        self.study = study
        self.folder = folder or _known_folder(study)
        self._checked: dict[int, tuple[object, Status]] = {}

    def instance(self, row: int) -> StoredInstance:
        return StoredInstance.from_row(self.study.images.iloc[row])

    def scored_frames(self, row: int) -> list[Frame] | None:
        """Read the frames of a row of `study.images`: one for a still. None if its file is not here.

        Raises `NotScoredError` if the file holds another picture, and `MilcoreError` if it is unreadable.
        """
        instance = self.instance(row)
        if simulation := self.study.manifest.simulation:
            return [Frame(simulate.render(simulation, PurePosixPath(instance.path).stem))]
        if (path := self.locate(instance.path)) is None:
            return None
        stamp = _stamp(path)
        frames = read_frames(Source.from_path(path), instance.indices)
        self._checked[row] = stamp, self._compare(instance, frames)
        if self._checked[row][1] == "mismatch":
            raise NotScoredError(
                f"The file found for {instance.name} is not the image that was scored, so it is withheld. "
                "Put the original back, or choose the folder that holds it."
            )
        return frames

    def frame(self, row: int) -> Frame | None:
        """Read the one of `scored_frames` that stands for them all."""
        frames = self.scored_frames(row)
        return frames[shown_frame(tuple(range(len(frames))))] if frames else None

    def outlines(self, row: int) -> list[Region | None]:
        """Give the user's or publisher's outline of each scored frame of a row. The image is not read.

        None stands for a frame that is not outlined, or whose mask is not here or is unreadable.
        """
        instance, cell = self.instance(row), self.cell(row)
        if (simulation := self.study.manifest.simulation) and cell == simulate.mask_path(instance.path):
            return [Region.of_mask(simulate.true_outline(simulation, PurePosixPath(instance.path).stem))]
        return [self._outline(cell, index) for index in instance.indices]

    def cell(self, row: int) -> str:
        """Give a row's `region` cell. A simulated image that was trained without one has its true outline."""
        images = self.study.images
        if "region" in images:
            return images["region"].iloc[row]
        return simulate.mask_path(images["path"].iloc[row]) if self.study.manifest.simulation else ""

    def _outline(self, cell: str, frame: int) -> Region | None:
        with suppress(MilcoreError):
            if (outline := outline_of(read_cell(cell), frame)) is not None:
                masks = [path for mask in outline.masks if (path := self.locate(mask))]
                if len(masks) == len(outline.masks):
                    return outline.region(map(Source.from_path, masks), frame)
        return None

    def status(self, row: int) -> Status:
        """Check a row's file, decoding it unless it has been checked since it last changed."""
        if self.study.manifest.simulation:
            return "verified"
        if (path := self.locate(self.study.images["path"].iloc[row])) is None:
            return "missing"
        if row not in self._checked or self._checked[row][0] != _stamp(path):
            try:
                self.scored_frames(row)
            except MilcoreError as error:
                return "mismatch" if isinstance(error, NotScoredError) else "unreadable"
        return self._checked[row][1]

    def survey(self) -> Counter[Status]:
        """Count the study's files of each status, going by the first instance of each."""
        firsts = self.study.images.reset_index(drop=True).drop_duplicates("path").index
        return Counter(in_parallel(self.status, firsts))

    def source(self, row: int) -> Source | None:
        """Give a clip's file, to play it. Raises as `scored_frames` does."""
        if self.status(row) in ("mismatch", "unreadable"):
            self.scored_frames(row)
        path = self.locate(self.instance(row).path)
        return Source.from_path(path) if path else None

    def locate(self, path: str) -> Path | None:
        """Find an image or a mask by its name alone."""
        if self.folder is None:
            return None
        return self.folder / path if self._may_read(self.folder / path) else self._moved.get(path)

    @cached_property
    def _moved(self) -> dict[str, Path]:
        assert self.folder is not None
        present = {path.as_posix() for path in self.folder.rglob("*") if self._may_read(path)}
        images = self.study.images["path"].unique()
        # A mask often has its image's stem, and neither may be taken for the other.
        moved = match_moved(images, sorted(present))
        scans = (path for path in present if not mask_name(path.removeprefix(self.folder.as_posix())))
        moved = match_moved(images, sorted(scans)) | moved
        present -= {*moved.values(), *((self.folder / path).as_posix() for path in images)}
        moved |= match_moved(self.masks, sorted(present))
        return {path: Path(found) for path, found in moved.items()}

    @cached_property
    def masks(self) -> frozenset[str]:
        """The paths of the study's masks."""
        return frozenset(mask for cell in set(self.study.images.get("region", ())) for mask in masks_in(cell))

    def _may_read(self, path: Path) -> bool:
        """On a shared app the study may be anyone's, and its paths must not lead out of the chosen folder."""
        assert self.folder is not None
        is_allowed = access.allowed_roots() is None or path.resolve().is_relative_to(self.folder.resolve())
        return is_allowed and path.is_file()

    @cached_property
    def _digests(self) -> frozenset[str]:
        return frozenset(self.study.images["digest"])

    def _compare(self, instance: StoredInstance, frames: list[Frame]) -> Status:
        if instance.fingerprints:
            found = [fingerprint(frame.pixels) for frame in frames]
            return "verified" if same_pictures(instance.fingerprints, found) else "mismatch"
        # Format 1 kept only an exact hash. That knows a lossless copy, and another of the study's images.
        seen = digest(prepare(frames[0], self.study.manifest.recipe.preprocessing))
        if seen == instance.digest:
            return "verified"
        return "mismatch" if seen in self._digests else "unverified"


def use_folder(study: Study, folder: Path) -> Counter[Status]:
    """Remember where a study's image files lie now, unless none of them is there."""
    if not folder.is_dir():
        raise MilcoreError(f"{folder} is not a folder. Choose the folder that holds the scans.")
    library = ImageLibrary(study, folder.resolve())
    found, example = library.survey(), PurePosixPath(study.images["path"].iloc[0]).stem
    if found["verified"] or found["unverified"]:
        write_atomically(_link(study), str(library.folder).encode())
        return found
    if found["missing"] < found.total():
        raise MilcoreError(
            f"{folder} has files of the right names, but each is unreadable or not the image that was "
            "scored. Choose the folder of this study's own scans."
        )
    raise MilcoreError(
        f"None of the study's {found.total():,} image files is in {folder}. Choose the folder that holds "
        f"files named like {example}, in any format and any subfolder."
    )


def chosen_folder(study: Study) -> Path | None:
    """Give the folder that a user pointed the study at, if any."""
    return Path(_link(study).read_text(encoding="utf-8").strip()) if _link(study).is_file() else None


def forget_folder(study: Study) -> None:
    """Go back to the folder that the study was trained from, if that is on this machine."""
    with explained(f"Could not remove {_link(study)}"):
        _link(study).unlink(missing_ok=True)


def _stamp(path: Path) -> object:
    """Give a value that changes when the file is replaced, even by one of the same age and size."""
    try:
        state = path.stat()
    except OSError:
        return None
    return path, state.st_ino, state.st_mtime_ns, state.st_ctime_ns, state.st_size


def _known_folder(study: Study) -> Path | None:
    """Follow the later note: a study trained again has no use for a folder chosen before that."""
    notes = [note for note in (_link(study), study.folder / layout.IMAGE_FOLDER) if note.is_file()]
    for note in sorted(notes, key=lambda note: -note.stat().st_mtime_ns):
        if (folder := study.folder / note.read_text(encoding="utf-8").strip()).is_dir():
            return folder.resolve()
    return None


def link_key(study: Study) -> str:
    """Name a study's cohort, since all studies of one cohort share a chosen folder."""
    return study.manifest.data_sha256[:16]


def _link(study: Study) -> Path:
    return layout.filed_under("links/images", link_key(study), ".txt")
