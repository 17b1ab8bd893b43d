"""Pooling heads: from the features of a bag's images to one logit, split exactly among the images."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from milcore.methods import ATTENTION_HEADS, HeadName
from milcore.nn.angles import AngleEncoding
from milcore.nn.batch import Batch
from milcore.recipe import Recipe
from milcore.scores import HeadOutput


@dataclass(frozen=True)
class Pooled:
    logits: Tensor
    """(bags,): the bias plus the bag's contributions."""
    image_logits: Tensor
    """(N,): the classifier on each image alone."""
    log_weights: Tensor
    """(N,): the log of each image's pooling weight; uniform where the head has no attention."""
    contributions: Tensor
    """(N,)"""
    bias: Tensor

    def output(self) -> HeadOutput:
        """The per-image values in NumPy, as a study stores them."""
        bias = self.bias.expand_as(self.contributions)
        values = (self.image_logits, self.log_weights, self.contributions, bias)
        return HeadOutput(*(value.detach().float().cpu().numpy()[None].copy() for value in values))


class Attention(nn.Module):
    """Scores wᵀ tanh(V h), or wᵀ (tanh(V h) ⊙ σ(U h)) when gated (Ilse et al., 2018). (N, width) to (N,)."""

    def __init__(self, width: int, hidden: int, *, gated: bool) -> None:
        super().__init__()
        self.gated = gated
        # V and U are stacked, so that one product serves both.
        self.project = nn.Linear(width, hidden * (2 if gated else 1), bias=False)
        self.score = nn.Linear(hidden, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        projected = self.project(features)
        if not self.gated:
            return self.score(projected.tanh()).squeeze(1)
        content, gate = projected.chunk(2, dim=1)
        return self.score(content.tanh() * gate.sigmoid()).squeeze(1)


class Head(nn.Module):
    """One of the six fitted models, on a batch of feature vectors (N, width).

    The classifier is linear, so classifying the pooled embedding Σ αₖ hₖ equals pooling the images'
    own logits: logit = b + Σ αₖ (c · hₖ). Each term of that sum is an image's contribution.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, name: HeadName, width: int, recipe: Recipe) -> None:
        super().__init__()
        self.name = name
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        widths = [width, *recipe.hidden]
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.layers.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(recipe.dropout)])
        self.angle_encoding = None
        if recipe.angle_encoding != "none" and name != "instance":
            learned = recipe.angle_encoding == "learned"
            self.angle_encoding = AngleEncoding(widths[-1], recipe.meridians, learned=learned)
        self.attention = None
        if name in ATTENTION_HEADS:
            self.attention = Attention(widths[-1], recipe.attention_width, gated=name != "abmil")
        self.classifier = nn.Linear(widths[-1], 1)

    def forward(self, batch: Batch) -> Pooled:
        return self.pool(batch.holding((batch.instances - self.centre).div_(self.scale)))

    def pool(self, batch: Batch) -> Pooled:
        """`forward` on features that are standardised already."""
        features = self.layers(batch.instances)
        if self.angle_encoding is not None:
            features = self.angle_encoding(features, batch.angles)
        direction, bias = self.classifier.weight[0], self.classifier.bias[0]
        evidence = features @ direction
        scores = torch.zeros_like(evidence) if self.attention is None else self.attention(features)
        if self.name == "gated-uncertainty":
            scores = scores - binary_entropy(evidence + bias).log1p()
        log_weights = batch.log_softmax(scores)
        if self.name == "mil-max":
            contributions = (features * _share_of_maximum(features.detach(), batch)) @ direction
        else:
            contributions = log_weights.exp() * evidence
        return Pooled(batch.sum(contributions) + bias, evidence + bias, log_weights, contributions, bias)

    def loss(self, pooled: Pooled, batch: Batch, labels: Tensor) -> Tensor:
        """Cross-entropy per bag, (bags,). The image classifier gives each image its bag's label."""
        entropy = functional.binary_cross_entropy_with_logits
        if self.name == "instance":
            return batch.mean(entropy(pooled.image_logits, batch.spread(labels), reduction="none"))
        return entropy(pooled.logits, labels, reduction="none")


def binary_entropy(logits: Tensor) -> Tensor:
    """In nats. Written in the logit, it stays finite where the probability rounds to 0 or 1."""
    size = logits.abs()
    return functional.softplus(-size) + size * torch.sigmoid(-size)


def _share_of_maximum(features: Tensor, batch: Batch) -> Tensor:
    """1 where an image holds its bag's maximum of a dimension. Ties share it, so order cannot matter."""
    holds = (features == batch.spread(batch.max(features))).to(features.dtype)
    return holds / batch.spread(batch.sum(holds))
