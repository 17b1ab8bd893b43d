"""Choosing existing scores, such as BI-RADS, to stand beside the model, and their cut-offs."""

import streamlit as st

from milcore.analysis.comparators import default_scores, existing_score, refused_scores, score_columns
from milcore.analysis.prediction_set import PredictionSet
from milcore.mil.clinical.scores import Score
from milcore.ui.analysis.cache import Cache
from milcore.ui.analysis.controls import choose, dataset_key
from milcore.ui.text import plain

_DIRECTIONS = {"higher": "Higher is worse", "lower": "Lower is worse"}


def choose_scores(dataset: PredictionSet, cached: Cache) -> tuple[Score, ...]:
    """At first, those that the study's recipe names."""
    columns, refused = cached(score_columns, dataset), cached(refused_scores, dataset)
    if not (columns or refused):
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
            st.caption(plain(scores[-1].reading()))
        for cause in refused.values():
            st.caption(f"Not offered: {plain(cause)}")
    return tuple(scores)


def choose_cutoff(dataset: PredictionSet, cached: Cache, column: str) -> Score:
    """Draw a column's direction and cut-off, which carry over to every page."""
    score = cached(existing_score, dataset, column)
    if score.is_risk:
        return score
    usual = "higher" if score.direction > 0 else "lower"
    with st.container(horizontal=True):
        hint = "Which values mean a likelier outcome, by the score's own definition."
        direction = choose("Direction", _DIRECTIONS, key=f"direction_{column}", default=usual, help=hint)
        if direction != usual:
            score = cached(existing_score, dataset, column, direction)
        if score.cutoff is None:
            return score
        written, is_lower = score.written(score.cutoff), score.direction < 0
        label, key = (
            ("Positive up to", f"upto_{column}") if is_lower else ("Positive from", f"cutoff_{column}")
        )
        hint = "The first value at which you would act on the score. Do not choose it by the results."
        if levels := score.variable.levels[:-1] if is_lower else score.variable.levels[1:]:
            titles = {level: level for level in levels}
            cutoff = choose(label, titles, key=key, default=written, help=hint, width=120)
        else:
            cutoff = st.text_input(
                label, key=key, placeholder=written, help=hint, bind="query-params", width=120
            )
    if cutoff in ("", written):
        return score
    return cached(existing_score, dataset, column, f"<={cutoff}" if is_lower else cutoff)
