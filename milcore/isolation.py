"""Native readers in a process of their own. A damaged file can make one crash, hang or fill the memory.

Calls and results travel through pipes, so nothing touches the disk, and a worker ends when its owner does.
"""

import atexit
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Event, Lock, Thread
from typing import Any, TypeVar

import psutil

from milcore.errors import MilcoreError

R = TypeVar("R")

MAX_SECONDS = 60
"""Of the processor's time, so that a busy machine fails no sound file. The clock gets ten times it."""
BASE_MEMORY = 400 * 2**20
_TICK_SECONDS = 0.02


class ReaderError(Exception):
    """The reader raised an error, crashed or passed a limit. Its own words may quote a patient's data."""


def isolated(function: Callable[..., R], *arguments: object, memory: int = 0) -> R:
    """Call a module's function in a worker, which may grow by `memory` bytes beyond `BASE_MEMORY`.

    A `MilcoreError` is raised as it is, and every other failure as a `ReaderError`.
    """
    # Each reader has its own worker, so that a slow table holds up no scan. A forked child gets new ones.
    result = _worker(os.getpid(), function).call(function, arguments, BASE_MEMORY + memory)
    if isinstance(result, Exception):
        raise result
    return result


class _Worker:
    """A process that is kept for the next call, and replaced once it has died."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._process: Any = None
        atexit.register(self._stop)

    def call(self, function: Callable[..., object], arguments: tuple[object, ...], memory: int) -> Any:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            done = Event()
            watchdog = Thread(target=self._watch, args=(done, self._reader.memory_info().rss + memory))
            watchdog.start()
            try:
                pickle.dump((function, arguments), self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except BaseException as error:
                self._stop()
                if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                    raise ReaderError("the reader crashed, or passed its limit of time or memory") from None
                raise
            finally:
                done.set()
                watchdog.join()

    def _start(self) -> None:
        self._stop()
        # -P keeps the working folder off the import path.
        command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
        )
        # In a virtual environment on Windows, the process that was started is only a launcher.
        self._reader = psutil.Process(pickle.load(self._process.stdout))

    def _watch(self, done: Event, memory: int) -> None:
        """Enforce the limits from outside, since only Linux lets a process cap its own memory."""
        reader, deadline = self._reader, time.monotonic() + 10 * MAX_SECONDS
        with suppress(psutil.NoSuchProcess):
            cpu_limit = sum(reader.cpu_times()[:2]) + MAX_SECONDS
            while not done.wait(_TICK_SECONDS):
                too_slow = sum(reader.cpu_times()[:2]) > cpu_limit or time.monotonic() > deadline
                if too_slow or reader.memory_info().rss > memory:
                    reader.kill()

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()


@cache
def _worker(owner: int, function: Callable[..., object]) -> _Worker:
    return _Worker()


def _serve() -> None:
    # Whatever the C libraries print must not land among the results.
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    result: object = os.getpid()
    while True:
        pickle.dump(result, results)
        results.flush()
        result = None
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            result = function(*arguments)
        except MilcoreError as error:
            result = error
        except BaseException as error:  # A panic in Rust is no Exception.
            result = ReaderError(str(error))
