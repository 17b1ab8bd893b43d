"""What a page gives the viewer besides pixels: each image's tile, and the model's values under the tiles."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from milcore.cases.regions import FrameRegions
from milcore.imaging import Box
from milcore.ui.playback import Clip


@dataclass(frozen=True)
class Tile:
    name: str = ""
    """Short, such as "L1". Without one, the tile is called by its number."""
    file: str = ""
    details: Mapping[str, str] = field(default_factory=dict)
    """The view, the side and the cohort's columns for this image. The filmstrip has a row for the first."""
    angle: float | None = None
    flagged: bool = False
    unfamiliar: bool = False
    clip: Clip | None = None
    """The tile's picture is then one of its frames."""
    regions: Mapping[int, FrameRegions] = field(default_factory=dict)
    """By the frame's place in the file. Only these frames can be drawn on."""


@dataclass(frozen=True)
class FilmstripRow:
    """A value under each tile, ending in the risk that one method makes of them."""

    values: ArrayLike
    """NaN stands for an image that was left out."""
    method: str = ""
    """Without one, the row has no ending."""
    title: str = ""
    risk: str = ""
    """As the rest of the page writes it."""
    colour: str = ""
    is_lead: bool = False


@dataclass(frozen=True)
class ImageScores:
    probability: FilmstripRow
    attention: FilmstripRow | None = None
    summary: str = ""
    """Which images counted, in a sentence or two."""
    note: str = ""
    classes: tuple[str, ...] = ()
    """Of more than two: the one whose probabilities these are, and the one that heat maps set against it."""
    frames: Mapping[int, Mapping[int, float]] = field(default_factory=dict)
    """For each image that is a clip, the probability of each scored frame by its place in the file."""


@dataclass(frozen=True)
class HeatOf:
    """All that a heat map of a case depends on. The viewer shows it only while these are on screen."""

    image: int
    frame: int
    classes: tuple[str, ...]
    boxes: tuple[Box, ...]
