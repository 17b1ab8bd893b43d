"""A study's fits, which leave their results in files. They run here in turn, or side by side on Ray."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from milcore import doors
from milcore.atomic import write_atomically
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.methods import HeadName
from milcore.mil.nn.model import BagModel
from milcore.mil.recipe import Recipe
from milcore.mil.scores import HeadOutput, probabilities
from milcore.mil.splits import Split
from milcore.pipelines.training.gradient import apply, fit_by_gradient
from milcore.pipelines.training.ridge import RidgeFitter
from milcore.pipelines.training.training_set import TrainingSet
from milcore.progress import OnProgress, Progress

_TRIES_AFTER_A_LOST_WORKER = 5
# Rough needs in bytes: torch with a chunk of features, and a mid-sized encoder's activations on top of that.
_MEMORY_FOR_HEADS, _MEMORY_FOR_FINE_TUNING = 2 * 10**9, 8 * 10**9


@dataclass(frozen=True)
class Fit:
    """One head on one split."""

    split: Split
    place: int
    """Of its split, among the study's."""
    head: HeadName
    keeps_weights: bool
    stem: Path

    @property
    def weights_file(self) -> Path:
        return self.stem.with_suffix(".weights")

    @property
    def outputs_file(self) -> Path:
        return self.stem.with_suffix(".outputs")

    @property
    def finished(self) -> bool:
        """Whether its files are whole. If one was cut short, the fit is done again."""
        try:
            for path in (self.outputs_file, *([self.weights_file] if self.keeps_weights else [])):
                with safe_open(path, "numpy"):
                    pass
        except (OSError, SafetensorError):
            return False
        return True

    def output(self, role: str) -> HeadOutput:
        """Load the outputs on the split's `test` or `tuning` bags."""
        arrays = load_file(self.outputs_file)
        own = {name: array for name, array in arrays.items() if name.startswith(f"{role}/")}
        return HeadOutput(**{name.partition("/")[2]: array for name, array in own.items()})

    def risks(self, method: str, sizes: np.ndarray, classes: int) -> np.ndarray:
        """Give each bag its risks from a model that never saw it, or NaN. Ridge has inner models for that."""
        risks = np.full((len(sizes), classes), np.nan)
        risks[self.split.train] = load_file(self.outputs_file).get(f"inner/{method}", np.nan)
        for role, bags in self.split.held_out.items():
            risks[bags] = probabilities(method, self.output(role), sizes[bags])
        return risks


def plan_fits(splits: list[Split], recipe: Recipe, folder: Path, *, keep_weights: bool) -> list[Fit]:
    """List the fits. Only the first validation scheme keeps weights: only its models score new cases."""
    kept = splits[0].validation if keep_weights else None
    return [
        Fit(split, number, head, split.validation == kept, folder / f"{number}-{head}")
        for number, split in enumerate(splits)
        for head in recipe.heads
    ]


def run_task(
    task: list[Fit], data: TrainingSet, recipe: Recipe, on_step: Callable[[int], None] = lambda steps: None
) -> None:
    """Run fits of one split. `on_step` hears how many steps are done; each fit has `steps_per_fit`."""
    split, data = task[0].split, replace(data, split=task[0].place)
    ridge = RidgeFitter(data, split.train, recipe) if recipe.optimiser == "ridge" else None
    for done, fit in enumerate(task, 1):
        arrays: dict[str, np.ndarray] = {}
        if ridge:
            fitted = ridge.fit(fit.head)
            model = BagModel(fitted.head)
            arrays |= {f"inner/{method}": risks for method, risks in fitted.held_out.items()}
        else:
            model = fit_by_gradient(fit.head, data, split, recipe, on_step)
        # Predicting from the checkpoint, rounding and all, makes the stored risks reproducible from it.
        checkpoint = model.checkpoint()
        model.restore(checkpoint)
        for role, bags in split.held_out.items():
            output = apply(model, data, bags, recipe)
            arrays |= {f"{role}/{name}": array for name, array in output.arrays().items()}
        if fit.keeps_weights:
            write_atomically(fit.weights_file, save(checkpoint))
        write_atomically(fit.outputs_file, save(arrays))
        on_step(done * steps_per_fit(recipe))


def steps_per_fit(recipe: Recipe) -> int:
    return 1 if recipe.optimiser == "ridge" else recipe.epochs


def run_fits(
    fits: list[Fit], data: TrainingSet, recipe: Recipe, on_progress: OnProgress, ray: str | None
) -> None:
    steps = steps_per_fit(recipe)
    pending = [fit for fit in fits if not fit.finished]
    done = steps * (len(fits) - len(pending))

    def report(more: int = 0) -> None:
        on_progress(Progress("Fitting models", done + more, steps * len(fits)))

    report()
    # Ridge heads share their fold's axes, so they make one task.
    groups = groupby(pending, lambda fit: id(fit.split if recipe.optimiser == "ridge" else fit))
    tasks = [list(group) for _, group in groups]
    for task in _on_ray(tasks, data, recipe, ray) if ray else tasks:
        if not ray:
            run_task(task, data, recipe, report)
        done += steps * len(task)
        report()


def _on_ray(pending: list[list[Fit]], data: TrainingSet, recipe: Recipe, address: str) -> Iterator[list[Fit]]:
    """Yield each task once the cluster has finished it."""
    with _connected(address) as ray:
        gpus = int(data.holds_pixels and ray.cluster_resources().get("GPU", 0) >= 1)
        wanted = _MEMORY_FOR_FINE_TUNING if data.holds_pixels else _MEMORY_FOR_HEADS
        # A task that asks for more than any node has would wait for ever.
        memory = min(wanted, max(node["Resources"].get("memory", 0) for node in ray.nodes() if node["Alive"]))
        # Ray itself retries a task that ran out of memory without end, unless it may retry none at all.
        remote = ray.remote(num_gpus=gpus, memory=int(memory), max_retries=0)(_run_remotely)
        stored, errors = ray.put(data), ray.exceptions
        running = {remote.remote(task, stored, recipe, doors.current): (task, 1) for task in pending}
        while running:
            (finished,), _ = ray.wait(list(running))
            task, tries = running.pop(finished)
            try:
                problem = ray.get(finished)
            except errors.OutOfMemoryError:
                problem = "A fit ran out of memory on its Ray node. Use larger nodes, or fewer fits on each."
            except (errors.WorkerCrashedError, errors.NodeDiedError, errors.LocalRayletDiedError) as error:
                if tries < _TRIES_AFTER_A_LOST_WORKER:
                    running[remote.remote(task, stored, recipe, doors.current)] = task, tries + 1
                    continue
                problem = f"A fit lost its Ray worker every time ({type(error).__name__}). Check the nodes."
            if problem:
                raise MilcoreError(f"{problem} Finished fits are kept: run the same command to resume.")
            yield task


def _run_remotely(task: list[Fit], data: TrainingSet, recipe: Recipe, door: doors.Door) -> str | None:
    """Return a user's error as text, since Ray would wrap it in a traceback."""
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
def _connected(address: str) -> Iterator[Any]:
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
