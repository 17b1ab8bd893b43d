"""A frozen encoder's features, cached by the content of each frame so that none is encoded twice."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from milcore.atomic import make_private_file
from milcore.errors import MilcoreError
from milcore.imaging.bags import Bag
from milcore.locations import home
from milcore.mil.nn.devices import passes_in_parallel
from milcore.mil.nn.model import Backbone

_CACHE_VERSION = 2
_FRAMES_PER_STEP = {"cpu": 4, "cuda": 64, "mps": 32}


@dataclass
class _Step:
    """Some frames in their order, and the pixels of those that have yet to be encoded."""

    digests: list[str] = field(default_factory=list)
    missing: dict[str, np.ndarray] = field(default_factory=dict)


def cached_features(bags: Iterable[Bag], backbone: Backbone) -> Iterator[np.ndarray]:
    """A feature vector for each scored frame of the bags, in their order."""
    path = cache_file(backbone)
    frames = (f for bag in bags for i in bag.instances for f in zip(i.digests, i.prepared, strict=True))
    try:
        make_private_file(path)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS features (digest TEXT PRIMARY KEY, vector BLOB)")
            yield from _through(cache, frames, backbone)
    except (sqlite3.Error, OSError) as error:
        raise MilcoreError(
            f"The feature cache {path} cannot be used ({error}). Check that its folder can be written to and "
            "has space, or delete that file."
        ) from error


def cache_file(backbone: Backbone) -> Path:
    encoder, recipe = backbone.encoder, backbone.encoder.recipe
    normalisation = (backbone.mean[0].tolist(), backbone.std[0].tolist())
    identity = (_CACHE_VERSION, recipe.encoder, encoder.weights_hash, recipe.features, recipe.mirror)
    key = hashlib.sha256(repr((*identity, normalisation, *encoder.variant)).encode()).hexdigest()[:16]
    return home() / "cache" / f"features-{key}.sqlite"


def _through(
    cache: sqlite3.Connection, frames: Iterable[tuple[str, np.ndarray]], backbone: Backbone
) -> Iterator[np.ndarray]:
    size, own = _FRAMES_PER_STEP[backbone.mean.device.type], threading.local()
    under_way: set[str] = set()

    def stored(digest: str) -> tuple[bytes]:
        return cache.execute("SELECT vector FROM features WHERE digest = ?", (digest,)).fetchone()

    def steps() -> Iterator[_Step]:
        """Frames wait until enough are missing from the cache to fill a step of the encoder."""
        step = _Step()
        for digest, prepared in frames:
            step.digests.append(digest)
            if digest not in under_way and not stored(digest):
                under_way.add(digest)
                step.missing[digest] = prepared
            if len(step.missing) in (0, size):
                yield step
                step = _Step()
        yield step

    def encode(step: _Step) -> tuple[list[str], dict[str, bytes]]:
        if not step.missing:
            return step.digests, {}
        if not hasattr(own, "backbone"):
            own.backbone = _twin(backbone)
        vectors = own.backbone.encode(np.stack(list(step.missing.values())), step=size).numpy().astype("<f4")
        return step.digests, dict(zip(step.missing, map(bytes, vectors), strict=True))

    for digests, vectors in passes_in_parallel(encode, steps(), backbone.mean.device):
        with cache:
            cache.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", vectors.items())
        under_way.difference_update(vectors)
        yield from (np.frombuffer(stored(digest)[0], "<f4") for digest in digests)


def _twin(backbone: Backbone) -> Backbone:
    """The same weights in layers of its own, since a pass may put hooks on them."""
    return deepcopy(backbone, {id(tensor): tensor for tensor in backbone.parameters()})
