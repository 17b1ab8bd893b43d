"""The Added value page's choices, and its look inside the clinical models."""

from collections.abc import Sequence

import streamlit as st

from milcore.analysis import odds_ratios
from milcore.analysis.added_value import beyond_clinical, beyond_score, clinical_series, image_series
from milcore.analysis.added_value_result import AddedValue
from milcore.analysis.comparators import default_scores, score_columns
from milcore.analysis.series import Series, grouped
from milcore.mil.clinical import describe
from milcore.mil.methods import method_title, validation_title
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose, choose_act_at
from milcore.ui.analysis.scores import choose_cutoff
from milcore.ui.analysis.view import View
from milcore.ui.clinical import show_descriptions

_CLINICAL, _NOTHING = ("clinical model",), ("nothing",)
"""Tuples, so that no column can be named like them."""


def choose_comparison(view: View) -> AddedValue | None:
    """None until there is something to compare with."""
    columns = view.cached(score_columns, view.dataset)
    own = [each for each in view.raw if each.method not in columns.values()]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        series = _choose_validation(own)
        clinical, images = clinical_series(series), image_series(view.dataset, series)
        titles: dict[object, str] = {_CLINICAL: "Clinical variables"} if clinical and images else {}
        if not titles and not default_scores(view.dataset):
            titles[_NOTHING] = "Choose a column"
        titles.update(columns.items())
        known = choose("Already known", titles, key="known", width=180)
        if known == _NOTHING:
            return None
        if known == _CLINICAL:
            act_at, _ = choose_act_at(view.dataset)
            return view.cached(beyond_clinical, view.dataset, images, *clinical, act_at=act_at)
        score = choose_cutoff(view.dataset, view.cached, str(known))
        model = _choose_model(series, images)
        act_at, _ = choose_act_at(view.dataset)
        return view.cached(beyond_score, model, score, act_at=act_at)


def _choose_validation(series: Sequence[Series]) -> list[Series]:
    groups = grouped(series, "validation")
    if len(groups) == 1:
        return list(series)
    return groups[choose("Under", {name: validation_title(name) for name in groups}, key="under", width=200)]


def _choose_model(series: Sequence[Series], default: Series | None) -> Series:
    by_method = {each.method: each for each in series}
    if len(by_method) == 1:
        return series[0]
    titles = {name: method_title(name) for name in by_method}
    return by_method[choose("Model", titles, key="model", default=(default or series[0]).method, width=180)]


def show_variables(view: View) -> None:
    study = view.dataset.study
    if study is None or (models := study.manifest.clinical) is None:
        return
    st.subheader("The clinical variables")
    show_descriptions(describe(study.bags, models.variables))
    display.table(odds_ratios.table(models))
    st.caption(odds_ratios.NOTE)
