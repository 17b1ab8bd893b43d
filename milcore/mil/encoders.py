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

# The commit that is downloaded of each, so that a change upstream cannot break a study.
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-with-registers-small": "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "google/vit-base-patch16-224": "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}


def revision_of(repository: str) -> str:
    return REVISIONS.get(repository, "main")


def without_hub_prefix(encoder: str) -> str:
    return encoder.partition(":")[2] if encoder.startswith(HUB_PREFIXES) else encoder


def supplied_weights(encoder: str) -> Path:
    """Where a user without internet access puts the file."""
    return home() / "encoders" / f"{without_hub_prefix(encoder).replace('/', '--')}.safetensors"


def is_downloaded(encoder: str) -> bool:
    """Whether the weights of a repository, or of a timm name with its tag, are here. Makes no request."""
    name = without_hub_prefix(encoder)
    repository = name if "/" in name else f"timm/{name}"
    return bool(cached_copies(repository, WEIGHTS_FILE)) or supplied_weights(encoder).is_file()


def cached_copies(repository: str, file: str) -> list[Path]:
    """List a file's copies in the hub's cache: the pinned one, then one that was downloaded from `main`."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        revisions = (revision_of(repository), "main")
        found = [try_to_load_from_cache(repository, file, revision=revision) for revision in revisions]
    except HFValidationError:
        return []
    return [Path(path) for path in dict.fromkeys(found) if isinstance(path, str)]
