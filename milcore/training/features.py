"""A frozen encoder's features, cached by the content of each image so that none is encoded twice."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from milcore.errors import MilcoreError
from milcore.locations import home
from milcore.nn.model import Backbone
from milcore.progress import OnProgress, Progress
from milcore.training.reading import Inventory

_CACHE_VERSION = 1
_IMAGES_PER_STEP = {"cpu": 8, "cuda": 64, "mps": 32}


def cached_features(
    inventory: Inventory, backbone: Backbone, on_progress: OnProgress
) -> Iterator[np.ndarray]:
    """A feature vector for each row of the inventory."""
    recipe = backbone.encoder.recipe
    identity = (_CACHE_VERSION, recipe.encoder, backbone.encoder.weights_hash, recipe.features, recipe.mirror)
    path = home() / "cache" / f"features-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS features (digest TEXT PRIMARY KEY, vector BLOB)")
            _fill(cache, inventory, backbone, on_progress)
            for key in inventory.images["digest"]:
                (vector,) = cache.execute("SELECT vector FROM features WHERE digest = ?", (key,)).fetchone()
                yield np.frombuffer(vector, "<f4")
    except (sqlite3.Error, OSError) as error:
        raise MilcoreError(
            f"The feature cache {path} cannot be used ({error}). Free some space, or delete that file."
        ) from error


def _fill(
    cache: sqlite3.Connection, inventory: Inventory, backbone: Backbone, on_progress: OnProgress
) -> None:
    digests = inventory.images["digest"]
    known = digests.isin({key for (key,) in cache.execute("SELECT digest FROM features")})
    missing = np.flatnonzero(~known & ~digests.duplicated())
    images, step = inventory.pixels(missing), _IMAGES_PER_STEP[backbone.mean.device.type]
    for start in range(0, len(missing), step):
        on_progress(Progress("Encoding images", start, len(missing)))
        vectors = backbone.encode(np.stack(list(islice(images, step))), step=step).numpy().astype("<f4")
        entries = zip(digests.iloc[missing[start : start + step]], map(bytes, vectors), strict=True)
        with cache:
            cache.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", entries)
    if len(missing):
        on_progress(Progress("Encoding images", len(missing), len(missing)))
