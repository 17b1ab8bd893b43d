"""Proposing the next box from those drawn so far, with the finder that training will use."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import Box, Frame, Region, crop_box, prepare
from milcore.imaging.outlines import Outline
from milcore.mil.finder import GRID, Finder, Found, looks
from milcore.mil.nn.devices import best_device, exclusive_use
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.model import Backbone
from milcore.mil.recipe import Recipe

_REMEMBERED = 100
"""Frames whose patches are kept, at up to 393 kB each."""


class Proposer:
    """A recipe's encoder, safe to share between threads. Frames are named by their fingerprints."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._backbone = Backbone(Encoder.at_start(recipe))
        with exclusive_use():
            self._backbone.to(best_device())
        self._encoded: dict[str, tuple[np.ndarray, Box, Box]] = {}
        self._lock = threading.Lock()

    def propose(
        self, picture: str, examples: Mapping[str, Outline], read: Callable[[str], Frame]
    ) -> Box | None:
        patches, shares = [], []
        for name, outline in examples.items():
            with suppress(MilcoreError):  # Its file has gone since.
                own, crop, whole = self._encode(name, read)
                if outline.size == whole[2:]:
                    patches.append(own)
                    shares.append(Region.of_boxes(outline.boxes).over(crop, GRID).ravel())
        if not np.any(shares):
            return None
        finder = Finder.fit(np.stack(patches), np.stack(shares), self.recipe.seed)
        own, crop, _ = self._encode(picture, read)
        (look,) = looks([finder], own[None])
        return Found.of(look.probabilities[0], crop).region.box

    def _encode(self, picture: str, read: Callable[[str], Frame]) -> tuple[np.ndarray, Box, Box]:
        """Give a frame's patches, its crop and all of it."""
        with self._lock:
            if picture not in self._encoded:
                frame, preprocessing = read(picture), self.recipe.preprocessing
                crop = crop_box(frame, preprocessing)
                prepared = prepare(replace(frame, region=crop), preprocessing)
                with exclusive_use():
                    (patches,) = self._backbone.encode_with_patches(prepared[None])[1]
                self._encoded = dict(list(self._encoded.items())[-_REMEMBERED:])
                self._encoded[picture] = patches, crop, frame.whole
            return self._encoded[picture]
