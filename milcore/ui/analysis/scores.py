"""Choosing existing scores, such as BI-RADS, to stand beside the model, and their cut-offs."""

import streamlit as st

from milcore.analysis.comparators import default_scores, existing_score, score_columns
from milcore.analysis.prediction_set import PredictionSet
from milcore.mil.clinical.scores import Score
from milcore.ui.analysis.cache import Cache
from milcore.ui.analysis.controls import choose, dataset_key
from milcore.ui.text import plain


def choose_scores(dataset: PredictionSet, cached: Cache) -> tuple[Score, ...]:
    """At first, those that the study's recipe names."""
    if not (columns := cached(score_columns, dataset)):
        return ()
    with st.popover("Existing scores", icon=":material/add:", type="tertiary"), st.container(width=380):
        chosen = st.multiselect(
            "Columns to set beside the model",
            list(columns),
            [name for name in default_scores(dataset) if name in columns],
            format_func=columns.__getitem__,
            key=dataset_key("scores", dataset),
            bind="query-params",
            placeholder="Such as BI-RADS or an ADNEX risk",
        )
        scores = []
        for column in chosen:
            scores.append(choose_cutoff(dataset, cached, column))
            st.caption(plain(scores[-1].note))
    return tuple(scores)


def choose_cutoff(dataset: PredictionSet, cached: Cache, column: str) -> Score:
    """A column's cut-off carries over to every page."""
    score = cached(existing_score, dataset, column)
    if score.is_risk or score.cutoff is None:
        return score
    usual, key = score.written(score.cutoff), f"cutoff_{column}"
    hint = "The lowest value at which you would act on the score. Do not choose it by the results."
    if levels := score.variable.levels[1:]:
        cutoff = choose(
            "Positive from", {each: each for each in levels}, key=key, default=usual, help=hint, width=120
        )
    else:
        cutoff = st.text_input(
            "Positive from", key=key, placeholder=usual, help=hint, bind="query-params", width=120
        )
    return score if cutoff in ("", usual) else cached(existing_score, dataset, column, cutoff)
