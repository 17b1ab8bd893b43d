"""Finding an encoder's pretrained weights: always one safetensors file."""

import hashlib
from pathlib import Path

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.encoders import (
    WEIGHTS_FILE,
    cached_copies,
    revision_of,
    supplied_weights,
    without_hub_prefix,
)
from milcore.mil.nn import hub
from milcore.mil.nn.architectures import LOCAL, ON_TIMM, timm_name
from milcore.mil.nn.conversion import converted, is_pickled
from milcore.mil.recipe import Recipe

# In order of preference.
_IN_A_FOLDER = ("*.safetensors", "pytorch_model.bin", "*.pth", "*.pt", "*.ckpt", "*.bin")


def resolved(recipe: Recipe) -> Recipe:
    """With `encoder` a name, and `encoder_weights` a safetensors file that any process can find.

    A checkpoint is converted here, as training begins, and nowhere else: so scoring never unpickles.
    """
    encoder, named = recipe.encoder, recipe.encoder_weights
    if not timm_name(encoder) and (place := Path(encoder).expanduser()).is_dir():
        encoder, named = LOCAL + place.resolve().name, named or str(place)
    if not named:
        return recipe
    path = Path(named).expanduser()
    if path.is_dir():
        path = _weights_in(path)
    # Not the file itself: in the hub's cache it is a link that leads away from its config.json.
    path = path.parent.resolve() / path.name
    return recipe.changed(
        {"encoder": encoder, "encoder_weights": str(converted(path) if is_pickled(path) else path)}
    )


def _weights_in(folder: Path) -> Path:
    if (folder / WEIGHTS_FILE).is_file():
        return folder / WEIGHTS_FILE
    files = next(filter(None, (sorted(folder.glob(pattern)) for pattern in _IN_A_FOLDER)), [])
    if len(files) != 1:
        found = ", ".join(file.name for file in files) or "none"
        raise MilcoreError(
            f"{folder} must hold one file of weights, such as {WEIGHTS_FILE}, and holds {found}. Name the "
            f"file with {setting('encoder_weights', 'FILE')}. Weights that are split over several files must "
            "first be saved as one."
        )
    return files[0]


def repository(encoder: str) -> str:
    name = timm_name(encoder)
    if encoder in ON_TIMM or name is None:
        return without_hub_prefix(encoder)
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError:
        config = None
    if config is None or not config.hf_hub_id:
        raise MilcoreError(
            f"timm publishes no pretrained weights named '{encoder}'. "
            f"Give a local file with {setting('encoder_weights', 'FILE')}, or choose another encoder."
        )
    return config.hf_hub_id


def find_weights(encoder: str, named_file: str | None = None, *, sha256: str | None = None) -> Path:
    """Return the file that a recipe names, else one on this machine, else a download.

    `sha256` is that of a study's weights, which may have been downloaded before their revision was pinned.
    """
    supplied = supplied_weights(encoder)
    if named_file:
        for path in (Path(named_file), supplied):
            if path.is_file():
                return path
        raise MilcoreError(
            f"The encoder's weights {named_file} do not exist. Correct "
            f"{setting('encoder_weights', 'FILE')} or, for a study from another machine, copy the file "
            f"to {supplied}."
        )
    if supplied.is_file():
        return supplied
    source = repository(encoder)
    for copy in cached_copies(source, WEIGHTS_FILE):
        if sha256 and revision_of(source) not in ("main", copy.parent.name) and file_hash(copy) == sha256:
            return copy
    address = f"https://huggingface.co/{source}/resolve/{revision_of(source)}/{WEIGHTS_FILE}"
    cure = f"Or, on a connected machine, save {address} and copy it to {supplied}."
    try:
        return hub.fetch(source, WEIGHTS_FILE, offline_cure=cure)
    except hub.NotInRepository as error:
        raise MilcoreError(
            f"{error} milcore converts a .bin or .pth checkpoint only if you name it: download it from "
            f"https://huggingface.co/{source} and add {setting('encoder_weights', 'FILE')}."
        ) from error


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise MilcoreError(
            f"{path} is not a readable safetensors file ({error}). Download or copy it again."
        ) from error
    if unsound := [name for name, tensor in tensors.items() if tensor.isnan().any()]:
        raise MilcoreError(f"{path} holds NaN in {unsound[0]}. Use weights from before training diverged.")
    return tensors
