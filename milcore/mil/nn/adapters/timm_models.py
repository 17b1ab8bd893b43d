"""Networks from timm."""

import inspect
import re
import sys
from contextlib import suppress
from typing import Any

import timm
import torch
from timm.layers import resample_abs_pos_embed
from timm.models import VisionTransformer, group_parameters, model_entrypoint
from torch import Tensor, nn

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.nn.adapters import STAGES, Adapter, FeatureMap, Misfit, check_whole, tokens_as_grid

_FROM_TRANSFORMERS = {
    r"^(vit|dinov2|dinov2_with_registers)\.": "",
    r"^embeddings\.(cls_token|mask_token|register_tokens)": r"\1",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^encoder\.layer": "blocks",
    r"attention\.output\.dense": "attn.proj",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"^layernorm": "norm",
}


class TimmAdapter(Adapter):
    """A timm network. Under `version` 1, spare weights are ignored and only a plain ViT is a transformer."""

    def __init__(self, name: str, size: int, arguments: dict[str, Any], *, version: int) -> None:
        if not timm.is_model(name) or re.search(r"[:/\\]", name):
            raise MilcoreError(f"timm has no architecture '{name}'. Check the name, or upgrade timm.")
        self._name, self._version = name.partition(".")[0], version
        arguments = {key: value for key, value in arguments.items() if key != "img_size"} | {"num_classes": 0}
        try:
            self.network = timm.create_model(name, **arguments, img_size=size)
        except TypeError:  # Convolutional networks take any size, and have no such argument.
            self.network = timm.create_model(name, **arguments)
        self.mean, self.std = self.network.pretrained_cfg["mean"], self.network.pretrained_cfg["std"]
        self.is_transformer = isinstance(self.network, VisionTransformer)
        if version > 1 and not self.is_transformer and self._has_token_blocks():
            self.is_transformer, self.variant = True, ("tokens",)

    def _has_token_blocks(self) -> bool:
        """As EVA, DINOv3 and BEiT have: one grid throughout, behind class and register tokens."""
        run = getattr(self.network, "forward_intermediates", None)
        return run is not None and "return_prefix_tokens" in inspect.signature(run).parameters

    def pooled(self, images: Tensor) -> Tensor:
        return self.network(images)

    def feature_maps(self, images: Tensor, features: str) -> list[FeatureMap]:
        if not hasattr(self.network, "forward_intermediates"):
            raise MilcoreError(
                f"The encoder '{self._name}' does not expose its blocks. Use {setting('features', 'pooled')}."
            )
        run = self.network.forward_intermediates
        if not self.is_transformer:
            return [FeatureMap(stage, None) for stage in run(images, indices=STAGES, intermediates_only=True)]
        has_token = getattr(self.network, "cls_token", None) is not None
        blocks = run(
            images,
            self.places_read(features),
            norm=True,
            return_prefix_tokens=has_token,
            intermediates_only=True,
            stop_early=True,
        )
        return [FeatureMap(b[0], b[1][:, 0]) if has_token else FeatureMap(b, None) for b in blocks]

    def layers(self) -> list[nn.Module]:
        if self.is_transformer:
            return list(self.network.blocks)
        stages = list(getattr(self.network, "feature_info", []))[-STAGES:]
        return [self.network.get_submodule(stage["module"]) for stage in stages]

    def as_grid(self, output: Tensor) -> Tensor | None:
        if output.dim() == 4:
            channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
            return output.permute(0, 3, 1, 2) if channels_last else output
        return tokens_as_grid(output, *self._grid) if self._grid else None

    def depths(self) -> dict[str, int]:
        return group_parameters(self.network, self.network.group_matcher(coarse=True), reverse=True)

    @property
    def _grid(self) -> tuple[int, int] | None:
        return getattr(getattr(self.network, "patch_embed", None), "grid_size", None)

    def load(self, tensors: dict[str, Tensor]) -> None:
        if any("embeddings.patch_embeddings" in name for name in tensors):
            tensors = _renamed(tensors)
        tensors = self._unwrapped(tensors)
        try:
            self._load_whole(tensors)
        except Misfit as misfit:
            if (translated := self._translated(tensors)) is None:
                raise
            try:
                self._load_whole(translated)
            except Misfit:
                raise misfit from None

    def _load_whole(self, tensors: dict[str, Tensor]) -> None:
        # Batch norm's step counters are absent from older checkpoints, and have no bearing on the output.
        own = self.network.state_dict()
        tensors = {name: own[name] for name in own if name.endswith("num_batches_tracked")} | tensors
        if self._grid and "pos_embed" in own and "pos_embed" in tensors and own["pos_embed"].dim() == 3:
            prefix = own["pos_embed"].shape[1] - self._grid[0] * self._grid[1]
            with suppress(RuntimeError):  # no square grid, so it is reported as of another shape
                tensors["pos_embed"] = resample_abs_pos_embed(
                    tensors["pos_embed"], list(self._grid), None, prefix
                )
        classifier = self.network.pretrained_cfg.get("classifier") or ()
        unused = [name for name in tensors if name not in own and not name.startswith(classifier)]
        check_whole(
            missing=own.keys() - tensors.keys(),
            reshaped=[name for name in own if name in tensors and tensors[name].shape != own[name].shape],
            unused=unused if self._version > 1 else [],
        )
        self.network.load_state_dict({name: tensors[name] for name in own})

    def _unwrapped(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The encoder alone, if the file is of a larger model: under `backbone.` or `visual.trunk.`, say."""
        own = list(self.network.state_dict())
        candidates = {name.removesuffix(own[0]) for name in tensors if name.endswith(f".{own[0]}")}
        prefixes = sorted(p for p in candidates if sum(p + name in tensors for name in own) > len(own) / 2)
        if own[0] in tensors or not prefixes:
            return tensors
        # Of a teacher and its student, or a key and a query encoder, these are the ones published for use.
        prefix, *others = [p for p in prefixes if re.search("teacher|encoder_q|base_encoder", p)] or prefixes
        if others:
            raise Misfit(f"it holds several such networks ({', '.join(prefixes)})")
        return {
            name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)
        }

    def _translated(self, tensors: dict[str, Tensor]) -> dict[str, Tensor] | None:
        """Rename by timm's own reading of the authors' names, which also resizes a Swin's position tables."""
        module = sys.modules[model_entrypoint(self._name).__module__]
        # It would also resize the patches, and so take one architecture's weights for another's.
        patches, own = "patch_embed.proj.weight", self.network.state_dict()
        if patches in tensors and patches in own and tensors[patches].shape != own[patches].shape:
            return None
        with suppress(Exception):  # It may be absent, and raises anything on weights that it does not know.
            return module.checkpoint_filter_fn(dict(tensors), self.network)
        return None


def _renamed(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename a `transformers` ViT or DINOv2, and join its query, key and value projections."""
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _FROM_TRANSFORMERS.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    for query in [name for name in renamed if ".attention.attention.query." in name]:
        parts = [query.replace("query", part) for part in ("query", "key", "value")]
        if all(part in renamed for part in parts):
            joined = torch.cat([renamed.pop(part) for part in parts])
            renamed[query.replace("attention.attention.query", "attn.qkv")] = joined
    return renamed
