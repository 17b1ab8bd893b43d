"""One step from an external validation to risks that fit that hospital."""

from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import (
    RELIABLE_EVENTS,
    Judgement,
    cases_for_saving,
    fit_for_saving,
    judge_recalibration,
)
from milcore.analysis.selection import choices
from milcore.analysis.series import Series
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import KIND_TITLES, Kind
from milcore.study import Study
from milcore.study.recalibrations import recalibrations_of, save_recalibration
from milcore.ui.analysis import display
from milcore.ui.confirm import confirm
from milcore.ui.studies.library import open_page
from milcore.ui.text import plain

_KINDS: tuple[Kind, ...] = ("intercept", "logistic")


def offer(validation: Study, model: Study, method: str) -> None:
    """`model` is the study under which new cases will be scored."""
    dataset = PredictionSet.from_study(validation)
    with st.container(horizontal=True):
        if several := choices(dataset.predictions, "center"):
            hospital = st.selectbox("Hospital", several, width=240)
        else:
            hospital = dataset.predictions["center"].iloc[0] or validation.name
        centres = (hospital,) if several else ()
        series = {each.method: each for each in cases_for_saving(dataset, validation, centres=centres)}[
            method
        ]
        usual: Kind = "logistic" if series.sample.rarer_outcome >= RELIABLE_EVENTS else "intercept"
        kind = st.segmented_control(
            "Kind",
            _KINDS,
            default=usual,
            format_func=KIND_TITLES.__getitem__,
            required=True,
            help="The intercept update raises or lowers all risks. The logistic one also mends risks that "
            f"are too extreme, and needs about {RELIABLE_EVENTS} cases of each outcome.",
        )
    try:
        judgement = _judgement(series, validation.folder, series.digest, kind)
        fit = fit_for_saving(dataset, validation, kind, name=hospital, centres=centres)
    except UndefinedError as error:
        st.info(plain(error))
        return
    _before_and_after(judgement)
    saved = next((each for each in recalibrations_of(model).usable if each.centre == hospital), None)
    save = partial(save_recalibration, model, fit)
    if saved and saved.methods == fit.methods:
        st.success(
            f"Saved for {plain(model.name)}. {plain(saved.description)}", icon=":material/check_circle:"
        )
        if st.button("Score a new case with it", type="primary", icon=":material/add_photo_alternate:"):
            open_page("new_case", model, recalibration=hospital)
    elif st.button(
        f"Recalibrate for {plain(hospital)}",
        type="secondary" if judgement.warning else "primary",
        icon=":material/tune:",
        help="Fits every method to all of this hospital's cases, and saves that for New case.",
    ):
        if saved is None:
            save()
            st.rerun()
        confirm(
            f"Replace the recalibration for {hospital}?",
            verb="Replace it",
            action=save,
            done=f"Replaced the recalibration for {hospital}.",
            consequences=[f"This one is lost: {saved.description}"],
        )


@st.cache_resource(max_entries=32, show_spinner=False)
def _judgement(_series: Series, folder: Path, digest: str, kind: Kind) -> Judgement:
    return judge_recalibration(_series, kind)


def _before_and_after(judgement: Judgement) -> None:
    both = judgement.before, judgement.after
    rows = [[MEASURES[name].title, *(Quantity(e.metrics[name]) for e in both)] for name in both[0].metrics]
    display.table(pd.DataFrame(rows, columns=["Measure", "As it is", "Recalibrated"]))
    st.caption(
        f"On {both[0].n:,} cases with {both[0].events:,} events, cross-fitted: each case is recalibrated by "
        "a fit to other patients only."
    )
    if judgement.warning:
        st.warning(plain(judgement.warning), icon=":material/warning:")
