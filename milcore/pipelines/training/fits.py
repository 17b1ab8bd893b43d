"""One unit of training work, which can run anywhere and leaves its results in files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from milcore.atomic import write_atomically
from milcore.mil.methods import HeadName
from milcore.mil.nn.model import BagModel
from milcore.mil.recipe import Recipe
from milcore.mil.scores import HeadOutput
from milcore.mil.splits import Split
from milcore.pipelines.training.gradient import apply, fit_by_gradient
from milcore.pipelines.training.ridge import RidgeFitter
from milcore.pipelines.training.training_set import TrainingSet


@dataclass(frozen=True)
class Fit:
    """One head on one split."""

    split: Split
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
        """A file that was cut short counts for nothing, and the fit is done again."""
        try:
            for path in (self.outputs_file, *([self.weights_file] if self.keeps_weights else [])):
                with safe_open(path, "numpy"):
                    pass
        except (OSError, SafetensorError):
            return False
        return True

    def output(self, role: str) -> HeadOutput:
        """On the split's `test` or `tuning` bags."""
        arrays = load_file(self.outputs_file)
        own = {name: array for name, array in arrays.items() if name.startswith(f"{role}/")}
        return HeadOutput(**{name.partition("/")[2]: array for name, array in own.items()})

    def held_out(self, method: str) -> np.ndarray:
        """Under the ridge optimiser, each training bag's risk from an inner model that never saw it."""
        return load_file(self.outputs_file)[f"inner/{method}"]


def plan_fits(splits: list[Split], recipe: Recipe, folder: Path, *, keep_weights: bool) -> list[Fit]:
    """Weights are kept for the first validation scheme alone: only its models score new cases."""
    return [
        Fit(
            split,
            head,
            keep_weights and split.validation == splits[0].validation,
            folder / f"{number}-{head}",
        )
        for number, split in enumerate(splits)
        for head in recipe.heads
    ]


def tasks(fits: list[Fit], recipe: Recipe) -> Iterator[list[Fit]]:
    """The fits still to do, grouped where they share work: ridge heads share their fold's axes."""
    groups: dict[object, list[Fit]] = {}
    for fit in fits:
        if not fit.finished:
            groups.setdefault(id(fit.split) if recipe.optimiser == "ridge" else fit.stem, []).append(fit)
    return iter(groups.values())


def run_task(
    task: list[Fit], data: TrainingSet, recipe: Recipe, on_step: Callable[[int], None] = lambda steps: None
) -> None:
    """`on_step` hears how many of the task's steps are done; each fit has `steps_per_fit`."""
    split = task[0].split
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
        arrays |= {
            f"{role}/{name}": array
            for role, bags in (("test", split.test), ("tuning", split.tuning))
            if len(bags)
            for name, array in apply(model, data, bags, recipe).arrays().items()
        }
        if fit.keeps_weights:
            write_atomically(fit.weights_file, save(checkpoint))
        write_atomically(fit.outputs_file, save(arrays))
        on_step(done * steps_per_fit(recipe))


def steps_per_fit(recipe: Recipe) -> int:
    return 1 if recipe.optimiser == "ridge" else recipe.epochs
