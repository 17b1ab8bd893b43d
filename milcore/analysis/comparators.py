"""Existing scores beside a model: any column of a study or a table, with no retraining."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import Scored
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import clinical_columns
from milcore.mil.clinical.per_image import summary_names, with_summary
from milcore.mil.clinical.scores import Score, read_score
from milcore.mil.methods import ALL_METHODS
from milcore.outcome import TWO_CLASSES
from milcore.stats.estimate import UndefinedError
from milcore.tables.dictionary import PER_CASE, Entry
from milcore.tables.names import matching, split_option
from milcore.tables.numbers import AmbiguousError

_COLOURS = ("#6B7785", "#44AA99", "#B5A642", "#AA4499")


def score_columns(dataset: PredictionSet) -> dict[str, str]:
    """List the columns that can rank the cases, with their titles. The study's own comparators come first."""
    found, summaries = {}, summary_names(dataset.study.image_details) if dataset.study else []
    for column in dict.fromkeys([*_in_recipe(dataset), *clinical_columns(dataset.cases), *summaries]):
        with suppress(MilcoreError):
            found[column] = existing_score(dataset, column).title
    return found


def refused_scores(dataset: PredictionSet, *, only_defaults: bool = False) -> dict[str, str]:
    """Give the cause for each column that is ambiguous, and for each comparator that cannot be read."""
    defaults, found = _in_recipe(dataset), {}
    for column in defaults if only_defaults else clinical_columns(dataset.cases):
        try:
            existing_score(dataset, column)
        except MilcoreError as error:
            if column in defaults or isinstance(error, AmbiguousError):
                found[column] = str(error)
    return found


def default_scores(dataset: PredictionSet) -> tuple[str, ...]:
    """List the recipe's comparators. The cohort of an external validation may lack one, or leave it empty."""
    refused = refused_scores(dataset, only_defaults=True)
    return tuple(column for column in _in_recipe(dataset) if column not in refused)


def existing_score(dataset: PredictionSet, name: str, cutoff: str | None = None) -> Score:
    """Read it from all cases, so that narrowing the selection changes neither its order nor its cut-off.

    `name` may end in the cut-off, as in `birads=4a` or `karnofsky<=70`.
    """
    recipe, cases = dataset.recipe, dataset.cases
    if not cutoff and name not in cases:
        name, cutoff = split_option(re.sub(r"(?<!=)(?=[<>≤≥]=?[^=<>)\]]+$)", "=", name, count=1), list(cases))
    if dataset.study:
        cases = with_summary(cases.set_index("id"), dataset.study.image_details, name, recipe.order)
    cutoffs = {name: cutoff} if cutoff else recipe.cutoffs
    score = read_score(
        cases, name, dataset.label_names, order=recipe.order, cutoffs=cutoffs, dictionary=dataset.dictionary
    )
    if score.title in (*ALL_METHODS, *dataset.options["methods"]):  # Its series would join that method's.
        column, entry = score.variable.name, score.variable.entry
        apart = dataset.dictionary.replaced({column: entry.updated(Entry(label=f"{entry.label} (score)"))})
        return replace(score, column=score.column.worded(apart))
    return score


def score_series(model: Scored, score: Score, *, number: int = 0) -> Scored:
    """The score for those of the model's cases that have it. `number` picks its colour."""
    rows = model.rows.drop(columns=["threshold", *model.outcome.risk_columns], errors="ignore")
    name = score.variable.name
    if name not in rows:
        rows[name] = rows["id"].map(score.column.cells)
    values = score.on_unit_scale(score.values(rows[name]))
    rows = rows.assign(method=score.title, probability=values)
    if score.cutoff is not None:
        rows["threshold"] = score.on_unit_scale(np.array([score.cutoff]))[0]
    if np.isnan(values).all():
        raise UndefinedError(f"None of the selected cases has a value of {score.title}.")
    return replace(
        model,
        method=score.title,
        colour=_COLOURS[number % len(_COLOURS)],
        rows=rows[np.isfinite(values)],
        threshold=model.threshold if score.cutoff is None else None,
        is_risk=score.is_risk,
        outcome=TWO_CLASSES,
    )


def _in_recipe(dataset: PredictionSet) -> list[str]:
    columns = [*dataset.predictions.columns, *(dataset.study.image_details if dataset.study else ())]
    found = []
    for name in dataset.recipe.comparators:
        summary = None if name in columns or not dataset.study else PER_CASE.fullmatch(name)
        if column := matching(summary[2] if summary else name, columns):
            found.append(f"{summary[1]}({column})" if summary else column)
    return found
