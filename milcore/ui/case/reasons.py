"""Below the images: how they add up to the risk, and the cohort's most similar cases."""

from collections.abc import Callable
from html import escape

import streamlit as st

from milcore.cases import markup
from milcore.cases.case import Case
from milcore.cases.context import similar_cases
from milcore.cases.worklist import Worklist
from milcore.methods import METHODS, method_title
from milcore.ui import shell
from milcore.ui.case.pixels import cohort_thumbnail
from milcore.ui.text import plain


def waterfall(case: Case) -> None:
    with st.container(horizontal=True, key="case-why"):
        st.header("Why this risk?", anchor=False)
        if case.explained_methods:
            method = st.selectbox(
                "Method to explain", case.explained_methods, format_func=method_title, key="case-explained",
                label_visibility="collapsed", width=200,
            )  # fmt: skip
    if not case.explained_methods:
        st.caption(
            "Here the risk is simply the mean or the highest of the image probabilities above. Train a MIL "
            "method to see it split among the images."
        )
        return
    if method != case.headline and case.headline in case.scores.methods:
        st.caption(
            f"The {markup.percent(case.risk(case.headline).value)} above is {method_title(case.headline)}, "
            f"which {METHODS[case.headline].description.lower()} "
            f"Below is how {method_title(method)} reaches its own risk."
        )
    st.html(f'<div class="case">{markup.waterfall(case, method)}</div>')
    st.caption(
        f"{method_title(method)} starts every case from the same risk, and each image moves it up or down. "
        "Attention says how much an image counted; its step says in which direction. The steps add up exactly"
        f"{', to the risk before recalibration' if case.recalibration else ''}."
    )


def lookalikes(case: Case, worklist: Worklist, on_open: Callable[[str], None]) -> None:
    st.container(horizontal=True, key="case-similar").header("Similar cases", anchor=False)
    library, names = shell.image_library(case.study), case.study.manifest.label_names
    nearest = similar_cases(case, worklist)
    columns = [*st.columns(2), *st.columns(2)]
    for place, (column, other) in enumerate(zip(columns, nearest.itertuples(), strict=False)):
        with column, st.container(gap=None):
            if url := cohort_thumbnail(library, int(other.row)):
                st.html(
                    f'<div class="case"><img class="lookalike" alt="Its closest image" src="{url}"></div>'
                )
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                opened = st.button(f":primary[{plain(other.Index)}]", key=f"similar-{place}", type="tertiary")
                risk, outcome = escape(markup.percent(other.risk)), markup.outcome_chip(names, other.label)
                st.html(
                    f'<div class="case lookalike-facts"><span class="quiet">{risk}</span> {outcome}</div>'
                )
        if opened:
            on_open(other.Index)
    st.caption(
        "The other patients whose images look most like these to the model, with their held-out risk and "
        "outcome. Likeness can come from the scanner or the view as much as from the lesion."
    )
