"""Running a study's fits: here one after another, or side by side on a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from milcore import doors
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe
from milcore.pipelines.training.fits import Fit, run_task, steps_per_fit, tasks
from milcore.pipelines.training.training_set import TrainingSet
from milcore.progress import OnProgress, Progress

_TRIES_AFTER_A_LOST_WORKER = 5
# Rough needs in bytes: torch with a chunk of features, and a mid-sized encoder's activations on top of that.
_MEMORY_FOR_HEADS, _MEMORY_FOR_FINE_TUNING = 2 * 10**9, 8 * 10**9


def run_fits(
    fits: list[Fit], data: TrainingSet, recipe: Recipe, on_progress: OnProgress, ray: str | None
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
    pending: list[list[Fit]], data: TrainingSet, recipe: Recipe, on_step: Callable[[int], None]
) -> Iterator[list[Fit]]:
    for task in pending:
        run_task(task, data, recipe, on_step)
        yield task


def _on_ray(pending: list[list[Fit]], data: TrainingSet, recipe: Recipe, address: str) -> Iterator[list[Fit]]:
    with connected(address) as ray:
        gpus = int(data.holds_pixels and ray.cluster_resources().get("GPU", 0) >= 1)
        wanted = _MEMORY_FOR_FINE_TUNING if data.holds_pixels else _MEMORY_FOR_HEADS
        # A task that asks for more than any node has would wait for ever.
        memory = min(wanted, max(node["Resources"].get("memory", 0) for node in ray.nodes() if node["Alive"]))
        # Ray itself retries a task that ran out of memory without end, unless it may retry none at all.
        remote = ray.remote(num_gpus=gpus, memory=int(memory), max_retries=0)(_run_remotely)
        stored = ray.put(data)
        running = {remote.remote(task, stored, recipe, doors.current): (task, 1) for task in pending}
        while running:
            (finished,), _ = ray.wait(list(running))
            task, tries = running.pop(finished)
            try:
                problem = ray.get(finished)
            except ray.exceptions.OutOfMemoryError:
                problem = "A fit ran out of memory on its Ray node. Use larger nodes, or fewer fits on each."
            except (
                ray.exceptions.WorkerCrashedError,
                ray.exceptions.NodeDiedError,
                ray.exceptions.LocalRayletDiedError,
            ) as error:
                if tries < _TRIES_AFTER_A_LOST_WORKER:
                    running[remote.remote(task, stored, recipe, doors.current)] = task, tries + 1
                    continue
                problem = f"A fit lost its Ray worker every time ({type(error).__name__}). Check the nodes."
            if problem:
                raise MilcoreError(f"{problem} Finished fits are kept: run the same command to resume.")
            yield task


def _run_remotely(task: list[Fit], data: TrainingSet, recipe: Recipe, door: doors.Door) -> str | None:
    """Returns a user's error as text, since Ray would wrap it in a traceback."""
    doors.enter(door)
    folder = task[0].stem.parent
    if not folder.is_dir():
        return (
            f"A Ray worker cannot see {folder}. Put {setting('out')} on storage that all nodes mount at "
            "the same path."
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
        raise MilcoreError(
            'Ray is not installed. In the milcore checkout, run: pip install ".[ray]"'
        ) from error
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
