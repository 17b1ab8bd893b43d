"""What is drawn over a case's frames, in the viewer and in its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from milcore.imaging import Box, Region
from milcore.mil.finder import Found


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
