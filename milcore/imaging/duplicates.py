"""The same picture twice, even if it was resized or saved again in another format.

Comparing every pair closely would take days for a large cohort, so a short signature of the coarse layout
picks a few neighbours of each picture, and only those have their fine texture compared. Two scans of one
scanner may share a layout and a banner, but never their speckle.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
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
_LOT = 256
_DEALS = 16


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
    """Each picture with the few earlier ones that look most like it.

    Even signatures are too many to compare pair by pair, so they are dealt into lots of similar ones and
    compared within each. One deal may part a picture from its copy, but hardly every deal.
    """
    if len(layouts) < 2:
        return
    random = np.random.default_rng(0)
    found = [_close_pairs(layouts, lot) for _ in range(_DEALS) for lot in _deal(layouts, random)]
    pairs = pd.DataFrame(np.concatenate(found), columns=["later", "earlier", "agreement"])
    pairs = pairs.astype({"later": int, "earlier": int}).drop_duplicates(["later", "earlier"])
    ranked = pairs.sort_values(["later", "agreement"], ascending=[True, False])
    closest = ranked.groupby("later").head(_NEIGHBOURS)
    yield from zip(closest["later"], closest["earlier"], strict=True)


def _deal(layouts: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """The leaves of a random projection tree: each cut halves a lot along the line between two pictures."""
    cuts = math.ceil(math.log2(len(layouts) / _LOT))
    ends = layouts[random.integers(len(layouts), size=(2, max(cuts, 0)))]
    lots = [np.arange(len(layouts))]
    for along in (ends[0] - ends[1]) @ layouts.T:
        ordered = (lot[along[lot].argsort()] for lot in lots)
        lots = [half for lot in ordered for half in _halves(lot) if len(half)]
    return lots


def _halves(lot: np.ndarray) -> list[np.ndarray]:
    """Cut so that lots end up full: the fuller they are, the fewer pairs are parted."""
    return np.split(lot, [_LOT * math.ceil(len(lot) / _LOT / 2)])


def _close_pairs(layouts: np.ndarray, lot: np.ndarray) -> np.ndarray:
    """Rows of a picture, one of its closest forerunners in the lot, and how well their layouts agree."""
    lot = np.sort(lot)
    members = layouts[lot]
    agreement = np.tril(members @ members.T, -1)
    later = np.flatnonzero(agreement.max(axis=1) >= _MIN_LAYOUT_AGREEMENT)[:, None]
    earlier = agreement[later[:, 0]].argsort(axis=1)[:, -_NEIGHBOURS:]
    pairs = np.stack(np.broadcast_arrays(lot[later], lot[earlier], agreement[later, earlier]), axis=-1)
    return pairs[pairs[..., 2] >= _MIN_LAYOUT_AGREEMENT]
