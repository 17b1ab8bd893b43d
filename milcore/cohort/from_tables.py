"""A cohort from the paths of its tables, for training or for validating a model."""

from pathlib import Path
from typing import TYPE_CHECKING

from milcore.cohort.choices import ImportChoices
from milcore.cohort.columns import settle_columns
from milcore.cohort.gathering import gather_tables
from milcore.cohort.importing import Import, import_cohort
from milcore.cohort.labels import among, outcomes
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.model import Cohort
from milcore.cohort.problems import refuse_errors
from milcore.tables.table import Table, read_table

if TYPE_CHECKING:
    from milcore.mil.recipe import Recipe


def import_from(path: str | Path, choices: ImportChoices) -> Import:
    table = _table(path, choices)
    return import_cohort(table, ImageFolder(choices.images or table.path.parent), choices)


def read_cohort(path: str | Path, choices: ImportChoices | None = None, **changes: object) -> Cohort:
    """The cohort of a table in which every row is sound; otherwise an error that names the rows.

    Keywords change single `choices`.
    """
    result = import_from(path, ImportChoices.of(choices).changed(**changes))
    refuse_errors(result.problems)
    return result.cohort


def cohort_for(path: str | Path, recipe: "Recipe", choices: ImportChoices | None = None) -> Cohort:
    """With the outcomes that the recipe names, and its filters as well."""
    named = {"positive": recipe.positive, "negative": recipe.negative}
    cohort = read_cohort(path, choices, **{side: values for side, values in named.items() if values})
    for column, values in recipe.where.items():
        cohort = cohort.where(column, values)
    return cohort


def cohort_to_validate(path: str | Path, recipe: "Recipe", choices: ImportChoices) -> Cohort:
    """With its outcomes grouped as the study's were, where the user says nothing else."""
    table = gather_tables(_table(path, choices), choices).main
    values = outcomes(table.cells[str(settle_columns(table, choices).label)])
    return read_cohort(path, grouped_as_trained(values, recipe, choices))


def grouped_as_trained(values: list[str], recipe: "Recipe", choices: ImportChoices) -> ImportChoices:
    """A new cohort with the outcomes `values` may lack one of the study's, or use other words."""
    positive = among(values, choices.positive or recipe.positive)
    negative = among(values, choices.negative or recipe.negative)
    return choices.changed(
        positive=choices.positive
        or [value for value in positive if not choices.negative or value not in negative],
        negative=choices.negative or [value for value in negative if value not in positive],
    )


def _table(path: str | Path, choices: ImportChoices) -> Table:
    return read_table(Path(path).absolute(), sheet=choices.sheet, encoding=choices.encoding)
