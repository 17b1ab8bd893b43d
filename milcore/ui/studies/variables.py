"""Clinical variables and existing scores, with how each column was understood."""

import pandas as pd
import streamlit as st

from milcore.cohort import Cohort
from milcore.errors import MilcoreError
from milcore.mil.clinical import candidates
from milcore.mil.clinical.columns import MOST_CATEGORIES
from milcore.mil.clinical.scores import read_score
from milcore.ui.clinical import show_understanding
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain
from milcore.words import natural_key

_AS_READ, _CATEGORIES, _ORDERED = "As above", "Categories without an order", "Categories in an order"


def choose_variables(draft: Draft, cohort: Cohort) -> dict[str, object] | None:
    """As settings of the recipe. None while a chosen column cannot serve."""
    bags = cohort.bags
    offered = draft.remember("variables", cohort, lambda: candidates(bags, ambiguous=True))
    if not offered:
        st.caption("The table has no further column with a value for each case, such as age or a score.")
        return {}
    with st.container(horizontal=True):
        covariates = draft.pick_several(
            "covariates",
            "Clinical variables",
            offered,
            placeholder="(none)",
            help="Adds a model of these alone, and one of these with the images, to show what the images "
            "add. Choose only what is known before the diagnosis.",
        )
        comparators = draft.pick_several(
            "comparators",
            "Existing scores",
            offered,
            placeholder="(none)",
            help="Such as BI-RADS or an ADNEX risk. They stand beside the model, and are not trained on.",
        )
    names = list(dict.fromkeys([*covariates, *comparators]))
    if not names:
        return {}
    reading = st.container()
    order, categorical = _corrections(draft, bags, names)
    lower = comparators and draft.pick_several(
        "lower is worse",
        "Scores in which lower is worse",
        comparators,
        placeholder="(none)",
        help="Such as Karnofsky's. Go by the score's definition, and not by the results.",
    )
    cutoffs = dict.fromkeys(lower, "lower")
    with reading:
        usable = show_understanding(bags, covariates, order=order, categorical=categorical)
        for name in comparators:
            try:
                st.caption(
                    plain(read_score(bags, name, cohort.label_names, order=order, cutoffs=cutoffs).reading())
                )
            except MilcoreError as error:
                st.error(plain(error), icon=":material/error:")
                usable = False
    settings = {
        "covariates": covariates,
        "comparators": comparators,
        "order": order,
        "categorical": categorical,
    } | {f"cutoffs.{name}": direction for name, direction in cutoffs.items()}
    return {key: value for key, value in settings.items() if value} if usable else None


def _corrections(
    draft: Draft, bags: pd.DataFrame, names: list[str]
) -> tuple[dict[str, list[str]], list[str]]:
    order, categorical = {}, []
    few_valued = {name: levels for name in names if (levels := _levels(bags, name))}
    if not few_valued:
        return {}, []
    with st.expander("Correct how a column is read"):
        for name, levels in few_valued.items():
            with st.container(horizontal=True):
                kinds = [_AS_READ, _CATEGORIES, _ORDERED]
                kind = draft.pick(f"kind of {name}", f"Read {plain(name)} as", kinds, _AS_READ, width=280)
                if kind == _CATEGORIES:
                    categorical.append(name)
                elif kind == _ORDERED:
                    title = f"{plain(name)}, from low to high"
                    if stated := draft.pick_several(
                        f"order of {name}", title, levels, placeholder="Lowest first"
                    ):
                        order[name] = stated
    return order, categorical


def _levels(bags: pd.DataFrame, name: str) -> list[str]:
    """Empty unless the column has few enough values to be taken for categories."""
    cells = sorted(set(bags[name].fillna("").astype(str)) - {""}, key=natural_key)
    return cells if len(cells) <= MOST_CATEGORIES else []
