"""A study's checkpoints, loaded and applied to one bag at a time."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from milcore.errors import MilcoreError
from milcore.imaging.bags import Bag
from milcore.mil.encoders import supplied_weights
from milcore.mil.finder import GRID, Finder, Found, Look, looks
from milcore.mil.methods import HeadName
from milcore.mil.nn.batch import Batch, runs
from milcore.mil.nn.devices import best_device, exclusive_use
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.head import Head, stored_head
from milcore.mil.nn.model import Backbone, BagModel
from milcore.mil.nn.weights import find_weights
from milcore.mil.scores import BagScores, HeadOutput
from milcore.study import Study


@dataclass(frozen=True)
class Encoded:
    """A bag after the slow step. Any subset of its images can be scored from this at once."""

    folds: tuple[str, ...]
    features: Mapping[tuple[str, HeadName], Tensor]
    """(frames, width) by fold and head: one shared tensor, unless each fit has its own encoder."""
    angles: np.ndarray
    frame_counts: np.ndarray
    """Like `angles`, per instance. A still has one frame."""
    finders: Mapping[str, Finder] = field(default_factory=dict)
    """By fold, if the study has any."""
    patches: np.ndarray = field(default_factory=lambda: np.empty(0))
    """(frames, GRID², channels), for the finders."""
    given: np.ndarray | None = None
    """(frames, GRID²): the share of each patch inside the user's outline; zeros for a frame without one."""

    @property
    def reference_features(self) -> np.ndarray:
        """(instances, width): the first fit's whole images, which the study's feature space describes."""
        return self._whole(*next(iter(self.features))).pool_frames().instances.numpy()

    @cached_property
    def looks(self) -> dict[str, Look]:
        return dict(
            zip(self.finders, looks(list(self.finders.values()), self.patches, self.given), strict=True)
        )

    @property
    def patch_probabilities(self) -> np.ndarray:
        """(frames, GRID²), averaged over the fold models."""
        return np.mean([look.probabilities for look in self.looks.values()], axis=0)

    def found(self, bag: Bag) -> list[list[Found]]:
        """Give where the finders looked, unaided, in each frame of each instance. Empty lists without any."""
        grids = iter(self.patch_probabilities if self.finders else ())
        return [[Found.of(g, crop) for crop, g in zip(i.crops, grids, strict=False)] for i in bag.instances]

    def following(self, bag: Bag) -> "Encoded":
        """Make the finders keep to the outlines of the bag that was encoded, in the frames that have one."""
        if not self.finders:
            return self
        given = []
        for instance in bag.instances:
            for crop, outline in zip(instance.crops, instance.outlines, strict=True):
                given.append(outline.over(crop, GRID).ravel() if outline else np.zeros(GRID**2))
                if outline and not outline.is_empty and not given[-1].any():
                    raise MilcoreError(
                        f"The outline on {instance.name} lies outside the part of the image that the model "
                        "sees. Put it on the scan."
                    )
        return replace(self, given=np.stack(given))

    def batch(self, fold: str, head: HeadName) -> Batch:
        whole = self._whole(fold, head)
        return whole.with_lesions(self.looks[fold].features) if self.finders else whole

    def keeping(self, instances: np.ndarray | Sequence[int]) -> "Encoded":
        """Keep the instances given by a mask or by their places."""
        places = np.arange(len(self.angles))[np.asarray(instances)]
        rows = runs(self.frame_counts, places)
        shared = {id(features): features for features in self.features.values()}
        kept = {key: features[rows] for key, features in shared.items()}
        return replace(
            self,
            features={fit: kept[id(values)] for fit, values in self.features.items()},
            angles=self.angles[places],
            frame_counts=self.frame_counts[places],
            patches=self.patches[rows] if self.finders else self.patches,
            given=None if self.given is None else self.given[rows],
        )

    def _whole(self, fold: str, head: HeadName) -> Batch:
        counts, angles = torch.tensor(self.frame_counts), torch.tensor(self.angles)
        return Batch.of(self.features[fold, head], torch.tensor([len(counts)]), angles, counts)


