"""Finding an encoder's weights: always one safetensors file, converted from a checkpoint if need be."""

import argparse
import hashlib
import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from milcore.atomic import write_atomically
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.locations import home
from milcore.mil.encoders import (
    WEIGHTS_FILE,
    cached_copies,
    revision_of,
    supplied_weights,
    without_hub_prefix,
)
from milcore.mil.nn import hub
from milcore.mil.nn.architectures import CONFIG, LOCAL, ON_TIMM, PREPROCESSOR, timm_name
from milcore.mil.recipe import Recipe

# In order of preference.
_IN_A_FOLDER = ("*.safetensors", "pytorch_model.bin", "*.pth", "*.pt", "*.ckpt", "*.bin")
# Where training scripts keep the network that is meant for use, in order of preference.
_ENTRIES = ("teacher", "state_dict", "model", "model_state_dict", "model_state", "net", "network", "encoder")


def resolved(recipe: Recipe) -> Recipe:
    """Make `encoder` a name, and `encoder_weights` a safetensors file that any process can find.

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
    path = converted(path) if is_pickled(path) else path
    return recipe.changed({"encoder": encoder, "encoder_weights": str(path)})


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
    hint = f"Or, on a connected machine, save {address} and copy it to {supplied}."
    try:
        return hub.fetch(source, WEIGHTS_FILE, offline_hint=hint)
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


def is_pickled(path: Path) -> bool:
    """Tell by its first bytes: torch writes a zip or a bare pickle, and safetensors a length, then JSON."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(9)
    return start.startswith((b"PK\3\4", b"\x80")) and start[8:] != b"{"


def converted(checkpoint: Path) -> Path:
    """Save a checkpoint as safetensors in the home folder, with any description that lay beside it."""
    target = home() / "encoders" / file_hash(checkpoint)[:16] / f"{checkpoint.stem}.safetensors"
    if not target.is_file():
        tensors = _network_in(_load(checkpoint), checkpoint)
        if odd := [name for name, tensor in tensors.items() if not _is_plain(tensor)]:
            raise MilcoreError(
                f"{checkpoint} holds {odd[0]} as a sparse, quantised or empty tensor. Save the encoder's "
                "weights as ordinary dense ones."
            )
        # DataParallel and torch.compile each wrap the names. Cloning parts tensors that share memory.
        plain = {
            re.sub(r"^(module\.|_orig_mod\.)+", "", name): tensor.detach().contiguous().clone()
            for name, tensor in tensors.items()
        }
        write_atomically(target, save(plain))
    for name in (CONFIG, PREPROCESSOR):
        if (checkpoint.parent / name).is_file():
            write_atomically(target.parent / name, (checkpoint.parent / name).read_bytes())
    return target


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_meta or tensor.is_nested)


def _load(checkpoint: Path) -> object:
    try:
        # MAE and its descendants, RETFound among them, store their command line beside the weights.
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(checkpoint, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise MilcoreError(
            f"{checkpoint} holds Python objects besides weights, and loading those could run any code. Ask "
            "its authors for the weights alone: a state_dict, or a safetensors file."
        ) from error
    except Exception as error:  # A damaged archive raises anything at all.
        raise MilcoreError(
            f"{checkpoint} is damaged, cut short or not a checkpoint of weights. Download or copy it again."
        ) from error


def _network_in(contents: object, checkpoint: Path) -> dict[str, torch.Tensor]:
    entries = contents if isinstance(contents, Mapping) else {}
    networks = {name: tensors for name, entry in entries.items() if (tensors := _tensors(entry))}
    for name in _ENTRIES:
        if name in networks:
            return networks[name]
    if len(networks) == 1:
        return next(iter(networks.values()))
    if not networks and (tensors := _tensors(entries)):
        return tensors
    found = f"several networks ({', '.join(map(str, networks))})" if networks else "no named weights"
    raise MilcoreError(f"{checkpoint} holds {found}. Save the encoder's state_dict in a file of its own.")


def _tensors(entry: object) -> dict[str, torch.Tensor]:
    if not isinstance(entry, Mapping):
        return {}
    return {str(name): value for name, value in entry.items() if isinstance(value, torch.Tensor)}
