"""A class for each way of pooling a bag: its equation, and what follows from it.

The equations use only the methods of the tensors that they are given. So this module needs no torch, and the
pages can ask a pooling what it does without waiting for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from milcore.stats.multinomial import class_risks

Tensor = Any
Bags = Any  # an `nn.Batch`, for its `sum`, `max` and `spread` over the instances of each bag
HeadName = str
# An isotonic recalibration can give exactly 0 or 1, which has no logit.
_SMALLEST_RISK = 1e-4


@dataclass(frozen=True)
class HeadOutput:
    """One head's values for some instances. Each array is (fold models, instances, classes - 1).

    A held-out case has one fold model; a new case has all of them. A logit is a class's log-odds against the
    first class.
    """

    image_logits: np.ndarray
    """The head's classifier on each instance alone."""
    log_weights: np.ndarray
    """The log of each instance's pooling weight within its bag. With no third axis: classes share it."""
    contributions: np.ndarray
    """With the bias, a bag's contributions sum to its logit."""
    bias: np.ndarray
    """The same for all instances of a bag."""
    frame_logits: np.ndarray | None = None
    """Where there are clips: the classifier on each scored frame, along a further axis before the last,
    padded with NaN."""
    lesion_logits: np.ndarray | None = None
    """Where a finder has looked: the lesion's part of `image_logits`. The rest is the bias and the whole
    image's part."""
    lesion_contributions: np.ndarray | None = None
    """Likewise, its part of `contributions`."""

    def arrays(self) -> dict[str, np.ndarray]:
        named = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: array for name, array in named if array is not None}

    def select(self, images: np.ndarray | slice) -> "HeadOutput":
        return HeadOutput(**{name: array[:, images] for name, array in self.arrays().items()})

    def by_frame(self, slots: int = 1) -> np.ndarray:
        """`frame_logits` with at least so many slots. A still is its own single frame."""
        logits = self.image_logits[:, :, None] if self.frame_logits is None else self.frame_logits
        padding = [(0, 0), (0, 0), (0, max(slots - logits.shape[2], 0)), (0, 0)]
        return np.pad(logits, padding, constant_values=np.nan)

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> "HeadOutput":
        """Before study format 4 there were two classes, and no axis for them."""
        if arrays["bias"].ndim == 2:
            arrays = {
                name: array if name == "log_weights" else array[..., None] for name, array in arrays.items()
            }
        return cls(**arrays)

    @staticmethod
    def join(outputs: Sequence["HeadOutput"], *, axis: int) -> "HeadOutput":
        """Concatenate along fold models (0) or instances (1)."""
        parts = [output.arrays() for output in outputs]
        if slots := [part["frame_logits"].shape[2] for part in parts if "frame_logits" in part]:
            for part, output in zip(parts, outputs, strict=True):
                part["frame_logits"] = output.by_frame(max(slots))
        return HeadOutput(**{name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]})


class Pooling(ABC):
    """Pools N embeddings hₖ into one, z = Σ sₖ ⊙ hₖ, for a linear classifier: logit = b + c · z.

    So the logit splits exactly into the bias and a contribution c · (sₖ ⊙ hₖ) from each instance.
    """

    head: ClassVar[HeadName]
    """The fitted model behind it, as a study's files name it."""
    in_words: ClassVar[str]
    """For a paper's methods: "images were combined by …"."""
    per_instance: ClassVar[bool] = False
    """Whether the classifier learns from single instances, and only their probabilities are pooled."""
    attends: ClassVar[bool] = False
    """Whether it learns a weight for each instance."""
    gated: ClassVar[bool] = False
    repools: ClassVar[bool] = False
    """Whether each sₖ is a single weight. A smaller bag can then be pooled from stored outputs."""

    def scores(self, attention: Tensor, logits: Tensor) -> Tensor:
        """(N,): the weights before their softmax, from the attention network and each instance's logits."""
        return attention

    @abstractmethod
    def shares(self, features: Tensor, weights: Tensor, bags: Bags) -> Tensor:
        """Each sₖ: (N, 1) or (N, width)."""

    def fold_risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        """(fold models, bags, classes), for bags of the given sizes laid end to end."""
        return class_risks(_bag_logits(output, sizes))

    def risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        """(bags, classes). The fold models' logits are averaged, so that contributions still add up."""
        return class_risks(_bag_logits(output, sizes).mean(0))

    def average(self, fold_risks: np.ndarray) -> np.ndarray:
        """Average, as `risks` does, fold risks that have since been recalibrated."""
        return softmax(np.log(fold_risks.clip(_SMALLEST_RISK, 1 - _SMALLEST_RISK)).mean(0), axis=-1)


