"""Where networks run: on the device that MILCORE_DEVICE names, else on the fastest that there is."""

import math
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.parallel import R, T, in_parallel

VARIABLE = "MILCORE_DEVICE"

_MPS_LOCK = threading.RLock()
_THREADS_LOCK = threading.Lock()
_MOST_TEAMS = 4


def best_device() -> torch.device:
    asked = os.environ.get(VARIABLE, "").strip().lower() or "auto"
    available = _available()
    if asked == "auto":
        return torch.device(available[0])
    if asked in available:
        return torch.device(asked)
    is_device = re.fullmatch(r"cuda(:\d+)?|mps", asked)
    problem = "which torch cannot use here" if is_device else "which is no device"
    raise MilcoreError(
        f"The device is set to '{asked}', {problem}. Set {setting('device')} to one of: auto, "
        f"{', '.join(available)}. `milcore doctor` says whether torch was built for a GPU."
    )


def _available() -> list[str]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cuda = ["cuda", *(f"cuda:{n}" for n in range(count))] if count else []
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


def passes_in_parallel(function: Callable[[T], R], items: Iterable[T], device: torch.device) -> Iterator[R]:
    """Run passes of a network side by side, each on its share of torch's threads.

    The threads of one pass wait for each other at every layer, so all stall while one core decodes a file.
    """
    with _THREADS_LOCK:
        threads = torch.get_num_threads()
    teams = min(threads, _MOST_TEAMS) if device.type == "cpu" else 1
    share = partial(_set_own_threads, math.ceil(threads / teams))
    return in_parallel(function, items, workers=teams, initializer=share)


def _set_own_threads(count: int) -> None:
    """Set torch's thread count for a new thread alone.

    torch keeps a count for each thread, and copies the last one set to every thread that starts later. So a
    passing thread sets the usual count again.
    """
    with _THREADS_LOCK:
        restoring = threading.Thread(target=torch.set_num_threads, args=[torch.get_num_threads()])
        torch.set_num_threads(count)
        restoring.start()
        restoring.join()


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
