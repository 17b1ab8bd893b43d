"""How many threads each native library would use."""

from concurrent.futures import ThreadPoolExecutor

import cv2
from threadpoolctl import threadpool_info


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def thread_counts():
    import torch

    from milcore.mil.nn.devices import _THREADS_LOCK

    # A worker that starts late holds the lock for the moment in which it sets its own count.
    with _THREADS_LOCK, ThreadPoolExecutor(1) as new:
        return {
            "torch": torch.get_num_threads(),
            "torch in a new thread": new.submit(torch.get_num_threads).result(),
            "BLAS": blas_threads(),
            "OpenCV": cv2.getNumThreads(),
        }
