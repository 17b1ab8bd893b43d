"""The slow half of an audit: every bag is read as training reads it. It does not depend on labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from milcore.imaging import Preprocessing, Scan, Source, prepare, read_frame
from milcore.imaging.bags import Bag, BagWarning, listed_files, read_bag
from milcore.imaging.duplicates import SIDE, Fingerprint, duplicate_groups, fingerprint
from milcore.parallel import in_parallel

# Copies are sought among whole frames, which also spares the audit from finding each crop.
_THUMBNAILS = Preprocessing(size=SIDE, crop="none", greyscale=True)
# The audit has its own words for the other kinds, with a cure that suits a table.
_PASSED_ON = ("duplicate", "look-alike")


@dataclass(frozen=True)
class Inspection:
    scans: dict[str, Scan]
    """By path, without their pixels."""
    blank: frozenset[str]
    """Files with nothing but blank frames, which training leaves out."""
    angles: dict[str, tuple[float, ...]]
    """For files whose frames state their own angles."""
    copies: tuple[tuple[str, ...], ...]
    """Groups of files that hold the same picture."""
    eyes: dict[str, str]
    """`left` or `right`, for files that are known to be of an eye."""
    warnings: dict[str, tuple[BagWarning, ...]]
    """Those of a bag that are about one of its files, by that file. They go when it is left out."""


def inspect_files(
    root: Path, bags: Sequence[Sequence[str]], on_progress: Callable[[int, int], object] | None = None
) -> Inspection:
    """Read each bag's paths. `on_progress` is told how many files are done, and of how many."""
    total, done = sum(map(len, bags)), 0
    scans: dict[str, Scan] = {}
    blank: set[str] = set()
    angles: dict[str, tuple[float, ...]] = {}
    eyes: dict[str, str] = {}
    warnings: dict[str, tuple[BagWarning, ...]] = {}
    frames: list[tuple[str, int]] = []
    prints: list[Fingerprint] = []

    def read(paths: Sequence[str]) -> Bag:
        return read_bag(listed_files(root, ({"path": path} for path in paths)), _THUMBNAILS)

    for paths, bag in zip(bags, in_parallel(read, bags), strict=True):
        scans.update(zip(paths, bag.files, strict=True))
        blank.update(note.file for note in bag.notes if note.kind == "blank-file")
        for warning in (each for each in bag.warnings if each.kind in _PASSED_ON):
            path = warning.file or bag.instances[warning.instances[0]].source.name
            warnings[path] = (*warnings.get(path, ()), warning)
        for instance in bag.instances:
            path = instance.source.name
            if instance.eye:
                eyes[path] = instance.eye
            if not np.isnan(instance.own_angle):
                angles[path] = (*angles.get(path, ()), instance.own_angle)
            frames += [(path, index) for index in instance.indices]
            prints += map(fingerprint, instance.prepared)
        done += len(paths)
        if on_progress:
            on_progress(done, total)

    def load(position: int) -> np.ndarray:
        path, index = frames[position]
        return prepare(read_frame(Source.from_path(root / path, name=path), index), _THUMBNAILS)

    groups = (tuple(dict.fromkeys(frames[i][0] for i in group)) for group in duplicate_groups(prints, load))
    copies = tuple(dict.fromkeys(group for group in groups if len(group) > 1))
    return Inspection(scans, frozenset(blank), angles, copies, eyes, warnings)
