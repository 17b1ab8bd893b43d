"""The encoder: a network from any library, which turns each image into one feature vector."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.finder import GRID, MOST_CHANNELS
from milcore.mil.nn import weights
from milcore.mil.nn.adapters import Adapter, FeatureMap, Misfit
from milcore.mil.nn.adapters.timm_models import TimmAdapter
from milcore.mil.nn.adapters.transformers_models import TransformersAdapter
from milcore.mil.nn.architectures import Config, data_only, find_config, timm_name
from milcore.mil.nn.devices import memory_format
from milcore.mil.recipe import Freezing, Recipe

VERSION = 2
"""Of the rules by which weights are loaded and features are read. A study keeps its own."""

_FROZEN_SHARE_WHEN_PARTIAL = 0.75
_LARGEST_HALF = torch.finfo(torch.float16).max


class Encoder(nn.Module):
    """Normalised images (N, 3, S, S) to features (N, width).

    With `features: pooled` these are the network's own output before its classifier. With
    `features: blocks` they are the class token and the mean, maximum and standard deviation of the
    patches, from each of several blocks. `middle` keeps a transformer's earlier two, and stops there.

    Its weights are random until they are loaded. `config` describes a network that has no timm name.
    """

    def __init__(self, recipe: Recipe, config: Config | None = None, version: int = VERSION) -> None:
        super().__init__()
        if version > VERSION:
            raise MilcoreError(
                "This study's encoder was set up by a later milcore. Upgrade milcore to use it."
            )
        self.recipe, self.config, self.version = recipe, config, version
        self.weights_hash: str | None = None
        self.adapter = _adapter(recipe, config, version)
        self._adopt_network()

    @classmethod
    def at_start(cls, recipe: Recipe) -> "Encoder":
        """The encoder before any training: pretrained, or random if the recipe says so."""
        recipe = weights.resolved(recipe)
        named = Path(recipe.encoder_weights) if recipe.encoder_weights else None
        encoder = cls(recipe, find_config(recipe.encoder, named))
        if recipe.pretrained:
            encoder.load(weights.find_weights(recipe.encoder, recipe.encoder_weights))
        return encoder

    def load(self, path: Path) -> None:
        try:
            self.adapter.load(weights.read_weights(path))
        except Misfit as misfit:
            raise MilcoreError(
                f"{path} does not hold weights for '{self.recipe.encoder}': {misfit}. Weights load whole or "
                f"not at all, so give exactly the file's architecture with {setting('encoder', 'NAME')}."
            ) from None
        self._adopt_network()
        self.weights_hash = weights.file_hash(path)

    def _adopt_network(self) -> None:
        self.network: nn.Module = self.adapter.network
        self.to(memory_format=memory_format())
        self.eval()

    @property
    def variant(self) -> tuple[object, ...]:
        """What decides the features besides its name, weights, normalisation and recipe. Often nothing."""
        described = (json.dumps(self.config, sort_keys=True),) if self.config else ()
        return (*self.adapter.variant, *described)

    @property
    def width(self) -> int:
        size = self.recipe.preprocessing.size
        was_training = self.training
        image = torch.zeros(1, 3, size, size, device=next(self.parameters()).device)
        try:
            with torch.no_grad():
                features = self.eval()(image)
        except (AssertionError, RuntimeError, ValueError) as error:
            raise MilcoreError(
                f"The encoder '{self.recipe.encoder}' cannot take colour images of {size} × {size} pixels "
                f"({error}). Give the size that it was trained on with {setting('preprocessing.size', 'N')}."
            ) from error
        self.train(was_training)
        return features.shape[1]

    @property
    def pixel_statistics(self) -> tuple[Tensor, Tensor]:
        """The channel means and standard deviations of its pretraining."""
        described = self.config or {}
        mean = self.recipe.encoder_mean or described.get("mean") or self.adapter.mean
        std = self.recipe.encoder_std or described.get("std") or self.adapter.std
        if mean is None or std is None:
            raise MilcoreError(
                f"The encoder '{self.recipe.encoder}' does not say how its pixels were normalised. Put its "
                "preprocessor_config.json beside its weights, or state it. ImageNet's is "
                f"{setting('encoder_mean', '0.485,0.456,0.406')} and "
                f"{setting('encoder_std', '0.229,0.224,0.225')}."
            )
        return torch.tensor(mean).float().expand(3), torch.tensor(std).float().expand(3)

    def forward(self, images: Tensor) -> Tensor:
        features = self._encode(images)
        if self.recipe.mirror:
            features = (features + self._encode(images.flip(-1))) / 2
        return features

    def _encode(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=memory_format())
        if self.recipe.features == "pooled":
            return self.adapter.pooled(images)
        return summarise(self.adapter.feature_maps(images, self.recipe.features))

    def with_patches(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Give the features, and from the same pass the patches, (N, GRID², channels)."""
        features, grid = self._encode_with_grid(images)
        if self.recipe.mirror:
            mirrored, mirrored_grid = self._encode_with_grid(images.flip(-1))
            features, grid = (features + mirrored) / 2, (grid + mirrored_grid.flip(-1)) / 2
        # A sample of the channels, since a projection would let the few with large values drown the rest.
        sample = grid[:, :: math.ceil(grid.shape[1] / MOST_CHANNELS)]
        return features, sample.flatten(2).mT.clamp(-_LARGEST_HALF, _LARGEST_HALF).half()

    def _encode_with_grid(self, images: Tensor) -> tuple[Tensor, Tensor]:
        images = images.contiguous(memory_format=memory_format())
        if self.recipe.features == "pooled":
            with self.tapped() as taps:
                features = self.adapter.pooled(images)
            grids = list(map(self.as_grid, taps))
        else:
            maps = self.adapter.feature_maps(images, self.recipe.features)
            features, grids = summarise(maps), [block.patches for block in maps]
        resized = (functional.interpolate(grid, (GRID, GRID), mode="area") for grid in grids)
        return features, torch.cat(list(resized), dim=1)

    @contextmanager
    def tapped(self) -> Iterator[list[Tensor]]:
        """Collect the grid layers' outputs. Each is cut from the one before, so no gradient counts twice."""
        taps: list[Tensor] = []

        def tap(layer: nn.Module, inputs: object, output: Tensor | tuple[Tensor, ...]) -> object:
            first, *rest = output if isinstance(output, tuple) else (output,)
            taps.append(first.detach().requires_grad_())
            return (taps[-1].clone(), *rest) if isinstance(output, tuple) else taps[-1].clone()

        with ExitStack() as hooks:
            for layer in self.adapter.grid_layers(self.recipe.features):
                hooks.enter_context(layer.register_forward_hook(tap))
            yield taps
        if not taps:
            raise self._no_grid()

    def as_grid(self, output: Tensor) -> Tensor:
        if (grid := self.adapter.as_grid(output)) is None:
            raise self._no_grid()
        return grid

    def _no_grid(self) -> MilcoreError:
        return MilcoreError(
            f"The encoder '{self.recipe.encoder}' has no grid of features, which heat maps and outlines "
            f"need. Train with a ViT or a convolutional network, or with {setting('outlines', 'false')}."
        )

    def freeze(self, regime: Freezing) -> None:
        """`partial` leaves the last quarter trainable: a ResNet's last stage, a ViT-B's last three blocks."""
        self.requires_grad_(regime == "trainable")
        if regime == "partial":
            depths = self.adapter.depths()
            last_frozen = int(_FROZEN_SHARE_WHEN_PARTIAL * max(depths.values()))
            for name, parameter in self.network.named_parameters():
                parameter.requires_grad_(depths[name] > last_frozen)

    def train(self, mode: bool = True) -> "Encoder":
        """Frozen layers stay in evaluation mode, or their batch-norm statistics would still drift."""
        super().train(mode)
        for module in self.network.modules():
            trainable = [parameter.requires_grad for parameter in module.parameters()]
            if trainable and not any(trainable):
                module.eval()
        return self


def summarise(maps: list[FeatureMap]) -> Tensor:
    parts = []
    for block in maps:
        patches = block.patches.flatten(2).float()
        if block.class_token is not None:
            parts.append(block.class_token.float())
        # The epsilon keeps the gradient finite on a channel that is constant.
        parts += [patches.mean(2), patches.amax(2), (patches.var(2, correction=0) + 1e-8).sqrt()]
    return torch.cat(parts, dim=1)


def _adapter(recipe: Recipe, config: Config | None, version: int) -> Adapter:
    size = recipe.preprocessing.size
    config = data_only(config or {"architecture": timm_name(recipe.encoder) or recipe.encoder})
    try:
        if "architecture" in config:
            return TimmAdapter(config["architecture"], size, config.get("model_args", {}), version=version)
        return TransformersAdapter(config, size)
    except MilcoreError:
        raise
    except Exception as error:  # Each library has its own errors for a tag or setting that it does not know.
        raise MilcoreError(
            f"The encoder '{recipe.encoder}' cannot be built for images of {size} × {size} pixels ({error}). "
            f"Check its name, its config.json and {setting('preprocessing.size', size)}."
        ) from error
