"""The slow half of an audit: every file is opened once. It does not depend on labels or patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from milcore.cohort.duplicates import Fingerprint, duplicate_groups, fingerprint
from milcore.imaging import Scan, Source, read_frame, read_listed


@dataclass(frozen=True)
class Inspection:
    scans: dict[str, Scan]
    """By path, without their pixels."""
    blank: frozenset[str]
    angles: dict[str, tuple[float, ...]]
    """For files whose frames state their own angles."""
    copies: tuple[tuple[str, ...], ...]
    """Groups of files that hold the same picture."""


def inspect_files(
    root: Path, bags: Sequence[Sequence[str]], on_progress: Callable[[int, int], object] | None = None
) -> Inspection:
    """Read each bag's paths. `on_progress` is told how many files are done, and of how many."""
    total = sum(map(len, bags))
    scans, blank, angles = {}, set(), {}
    frames: list[tuple[str, int]] = []
    prints: list[Fingerprint] = []
    files = (file for paths in bags for file in zip(paths, read_listed(root, paths), strict=True))
    for done, (path, scan) in enumerate(files, start=1):
        scans[path] = replace(scan, frames=())
        found = [fingerprint(frame.pixels) for frame in scan.frames]
        is_blank = bool(found) and not any(print_.layout.any() for print_ in found)
        if is_blank:
            blank.add(path)
        if stated := tuple(frame.angle for frame in scan.frames if frame.angle is not None):
            angles[path] = stated
        for frame, print_ in zip(scan.frames, found, strict=True):
            # Two clips that both open on a black frame are not copies.
            if print_.layout.any() or is_blank:
                frames.append((path, frame.index))
                prints.append(print_)
        if on_progress:
            on_progress(done, total)

    def load(position: int) -> np.ndarray:
        path, index = frames[position]
        return read_frame(Source.from_path(root / path, name=path), index).pixels

    groups = (tuple(dict.fromkeys(frames[i][0] for i in group)) for group in duplicate_groups(prints, load))
    copies = tuple(dict.fromkeys(group for group in groups if len(group) > 1))
    return Inspection(scans, frozenset(blank), angles, copies)
