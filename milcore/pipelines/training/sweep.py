"""A grid of studies on the same splits."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from milcore.cohort import Cohort, ImportChoices, cohort_for
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.nn.weights import resolved
from milcore.mil.recipe import Recipe
from milcore.pipelines.training.covariates import read_covariates
from milcore.pipelines.training.inventory import Inventory
from milcore.pipelines.training.lesions import has_outlines
from milcore.pipelines.training.pipeline import train_study
from milcore.progress import OnProgress, Progress
from milcore.study import Study
from milcore.study.layout import MANIFEST

EVERYONE = "all"
"""In a grid of `where.COLUMN`, the value that applies no filter."""


def plan_sweep(recipe: Recipe, grid: Mapping[str, Sequence[object]]) -> dict[str, Recipe]:
    """Make a recipe for each cell of the grid, by the name of its folder."""
    if not grid:
        raise MilcoreError(f"The recipe '{recipe.name}' has no sweep. Add one, such as {setting('grid')}.")
    for key, tried in grid.items():
        if isinstance(tried, str) or not isinstance(tried, Collection) or not len(tried):
            raise MilcoreError(f"The grid lists no values for '{key}'. Write it like {setting('grid')}.")
    split_seed = recipe.seed if recipe.split_seed is None else recipe.split_seed
    base = recipe.changed({"sweep": {}, "split_seed": split_seed})
    plan = {}
    for values in product(*grid.values()):
        cell = dict(zip(grid, values, strict=True))
        name = "_".join(
            f"{key.rpartition('.')[2]}-{str(value).rpartition('/')[2]}" for key, value in cell.items()
        )
        varied = base.changed(cell)
        where = {column: kept for column, kept in varied.where.items() if kept != (EVERYONE,)}
        plan[re.sub(r"[^\w.-]", "-", name).lower()] = resolved(varied.changed({"where": where}))
    if len(plan) < len(list(product(*grid.values()))):
        raise MilcoreError("Two cells of the grid would share a folder name. Remove the repeated value.")
    return plan


def run_sweep(
    table: Path,
    out: Path,
    plan: Mapping[str, Recipe],
    on_progress: OnProgress,
    ray: str | None,
    choices: ImportChoices | None = None,
) -> list[Study]:
    """Train each study, but keep those that an earlier sweep finished on the same recipe and data."""
    studies = []
    for number, (name, recipe) in enumerate(plan.items(), 1):

        def report(progress: Progress, prefix: str = f"Study {number} of {len(plan)}: ") -> None:
            on_progress(replace(progress, stage=prefix + progress.stage))

        cohort, folder = cohort_for(table, recipe, choices), out / name
        if not (folder / MANIFEST).is_file():
            studies.append(train_study(cohort, folder, recipe, report, ray))
        elif _is_current(study := Study(folder.resolve()), cohort, recipe, report):
            studies.append(study)
        else:
            raise MilcoreError(
                f"{folder} was trained on other data or settings. Remove it, or change {setting('out')}."
            )
    return studies


def _is_current(study: Study, cohort: Cohort, recipe: Recipe, on_progress: OnProgress) -> bool:
    inventory = Inventory(cohort, recipe.preprocessing)
    for _ in inventory.read("Reading files", on_progress):
        pass
    if study.manifest.recipe.identity != recipe.identity or study.manifest.data_sha256 != inventory.data_hash:
        return False
    if study.manifest.outlines != (
        inventory.frames.summary if has_outlines(cohort, recipe) and recipe.is_linear else None
    ):
        return False
    then = replace(cohort, bags=study.bags)
    return read_covariates(then, recipe).identity == read_covariates(cohort, recipe).identity