class WeightedMean(Pooling):
    """z = Σ αₖ hₖ, with α the softmax of the scores."""

    repools = True

    def shares(self, features: Tensor, weights: Tensor, bags: Bags) -> Tensor:
        return weights[:, None]


class Mean(WeightedMean):
    """αₖ = 1 / N."""

    head = "mil-mean"
    in_words = "the mean of the images' features"


class Maximum(Pooling):
    """Each dimension of z is the largest among the instances. Ties share it, so order cannot matter."""

    head = "mil-max"
    in_words = "the maximum of each feature"

    def shares(self, features: Tensor, weights: Tensor, bags: Bags) -> Tensor:
        features = features.detach()
        holds = (features == bags.spread(bags.max(features))).to(features.dtype)
        return holds / bags.spread(bags.sum(holds))


class Attention(WeightedMean):
    """Scores wᵀ tanh(V h) (Ilse et al., 2018)."""

    head = "abmil"
    in_words = "attention pooling"
    attends = True


class GatedAttention(Attention):
    """Scores wᵀ (tanh(V h) ⊙ σ(U h))."""

    head = "gated"
    in_words = "gated attention pooling"
    gated = True


class UncertaintyWeightedAttention(GatedAttention):
    """The gated weights times 1 / (1 + E), with E the entropy of the classifier on the instance alone."""

    head = "gated-uncertainty"
    in_words = "gated attention down-weighted by each image's entropy"

    def scores(self, attention: Tensor, logits: Tensor) -> Tensor:
        return attention - entropy(logits).log1p()


class InstancePooling(WeightedMean):
    """One classifier, which learns each instance from its bag's label, serves all of these."""

    head = "instance"
    per_instance = True

    @abstractmethod
    def combine(self, probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(fold models, instances, classes) to (fold models, bags, classes)."""

    def fold_risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        return self.combine(class_risks(output.image_logits), sizes)

    def risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        return self.average(self.fold_risks(output, sizes))

    def average(self, fold_risks: np.ndarray) -> np.ndarray:
        return fold_risks.mean(0)


class InstanceMean(InstancePooling):
    """The mean of the instances' probabilities."""

    in_words = "the mean of the images' probabilities"

    def combine(self, probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.add.reduceat(probabilities, _starts(sizes), axis=1) / sizes[:, None]


class InstanceMax(InstancePooling):
    """The highest of the instances' probabilities. With more than two classes, each one's, renormalised."""

    in_words = "the maximum of the images' probabilities"

    def combine(self, probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        highest = np.maximum.reduceat(probabilities, _starts(sizes), axis=1)
        if highest.shape[-1] == 2:  # The paper's rule: one positive image makes the bag positive.
            highest[..., 0] = 1 - highest[..., 1]
        return highest / highest.sum(-1, keepdims=True)


def log_total(logits: Tensor) -> Tensor:
    """(..., classes - 1) to (...): the log of the softmax's denominator, in which the first class adds 1."""
    others = logits.logsumexp(-1)
    return others.logaddexp(others.new_zeros(()))


def entropy(logits: Tensor) -> Tensor:
    """The entropy in nats. Written in the logits, it stays finite where a probability rounds to 0 or 1."""
    total = log_total(logits)
    surprise = total[..., None] - logits
    return total * (-total).exp() + (surprise * (-surprise).exp()).sum(-1)


def _bag_logits(output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
    starts = _starts(sizes)
    return np.add.reduceat(output.contributions.astype(float), starts, axis=1) + output.bias[:, starts]


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes
