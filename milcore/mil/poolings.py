"""A class for each way of pooling a bag: its equation, and what follows from it.

The equations use only the methods of the tensors that they are given. So this module needs no torch, and the
pages can ask a pooling what it does without waiting for it.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy.special import expit, logit

from milcore.mil.outputs import HeadOutput

Tensor = Any
HeadName = str
# An isotonic recalibration can give exactly 0 or 1, which has no logit.
_SMALLEST_RISK = 1e-4


class Bags(Protocol):
    """Reductions over the instances of each bag, as `nn.Batch` has them."""

    def sum(self, values: Tensor) -> Tensor: ...
    def max(self, values: Tensor) -> Tensor: ...
    def spread(self, values: Tensor) -> Tensor: ...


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
        """(N,): the weights before their softmax, from the attention network and each instance's logit."""
        return attention

    @abstractmethod
    def shares(self, features: Tensor, weights: Tensor, bags: Bags) -> Tensor:
        """Each sₖ: (N, 1) or (N, width)."""

    def fold_risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        """(fold models, bags), for bags of the given sizes laid end to end."""
        return expit(_bag_logits(output, sizes))

    def risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        """(bags,). The fold models' logits are averaged, so that contributions still add up."""
        return expit(_bag_logits(output, sizes).mean(0))

    def average(self, fold_risks: np.ndarray) -> np.ndarray:
        """As `risks` does, for fold risks that have since been recalibrated."""
        return expit(logit(fold_risks.clip(_SMALLEST_RISK, 1 - _SMALLEST_RISK)).mean(0))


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
        return attention - binary_entropy(logits).log1p()


class InstancePooling(WeightedMean):
    """One classifier, which learns each instance from its bag's label, serves all of these."""

    head = "instance"
    per_instance = True

    @abstractmethod
    def combine(self, probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(fold models, instances) to (fold models, bags)."""

    def fold_risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        return self.combine(expit(output.image_logits.astype(float)), sizes)

    def risks(self, output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
        return self.average(self.fold_risks(output, sizes))

    def average(self, fold_risks: np.ndarray) -> np.ndarray:
        return fold_risks.mean(0)


class InstanceMean(InstancePooling):
    """The mean of the instances' probabilities."""

    in_words = "the mean of the images' probabilities"

    def combine(self, probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.add.reduceat(probabilities, _starts(sizes), axis=1) / sizes


class InstanceMax(InstancePooling):
    """The highest of the instances' probabilities."""

    in_words = "the maximum of the images' probabilities"

    def combine(self, probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(probabilities, _starts(sizes), axis=1)


def binary_entropy(logits: Tensor) -> Tensor:
    """In nats. Written in the logit, it stays finite where the probability rounds to 0 or 1."""
    size = logits.abs()
    return (-size).exp().log1p() + size * (-size).sigmoid()


def _bag_logits(output: HeadOutput, sizes: np.ndarray) -> np.ndarray:
    starts = _starts(sizes)
    return np.add.reduceat(output.contributions.astype(float), starts, axis=1) + output.bias[:, starts]


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes
