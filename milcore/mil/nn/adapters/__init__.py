"""What the encoder needs of a network, whichever library made it. There is an adapter for each library."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

# Texture, which matters in ultrasound, is described best before the last block.
_TRANSFORMER_DEPTHS = {"middle": (1 / 2, 2 / 3), "blocks": (1 / 2, 2 / 3, 5 / 6, 1)}
STAGES = 3

# What a checkpoint may hold besides the encoder: the parts that trained it, and tables that are computed.
_NOT_ENCODER = re.compile(
    r"^(head|fc\.|classifier|cls_classifier|distillation_|pre_logits|aux|decoder|dino_head|ibot_head|project|"
    r"predictor|lm_head|pooler\.dense|text|logit_|visual_projection)"
    r"|mask_token|position_ids|relative_position_index|relative_coords_table|attn_mask|num_batches_tracked|"
    r"(^|\.)rope\."
)


class Misfit(Exception):
    """Weights are not for this network. The message says how, in a few words."""


@dataclass(frozen=True)
class FeatureMap:
    patches: Tensor
    """(images, channels, rows, columns)"""
    class_token: Tensor | None
    """(images, channels), for transformers."""


class Adapter(ABC):
    network: Any
    mean: Sequence[float] | None
    """With `std`, how pixels were normalised in pretraining, if that is known."""
    std: Sequence[float] | None
    is_transformer: bool
    """Whether one grid of tokens runs through its blocks. Any other network has stages that shrink it."""
    variant: tuple[object, ...] = ()
    """Whatever decides the features besides the encoder's name, its weights and the recipe."""

    @abstractmethod
    def load(self, tensors: dict[str, Tensor]) -> None:
        """Take every weight from `tensors`, and leave none of an encoder's unused; or raise `Misfit`."""

    @abstractmethod
    def pooled(self, images: Tensor) -> Tensor:
        """The network's own output before its classifier, (images, width)."""

    @abstractmethod
    def feature_maps(self, images: Tensor, features: str) -> list[FeatureMap]:
        """A transformer's blocks at `places_read`, after its final norm; any other network's last stages."""

    @abstractmethod
    def layers(self) -> Sequence[nn.Module]:
        """A transformer's blocks, or any other network's last `STAGES`."""

    def grid_layers(self, features: str) -> Sequence[nn.Module]:
        """For heat maps: a transformer's middle block, which every feature depends on while its tokens are
        still local; else the stages that the features are read from."""
        layers = self.layers()
        if self.is_transformer:
            return [layers[self.places_read("middle")[0]]]
        return layers[-1:] if features == "pooled" else layers

    @abstractmethod
    def as_grid(self, output: Tensor) -> Tensor | None:
        """Such a layer's output as (images, channels, rows, columns). None if it has no grid."""

    @abstractmethod
    def depths(self) -> dict[str, int]:
        """For each parameter, the number of its layer from the input on."""

    def places_read(self, features: str) -> list[int]:
        depth = len(self.layers())
        return sorted({max(round(share * depth), 1) - 1 for share in _TRANSFORMER_DEPTHS[features]})


def tokens_as_grid(tokens: Tensor, rows: int, columns: int) -> Tensor:
    """(images, tokens, channels), less the class and register tokens that come first."""
    return tokens[:, -rows * columns :].transpose(1, 2).unflatten(2, (rows, columns))


def check_whole(*, missing: Iterable[str], reshaped: Iterable[str], unused: Iterable[str]) -> None:
    faults = {
        "lacks": sorted(missing),
        "has another shape for": sorted(reshaped),
        "has weights with no place in that network:": sorted(n for n in unused if not _NOT_ENCODER.search(n)),
    }
    found = [
        f"{fault} {names[0]}" + (f" and {len(names) - 1:,} more" if names[1:] else "")
        for fault, names in faults.items()
        if names
    ]
    if found:
        raise Misfit(f"it {'; '.join(found)}")
