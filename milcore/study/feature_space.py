"""The map of a study's training images, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from milcore.study.files import damaged, expect_finite, read_tensors


@dataclass(frozen=True)
class FeatureSpace:
    """A small map of the training images' features, for finding similar cases and unfamiliar input."""

    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    """(dimensions, width): the leading principal axes of the standardised features."""
    novelty_limit: float = np.inf
    """Few held-out bags have an image whose `novelty` is higher."""

    def embed(self, features: np.ndarray) -> np.ndarray:
        """(images, width) to (images, dimensions)."""
        return self._standardise(features) @ self.axes.T

    def novelty(self, features: np.ndarray) -> np.ndarray:
        """Per image, the mean square of what the axes leave unexplained."""
        standard = self._standardise(features)
        return np.square(standard - standard @ self.axes.T @ self.axes).mean(1)

    def _standardise(self, features: np.ndarray) -> np.ndarray:
        return (features.astype(np.float32) - self.centre) / self.scale

    def stored(self) -> dict[str, np.ndarray]:
        axes, limit = np.ascontiguousarray(self.axes, np.float16), np.array([self.novelty_limit], np.float32)
        return {"centre": self.centre, "scale": self.scale, "axes": axes, "novelty_limit": limit}

    @classmethod
    def read(cls, path: Path, width: int) -> Self:
        """Read one that maps features of this `width`."""
        arrays = read_tensors(path)
        centre, scale, axes, limit = (
            arrays.get(name, np.empty(0)).astype(np.float32)
            for name in ("centre", "scale", "axes", "novelty_limit")
        )
        if not (centre.shape == scale.shape == axes.shape[1:] == (width,) and limit.shape == (1,)):
            raise damaged(path, "its arrays do not fit the encoder")
        expect_finite(path, {"centre": centre, "scale": scale, "axes": axes})
        if not (scale.min() > 0 and limit[0] >= 0):
            raise damaged(path, "a scale or a limit is not positive")
        return cls(centre, scale, axes, float(limit[0]))
