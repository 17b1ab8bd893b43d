"""Finding an encoder's pretrained weights, and naming their tensors as timm does."""

import hashlib
import re
from pathlib import Path

import huggingface_hub
import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from milcore.errors import MilcoreError
from milcore.locations import home

WEIGHTS_FILE = "model.safetensors"

HUGGING_FACE_ENCODERS = {
    "facebook/dinov2-small": "vit_small_patch14_dinov2",
    "google/vit-base-patch16-224": "vit_base_patch16_224",
}

_TIMM_NAMES = {
    r"^vit\.": "",
    r"^embeddings\.cls_token": "cls_token",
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


def architecture(encoder: str) -> str:
    """The timm name of an encoder."""
    name = HUGGING_FACE_ENCODERS.get(encoder, encoder.removeprefix("timm/"))
    if not timm.is_model(name):
        raise MilcoreError(
            f"Unknown encoder '{encoder}'. Use {' or '.join(HUGGING_FACE_ENCODERS)}, "
            "or a timm name such as resnet50.a1_in1k."
        )
    return name


def repository(encoder: str) -> str:
    if encoder in HUGGING_FACE_ENCODERS:
        return encoder
    try:
        config = timm.get_pretrained_cfg(architecture(encoder))
    except RuntimeError:
        config = None
    if config is None or not config.hf_hub_id:
        raise MilcoreError(
            f"timm publishes no pretrained weights named '{encoder}'. "
            "Give a local file with --set encoder_weights=FILE.safetensors, or choose another encoder."
        )
    return config.hf_hub_id


def local_weights(encoder: str) -> Path | None:
    """The weights, if they are already on this machine. Makes no request."""
    supplied = supplied_weights(encoder)
    if supplied.is_file():
        return supplied
    cached = huggingface_hub.try_to_load_from_cache(repository(encoder), WEIGHTS_FILE)
    return Path(cached) if isinstance(cached, str) else None


def supplied_weights(encoder: str) -> Path:
    """Where a user without internet access puts the file."""
    return home() / "encoders" / f"{encoder.replace('/', '--')}.safetensors"


def find_weights(encoder: str, named_file: str | None = None) -> Path:
    """The file that a recipe names, else one on this machine, else a download."""
    if named_file:
        for path in (Path(named_file), supplied_weights(encoder)):
            if path.is_file():
                return path
        raise MilcoreError(
            f"The encoder's weights {named_file} do not exist. Correct encoder_weights or, for a study "
            f"from another machine, copy the file to {supplied_weights(encoder)}."
        )
    if local := local_weights(encoder):
        return local
    source = repository(encoder)
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(huggingface_hub.hf_hub_download(source, WEIGHTS_FILE))
    except Exception as error:  # The hub client's errors share no base class.
        raise MilcoreError(
            f"The weights of '{encoder}' could not be downloaded ({type(error).__name__}). On a machine "
            f"with internet access, save https://huggingface.co/{source}/resolve/main/{WEIGHTS_FILE} and "
            f"copy it to {supplied_weights(encoder)}, or train with --set encoder_weights=FILE.safetensors."
        ) from error


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise MilcoreError(
            f"{path} is not a readable safetensors file ({error}). milcore never unpickles: "
            "convert .pt, .pth or .bin weights with safetensors.torch.save_file."
        ) from error
    from_transformers = any("embeddings.patch_embeddings" in name for name in tensors)
    return _as_timm(tensors) if from_transformers else tensors


def _as_timm(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Rename a `transformers` ViT or DINOv2, and join its query, key and value projections."""
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _TIMM_NAMES.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    for query in [name for name in renamed if ".query." in name]:
        parts = [renamed.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        renamed[query.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    return renamed
