"""A PyTorch checkpoint that the user names, to a safetensors file in the home folder."""

import argparse
import hashlib
import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save

from milcore.atomic import write_atomically
from milcore.errors import MilcoreError
from milcore.locations import home
from milcore.mil.nn.architectures import CONFIG, PREPROCESSOR

# Where training scripts keep the network that is meant for use, in order of preference.
_ENTRIES = ("teacher", "state_dict", "model", "model_state_dict", "model_state", "net", "network", "encoder")


def is_pickled(path: Path) -> bool:
    """By its first bytes: torch writes a zip or a bare pickle, and safetensors a length and then JSON."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(9)
    return start.startswith((b"PK\3\4", b"\x80")) and start[8:] != b"{"


def converted(checkpoint: Path) -> Path:
    """The same tensors as safetensors, with a copy of any description that lay beside the checkpoint."""
    with checkpoint.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    target = home() / "encoders" / digest[:16] / f"{checkpoint.stem}.safetensors"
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
