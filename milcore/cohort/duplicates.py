"""The same picture twice, even if it was resized or saved again in another format.

Comparing every pair closely would take days for a large cohort, so a short signature of the coarse layout
picks a few neighbours of each picture, and only those have their fine texture compared. Two scans of one
scanner may share a layout and a banner, but never their speckle.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet
from scipy.fft import dctn
from scipy.ndimage import uniform_filter

SIDE = 128
_TILE = 16
_FREQUENCIES = 16
_NEIGHBOURS = 4
_MIN_LAYOUT_AGREEMENT = 0.95
_MIN_TEXTURE_AGREEMENT = 0.7  # in nine tiles of ten, which leaves room for calipers
_FLAT_GREY_LEVELS = 1.5
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Fingerprint:
    digest: bytes
    layout: np.ndarray
    """A unit vector of low spatial frequencies, or zeros for a blank picture."""


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    grey = Image.fromarray(pixels).convert("L").resize((SIDE, SIDE), Image.Resampling.BOX)
    return np.asarray(grey, dtype=np.float32)


def fingerprint(pixels: np.ndarray) -> Fingerprint:
    small = thumbnail(pixels)
    # Weighting by frequency keeps the fan, which all scans share, from drowning what lies in it.
    weights = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES), dtype=np.float32))
    layout = (dctn(small)[:_FREQUENCIES, :_FREQUENCIES] * weights).ravel()
    layout = layout / max(np.linalg.norm(layout), 1.0) if np.ptp(small) > 2 else np.zeros_like(layout)
    return Fingerprint(hashlib.sha256(pixels.tobytes()).digest()[:16], layout)


def same_picture(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two thumbnails have the same fine texture nearly everywhere."""
    first, second = _texture(one), _texture(other)
    spreads = first.std(axis=1), second.std(axis=1)
    textured = np.maximum(*spreads) > _FLAT_GREY_LEVELS
    if textured.sum() < 4:
        return bool(np.abs(one - other).max() <= 4)
    agreement = (first * second).mean(axis=1) / (spreads[0] * spreads[1] + 1e-6)
    return bool(np.quantile(agreement[textured], 0.1) >= _MIN_TEXTURE_AGREEMENT)


def _texture(small: np.ndarray) -> np.ndarray:
    """The fine detail, one centred row for each tile."""
    across = SIDE // _TILE
    detail = (small - uniform_filter(small, 5)).reshape(across, _TILE, across, _TILE)
    tiles = detail.swapaxes(1, 2).reshape(across**2, _TILE**2)
    return tiles - tiles.mean(axis=1, keepdims=True)


def duplicate_groups(prints: Sequence[Fingerprint], load: Callable[[int], np.ndarray]) -> list[list[int]]:
    """The positions of pictures that are the same. `load` gives a picture's pixels again, by position."""
    identical: dict[bytes, list[int]] = {}
    for position, print_ in enumerate(prints):
        identical.setdefault(print_.digest, []).append(position)
    groups = list(identical.values())
    firsts = [group[0] for group in groups]
    small = lru_cache(maxsize=1024)(lambda index: thumbnail(load(firsts[index])))
    sets = DisjointSet(range(len(groups)))
    for one, other in _neighbours(np.array([prints[first].layout for first in firsts])):
        if not sets.connected(one, other) and same_picture(small(one), small(other)):
            sets.merge(one, other)
    merged = (sorted(position for index in subset for position in groups[index]) for subset in sets.subsets())
    return sorted(group for group in merged if len(group) > 1)


def _neighbours(layouts: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each picture with the few earlier ones that look most like it. Memory grows only linearly."""
    for start in range(0, len(layouts), _BLOCK):
        block = layouts[start : start + _BLOCK]
        agreement = block @ layouts[: start + _BLOCK].T
        agreement[:, start:] = np.tril(agreement[:, start:], -1)
        for row in np.flatnonzero(agreement.max(axis=1) >= _MIN_LAYOUT_AGREEMENT):
            close = np.flatnonzero(agreement[row] >= _MIN_LAYOUT_AGREEMENT)
            for column in close[np.argsort(-agreement[row, close])[:_NEIGHBOURS]]:
                yield start + int(row), int(column)
