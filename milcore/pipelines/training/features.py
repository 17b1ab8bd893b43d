"""A frozen encoder's features, cached by the content of each frame so that none is encoded twice."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from milcore.atomic import make_private_file
from milcore.errors import MilcoreError
from milcore.imaging.bags import Bag
from milcore.locations import home
from milcore.mil.finder import GRID
from milcore.mil.nn.devices import passes_in_parallel
from milcore.mil.nn.model import Backbone

_CACHE_VERSION = 2
_FRAMES_PER_STEP = {"cpu": 4, "cuda": 64, "mps": 32}


@dataclass
class _Step:
    """Some frames in their order, and the pixels of those that have yet to be encoded."""

    digests: list[str] = field(default_factory=list)
    missing: dict[str, np.ndarray] = field(default_factory=dict)


def cached_features(
    bags: Iterable[Bag], backbone: Backbone, *, patches: bool = False
) -> Iterator[np.ndarray]:
    """Yield a feature vector for each scored frame of the bags. With `patches`, those are cached too."""
    frames = (f for bag in bags for i in bag.instances for f in zip(i.digests, i.prepared, strict=True))
    with _opened(cache_file(backbone)) as cache:
        yield from _through(cache, frames, backbone, patches)


def cached_patches(path: Path, digests: Sequence[str]) -> np.ndarray:
    """(frames, GRID², channels), of frames that `cached_features` has passed."""
    patches = bytearray()
    with _opened(path) as cache:
        for digest in digests:
            if (stored := _stored(cache, "patches", digest)) is None:
                raise MilcoreError(f"The feature cache {path} was cleared while in use. Train again.")
            patches += stored
    return np.frombuffer(patches, "<f2").reshape(len(digests), GRID**2, -1)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        make_private_file(path)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            for table in ("features", "patches"):
                cache.execute(f"CREATE TABLE IF NOT EXISTS {table} (digest TEXT PRIMARY KEY, vector BLOB)")
            yield cache
    except (sqlite3.Error, OSError) as error:
        raise MilcoreError(
            f"The feature cache {path} cannot be used ({error}). Check that its folder can be written to and "
            "has space, or delete that file."
        ) from error


def _stored(cache: sqlite3.Connection, table: str, digest: str) -> bytes | None:
    row = cache.execute(f"SELECT vector FROM {table} WHERE digest = ?", (digest,)).fetchone()
    return row[0] if row else None


def cache_file(backbone: Backbone) -> Path:
    encoder, recipe = backbone.encoder, backbone.encoder.recipe
    normalisation = (backbone.mean[0].tolist(), backbone.std[0].tolist())
    identity = (_CACHE_VERSION, recipe.encoder, encoder.weights_hash, recipe.features, recipe.mirror)
    key = hashlib.sha256(repr((*identity, normalisation, *encoder.variant)).encode()).hexdigest()[:16]
    return home() / "cache" / f"features-{key}.sqlite"


def _through(
    cache: sqlite3.Connection, frames: Iterable[tuple[str, np.ndarray]], backbone: Backbone, patches: bool
) -> Iterator[np.ndarray]:
    size, own = _FRAMES_PER_STEP[backbone.mean.device.type], threading.local()
    under_way: set[str] = set()

    def is_cached(digest: str) -> bool:
        table = "patches" if patches else "features"
        return bool(cache.execute(f"SELECT 1 FROM {table} WHERE digest = ?", (digest,)).fetchone())

    def steps() -> Iterator[_Step]:
        """Frames wait until enough are missing from the cache to fill a step of the encoder."""
        step = _Step()
        for digest, prepared in frames:
            step.digests.append(digest)
            if digest not in under_way and not is_cached(digest):
                under_way.add(digest)
                step.missing[digest] = prepared
            if len(step.missing) in (0, size):
                yield step
                step = _Step()
        yield step

    def encode(step: _Step) -> tuple[_Step, dict[str, np.ndarray]]:
        """Give the missing frames' values, by table."""
        if not step.missing:
            return step, {}
        if not hasattr(own, "backbone"):
            own.backbone = _twin(backbone)
        pixels = np.stack(list(step.missing.values()))
        if not patches:
            return step, {"features": own.backbone.encode(pixels, step=size).numpy().astype("<f4")}
        vectors, grids = own.backbone.encode_with_patches(pixels, step=size)
        return step, {"features": vectors.numpy().astype("<f4"), "patches": grids.astype("<f2")}

    for step, tables in passes_in_parallel(encode, steps(), backbone.mean.device):
        with cache:
            for table, values in tables.items():
                rows = zip(step.missing, map(bytes, values), strict=True)
                cache.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", rows)
        under_way.difference_update(step.missing)
        yield from (np.frombuffer(_stored(cache, "features", d) or b"", "<f4") for d in step.digests)


def _twin(backbone: Backbone) -> Backbone:
    """The same weights in layers of its own, since a pass may put hooks on them."""
    return deepcopy(backbone, {id(tensor): tensor for tensor in backbone.parameters()})
