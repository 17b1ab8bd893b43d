"""The audit's search of a whole cohort for the same picture twice, even if resized, mirrored or recoded."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.ndimage import uniform_filter

from milcore.imaging.fingerprints import SIDE, frequencies

_TILE = 16
_FREQUENCIES = 16
_NEIGHBOURS = 4
_MIN_LAYOUT_AGREEMENT = 0.95
_MIN_TEXTURE_AGREEMENT = 0.7  # in nine tiles of ten, which leaves room for calipers
_FLAT_GREY_LEVELS = 1.5
_LOT = 256
_DEALS = 16
# Weighting by frequency keeps the fan, which all scans share, from drowning what lies in it.
_WEIGHTS = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES), dtype=np.float32))
_FLIPS = ((), (1,), (0,), (0, 1))  # the axes that are reversed
# Reversing an axis changes the sign of its odd frequencies, and nothing else.
_SIGNS = np.array([(-1) ** np.indices(_WEIGHTS.shape)[list(axes)].sum(axis=0).ravel() for axes in _FLIPS])


def signature(thumbnail: np.ndarray) -> np.ndarray:
    """Describe the coarse layout, as a unit vector of low spatial frequencies."""
    layout = (frequencies(thumbnail, slice(_FREQUENCIES), np.float32) * _WEIGHTS).ravel()
    return layout / max(math.sqrt(layout @ layout), 1.0)


def _same_texture(one: np.ndarray, other: np.ndarray) -> bool:
    """Tell whether two thumbnails have the same fine texture nearly everywhere."""
    one, other = one.astype(np.float32), other.astype(np.float32)
    first, second = _texture(one), _texture(other)
    spreads = first.std(axis=1), second.std(axis=1)
    textured = np.maximum(*spreads) > _FLAT_GREY_LEVELS
    if textured.sum() < 4:
        return bool(np.abs(one - other).max() <= 4)
    agreement = (first * second).mean(axis=1) / (spreads[0] * spreads[1] + 1e-6)
    return bool(np.quantile(agreement[textured], 0.1) >= _MIN_TEXTURE_AGREEMENT)


def _texture(small: np.ndarray) -> np.ndarray:
    """Extract the fine detail, as one centred row for each tile."""
    across = SIDE // _TILE
    detail = (small - uniform_filter(small, 5)).reshape(across, _TILE, across, _TILE)
    tiles = detail.swapaxes(1, 2).reshape(across**2, _TILE**2)
    return tiles - tiles.mean(axis=1, keepdims=True)


def duplicate_groups(signatures: Sequence[np.ndarray], load: Callable[[int], np.ndarray]) -> list[list[int]]:
    """Group the positions of pictures that are the same. `load` gives a thumbnail, by position.

    Comparing every pair closely would take days for a large cohort, so the signatures pick a few neighbours
    of each picture, and only those have their fine texture compared. Two scans of one scanner may share a
    layout and a banner, but never their speckle.
    """
    identical: dict[bytes, list[int]] = {}
    for position, layout in enumerate(signatures):
        identical.setdefault(layout.tobytes(), []).append(position)
    groups = list(identical.values())
    firsts = [group[0] for group in groups]
    layouts = np.array([signatures[first] for first in firsts])
    sets = DisjointSet(range(len(groups)))
    for one, other in _neighbours(np.abs(layouts)):
        for flip in np.flatnonzero(_SIGNS @ (layouts[one] * layouts[other]) >= _MIN_LAYOUT_AGREEMENT):
            if sets.connected(one, other):
                break
            if _same_texture(load(firsts[one]), np.flip(load(firsts[other]), _FLIPS[flip])):
                sets.merge(one, other)
    merged = (sorted(position for index in subset for position in groups[index]) for subset in sets.subsets())
    return sorted(group for group in merged if len(group) > 1)


def _neighbours(layouts: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pair each picture with the few earlier ones that look most like it.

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
    """Deal into a random projection tree: each cut halves a lot along the line between two pictures."""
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
    """List rows of a picture, one of its closest predecessors in the lot, and how well the two agree."""
    lot = np.sort(lot)
    members = layouts[lot]
    agreement = np.tril(members @ members.T, -1)
    later = np.flatnonzero(agreement.max(axis=1) >= _MIN_LAYOUT_AGREEMENT)[:, None]
    earlier = agreement[later[:, 0]].argsort(axis=1)[:, -_NEIGHBOURS:]
    pairs = np.stack(np.broadcast_arrays(lot[later], lot[earlier], agreement[later, earlier]), axis=-1)
    return pairs[pairs[..., 2] >= _MIN_LAYOUT_AGREEMENT]
