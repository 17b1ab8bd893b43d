"""What a study remembers of where its held-out finders looked."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from milcore.imaging import Box
from milcore.mil.finder import GRID, Found, presence

_LEVELS = 255
_PLAIN = ("crops", "outlined", "hit", "dice")


@dataclass(frozen=True)
class Findings:
    """Under one validation. Each array has a row for each scored frame, in the order of `Study.images`."""

    grids: np.ndarray
    """(frames, GRID²): the probabilities, as bytes."""
    crops: np.ndarray
    """(frames, 4): the box that the model saw."""
    outlined: np.ndarray
    """The share of that box inside the outline, which is a peak's chance of a hit. NaN with no outline."""
    hit: np.ndarray
    """1 if the peak is on the outline, else 0. Like `dice`, NaN unless a lesion is outlined."""
    dice: np.ndarray

    @staticmethod
    def as_bytes(probabilities: np.ndarray) -> np.ndarray:
        return (probabilities * _LEVELS).round().astype(np.uint8)

    @property
    def presence(self) -> np.ndarray:
        return presence(self.grids) / _LEVELS

    def found(self, frame: int) -> Found:
        return Found.of(self.grids[frame] / _LEVELS, Box(*self.crops[frame].tolist()))

    def stored(self) -> dict[str, np.ndarray]:
        """Most patches hold no lesion, so the grids are compressed."""
        grids = np.frombuffer(zlib.compress(self.grids.tobytes()), np.uint8)
        return {name: getattr(self, name) for name in _PLAIN} | {"grids": grids}

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray], frames: int) -> Self:
        """Raises KeyError, ValueError or `zlib.error` if they are damaged."""
        grids = zlib.decompressobj().decompress(arrays["grids"].tobytes(), frames * GRID**2)
        crops, *measures = (arrays[name] for name in _PLAIN)
        return cls(
            np.frombuffer(grids, np.uint8).reshape(frames, GRID**2),
            crops.reshape(frames, 4),
            *(values.reshape(frames) for values in measures),
        )