class Scorer:
    """A study's models, safe to share between threads. It holds one encoder, however many the study has."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.recipe = study.manifest.recipe
        self.heads = {
            (fold, name): self._load_head(fold, name)
            for fold in study.manifest.model_folds
            for name in self.recipe.heads
        }
        folds = study.manifest.model_folds if study.manifest.finds_lesions else ()
        self.finders = {fold: study.finder(fold) for fold in folds}
        stored = study.manifest.encoder
        self._backbone = Backbone(self._load_encoder(), stored.mean, stored.std)
        with exclusive_use():
            self._backbone.requires_grad_(False).to(best_device())
        self._lock = threading.Lock()

    @contextmanager
    def backbone(self, fold: str, head: HeadName) -> Iterator[Backbone]:
        """The backbone of one fit, for the caller alone until the block ends."""
        with self._lock, exclusive_use():
            if not self.recipe.caches_features:
                BagModel(self.heads[fold, head], self._backbone).restore(self.study.checkpoint(fold, head))
            yield self._backbone

    def encode_bag(self, *bags: Bag, folds: Sequence[str] | None = None) -> Encoded:
        """Encode the instances of one bag, or of several laid end to end."""
        prepared = [instance.prepared for bag in bags for instance in bag.instances]
        return self.encode(prepared, np.concatenate([bag.angles for bag in bags]), folds=folds)

    def encode(
        self, pixels: Iterable[np.ndarray], angles: ArrayLike = np.nan, *, folds: Sequence[str] | None = None
    ) -> Encoded:
        """Encode prepared stills (S, S, 3) or clips (frames, S, S, 3), for all fold models or those named.

        A cohort case's own fold gives its held-out risk.
        """
        frames = [instance.reshape(-1, *instance.shape[-3:]) for instance in pixels]
        prepared, counts = np.concatenate(frames), np.array([len(own) for own in frames])
        chosen = tuple(folds or self.study.manifest.model_folds)
        angles = np.full(len(counts), angles, dtype=float)
        if self.finders:
            with self.backbone(chosen[0], self.recipe.heads[0]) as backbone:
                whole, patches = backbone.encode_with_patches(prepared)
            shared = dict.fromkeys(product(chosen, self.recipe.heads), whole)
            return Encoded(chosen, shared, angles, counts, {f: self.finders[f] for f in chosen}, patches)
        features: dict[tuple[str, HeadName], Tensor] = {}
        encoded: dict[tuple[str, ...], Tensor] = {}
        for fold in chosen:
            for head in self.recipe.heads:
                owner = self._owner(fold, head)
                if owner not in encoded:
                    with self.backbone(fold, head) as backbone:
                        encoded[owner] = backbone.encode(prepared, angles.repeat(counts))
                features[fold, head] = encoded[owner]
        return Encoded(chosen, features, angles, counts)

    @torch.no_grad()
    def score(self, encoded: Encoded, keep: np.ndarray | None = None) -> BagScores:
        """Score the images that count: `keep` is a mask or indices."""
        kept, heads = encoded if keep is None else encoded.keeping(keep), {}
        for head in self.recipe.heads:
            outputs = [self.heads[fold, head](kept.batch(fold, head)).output() for fold in kept.folds]
            heads[head] = HeadOutput.join(outputs, axis=0)
        return BagScores(self.study.methods, heads, self.study.manifest.outcome)

    def _owner(self, fold: str, head: HeadName) -> tuple[str, ...]:
        """Fits of one owner share a backbone. An untouched encoder differs only by a fold's z-scores."""
        if self.recipe.stores_encoder:
            return fold, head
        return () if self.recipe.caches_features else (fold,)

    def _load_head(self, fold: str, name: HeadName) -> Head:
        manifest = self.study.manifest
        model = BagModel(
            stored_head(name, manifest.encoder.width, self.recipe, lesions=manifest.lesion_width)
        )
        checkpoint = self.study.checkpoint(fold, name, prefix="head.")
        try:
            model.restore(checkpoint)
        except RuntimeError as error:
            raise MilcoreError(
                f"{self.study.weights_path(fold, name)} does not fit the study's recipe. "
                "Restore the study from a copy, or train it again."
            ) from error
        return model.head.requires_grad_(False)

    def _load_encoder(self) -> Encoder:
        stored = self.study.manifest.encoder
        encoder = Encoder(self.recipe, stored.config, stored.version)
        if self.recipe.stores_encoder:
            return encoder
        expected = stored.weights_sha256
        encoder.load(find_weights(self.recipe.encoder, self.recipe.encoder_weights, sha256=expected))
        if encoder.weights_hash != expected:
            place = self.recipe.encoder_weights or supplied_weights(self.recipe.encoder)
            raise MilcoreError(
                f"This machine's weights for '{self.recipe.encoder}' are not those that the study "
                f"'{self.study.name}' was trained on, so its risks would be wrong. Copy the file with "
                f"SHA-256 {expected} to {place}."
            )
        return encoder
