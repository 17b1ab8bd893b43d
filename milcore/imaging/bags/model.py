"""A bag, its instances, the files that they come from, and reasons for doubt about it."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from milcore.imaging import (
    Box,
    Frame,
    Region,
    Scan,
    Side,
    Source,
    digest,
    mixed_patient_warning,
    side_from_word,
)
from milcore.imaging.fingerprints import fingerprint, same_pictures

Kind = Literal[
    # Of a file that is not in the bag.
    "unreadable",
    "not-a-scan",
    "blank-file",
    "duplicate",
    # Of a file's outline in a table.
    "faulty-outline",
    "unscored-outline",
    # Of the bag's instances.
    "blank",
    "mask",
    "sampled",
    "turned",
    "several-patients",
    "both-eyes",
    "look-alike",
    # Of the bag beside a study's training data.
    "simulated",
    "unfamiliar",
    "seen-in-training",
    "unusual-size",
    "unknown-angle",
    "saved-case",
]
_NOTES: frozenset[Kind] = frozenset({"not-a-scan", "blank-file", "duplicate", "sampled", "turned"})
_NAMES_SHOWN = 4

_EYE_MODALITIES = {"OP", "OPT", "OPM", "OPTENF", "OPTBSV"}
_EYE_IN_NAME = re.compile(r"(?<![A-Za-z])O[DSI](?![A-Za-z])")


@dataclass(frozen=True)
class BagWarning:
    """A reason for doubt. Code tells them apart by their kind, and people by their message."""

    kind: Kind
    message: str
    instances: tuple[int, ...] = ()
    """The places in the bag of those that it is about."""
    file: str = ""
    """The file that it is about, if that or its outline was left out."""

    @property
    def is_note(self) -> bool:
        """Whether it only says what was done, and casts no doubt on the risk."""
        return self.kind in _NOTES


def named(names: Sequence[str], places: Sequence[int]) -> str:
    """List some of the names, as in `a.png, b.png and 3 more`."""
    more = f" and {len(places) - _NAMES_SHOWN} more" if len(places) > _NAMES_SHOWN else ""
    return ", ".join(names[place] for place in places[:_NAMES_SHOWN]) + more


@dataclass(frozen=True)
class BagFile:
    """A file that is offered for a bag, with what a table says of it."""

    source: Source
    angle: float = np.nan
    """Of its first frame."""
    view: str = ""
    side: Side | None = None
    saved_in: int | None = None
    """Which saved case lists it, if any. It counted there, so it counts again even if blank or repeated."""
    outline: Callable[[Frame], Region | None] = field(default=lambda frame: None, compare=False)
    """Gives the outline of one of its frames."""
    cell: str = ""
    """The table's cell behind `outline`, if any. A fault in it is a warning, for the audit to judge."""


@dataclass(frozen=True, eq=False)
class Instance:
    """What gets one probability and one attention weight: a still, or a clip with its scored frames."""

    name: str
    source: Source
    scan: Scan
    """What its file says of itself, without the pixels."""
    is_clip: bool
    indices: tuple[int, ...]
    """The scored frames' places in the file. A still has one."""
    prepared: np.ndarray = field(repr=False)
    """(frames, S, S, 3): what the model sees."""
    thumbnails: np.ndarray = field(repr=False)
    """Of the whole frames, by which copies are found."""
    frames: Callable[[], list[Frame]] = field(repr=False)
    """Decodes the scored frames again, whole. Kept in memory, a case of clips would take gigabytes."""
    crops: tuple[Box, ...]
    """The part of each scored frame that the model sees."""
    outlines: tuple[Region | None, ...]
    """For each scored frame, where the user or the publisher puts the lesion; None if nobody has said."""
    cropped: bool
    """Whether the model sees less than the whole of some frame."""
    blank: bool
    angle: float
    """The meridian in degrees, or NaN."""
    own_angle: float
    """What the file states, which a table or the file's name may have turned."""
    view: str
    side: Side | None

    @cached_property
    def fingerprints(self) -> tuple[str, ...]:
        return tuple(map(fingerprint, self.thumbnails))

    @property
    def pictures(self) -> dict[int, str]:
        """Each scored frame's fingerprint, by its place in the file."""
        return dict(zip(self.indices, self.fingerprints, strict=True))

    @cached_property
    def digests(self) -> tuple[str, ...]:
        """Of each prepared frame."""
        return tuple(map(digest, self.prepared))

    @property
    def digest(self) -> str:
        """Equal for two instances only if the model sees exactly the same in both."""
        first, *others = self.digests
        return hashlib.sha256(" ".join(self.digests).encode()).hexdigest()[: len(first)] if others else first

    def resembles(self, other: "Instance") -> bool:
        return self.source is not other.source and same_pictures(self.fingerprints, other.fingerprints)

    @property
    def eye(self) -> Side | None:
        """Two breasts or ovaries may share an outcome, so a side alone does not make an eye."""
        if self.scan.modality in _EYE_MODALITIES and self.side:
            return self.side
        words = set(_EYE_IN_NAME.findall(self.scan.name))
        return side_from_word(words.pop()) if len(words) == 1 else None


