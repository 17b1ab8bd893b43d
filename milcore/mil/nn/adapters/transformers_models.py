"""Vision models from transformers. Built from the library's own classes, never a repository's code."""

import inspect
import math
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor, nn

from milcore.errors import MilcoreError
from milcore.mil.nn.adapters import STAGES, Adapter, FeatureMap, check_whole, tokens_as_grid
from milcore.mil.nn.architectures import how_to_name_weights

_FINAL_NORMS = ("layernorm", "norm", "post_layernorm")


class _LastBlockRead(Exception):
    """Ends a forward pass that has given all that is needed of it."""


class TransformersAdapter(Adapter):
    def __init__(self, config: dict[str, Any], size: int) -> None:
        self.mean = self.std = None
        self._class, self._config = _model_class(config)
        self._adopt(self._class(self._config))
        patch = getattr(self._config, "patch_size", None)
        self.is_transformer = isinstance(patch, int) and not hasattr(self._config, "depths")
        self._side = size // self._config.patch_size if self.is_transformer else None

    def _adopt(self, network: Any) -> None:
        # A ViT's pooler is a layer of its old classifier, which most checkpoints leave untrained.
        if hasattr(getattr(network, "pooler", None), "dense"):
            network.pooler = None
        lists = [module for module in network.modules() if isinstance(module, nn.ModuleList)]
        self._blocks = max(lists, key=lambda blocks: sum(p.numel() for p in blocks.parameters()))
        self.network = network

    def load(self, tensors: dict[str, Tensor]) -> None:
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        # Through the library, which knows the names that its earlier versions gave the same weights.
        network, report = self._class.from_pretrained(
            None,
            config=self._config,
            state_dict=tensors,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
        self._adopt(network)
        own = network.state_dict().keys()
        check_whole(
            missing=[n for n in own & set(report["missing_keys"]) if not n.endswith("mask_token")],
            reshaped=[entry if isinstance(entry, str) else entry[0] for entry in report["mismatched_keys"]],
            unused=report["unexpected_keys"],
        )

    def pooled(self, images: Tensor) -> Tensor:
        output = self._run(images)
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        last = self._split(output.last_hidden_state)
        return last.patches.mean((2, 3)) if last.class_token is None else last.class_token

    def feature_maps(self, images: Tensor, features: str) -> list[FeatureMap]:
        if not self.is_transformer:
            return [self._split(output) for output in self._outputs(images, self.layers())]
        blocks = [self._blocks[index] for index in self.places_read(features)]
        tower = getattr(self.network, "vision_model", self.network)
        norm = next((getattr(tower, name) for name in _FINAL_NORMS if hasattr(tower, name)), nn.Identity())
        return [self._split(norm(output)) for output in self._outputs(images, blocks)]

    def layers(self) -> list[nn.Module]:
        return list(self._blocks if self.is_transformer else self._blocks[-STAGES:])

    def as_grid(self, output: Tensor) -> Tensor:
        if output.dim() == 4:
            return output
        side = self._side or math.isqrt(output.shape[1])
        return tokens_as_grid(output, side, side)

    def depths(self) -> dict[str, int]:
        """What comes before the blocks is at 0, and what comes after them goes with the last."""
        in_block = {p: number for number, block in enumerate(self._blocks, 1) for p in block.parameters()}
        depths, reached = {}, 0
        for name, parameter in self.network.named_parameters():
            depths[name] = reached = in_block.get(parameter, reached)
        return depths

    def _split(self, output: Tensor) -> FeatureMap:
        patches = self.as_grid(output)
        has_token = output.dim() == 3 and output.shape[1] > patches.shape[2] * patches.shape[3]
        return FeatureMap(patches, output[:, 0] if has_token else None)

    def _run(self, images: Tensor) -> Any:
        takes = inspect.signature(self.network.forward).parameters
        options: dict[str, Any] = dict.fromkeys(takes.keys() & {"interpolate_pos_encoding"}, True)
        if "noise" in takes and self._side:  # by which a masked autoencoder would shuffle its patches
            options["noise"] = torch.arange(self._side**2, device=images.device).expand(len(images), -1)
        return self.network(pixel_values=images, **options)

    def _outputs(self, images: Tensor, layers: list[nn.Module]) -> list[Tensor]:
        outputs = []

        def keep(layer: nn.Module, inputs: object, output: Tensor | tuple[Tensor, ...]) -> None:
            outputs.append(output[0] if isinstance(output, tuple) else output)
            if layer is layers[-1]:
                raise _LastBlockRead

        with ExitStack() as hooks, suppress(_LastBlockRead):
            for layer in layers:
                hooks.enter_context(layer.register_forward_hook(keep))
            self._run(images)
        return outputs


def _model_class(config: dict[str, Any]) -> tuple[Any, Any]:
    kind = config["model_type"]
    try:
        from transformers import CONFIG_MAPPING, MODEL_MAPPING
    except ImportError as error:
        raise MilcoreError(
            f"A '{kind}' encoder needs the transformers library. Install milcore again with that extra, as "
            "milcore[transformers], or run `pip install transformers` in its environment."
        ) from error
    # The image tower of a model for images and text has a class of its own.
    kind = f"{kind}_vision_model" if f"{kind}_vision_model" in CONFIG_MAPPING else kind
    if kind not in CONFIG_MAPPING:
        raise MilcoreError(
            f"transformers has no model of the type '{kind}', and milcore never runs a repository's own "
            f"code. Upgrade transformers or, if timm has this model, {how_to_name_weights()}."
        )
    model = MODEL_MAPPING.get(CONFIG_MAPPING[kind], None)
    # Wrappers round other networks would fetch those by name.
    is_wrapper = kind.startswith("timm") or bool(CONFIG_MAPPING[kind].sub_configs)
    if is_wrapper or getattr(model, "main_input_name", None) != "pixel_values":
        raise MilcoreError(f"A '{kind}' model is not a plain image encoder. Choose a ViT or a ResNet, say.")
    settings = {
        k: v for k, v in config.items() if k not in ("model_type", "mean", "std", "dtype", "torch_dtype")
    }
    if "mask_ratio" in settings:
        settings["mask_ratio"] = 0.0
    return model, CONFIG_MAPPING[kind].from_dict(settings)
