"""Where networks run: on the device that MILCORE_DEVICE names, else on the fastest that there is."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from milcore.errors import MilcoreError

VARIABLE = "MILCORE_DEVICE"

_MPS_LOCK = threading.RLock()
_MOST_TEAMS = 4


def best_device() -> torch.device:
    asked = os.environ.get(VARIABLE, "").strip().lower() or "auto"
    available = _available()
    if asked == "auto":
        return torch.device(available[0])
    if asked in available:
        return torch.device(asked)
    problem = (
        "which torch cannot use here" if re.fullmatch(r"cuda(:\d+)?|mps", asked) else "which is no device"
    )
    raise MilcoreError(
        f"The device is set to '{asked}', {problem}. Set --device or {VARIABLE} to one of: auto, "
        f"{', '.join(available)}. `milcore doctor` says whether torch was built for a GPU."
    )


def _available() -> list[str]:
    cuda = (
        ["cuda", *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]
        if torch.cuda.is_available()
        else []
    )
    mps = ["mps"] if torch.backends.mps.is_available() else []
    return [*cuda, *mps, "cpu"]


def memory_format() -> torch.memory_format:
    """Channels last is faster, but on Apple's GPUs some torch versions get batch norm's gradients wrong."""
    return torch.contiguous_format if best_device().type == "mps" else torch.channels_last


def mixes_precision(device: torch.device) -> bool:
    """Half precision needs a gradient scaler, which fails on Apple's GPUs before torch 2.8."""
    return device.type == "cuda"


def exclusive_use() -> AbstractContextManager[object]:
    """Hold this round any work on the device: two threads on an Apple GPU can abort the process."""
    return _MPS_LOCK if best_device().type == "mps" else nullcontext()


@contextmanager
def teams(device: torch.device) -> Iterator[int]:
    """Shares out torch's threads, and gives the number of passes to run side by side.

    The threads of one pass wait for each other at every layer, so all stall while one core decodes a file.
    """
    threads = torch.get_num_threads()
    count = min(threads, _MOST_TEAMS) if device.type == "cpu" else 1
    torch.set_num_threads(-(-threads // count))
    try:
        yield count
    finally:
        torch.set_num_threads(threads)


def describe_device() -> str:
    device = best_device()
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return f"{device}: {card.name}, {card.total_memory / 1024**3:.0f} GB"
    if device.type == "mps":
        return "mps: Apple's GPU"
    if len(_available()) > 1:
        return "cpu, by choice"
    if torch.version.cuda:
        return "cpu. torch was built for CUDA, but finds no NVIDIA GPU with a driver"
    return "cpu. This torch cannot use an NVIDIA GPU: for one, install the CUDA build from pytorch.org"
