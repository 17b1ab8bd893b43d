"""Pooling heads: from the features of a bag's images to one logit, split exactly among the images."""

from dataclasses import dataclass, fields, replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from milcore.mil.methods import HEADS, HeadName
from milcore.mil.nn.batch import Batch
from milcore.mil.poolings import HeadOutput
from milcore.mil.recipe import Recipe


def meridian(angles: Tensor, meridians: int) -> Tensor:
    """The nearest of `meridians` evenly spaced lines, which repeat every 180°; `meridians` if unknown."""
    nearest = torch.round(angles.nan_to_num() * meridians / 180).long() % meridians
    return torch.where(angles.isnan(), meridians, nearest)


class AngleEncoding(nn.Module):
    """h ↦ GELU(h + e(θ)), on features (N, width) and angles (N,). An unknown angle has e = 0.

    Without the nonlinearity, mean pooling of a complete bag would only add a constant.
    """

    def __init__(self, width: int, meridians: int, *, learned: bool) -> None:
        super().__init__()
        self.meridians = meridians
        self.table = nn.Embedding(meridians + 1, width, padding_idx=meridians) if learned else None

    def forward(self, features: Tensor, angles: Tensor) -> Tensor:
        if self.table is not None:
            return functional.gelu(features + self.table(meridian(angles, self.meridians)))
        # Channels take turns: the sine and cosine of 2θ, then of 4θ, up to the highest harmonic sampled.
        channel = torch.arange(features.shape[1], device=features.device)
        harmonic = channel // 2 % max(self.meridians // 2, 1) + 1
        phase = 2 * torch.deg2rad(angles % 180)[:, None] * harmonic + channel % 2 * torch.pi / 2
        return functional.gelu(features + phase.sin().nan_to_num())


@dataclass(frozen=True)
class Pooled:
    """C is the number of classes less one: each logit is against the first class."""

    logits: Tensor
    """(bags, C): the bias plus the bag's contributions."""
    image_logits: Tensor
    """(N, C): the classifier on each image alone."""
    log_weights: Tensor
    """(N,): the log of each image's pooling weight; uniform where the head has no attention."""
    contributions: Tensor
    """(N, C)"""
    bias: Tensor
    batch: Batch
    """What was pooled: a row for each instance."""
    frame_logits: Tensor | None = None
    """(N, slots, C), padded with NaN: the classifier on each frame alone, where there are clips."""
    lesion_logits: Tensor | None = None
    lesion_contributions: Tensor | None = None

    def output(self) -> HeadOutput:
        """The per-image values in NumPy, as a study stores them."""
        values = vars(replace(self, bias=self.bias.expand_as(self.contributions)))
        present = (field.name for field in fields(HeadOutput) if values[field.name] is not None)
        return HeadOutput(**{n: values[n].detach().float().cpu().numpy()[None].copy() for n in present})


class AttentionNetwork(nn.Module):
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
    """A pooling with its fitted parts, on a batch of feature vectors (N, width).

    The last `lesions` of them are a finder's. With any, an attention weight is multiplied by a power of the
    image's presence.
    """

    centre: Tensor
    scale: Tensor
    presence_power: Tensor | None

    def __init__(self, name: HeadName, width: int, recipe: Recipe, *, lesions: int = 0) -> None:
        super().__init__()
        self.name, self.pooling, self.lesions = name, HEADS[name], lesions
        self.register_buffer("presence_power", torch.zeros(1) if lesions and self.pooling.attends else None)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        widths = [width, *recipe.hidden]
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.layers.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(recipe.dropout)])
        self.angle_encoding = None
        if recipe.angle_encoding != "none" and not self.pooling.per_instance:
            learned = recipe.angle_encoding == "learned"
            self.angle_encoding = AngleEncoding(widths[-1], recipe.meridians, learned=learned)
        self.attention = None
        if self.pooling.attends:
            self.attention = AttentionNetwork(widths[-1], recipe.attention_width, gated=self.pooling.gated)
        self.classifier = nn.Linear(widths[-1], recipe.class_count - 1)

    def forward(self, batch: Batch) -> Pooled:
        frames = batch.holding((batch.instances - self.centre).div_(self.scale))
        pooled = self.pool(frames.pool_frames())
        if self.lesions and not self.training:
            pooled = self._with_lesion_parts(pooled)
        if frames.owner is None or self.training:
            return pooled
        logits = self.classifier(self._embed(frames))
        by_instance = logits.split(frames.owner.unique_consecutive(return_counts=True)[1].tolist())
        return replace(pooled, frame_logits=pad_sequence(list(by_instance), True, torch.nan))

    def pool(self, batch: Batch) -> Pooled:
        """`forward` on a row for each instance, standardised already."""
        features = self._embed(batch)
        direction, bias = self.classifier.weight.T, self.classifier.bias
        evidence = features @ direction
        attention = torch.zeros_like(evidence[:, 0]) if self.attention is None else self.attention(features)
        if self.presence_power is not None and batch.log_presence is not None:
            attention = attention + self.presence_power * batch.log_presence
        log_weights = batch.log_softmax(self.pooling.scores(attention, evidence + bias))
        shares = self.pooling.shares(features, log_weights.exp(), batch)
        # A single weight can multiply the evidence instead of every feature.
        contributions = shares * evidence if self.pooling.repools else (shares * features) @ direction
        logits = batch.sum(contributions) + bias
        return Pooled(logits, evidence + bias, log_weights, contributions, bias, batch)

    def loss(self, pooled: Pooled, labels: Tensor) -> Tensor:
        """Cross-entropy per bag, (bags,). The image classifier gives each instance its bag's label."""
        batch = pooled.batch
        if self.pooling.per_instance:
            return batch.mean(_cross_entropy(pooled.image_logits, batch.spread(labels)))
        return _cross_entropy(pooled.logits, labels)

    def patch_logits(self, patches: Tensor) -> Tensor:
        """(..., lesions) to (..., C): an image's lesion part is the finder's weighted mean of these."""
        own = slice(-self.lesions, None)
        return (patches - self.centre[own]) / self.scale[own] @ self.classifier.weight[:, own].T

    def _with_lesion_parts(self, pooled: Pooled) -> Pooled:
        features, direction = (
            pooled.batch.instances[:, -self.lesions :],
            self.classifier.weight[:, -self.lesions :].T,
        )
        shares = self.pooling.shares(features, pooled.log_weights.exp(), pooled.batch)
        return replace(
            pooled, lesion_logits=features @ direction, lesion_contributions=(shares * features) @ direction
        )

    def _embed(self, batch: Batch) -> Tensor:
        features = self.layers(batch.instances)
        return features if self.angle_encoding is None else self.angle_encoding(features, batch.angles)


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(functional.pad(logits, (1, 0)), labels, reduction="none")


def stored_head(name: HeadName, width: int, recipe: Recipe, *, lesions: int) -> Head:
    """Make the head of a study whose encoder has this width, for a checkpoint to fill."""
    return Head(name, width + lesions, recipe, lesions=lesions)


def head_shapes(name: HeadName, width: int, recipe: Recipe, *, lesions: int) -> dict[str, tuple[int, ...]]:
    """List the shapes that a checkpoint holds for a head, without taking the memory for them."""
    with torch.device("meta"):
        tensors = stored_head(name, width, recipe, lesions=lesions).state_dict(prefix="head.")
    return {key: tuple(tensor.shape) for key, tensor in tensors.items()}
