"""The bags that a fit reads from, in memory or mapped from disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from milcore.mil.nn.batch import Batch, runs
from milcore.mil.nn.model import as_images
from milcore.parallel import in_parallel

_CHUNK_IMAGES = 1024
_LESION_VARIANCE = 2
"""Of the lesion features together, where that of the whole image's is 1."""


@dataclass(frozen=True)
class TrainingSet:
    source: np.ndarray | Path
    """By frame, in bag order: features (width,) or prepared pixels (S, S, 3); or an .npy file of them."""
    angles: np.ndarray
    """(instances,)"""
    sizes: np.ndarray
    """(bags,), as are `labels` and `patients`."""
    labels: np.ndarray
    """Each bag's class, from 0."""
    patients: np.ndarray
    frame_counts: np.ndarray | None = None
    """(instances,), if any has more than one frame."""
    lesions: Path | None = None
    """An .npy file of each split's `Look.features`: (frames, splits, channels + 1)."""
    split: int = 0
    """Whose lesion features a batch holds."""

    @property
    def frames(self) -> np.ndarray:
        # Mapped afresh at each use, so that pages which were read once do not stay in this process.
        return np.load(self.source, mmap_mode="r") if isinstance(self.source, Path) else self.source

    @property
    def holds_pixels(self) -> bool:
        return self.frames.ndim == 4

    @property
    def emphasis(self) -> np.ndarray:
        """(width,): each feature's standard deviation once it is standardised."""
        whole, lesion = self.frames.shape[1], self.lesion_width
        deviations = [1, np.sqrt(_LESION_VARIANCE * whole / max(lesion, 1))]
        return np.repeat(deviations, [whole, lesion]).astype(np.float32)

    @property
    def lesion_width(self) -> int:
        return np.load(self.lesions, mmap_mode="r").shape[2] - 1 if self.lesions else 0

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.ones(self.sizes.sum(), int) if self.frame_counts is None else self.frame_counts

    @cached_property
    def _frames_per_bag(self) -> np.ndarray:
        return np.add.reduceat(self._counts, np.cumsum(self.sizes) - self.sizes)

    def rows(self, bags: np.ndarray) -> np.ndarray:
        """The bags' instances."""
        return runs(self.sizes, bags)

    def frame_rows(self, bags: np.ndarray) -> np.ndarray:
        return runs(self._frames_per_bag, bags)

    def features(self, bags: np.ndarray) -> np.ndarray:
        """(instances, width)"""
        return self.batch(bags).pool_frames().instances.numpy()

    def log_presence(self, bags: np.ndarray) -> torch.Tensor | None:
        """(instances,), if a finder has looked."""
        if self.lesions is None:
            return None
        parts = (self.batch(part).pool_frames().log_presence for part in self.packed(bags))
        return torch.cat([part.clone() for part in parts if part is not None])

    def batch(self, bags: np.ndarray) -> Batch:
        return _sent(self._stored(bags), torch.device("cpu"))

    def batches(
        self, parts: Iterable[np.ndarray], device: torch.device
    ) -> Iterator[tuple[np.ndarray, Batch]]:
        """Each part's bags with their batch on the device. While a GPU works, the next few are fetched."""

        def fetch(bags: np.ndarray) -> tuple[np.ndarray, Batch]:
            batch = self._stored(bags)
            return bags, batch.holding(batch.instances.pin_memory()) if device.type == "cuda" else batch

        # On a CPU, another thread would stall torch's own.
        fetched = map(fetch, parts) if device.type == "cpu" else in_parallel(fetch, parts, workers=1)
        return ((bags, _sent(batch, device)) for bags, batch in fetched)

    def _stored(self, bags: np.ndarray) -> Batch:
        rows, frames = self.rows(bags), self.frame_rows(bags)
        layout = (self.frames[frames], self.sizes[bags], self.angles[rows], self._counts[rows])
        batch = Batch.of(*map(torch.from_numpy, layout))
        if self.lesions is None:
            return batch
        return batch.with_lesions(np.load(self.lesions, mmap_mode="r")[frames, self.split])

    def packed(self, bags: np.ndarray, images: int = _CHUNK_IMAGES) -> Iterator[np.ndarray]:
        """Runs of whole bags with up to `images` frames."""
        return (bags[run] for run in packed(self._frames_per_bag[bags], images))


def _sent(batch: Batch, device: torch.device) -> Batch:
    is_pixels = batch.instances.dim() == 4
    return (batch.holding(as_images(batch.instances, device)) if is_pixels else batch).to(device)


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
