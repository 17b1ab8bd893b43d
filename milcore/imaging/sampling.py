"""Which frames of a file are decoded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits
from milcore.imaging.scan import Frame

DEFAULT_MAX_FRAMES = 8

Decode = Callable[[list[int]], Iterable[Frame]]  # the frames at some indices, which ascend


@dataclass(frozen=True)
class FrameSampling:
    """Up to `max_frames` evenly spaced frames, the first and last among them; or `only` the given frames.

    Without `skip_blank`, the frames are those that studies trained without it were shown, and must stay so.
    """

    max_frames: int = DEFAULT_MAX_FRAMES
    only: tuple[int, ...] | None = None
    skip_blank: bool = False

    @property
    def most_frames(self) -> int:
        return self.max_frames if self.only is None else len(self.only)

    def indices(self, total: int, *, stated: int = 0, radial: bool = False) -> list[int]:
        """The frames to take out of `total`. All of a radial scan's stay: each is a view of its own."""
        limits.check_frame_count(total)
        if self.only is not None:
            for index in self.only:
                check_index(index, total)
            return sorted(set(self.only))
        if 0 < stated < total and not self.skip_blank:
            total = stated  # those studies saw no frame past the count in the header
        count = total if radial else min(total, self.max_frames)
        if count == total:
            return list(range(total))
        return np.linspace(0, total - 1, count).round().astype(int).tolist()

    def take(self, indices: list[int], total: int, decode: Decode) -> tuple[tuple[Frame, ...], int]:
        """The frames at `indices`, or the nearest that are not blank; and how many blank frames were met."""
        frames = list(decode(indices))
        blank = {frame.index: frame.is_blank for frame in frames}
        if self.skip_blank and any(blank.values()):
            substitutes = _substitutes(blank, total, decode)
            frames = [frame for frame in frames if not blank[frame.index]]
            frames += decode(substitutes) if substitutes else []
        return tuple(sorted(frames, key=lambda frame: frame.index)), sum(blank.values())


def check_index(index: int, total: int) -> None:
    if not 0 <= index < total:
        raise MilcoreError(
            f"There is no frame {index + 1}: the file has {total:,}. Check that it has not been replaced."
        )


def _substitutes(blank: dict[int, bool], total: int, decode: Decode) -> list[int]:
    """For each blank frame, the nearest that is neither blank nor taken. Frames looked at join `blank`."""
    sampled, chosen = set(blank), set[int]()
    waiting, reach = [index for index in blank if blank[index]], 2
    while waiting:
        near = {index: range(max(index - reach, 0), min(index + reach + 1, total)) for index in waiting}
        if unseen := sorted(set().union(*near.values()) - blank.keys()):
            blank.update((frame.index, frame.is_blank) for frame in decode(unseen))
        for index, others in near.items():
            if free := [i for i in others if not (blank[i] or i in sampled or i in chosen)]:
                chosen.add(min(free, key=lambda other: abs(other - index)))
                waiting.remove(index)
        if reach >= total:
            break
        reach *= 8  # a video is played through in each round, so there should be few
    return sorted(chosen)
