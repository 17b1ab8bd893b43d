"""The slow half of an audit: what the bags hold, noted as they are read. It does not depend on labels."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from milcore.cohort.importing import Import
from milcore.imaging import Scan
from milcore.imaging.bags import Bag, BagWarning, listed_files, read_bag
from milcore.imaging.bags.from_files import THUMBNAILS
from milcore.imaging.duplicates import duplicate_groups, signature
from milcore.imaging.fingerprints import SIDE
from milcore.parallel import in_parallel

# The audit has its own words for the other kinds, with a remedy that suits a table.
_PASSED_ON = ("duplicate", "look-alike", "unscored-outline")
_THUMBNAIL_MEMORY = 2**24  # bytes, or 1,000 frames; past that they wait in a file that has no name


@dataclass(eq=False)
class Inspection:
    scans: dict[str, Scan] = field(default_factory=dict)
    """By path, without their pixels."""
    blank: set[str] = field(default_factory=set)
    """Files with nothing but blank frames, which training leaves out."""
    angles: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """For files whose frames state their own angles."""
    copies: tuple[tuple[str, ...], ...] = ()
    """Groups of files that hold the same picture, or its mirror image."""
    eyes: dict[str, str] = field(default_factory=dict)
    """`left` or `right`, for files that are known to be of an eye."""
    pictures: dict[str, dict[int, str]] = field(default_factory=dict)
    """Each file's `Instance.pictures`."""
    faulty_outlines: dict[str, str] = field(default_factory=dict)
    """What is wrong with a file's outline."""
    warnings: dict[str, tuple[BagWarning, ...]] = field(default_factory=dict)
    """Those of a bag that are about one of its files, by that file. They go when it is left out."""
    instances: Counter[str] = field(default_factory=Counter)
    """How many each file gives."""

    @property
    def unusable(self) -> set[str]:
        return {path for path, scan in self.scans.items() if scan.outcome != "image"}

    def watching(self, bags: Iterable[Bag]) -> Iterator[Bag]:
        """Pass the bags on, so that training needs no reading of its own. After the last, find the copies."""
        paths: list[str] = []
        signatures: list[np.ndarray] = []
        with SpooledTemporaryFile(_THUMBNAIL_MEMORY) as thumbnails:
            for bag in bags:
                self._note(bag)
                for instance in bag.instances:
                    for small in () if instance.blank or instance.scan.is_mask else instance.thumbnails:
                        paths.append(instance.source.name)
                        signatures.append(signature(small))
                        thumbnails.write(small.tobytes())
                yield bag

            def load(position: int) -> np.ndarray:
                thumbnails.seek(position * SIDE**2)
                return np.frombuffer(thumbnails.read(SIDE**2), np.uint8).reshape(SIDE, SIDE)

            groups = duplicate_groups(signatures, load)
        files = (tuple(dict.fromkeys(paths[position] for position in group)) for group in groups)
        self.copies = tuple(dict.fromkeys(group for group in files if len(group) > 1))

    def _note(self, bag: Bag) -> None:
        self.scans.update((scan.name, scan) for scan in bag.files)
        self.blank.update(note.file for note in bag.notes if note.kind == "blank-file")
        self.faulty_outlines |= {n.file: n.message for n in bag.notes if n.kind == "faulty-outline"}
        for warning in (warning for warning in bag.warnings if warning.kind in _PASSED_ON):
            path = warning.file or bag.instances[warning.instances[0]].source.name
            self.warnings[path] = (*self.warnings.get(path, ()), warning)
        for instance in bag.instances:
            path = instance.source.name
            self.instances[path] += 1
            self.pictures.setdefault(path, {}).update(instance.pictures)
            if eye := instance.eye:
                self.eyes[path] = eye
            if not np.isnan(instance.own_angle):
                self.angles[path] = (*self.angles.get(path, ()), instance.own_angle)


def inspect_import(imported: Import, on_progress: Callable[[int, int], object] | None = None) -> Inspection:
    return inspect_files(imported.folder.root, imported.paths_by_bag, on_progress, imported.outlines.cells)


def inspect_files(
    root: Path,
    bags: Sequence[Sequence[str]],
    on_progress: Callable[[int, int], object] | None = None,
    outlines: Mapping[str, str] | None = None,
) -> Inspection:
    """Read each bag's paths. `on_progress` is told how many files are done, and of how many.

    `outlines` has the `region` cells, by path.
    """
    cells = outlines or {}

    def read(paths: Sequence[str]) -> Bag:
        rows = ({"path": path, "region": cells.get(path, "")} for path in paths)
        return read_bag(listed_files(root, rows), THUMBNAILS)

    inspection, total, done = Inspection(), sum(map(len, bags)), 0
    for bag in inspection.watching(in_parallel(read, bags)):
        done += len(bag.files)
        if on_progress:
            on_progress(done, total)
    return inspection
