"""Where the finding is in one frame, whether it was drawn, imported or found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from milcore.imaging.scan import Box

_SMOOTH_SIDE = 64
_PATH_SIDE = 512

Boxes = Mapping[int, Sequence[Box]]
"""An image's boxes in the file's pixels, by their frame's place in the file. A frame with none has no lesion,
and one that is absent is not outlined."""


@dataclass(frozen=True, eq=False)
class Region:
    """Weights over a part of a frame. An empty region says "no lesion here"."""

    weights: np.ndarray = field(repr=False)
    """(rows, columns), from 0 to 1: a mask's pixels, or a finder's coarse grid."""
    area: Box
    """What the weights are spread over, in the file's pixels."""
    boxes: tuple[Box, ...] = ()
    """Those that it was made of, if any."""

    @classmethod
    def of_mask(cls, mask: np.ndarray) -> Self:
        return cls(mask.astype(bool), Box(0, 0, mask.shape[1], mask.shape[0]))

    @classmethod
    def of_boxes(cls, boxes: Sequence[Box]) -> Self:
        area = Box.around(boxes or [Box(0, 0, 1, 1)])
        weights = np.zeros((area.bottom - area.top, area.right - area.left), bool)
        for left, top, right, bottom in boxes:
            weights[top - area.top : bottom - area.top, left - area.left : right - area.left] = True
        return cls(weights, area, tuple(boxes))

    @property
    def is_empty(self) -> bool:
        return not self.weights.any()

    def over(self, box: Box, side: int) -> np.ndarray:
        """Give the mean weight in each cell of a square grid on the box, such as the model's crop."""
        area, (rows, columns) = self.area, self.weights.shape
        down = _overlaps((box.top, box.bottom), side, (area.top, area.bottom), rows)
        across = _overlaps((box.left, box.right), side, (area.left, area.right), columns)
        return down @ self.weights.astype(np.float32) @ across.T

    @cached_property
    def smooth(self) -> "Region":
        """A coarse grid on finer cells, blurred a little so that its peak lies in the middle of a plateau."""
        fine = cv2.resize(self.weights.astype(np.float32), (_SMOOTH_SIDE, _SMOOTH_SIDE))
        return Region(cv2.GaussianBlur(fine, (0, 0), _SMOOTH_SIDE / len(self.weights) / 2), self.area)

    @cached_property
    def core(self) -> "Region":
        """Where the weight is over half of its highest."""
        return Region(self.weights > self.weights.max() / 2, self.area)

    @property
    def peak(self) -> tuple[int, int]:
        """The x and y of the highest weight."""
        row, column = self._highest
        x, y = self._in_pixels(column + 0.5, row + 0.5)
        return int(x), int(y)

    @property
    def box(self) -> Box | None:
        """The box round the connected part of the core that holds the peak. None for an empty region."""
        if self.is_empty:
            return None
        _, parts, extents, _ = cv2.connectedComponentsWithStats(self.core.weights.astype(np.uint8))
        x, y, width, height, _ = extents[parts[self._highest]].tolist()
        start, end = np.floor(self._in_pixels(x, y)), np.ceil(self._in_pixels(x + width, y + height))
        return Box(*map(int, (*start, *end)))

    @cached_property
    def path(self) -> str:
        """The edge of the core as an SVG path, in the file's pixels."""
        rows, columns = self.weights.shape
        fine = max(_PATH_SIDE // max(rows, columns), 1)
        weights = cv2.resize(self.weights.astype(np.float32), None, fx=fine, fy=fine)
        core = (weights > weights.max() / 2).astype(np.uint8)
        edges = cv2.findContours(core, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        loops = ((cv2.approxPolyDP(edge, 1, closed=True)[:, 0] + 0.5) / fine for edge in edges)
        corners = (("{:.1f} {:.1f}".format(*self._in_pixels(*point)) for point in loop) for loop in loops)
        return "".join(f"M{' '.join(loop)}Z" for loop in corners)

    def agreement(self, outline: np.ndarray) -> tuple[bool, float]:
        """Say whether the peak is on an outline with the same cells, and give the core's Dice overlap."""
        core = self.core.weights
        hit = not self.is_empty and bool(outline[self._highest])
        return hit, float(2 * (core & outline).sum() / (core.sum() + outline.sum()))

    @property
    def _highest(self) -> tuple[int, int]:
        return divmod(int(self.weights.argmax()), self.weights.shape[1])

    def _in_pixels(self, column: float, row: float) -> tuple[float, float]:
        (left, top, right, bottom), (rows, columns) = self.area, self.weights.shape
        return left + column * (right - left) / columns, top + row * (bottom - top) / rows


def _overlaps(span: tuple[int, int], count: int, own_span: tuple[int, int], own_count: int) -> np.ndarray:
    """(count, own_count): the share of each cell of one span that each cell of the other covers."""
    edges, own = np.linspace(*span, count + 1), np.linspace(*own_span, own_count + 1)
    shared = np.minimum.outer(edges[1:], own[1:]) - np.maximum.outer(edges[:-1], own[:-1])
    return (shared.clip(0) / (edges[1] - edges[0])).astype(np.float32)
