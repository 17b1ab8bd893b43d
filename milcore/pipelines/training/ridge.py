"""The `fast` recipe's optimiser: penalised linear heads on frozen features.

Heads are fitted on the leading principal axes of the training fold, which a ridge penalty favours anyway,
and are then written back as ordinary heads on the full features. Cross-validation inside the training fold
chooses the penalty, the shrinkage, and the strength and epochs of attention.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from milcore.mil.methods import HEADS, METHODS, HeadName
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.head import Head
from milcore.mil.outputs import HeadOutput
from milcore.mil.poolings import Pooling
from milcore.mil.recipe import Recipe
from milcore.pipelines.training.attention import AttentionFitter
from milcore.pipelines.training.inner_folds import PRIOR_VARIANCES, Candidate, InnerFolds, averaged, followed
from milcore.pipelines.training.regression import Regressions
from milcore.pipelines.training.shrinkage import Shrinkage
from milcore.pipelines.training.subspace import (
    Rows,
    coordinates,
    image_rows,
    pooled,
    pooled_rows,
    principal_axes,
)
from milcore.pipelines.training.training_set import TrainingSet
from milcore.study import FeatureSpace

_AXES = 384


@dataclass(frozen=True)
class RidgeFit:
    head: Head
    held_out: dict[str, np.ndarray]
    """By method, each training bag's risk from the inner model that never saw it; NaN if there is none."""


@dataclass(frozen=True)
class _Space:
    feature_space: FeatureSpace
    points: np.ndarray
    """The training rows on the principal axes, scaled to about unit length."""
    sizes: np.ndarray
    """Rows in each bag."""

    @classmethod
    def of(cls, rows: Rows, sizes: np.ndarray, seed: int) -> "_Space":
        found = principal_axes(rows, _AXES, seed)
        feature_space = FeatureSpace(
            found.centre, found.scale, found.axes / np.float32(np.sqrt(len(found.centre)))
        )
        return cls(feature_space, coordinates(rows, feature_space), sizes)

    @property
    def batch(self) -> Batch:
        return Batch.of(torch.from_numpy(self.points), torch.from_numpy(self.sizes))


class RidgeFitter:
    """Fits any head on one training fold, sharing the axes and the inner folds between heads."""

    def __init__(self, data: TrainingSet, train: np.ndarray, recipe: Recipe) -> None:
        self.data, self.train, self.recipe = data, train, recipe
        labels = data.labels[train]
        self.folds = InnerFolds.of(
            labels, data.patients[train], class_weights(labels, recipe)[labels], recipe.seed
        )

    def fit(self, name: HeadName) -> RidgeFit:
        pooling = HEADS[name]
        space = self._space(pooling)
        if pooling.attends:
            learned = self._attention.fit(pooling)
            heads = self._heads(
                name, learned.candidate.models, learned.candidate.shrinkage, learned.attention
            )
        else:
            heads = self._heads(name, *self._regression(space))
        return RidgeFit(self._expand(heads[-1], space), self._held_out(heads, space))

    def _space(self, pooling: Pooling) -> _Space:
        """A pooling that learns nothing is applied beforehand, by its own equation."""
        if pooling.attends or pooling.per_instance:
            return self._images
        ones = np.ones(len(self.train), dtype=int)
        if pooling.repools:  # A weighted mean is the same before and after the projection.
            return _Space(self._images.feature_space, pooled(pooling, self._images.batch), ones)
        return _Space.of(pooled_rows(self.data, self.train, pooling), ones, self.recipe.seed)

    @cached_property
    def _images(self) -> _Space:
        return _Space.of(image_rows(self.data, self.train), self.data.sizes[self.train], self.recipe.seed)

    @cached_property
    def _attention(self) -> AttentionFitter:
        return AttentionFitter(self._images.points, self._images.sizes, self.folds, self.recipe)

    def _regression(self, space: _Space) -> tuple[np.ndarray, Shrinkage]:
        """Ridge logistic regressions in which each bag counts once, judged by the mean risk of its rows."""
        folds, sizes = self.folds, space.sizes
        weights = np.repeat(folds.subsets * folds.weights / sizes, sizes, axis=1)
        regressions = Regressions(space.points, np.repeat(folds.labels, sizes), weights)

        def path() -> Iterator[Candidate]:
            models = np.zeros((len(folds.subsets), space.points.shape[1] + 1))
            for variance in PRIOR_VARIANCES:
                models = regressions.fit(variance, start=models)
                yield Candidate(variance, models, folds.shrinkage(regressions.logits(models), sizes))

        models = averaged(followed(path()))
        return models, folds.shrinkage(regressions.logits(models), sizes)

    @torch.no_grad()
    def _heads(
        self,
        name: HeadName,
        models: np.ndarray,
        shrinkage: Shrinkage,
        attention: list[dict[str, torch.Tensor]] | None = None,
    ) -> list[Head]:
        """A head on the axes for each inner model, with its logits shrunk."""
        heads = []
        for place, model in enumerate(torch.from_numpy(models * shrinkage.factor)):
            heads.append(head := Head(name, len(model) - 1, self.recipe))
            head.classifier.weight.copy_(model[:-1])
            head.classifier.bias.copy_(model[-1:] + (1 - shrinkage.factor) * shrinkage.pivot)
            if head.attention is not None and attention is not None:
                head.attention.load_state_dict(attention[place])
        return heads

    @torch.no_grad()
    def _held_out(self, heads: list[Head], space: _Space) -> dict[str, np.ndarray]:
        output = HeadOutput.join([head.pool(space.batch).output() for head in heads], axis=0)
        risks = {
            name: METHODS[name].pooling.fold_risks(output, space.sizes)
            for name in self.recipe.methods
            if METHODS[name].head == heads[0].name
        }
        ones = np.ones_like(space.sizes)
        return {
            name: np.where(self.folds.judged, self.folds.held_out(each, ones), np.nan)
            for name, each in risks.items()
        }

    @torch.no_grad()
    def _expand(self, small: Head, space: _Space) -> Head:
        axes = torch.from_numpy(space.feature_space.axes)
        state = small.state_dict() | {
            "centre": torch.from_numpy(space.feature_space.centre),
            "scale": torch.from_numpy(space.feature_space.scale),
        }
        for key in state.keys() & {"classifier.weight", "attention.project.weight"}:
            state[key] = state[key] @ axes
        head = Head(small.name, axes.shape[1], self.recipe)
        head.load_state_dict(state)
        return head


def class_weights(labels: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The weight of a negative and of a positive bag: inverse to their frequency, if the recipe asks."""
    return len(labels) / (2 * np.bincount(labels)) if recipe.class_weights else np.ones(2)
