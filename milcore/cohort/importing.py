"""Tables and a folder to a cohort, with a reason for every row that does not make it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from milcore.cohort.choices import NO_COLUMN, ImportChoices
from milcore.cohort.classes import groups_to_validate, unknown_classes
from milcore.cohort.columns import Intake, column_remarks, needed_pattern, settle_columns
from milcore.cohort.details import bags_and_images, file_details, identifiers, image_roles
from milcore.cohort.gathering import gather_tables
from milcore.cohort.labels import Labels, among, outcomes
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.matching.match import left_out_files, row_files
from milcore.cohort.model import Cohort, Problem, briefly, refuse_errors
from milcore.cohort.outlines import FileOutlines, find_outlines, without_outlines
from milcore.cohort.rows import (
    consistent_files,
    filter_rows,
    named_rows,
    row_labels,
    sound_rows,
    split_by_name,
)
from milcore.cohort.wording import dictionary_remarks, kept_entries
from milcore.doors import setting
from milcore.imaging import Source
from milcore.mil.recipe import Recipe
from milcore.outcome import TWO_CLASSES, Outcome
from milcore.tables.identifiers import dropped_note
from milcore.tables.table import Table, read_table


@dataclass(frozen=True, eq=False)
class Import(Intake):
    cohort: Cohort
    """The bags that are fit to train on. There may be none."""
    rows: pd.DataFrame
    """The rows with no blank or faulty cell: `patient`, `bag`, `center` and `label`."""
    files: pd.DataFrame
    """Every file that a row matched, fit or not: `row`, `by`, `bag`, `patient`, `center`, `label`, `path`.

    `wanted` is false for those that the user left out, or that a filter excludes.
    """
    detail_columns: tuple[str, ...]
    """Those from which `view`, `side` and `image_label` can be chosen."""
    outlines: FileOutlines
    other_outcomes: tuple[str, ...]
    """The labels for which rows were left out, being in none of the classes."""

    @cached_property
    def paths_by_bag(self) -> list[tuple[str, ...]]:
        return self.files.groupby("bag", sort=False)["path"].agg(tuple).tolist()

    @property
    def image_count(self) -> int:
        """The files that the table names, counting one for each row that matched none."""
        unmatched = ~self.rows.index.isin(self.files["row"])
        return len(self.files.drop_duplicates(["bag", "path"])) + int(unmatched.sum())


def import_cohort(
    table: Table,
    folder: ImageFolder,
    choices: ImportChoices | None = None,
    joined: Sequence[Table] | None = None,
    coco: Source | None = None,
) -> Import:
    """List each faulty row or bag as a problem, and leave it out. `joined` is as for `gather_tables`.

    `coco` is an uploaded file, in the place of `choices.regions_from`.
    """
    choices = ImportChoices.of(choices)
    problems = []
    if choices.pattern is None and (pattern := needed_pattern(table, choices)):
        choices = choices.changed(pattern=pattern)
        message = (
            f"The files' names were read as '{pattern}'. If that is wrong, give {setting('pattern', 'TEXT')}."
        )
        problems.append(Problem("pattern-used", message, "note"))
    tables = gather_tables(table, choices, joined)
    table, has_outcomes = tables.main, choices.outcomes != "none"
    columns = settle_columns(table, choices, choices.file_pattern, needs_label=has_outcomes)
    problems += [*tables.problems, *column_remarks(table, choices, columns)]
    intake = Intake(table, columns, folder, choices, problems)
    rows, flow = filter_rows(intake, named_rows(intake))
    labels = row_labels(intake, rows["wanted"]) if has_outcomes else Labels.unknown(table, str(columns.label))
    others = tuple(table.filled(columns.label)[labels.others & rows["wanted"]].unique())
    rows, flow = sound_rows(intake, rows, labels, flow)

    files = row_files(intake, rows)
    wanted_rows, listed = rows[rows["wanted"]], files[files["wanted"]]
    unmatched = ~wanted_rows.index.to_series().isin(listed["row"])
    flow = flow.without(wanted_rows, unmatched, "missing-file", "No image found")
    files["wanted"] &= ~left_out_files(intake, files, rows)
    by_choice = ~files["wanted"][listed.index]
    flow = flow.without(listed, by_choice, "left-out-file", "Image left out by the investigator")
    rows, files, flow = split_by_name(intake, rows, files, flow)
    listed = files[files["wanted"]]
    fit = consistent_files(intake, rows[rows["wanted"]], listed, labels.outcome)
    unfit = ~listed["bag"].isin(fit["bag"])
    flow = flow.without(listed, unfit, "contradiction", "Records contradict each other")

    details = file_details(intake, files, tables.per_image)
    headers, outlines = tuple(details.headers), find_outlines(intake, files, details, coco)
    problems += dictionary_remarks(details)
    details = without_outlines(details, outlines.column)
    names = labels.named(choices.negative_name, choices.positive_name)
    dropped = identifiers(details, files["patient"], columns)
    if unkept := [header for header in dropped if header not in (columns.bag or ())]:
        problems.append(Problem("identifying-column", f"{table.name}: {dropped_note(unkept)}", "note"))
    if choices.any_positive or not labels.grouped:
        dropped.append(labels.column)
    bags, images = bags_and_images(fit, details, columns, choices, dropped=dropped)
    dictionary = kept_entries(
        details, [*bags, *images], image_roles(details, columns, choices), labels.column
    )
    if outlines.cells:
        images["region"] = images["path"].map(outlines.cells).fillna("").astype(str)
    notes = briefly([problem for problem in problems if problem.severity != "error"])
    cohort = Cohort(
        bags,
        images,
        folder.root,
        table.path,
        names,
        flow,
        notes,
        matches=files,
        dictionary=dictionary,
        classes=labels.outcome,
    )
    for column, values in choices.where.items() if len(bags) else ():
        cohort = cohort.where(column, values)
    filtered = files["bag"].isin(bags["bag"]) & ~files["bag"].isin(cohort.bags["bag"])
    files = files.assign(wanted=files["wanted"] & ~filtered)
    return Import(table, columns, folder, choices, problems, cohort, rows, files, headers, outlines, others)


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


def cohort_for(path: str | Path, recipe: Recipe, choices: ImportChoices | None = None) -> Cohort:
    """With the outcomes that the recipe names, and its filters as well."""
    named = {"classes": recipe.classes, "positive": recipe.positive, "negative": recipe.negative}
    choices = choices if recipe.outlines else ImportChoices.of(choices).changed(region=NO_COLUMN)
    where = {**recipe.where, **ImportChoices.of(choices).where}
    cohort = read_cohort(
        path, choices, where=where, **{side: values for side, values in named.items() if values}
    )
    for column, values in recipe.where.items():
        cohort = cohort.where(column, values)
    return cohort


def cohort_to_validate(
    path: str | Path, recipe: Recipe, choices: ImportChoices, outcome: Outcome = TWO_CLASSES
) -> Cohort:
    """With its outcomes grouped as the study's were, where the user says nothing else."""
    table = gather_tables(_table(path, choices), choices).main
    column = str(settle_columns(table, replace(choices, bag=())).label)
    if outcome.has_many or choices.classes or (recipe.classes and not (choices.positive or choices.negative)):
        groups = groups_to_validate(table, column, choices, outcome, recipe.classes)
        view = choices.positive or (() if choices.negative else outcome.positive)
        result = import_from(path, choices.changed(outcomes="some", classes=groups, positive=view))
        if result.other_outcomes and not choices.classes:
            raise unknown_classes(table.name, result.other_outcomes, outcome)
        refuse_errors(result.problems)
        return result.cohort
    values = outcomes(table.cells[column])
    # The new cohort may lack one of the study's outcomes, or use other words.
    positive = among(values, choices.positive or recipe.positive)
    negative = among(values, choices.negative or recipe.negative)
    return read_cohort(
        path,
        choices,
        outcomes="some",
        positive=choices.positive
        or [value for value in positive if not choices.negative or value not in negative],
        negative=choices.negative or [value for value in negative if value not in positive],
    )


def _table(path: str | Path, choices: ImportChoices) -> Table:
    return read_table(Path(path).absolute(), sheet=choices.sheet, encoding=choices.encoding)
