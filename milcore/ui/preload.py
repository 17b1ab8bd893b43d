"""Importing the pages' libraries while the browser is still loading, so that the two waits overlap."""

import gc
import threading
from importlib import import_module

from threadpoolctl import threadpool_limits


def _load() -> None:
    import_module("milcore.ui.case.view")
    # `milcore app` turned the collector off. This makes the modules old, so it does not start with them.
    gc.freeze()
    gc.unfreeze()
    gc.enable()
    # A page's matrices and images are small. More threads gain nothing, and spin on cores that others need.
    threadpool_limits(1, user_api="blas")
    import_module("cv2").setNumThreads(1)


_loading = threading.Thread(target=_load, name="preload", daemon=True)


def start() -> None:
    if _loading.ident is None:
        _loading.start()


def wait() -> None:
    """Call before importing anything heavy: two threads importing pandas at once can break it."""
    if _loading.is_alive():
        _loading.join()
