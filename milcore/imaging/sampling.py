"""Which frames of a file are decoded."""

from dataclasses import dataclass

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits

DEFAULT_MAX_FRAMES = 8


@dataclass(frozen=True)
class Sampling:
    """Up to `max_frames` evenly spaced frames, the first and last among them; or `only` one given frame."""

    max_frames: int = DEFAULT_MAX_FRAMES
    only: int | None = None

    def indices(self, total: int, *, radial: bool = False) -> list[int]:
        """The frames to take out of `total`. All of a radial scan's stay: each is a view of its own."""
        limits.check_frame_count(total)
        if self.only is not None:
            if not 0 <= self.only < total:
                raise MilcoreError(
                    f"There is no frame {self.only + 1}: the file has {total:,}. "
                    "Check that it has not been replaced."
                )
            return [self.only]
        count = total if radial else min(total, self.max_frames)
        return np.linspace(0, total - 1, count).round().astype(int).tolist()
