"""Running a study's fits: here one after another, or side by side on a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from milcore.errors import MilcoreError
from milcore.progress import OnProgress, Progress
from milcore.recipe import Recipe
from milcore.training.dataset import Dataset
from milcore.training.fits import Fit, run_task, steps_per_fit, tasks

_RETRIES_AFTER_A_LOST_WORKER = 5


def run_fits(
    fits: list[Fit], data: Dataset, recipe: Recipe, on_progress: OnProgress, ray: str | None
) -> None:
    steps = steps_per_fit(recipe)
    done = steps * sum(fit.finished for fit in fits)

    def report(more: int = 0) -> None:
        on_progress(Progress("Fitting models", done + more, steps * len(fits)))

    report()
    pending = list(tasks(fits, recipe))
    finishing = _on_ray(pending, data, recipe, ray) if ray else _here(pending, data, recipe, report)
    for task in finishing:
        done += steps * len(task)
        report()


def _here(
    pending: list[list[Fit]], data: Dataset, recipe: Recipe, on_step: Callable[[int], None]
) -> Iterator[list[Fit]]:
    for task in pending:
        run_task(task, data, recipe, on_step)
        yield task


def _on_ray(pending: list[list[Fit]], data: Dataset, recipe: Recipe, address: str) -> Iterator[list[Fit]]:
    with connected(address) as ray:
        gpus = int(data.holds_pixels and ray.cluster_resources().get("GPU", 0) >= 1)
        remote = ray.remote(num_gpus=gpus, max_retries=_RETRIES_AFTER_A_LOST_WORKER)(_run_remotely)
        stored = ray.put(data)
        running = {remote.remote(task, stored, recipe): task for task in pending}
        while running:
            (finished,), _ = ray.wait(list(running))
            try:
                problem = ray.get(finished)
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError) as error:
                problem = (
                    f"A fit lost its Ray worker every time ({type(error).__name__}). Check the nodes' memory."
                )
            if problem:
                raise MilcoreError(f"{problem} Finished fits are kept: run the same command to resume.")
            yield running.pop(finished)


def _run_remotely(task: list[Fit], data: Dataset, recipe: Recipe) -> str | None:
    """Returns a user's error as text, since Ray would wrap it in a traceback."""
    folder = task[0].stem.parent
    if not folder.is_dir():
        return (
            f"A Ray worker cannot see {folder}. Put --out on storage that all nodes mount at the same path."
        )
    try:
        run_task(task, data, recipe)
    except MilcoreError as error:
        return str(error)
    return None


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Ray, connected to a running cluster. A connection that the caller made is used and left open."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise MilcoreError('--ray needs Ray. In the milcore checkout, run: pip install ".[ray]"') from error
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise MilcoreError(
            f"No Ray cluster answers at {address}. Start one with `ray start --head`, and pass its address."
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()
