"""The bags that a fit reads from, in memory or mapped from disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from milcore.nn.batch import Batch
from milcore.nn.model import as_images

_CHUNK_IMAGES = 1024


@dataclass(frozen=True)
class Dataset:
    source: np.ndarray | Path
    """Features (N, width) or prepared pixels (N, S, S, 3), in bag order; or an .npy file of them."""
    angles: np.ndarray
    """(N,)"""
    sizes: np.ndarray
    """(bags,), as are `labels` and `patients`."""
    labels: np.ndarray
    patients: np.ndarray

    @property
    def instances(self) -> np.ndarray:
        # Mapped afresh at each use, so that pages which were read once do not stay in this process.
        return np.load(self.source, mmap_mode="r") if isinstance(self.source, Path) else self.source

    @property
    def holds_pixels(self) -> bool:
        return self.instances.ndim == 4

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def rows(self, bags: np.ndarray) -> np.ndarray:
        sizes = self.sizes[bags]
        return np.repeat(self._starts[bags] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())

    def batch(self, bags: np.ndarray) -> Batch:
        rows = self.rows(bags)
        values = self.instances[rows]
        instances = as_images(values) if values.ndim == 4 else torch.from_numpy(values)
        return Batch.of(instances, torch.from_numpy(self.sizes[bags]), torch.from_numpy(self.angles[rows]))

    def packed(self, bags: np.ndarray, images: int = _CHUNK_IMAGES) -> Iterator[np.ndarray]:
        return (bags[run] for run in packed(self.sizes[bags], images))


def packed(sizes: np.ndarray, images: int) -> Iterator[np.ndarray]:
    """Positions of runs of whole bags with up to `images` images. A larger bag goes alone."""
    start = held = 0
    for position, size in enumerate(sizes):
        if held and held + size > images:
            yield np.arange(start, position)
            start, held = position, 0
        held += size
    if held:
        yield np.arange(start, len(sizes))
