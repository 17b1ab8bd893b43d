"""A cohort's clinical variables in training and in external validation."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from milcore.cohort import Cohort
from milcore.cohort.wording import cohort_score, predictors
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import describe
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.mil.recipe import Recipe
from milcore.tables.names import matching
from milcore.words import listing


@dataclass(frozen=True)
class Covariates:
    warnings: tuple[str, ...]
    identity: dict[str, str]
    """A hash of the values, for the study's id. Empty without covariates."""


def read_covariates(cohort: Cohort, recipe: Recipe) -> Covariates:
    """Read the covariates, and check the comparators too, so that a slip is found before the slow work."""
    named = [*recipe.covariates, *recipe.comparators]
    settings = {"order": recipe.order, "categorical": recipe.categorical, "cutoffs": recipe.cutoffs}
    for key, columns in settings.items():
        if unknown := [column for column in columns if not matching(column, named)]:
            raise MilcoreError(
                f"The recipe's '{key}' names {listing(unknown)}, which is neither among its covariates nor "
                "its comparators. Add it there, or correct the name."
            )
    try:
        for name in recipe.comparators:
            cohort_score(cohort, name, order=recipe.order, cutoffs=recipe.cutoffs)
        variables = predictors(cohort, recipe.covariates, order=recipe.order, categorical=recipe.categorical)
    except MilcoreError as error:
        raise MilcoreError(f"{cohort.table}: {error}") from error
    return _described(cohort.bags, variables)


def as_trained(cohort: Cohort, models: ClinicalModels | None) -> tuple[pd.DataFrame, Covariates]:
    """Another cohort's bags, with the covariates' columns named and read as in training."""
    variables = models.variables if models else ()
    columns = {variable.name: matching(variable.name, list(cohort.bags.columns)) for variable in variables}
    if lacking := [name for name, column in columns.items() if column is None]:
        raise MilcoreError(
            f"{cohort.table} has no column {listing(lacking)} with one value for each case, and the study's "
            "clinical models need that. Rename the column that holds it or, if it was not recorded, add an "
            "empty one."
        )
    bags = cohort.bags.rename(columns={column: name for name, column in columns.items()})
    try:
        bags = bags.assign(**{variable.name: variable.aligned(bags[variable.name]) for variable in variables})
    except MilcoreError as error:
        raise MilcoreError(f"{cohort.table}: {error}") from error
    return bags, _described(bags, variables)


def _described(bags: pd.DataFrame, variables: Sequence[Variable]) -> Covariates:
    warnings = tuple(warning for found in describe(bags, variables) for warning in found.warnings)
    values = [[value.shown for value in variable.read_all(bags[variable.name])] for variable in variables]
    digest = hashlib.sha256(json.dumps(values).encode()).hexdigest()
    return Covariates(warnings, {"the clinical values": digest} if variables else {})