@dataclass(frozen=True, eq=False)
class Bag:
    instances: tuple[Instance, ...]
    files: tuple[Scan, ...] = ()
    """Every file that was offered, in order and without its pixels."""
    notes: tuple[BagWarning, ...] = ()
    """Warnings that hold whichever instances are kept, such as those on files that were left out."""

    def __len__(self) -> int:
        return len(self.instances)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(instance.name for instance in self.instances)

    @property
    def angles(self) -> np.ndarray:
        return np.array([instance.angle for instance in self.instances], dtype=float)

    @cached_property
    def warnings(self) -> tuple[BagWarning, ...]:
        return (*self._mixtures(), *self._look_alikes(), *self._on_instances(), *self.notes)

    def keeping(self, places: Iterable[int]) -> "Bag":
        """Make a smaller bag. A warning about an instance goes with it."""
        return replace(self, instances=tuple(self.instances[place] for place in places))

    def where(self, test: Callable[[Instance], object]) -> tuple[int, ...]:
        return tuple(place for place, instance in enumerate(self.instances) if test(instance))

    def _mixtures(self) -> Iterator[BagWarning]:
        if mixed := mixed_patient_warning(instance.scan for instance in self.instances):
            yield BagWarning("several-patients", mixed)
        right = self.where(lambda instance: instance.eye == "right")
        left = self.where(lambda instance: instance.eye == "left")
        if right and left:
            message = (
                f"These scans are of both eyes: {named(self.names, right)} of the right, and "
                f"{named(self.names, left)} of the left. A risk is for one eye: remove the other's scans."
            )
            yield BagWarning("both-eyes", message)

    def _look_alikes(self) -> Iterator[BagWarning]:
        """Unlike exact copies these stay, since the two may differ in something small that matters."""
        pairs = combinations(self.where(lambda instance: not (instance.blank or instance.scan.is_mask)), 2)
        copies = {later for first, later in pairs if self.instances[first].resembles(self.instances[later])}
        if places := tuple(sorted(copies)):
            message = (
                f"Nearly the same as an earlier picture of the case: {named(self.names, places)}. "
                "Each counts on its own, so leave out any that is only a copy."
            )
            yield BagWarning("look-alike", message, places)

    def _on_instances(self) -> Iterator[BagWarning]:
        if blank := self.where(lambda instance: instance.blank):
            message = (
                f"Blank: {named(self.names, blank)}. Do not rely on the risk until blank frames are removed."
            )
            yield BagWarning("blank", message, blank)
        if masks := self.where(lambda instance: instance.scan.is_mask):
            message = (
                f"A mask or a drawing, not a scan: {named(self.names, masks)}. Do not rely on the risk until "
                "masks are removed."
            )
            yield BagWarning("mask", message, masks)
        by_file: dict[int, list[int]] = {}
        for place, instance in enumerate(self.instances):
            by_file.setdefault(id(instance.scan), []).append(place)
        for places in by_file.values():
            yield from _on_file([self.instances[place] for place in places], tuple(places))


def _on_file(instances: list[Instance], places: tuple[int, ...]) -> Iterator[BagWarning]:
    first, scored = instances[0], sum(len(instance.indices) for instance in instances)
    if first.scan.total_frames > scored and np.isnan(first.own_angle):
        count = first.scan.total_frames
        message = f"{first.scan.name} has {count:,} frames; {scored} evenly spaced ones were scored."
        yield BagWarning("sampled", message, places)
    if abs((first.angle - first.own_angle + 90) % 180 - 90) > 1:
        message = (
            f"{first.scan.name} states {first.own_angle:.0f}° for a scan that its name or the table puts at "
            f"{first.angle:.0f}°. The latter was used, and the file's other scans turned with it."
        )
        yield BagWarning("turned", message, places)
