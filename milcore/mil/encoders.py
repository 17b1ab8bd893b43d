"""The encoders on offer and where their weights are kept, for pages that must not wait for torch."""

from dataclasses import dataclass
from pathlib import Path

from milcore.locations import home

WEIGHTS_FILE = "model.safetensors"
HUB_PREFIXES = ("hf-hub:", "hf_hub:")


@dataclass(frozen=True)
class Choice:
    name: str
    title: str
    megabytes: int
    relative_time: float
    """To encode an image on a CPU with the fast recipe, where the default encoder takes 1."""
    note: str
    needs_transformers: bool = False


SHORT_LIST = (
    Choice(
        "facebook/dinov2-small", "DINOv2 small", 88, 1, "The default. Learnt from unlabelled photographs."
    ),
    Choice(
        "facebook/dinov2-with-registers-small",
        "DINOv2 small with registers",
        88,
        1.1,
        "A later version, made to have fewer artefacts in its feature maps.",
        needs_transformers=True,
    ),
    Choice("facebook/dinov2-base", "DINOv2 base", 346, 3.2, "A larger default.", needs_transformers=True),
    Choice("google/vit-base-patch16-224", "ViT base", 346, 2.7, "The corneal paper's. Learnt from ImageNet."),
    Choice("resnet50.a1_in1k", "ResNet-50", 102, 1.4, "A convolutional network. Learnt from ImageNet."),
    Choice("resnet18.a1_in1k", "ResNet-18", 47, 0.5, "The quickest, for a first try."),
)


def without_hub_prefix(encoder: str) -> str:
    return encoder.partition(":")[2] if encoder.startswith(HUB_PREFIXES) else encoder


def supplied_weights(encoder: str) -> Path:
    """Where a user without internet access puts the file."""
    return home() / "encoders" / f"{without_hub_prefix(encoder).replace('/', '--')}.safetensors"


def is_downloaded(encoder: str) -> bool:
    """Whether the weights of a repository, or of a timm name with its tag, are here. Makes no request."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    name = without_hub_prefix(encoder)
    try:
        cached = try_to_load_from_cache(name if "/" in name else f"timm/{name}", WEIGHTS_FILE)
    except HFValidationError:
        cached = None
    return isinstance(cached, str) or supplied_weights(encoder).is_file()
