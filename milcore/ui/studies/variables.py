"""Clinical variables and existing scores, with how each column was understood."""

from contextlib import suppress

import pandas as pd
import streamlit as st

from milcore.cohort import Cohort
from milcore.cohort.wording import cohort_score, predictors
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import MOST_CATEGORIES, candidates, describe
from milcore.mil.clinical.per_image import summary_names
from milcore.mil.clinical.scores import DIRECTIONS
from milcore.mil.recipe import Recipe
from milcore.tables.dictionary import Dictionary
from milcore.tables.headers import is_carried_outcome
from milcore.tables.names import matching
from milcore.ui.clinical import show_descriptions
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain, show_error, show_warnings
from milcore.words import natural_key

_AS_READ, _CATEGORIES, _ORDERED = "As above", "Categories without an order", "Categories in an order"


def choose_variables(draft: Draft, cohort: Cohort, recipe: Recipe) -> dict[str, object] | None:
    """Return settings of the recipe, or None while a chosen column cannot serve."""
    bags = cohort.bags
    dictionary = cohort.dictionary
    usable = draft.remember("variables", cohort, lambda: candidates(bags, ambiguous=True))
    later = [name for name in usable if dictionary[name].role == "afterwards"]
    offered = dictionary.titles(name for name in usable if name not in later)
    scores = offered | dictionary.titles(draft.remember("summaries", cohort, lambda: _summaries(cohort)))
    if later:
        st.caption(f"Not offered, being known only afterwards: {plain(dictionary.in_words(later))}.")
    if not scores:
        st.caption("The table has no further column with a value for each case, such as age or a score.")
        return {}
    with st.container(horizontal=True):
        covariates = draft.pick_several(
            "covariates",
            "Clinical variables",
            {name: title for name, title in offered.items() if not is_carried_outcome(name)},
            help="Adds a model of these alone, and one of these with the images, to show what the images "
            "add. Choose only what is known before the diagnosis.",
        )
        comparators = draft.pick_several(
            "comparators",
            "Existing scores",
            scores,
            help="Such as BI-RADS or an ADNEX risk. They stand beside the model, and are not trained on.",
        )
    names = list(dict.fromkeys([*covariates, *comparators]))
    if not names:
        return {}
    reading = st.container()
    order, categorical = _corrections(draft, bags, [name for name in names if name in bags], dictionary)
    cutoffs = recipe.cutoffs | _lower_is_worse(draft, dictionary.titles(comparators), recipe.cutoffs)
    problems = []
    with reading:
        try:
            descriptions = describe(
                bags, predictors(cohort, covariates, order=order, categorical=categorical)
            )
            show_descriptions(descriptions)
            show_warnings(warning for description in descriptions for warning in description.warnings)
        except MilcoreError as error:
            problems.append(error)
        for name in comparators:
            try:
                score = cohort_score(cohort, name, order=order, cutoffs=cutoffs)
                st.caption(plain(score.reading()))
            except MilcoreError as error:
                problems.append(error)
        for problem in problems:
            show_error(problem)
    settings = {"covariates": covariates, "comparators": comparators, "cutoffs": cutoffs}
    settings |= {"order": order, "categorical": categorical}
    return None if problems else {key: value for key, value in settings.items() if value}


def _summaries(cohort: Cohort) -> list[str]:
    """List the means and maxima of the images' columns that can rank the cases."""
    usable = []
    for name in summary_names(cohort.image_details):
        with suppress(MilcoreError):
            usable.append(cohort_score(cohort, name, order={}, cutoffs={}).variable.name)
    return usable


def _lower_is_worse(draft: Draft, scores: dict[str, str], typed: dict[str, str]) -> dict[str, str]:
    """Return the cut-offs that turn the chosen scores round. One that was typed keeps its value."""
    hint = "Such as Karnofsky's. Go by the score's definition, and not by the results."
    cutoffs = {}
    for score in scores and draft.pick_several("lower", "Scores in which lower is worse", scores, help=hint):
        name = matching(score, typed) or score
        if typed.get(name, "lower").casefold() in DIRECTIONS:
            cutoffs[name] = "lower"
        elif not typed[name].startswith(("<", "≤")):
            cutoffs[name] = f"<={typed[name]}"
    return cutoffs


def _corrections(
    draft: Draft, bags: pd.DataFrame, names: list[str], dictionary: Dictionary
) -> tuple[dict[str, list[str]], list[str]]:
    order, categorical = {}, []
    cells = {name: set(bags[name].fillna("").astype(str)) - {""} for name in names}
    few_valued = [name for name in names if 0 < len(cells[name]) <= MOST_CATEGORIES]
    if not few_valued:
        return {}, []
    with st.expander("Correct how a column is read"):
        for name in few_valued:
            with st.container(horizontal=True):
                entry = dictionary[name]
                kinds = [_AS_READ, _CATEGORIES, _ORDERED]
                kind = draft.pick(
                    f"kind of {name}", f"Read {plain(entry.label)} as", kinds, _AS_READ, width=280
                )
                if kind == _CATEGORIES:
                    categorical.append(name)
                elif kind == _ORDERED:
                    title = f"{plain(entry.label)}, from low to high"
                    levels = {cell: entry.value(cell) for cell in sorted(cells[name], key=natural_key)}
                    if stated := draft.pick_several(
                        f"order of {name}", title, levels, placeholder="Lowest first"
                    ):
                        order[name] = stated
    return order, categorical
