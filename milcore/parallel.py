"""Decoding, resizing and resampling on every core: their libraries release the interpreter's lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_BLAS_LOCK = threading.Lock()


def in_parallel(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    workers: int | None = None,
    initializer: Callable[[], None] | None = None,
) -> Iterator[R]:
    """Like `Executor.map`, but it runs only a little ahead of its reader, so results never pile up."""
    workers = workers or min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(workers, initializer=initializer) as pool:
        ahead: deque[Future[R]] = deque()
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def computed_in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For work with matrix products, whose own threads would spin on the cores that the other items need."""
    with one_blas_thread():
        return list(in_parallel(function, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread: NumPy and SciPy each bring a pool, and the two fight when calls alternate.

    The count belongs to the process, so one caller at a time sets it. Another, who came second and left
    last, would restore the 1 that it found.
    """
    with ExitStack() as stack:
        if _BLAS_LOCK.acquire(blocking=False):
            stack.callback(_BLAS_LOCK.release)
            stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes longer than a small fit."""
    return ThreadpoolController()
