"""What is drawn over a case's frames, in the viewer and in its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from milcore.imaging import Box, Frame, Region
from milcore.imaging.surround import find_tissue
from milcore.mil.finder import Found

NEGLIGIBLE_SHARE = 0.05
_LEAST_TISSUE = 0.25
"""Of a cell that counts as inside the scan. A cornea is hardly thicker than a cell."""


@dataclass(frozen=True)
class FrameRegions:
    looked: Region | None = None
    """Where the model looked. Empty if it found no lesion."""
    boxes: Sequence[Box] | None = None
    """The user's, which can be edited."""
    proposed: Box | None = None
    """Offered for drawing on a frame that has no boxes."""

    @classmethod
    def of(cls, found: Found, boxes: Sequence[Box] = ()) -> Self:
        if not found.is_lesion:
            return cls(Region.of_boxes(()), boxes=boxes or None)
        return cls(found.region, boxes=boxes or None, proposed=found.region.box)

    @property
    def is_found(self) -> bool:
        return self.looked is not None and not self.looked.is_empty

    @property
    def has_lesion(self) -> bool:
        """Whether the model found one, or the user pointed to one."""
        return self.is_found or bool(self.boxes)


@dataclass(frozen=True)
class HeatMap:
    """A heat map as it is shown: none of it lies outside the scan without a word."""

    values: np.ndarray
    """A square grid over the model's view. Positive values raise the image's probability."""
    note: str = ""

    @classmethod
    def over(cls, frame: Frame, crop: Box, values: np.ndarray) -> Self:
        """Say how much of the map lies outside the scan, or leave that part out if it is negligible."""
        is_outside = Region.of_mask(find_tissue(frame)).over(crop, len(values)) < _LEAST_TISSUE
        outside, total = np.abs(values[is_outside]).sum(), np.abs(values).sum()
        if outside <= NEGLIGIBLE_SHARE * total:
            return cls(np.where(is_outside, 0, values))
        return cls(
            values,
            f"{outside / total:.0%} of this map lies outside the scan. The model relies on the margins or "
            "writing there, which are not the patient's tissue.",
        )
