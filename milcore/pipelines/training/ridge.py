"""The `fast` recipe's optimiser: penalised linear heads on frozen features.

Heads are fitted on the leading principal axes of the training fold, which a ridge penalty favours anyway,
and are then written back as ordinary heads on the full features. Cross-validation inside the training fold
chooses the penalty, the shrinkage, and the strength and epochs of attention.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from milcore.mil.methods import HEADS, METHODS, HeadName
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.head import Head
from milcore.mil.poolings import HeadOutput, Pooling
from milcore.mil.recipe import Recipe
from milcore.pipelines.training import subspace
from milcore.pipelines.training.attention import AttentionFitter
from milcore.pipelines.training.regression import Candidate, InnerFolds, Regressions
from milcore.pipelines.training.training_set import TrainingSet
from milcore.study import FeatureSpace

_AXES = 384


@dataclass(frozen=True)
class RidgeFit:
    head: Head
    held_out: dict[str, np.ndarray]
    """By method, each training bag's risks from the inner model that never saw it; NaN if there is none."""


@dataclass(frozen=True)
class _Space:
    feature_space: FeatureSpace
    points: np.ndarray
    """The training rows on the principal axes, scaled to about unit length."""
    sizes: np.ndarray
    """Rows in each bag."""
    log_presence: torch.Tensor | None = None

    @classmethod
    def of(cls, rows: subspace.Rows, sizes: np.ndarray, emphasis: np.ndarray, seed: int) -> "_Space":
        found = subspace.principal_axes(rows, _AXES, seed, emphasis)
        feature_space = replace(found, axes=found.axes / np.linalg.norm(emphasis))
        return cls(feature_space, subspace.coordinates(rows, feature_space), sizes)

    @property
    def batch(self) -> Batch:
        batch = Batch.of(torch.from_numpy(self.points), torch.from_numpy(self.sizes))
        return replace(batch, log_presence=self.log_presence)


class RidgeFitter:
    """Fits any head on one training fold, sharing the axes and the inner folds between heads."""

    def __init__(self, data: TrainingSet, train: np.ndarray, recipe: Recipe) -> None:
        self.data, self.train, self.recipe = data, train, recipe
        labels = data.labels[train]
        weights = class_weights(labels, recipe)[labels]
        self.folds = InnerFolds.of(labels, data.patients[train], weights, recipe.seed)

    def fit(self, name: HeadName) -> RidgeFit:
        pooling = HEADS[name]
        space = self._space(pooling)
        if pooling.attends:
            best = self._attention.fit(pooling)
        else:
            best = Regressions(space.points, space.sizes, self.folds).fit()
        heads = self._heads(name, best)
        return RidgeFit(self._expand(heads[-1], space), self._held_out(heads, space))

    def _space(self, pooling: Pooling) -> _Space:
        """Choose the rows to fit on. A pooling that learns nothing is applied now, by its own equation."""
        if pooling.attends or pooling.per_instance:
            return self._images
        ones = np.ones(len(self.train), dtype=int)
        if pooling.repools:  # A weighted mean is the same before and after the projection.
            return _Space(self._images.feature_space, subspace.pooled(pooling, self._images.batch), ones)
        rows = subspace.pooled_rows(self.data, self.train, pooling)
        return _Space.of(rows, ones, self.data.emphasis, self.recipe.seed)

    @cached_property
    def _images(self) -> _Space:
        rows = subspace.image_rows(self.data, self.train)
        space = _Space.of(rows, self.data.sizes[self.train], self.data.emphasis, self.recipe.seed)
        return replace(space, log_presence=self.data.log_presence(self.train))

    @cached_property
    def _attention(self) -> AttentionFitter:
        return AttentionFitter(self._images.batch, self.folds, self.recipe)

    @torch.no_grad()
    def _heads(self, name: HeadName, best: Candidate) -> list[Head]:
        """Make a head on the axes for each inner model, with its logits shrunk."""
        heads, shrinkage = [], best.shrinkage
        for place, model in enumerate(torch.from_numpy(self.folds.basis @ best.models * shrinkage.factor)):
            heads.append(head := Head(name, model.shape[1] - 1, self.recipe, lesions=self.data.lesion_width))
            head.classifier.weight.copy_(model[:, :-1])
            head.classifier.bias.copy_(
                model[:, -1] + (1 - shrinkage.factor) * torch.from_numpy(shrinkage.pivot)
            )
            if head.attention is not None:
                head.attention.load_state_dict(best.attention[place])
            if head.presence_power is not None:
                head.presence_power.fill_(best.presence_power)
        return heads

    @torch.no_grad()
    def _held_out(self, heads: list[Head], space: _Space) -> dict[str, np.ndarray]:
        output = HeadOutput.join([head.pool(space.batch).output() for head in heads], axis=0)
        methods = [name for name in self.recipe.methods if METHODS[name].head == heads[0].name]
        risks = {name: METHODS[name].pooling.fold_risks(output, space.sizes) for name in methods}
        judged = self.folds.judged[:, None]
        return {name: np.where(judged, self.folds.held_out(risks[name]), np.nan) for name in risks}

    @torch.no_grad()
    def _expand(self, small: Head, space: _Space) -> Head:
        found = space.feature_space
        centre, scale, axes = map(torch.from_numpy, (found.centre, found.scale, found.axes))
        state = small.state_dict() | {"centre": centre, "scale": scale}
        for key in state.keys() & {"classifier.weight", "attention.project.weight"}:
            state[key] = state[key] @ axes
        head = Head(small.name, axes.shape[1], self.recipe, lesions=small.lesions)
        head.load_state_dict(state)
        return head


def class_weights(labels: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The weight of a bag of each class: inverse to its frequency, if the recipe asks."""
    counts = np.bincount(labels)
    return len(labels) / (len(counts) * counts) if recipe.class_weights else np.ones(len(counts))
