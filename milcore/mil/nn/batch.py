"""Bags of unequal size, packed end to end so that no work is spent on padding."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor


def runs(lengths: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """List the rows of the chosen runs in their order, where runs of these lengths lie end to end."""
    starts, sizes = (np.cumsum(lengths) - lengths)[chosen], lengths[chosen]
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


@dataclass(frozen=True)
class Batch:
    instances: Tensor
    """(N, ...): the images or feature vectors of all bags."""
    bag: Tensor
    """(N,): the bag that each instance belongs to, from 0 to `bags` - 1."""
    bags: int
    angles: Tensor
    """(N,): degrees, or NaN where an instance has no angle."""
    owner: Tensor | None = None
    """(N,), where there are clips: the rows are then frames, and this is the instance that each is of."""
    log_presence: Tensor | None = None
    """(N,), where a finder has looked: how sure it is that each row shows a lesion."""

    @classmethod
    def of(
        cls, rows: Tensor, sizes: Tensor, angles: Tensor | None = None, frames: Tensor | None = None
    ) -> Self:
        """Pack bags of `sizes` instances. `angles` and `frames`, a count of rows, are by instance."""
        bag = torch.repeat_interleave(sizes).to(rows.device)
        angles = torch.full((len(bag),), torch.nan) if angles is None else angles
        angles = angles.to(rows.device, torch.float32)
        if frames is None or len(rows) == len(frames):
            return cls(rows, bag, len(sizes), angles)
        owner = torch.repeat_interleave(frames).to(rows.device)
        return cls(rows, bag[owner], len(sizes), angles[owner], owner)

    def select(self, rows: Tensor) -> "Batch":
        """Keep the instances given by a mask or by indices; each keeps its bag and its angle."""
        return self._each(lambda values: values[rows])

    def with_lesions(self, lesions: np.ndarray) -> "Batch":
        """Put a finder's `Look.features` beside those of the whole images."""
        found = torch.from_numpy(lesions)
        return replace(
            self, instances=torch.cat([self.instances, found[:, :-1]], 1), log_presence=found[:, -1]
        )

    def pool_frames(self) -> "Batch":
        """A row for each instance: a clip has its frames' mean features, and their highest presence."""
        if self.owner is None:
            return self
        present, place = self.owner.unique(return_inverse=True)
        clips = Batch(self.instances, place, len(present), self.angles)
        last = clips.max(torch.arange(len(place), device=place.device, dtype=torch.float32)).long()
        presence = None if self.log_presence is None else clips.max(self.log_presence)
        return Batch(clips.mean(self.instances), self.bag[last], self.bags, self.angles[last], None, presence)

    def holding(self, instances: Tensor) -> "Batch":
        return replace(self, instances=instances)

    def to(self, device: torch.device) -> "Batch":
        return self._each(lambda values: values.to(device))

    def _each(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        changed: dict[str, Any] = {k: change(v) for k, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **changed)

    def sum(self, values: Tensor) -> Tensor:
        """(N, ...) to (bags, ...)."""
        return values.new_zeros(self.bags, *values.shape[1:]).index_add(0, self.bag, values)

    def spread(self, values: Tensor) -> Tensor:
        """(bags, ...) to (N, ...): each instance gets its bag's value."""
        return values.index_select(0, self.bag)

    def mean(self, values: Tensor) -> Tensor:
        return self.sum(values) / self.sum(torch.ones_like(values))

    def max(self, values: Tensor) -> Tensor:
        index = self.bag.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
        lowest = values.new_full((self.bags, *values.shape[1:]), -torch.inf)
        return lowest.scatter_reduce(0, index, values, "amax")

    def log_softmax(self, scores: Tensor) -> Tensor:
        """(N,) to (N,), normalised within each bag."""
        shifted = scores - self.spread(self.max(scores.detach()))
        return shifted - self.spread(self.sum(shifted.exp()).log())
