"""From an encoder's name to a description of its network.

A timm name needs none. A repository or a folder has its own in config.json, in the form of timm (with an
`architecture`) or of transformers (with a `model_type`). Only that data is read, never any code beside it.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.encoders import HUB_PREFIXES, WEIGHTS_FILE, without_hub_prefix
from milcore.mil.nn import hub

Config = dict[str, Any]

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
LOCAL = "local/"  # opens the name of an encoder that came from a folder

# Published for transformers, and renamed onto timm's networks so that they need no further library.
ON_TIMM = {
    "facebook/dinov2-small": "vit_small_patch14_dinov2",
    "google/vit-base-patch16-224": "vit_base_patch16_224",
}

# These name code to run, files to load or folders of the author's; or, like labels, only take room.
_LEFT_OUT = re.compile(r"auto_map|implementation|quantization|pipelines|pretrained|label|_(path|file|dir)$")


def timm_name(encoder: str) -> str | None:
    if encoder.startswith(HUB_PREFIXES):
        return None
    name = ON_TIMM.get(encoder, encoder.removeprefix("timm/"))
    return name if "/" not in name and timm.is_model(name) else None


def how_to_name_weights() -> str:
    return (
        f"give the architecture's timm name with {setting('encoder', 'vit_base_patch16_224')}, and the file "
        f"with {setting('encoder_weights', 'FILE')}"
    )


def find_config(encoder: str, weights: Path | None) -> Config | None:
    """Find the description beside the `weights`, or that of the named repository. A timm name has none."""
    if timm_name(encoder):
        return None
    if weights and (weights.parent / CONFIG).is_file():
        return _combined(weights.parent / CONFIG, weights.parent / PREPROCESSOR)
    repository = without_hub_prefix(encoder)
    if repository.count("/") != 1 or repository.startswith((LOCAL, "/", ".", "~")):
        raise MilcoreError(
            f"Unknown encoder '{encoder}'. Use a timm name such as resnet50.a1_in1k, a repository such as "
            f"facebook/dinov2-base, or a folder that holds a {CONFIG}. For a file of weights alone, "
            f"{how_to_name_weights()}."
        )
    hint = (
        f"Or, on a connected machine, save {CONFIG}, any {PREPROCESSOR} and {WEIGHTS_FILE} from "
        f"https://huggingface.co/{repository} in a folder, and give "
        f"{setting('encoder_weights', 'FOLDER')}."
    )
    try:
        config = hub.fetch(repository, CONFIG, offline_hint=hint)
    except hub.NotInRepository as error:
        raise MilcoreError(f"{error} Download its weights, and {how_to_name_weights()}.") from error
    preprocessor = None
    if "architecture" not in _read(config):
        with suppress(hub.NotInRepository):
            preprocessor = hub.fetch(repository, PREPROCESSOR, offline_hint=hint)
    return _combined(config, preprocessor)


def data_only(config: Config) -> Config:
    """Drop the settings that reach beyond the network's shape. A study's copy is not trusted either."""
    return {
        key: data_only(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not _LEFT_OUT.search(key)
    }


def _combined(config_file: Path, preprocessor_file: Path | None) -> Config:
    """Read a description, with `mean` and `std` at its top if either file states them."""
    config = _read(config_file)
    if "architecture" in config:
        stated = config.get("pretrained_cfg", config)
        kept = {"architecture": config["architecture"], "model_args": config.get("model_args", {})}
        if pooling := config.get("global_pool"):
            kept["model_args"] = {"global_pool": pooling} | kept["model_args"]
        return data_only(kept | {key: stated[key] for key in ("mean", "std") if key in stated})
    if "model_type" not in config:
        raise MilcoreError(
            f"{config_file} names neither a timm `architecture` nor a transformers `model_type`. For its "
            f"weights alone, {how_to_name_weights()}."
        )
    # Of a model for images and text, only the image tower is used.
    config = config.get("vision_config", config) | {"model_type": config["model_type"]}
    stated = _read(preprocessor_file) if preprocessor_file and preprocessor_file.is_file() else {}
    if stated.get("do_normalize") is False:
        config |= {"mean": [0.0] * 3, "std": [1.0] * 3}
    elif "image_mean" in stated and "image_std" in stated:
        config |= {"mean": stated["image_mean"], "std": stated["image_std"]}
    return data_only(config)


def _read(path: Path) -> Config:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise MilcoreError(f"{path} is not readable JSON ({error}). Download or copy it again.") from error
