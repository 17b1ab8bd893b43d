"""The Recalibration section: before and after on held-out cases, and saving one for new cases."""

import streamlit as st

from milcore.analysis.recalibration import fit_for_saving, judge_recalibration
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import KIND_TITLES, Kind
from milcore.study import Study
from milcore.ui import recalibrations, shell
from milcore.ui.analysis import display
from milcore.ui.analysis.calibration import panel_row
from milcore.ui.analysis.controls import choose, choose_series
from milcore.ui.analysis.view import View
from milcore.ui.text import plain


def section(view: View) -> None:
    with st.container(horizontal=True):
        raw = choose_series(view.raw)
        kind = choose(
            "Recalibration", KIND_TITLES, key="mend", default="logistic", help=recalibrations.KIND_HELP
        )
    judgement = view.cached(judge_recalibration, raw)
    if warning := judgement.warning(kind):
        st.warning(warning, icon=":material/warning:")
    plots, saving = st.columns([2, 1])
    with plots.container(border=True, gap="xsmall"):
        shown = {"Before": raw}
        if kind in judgement.recalibrated:
            shown[f"After: {KIND_TITLES[kind].lower()}"] = judgement.recalibrated[kind]
        panel_row(view, list(shown.values()), list(shown), name="recalibration", height=260, parts="none")
    with saving.container(border=True), shell.errors_as_messages():
        st.subheader("Use it for new cases")
        study = view.dataset.study or shell.current_study()
        _saving(view, study, raw.validation, kind, advised=judgement.advises(kind))
        recalibrations.list_saved(study)
    display.table(judgement.table)
    display.notes(judgement.notes)


def _saving(view: View, study: Study, validation: str, kind: Kind, *, advised: bool) -> None:
    dataset, centres, folds = view.dataset, view.selection.centres, view.selection.folds
    name = ", ".join(centres)
    if dataset.study is None or study.manifest.trained_on:
        name = st.text_input("The hospital's name", name, max_chars=60)
    elif not centres and dataset.predictions["center"].nunique() > 1:
        st.caption("For a local recalibration, choose a centre above.")
    try:
        fit = fit_for_saving(
            dataset, study, kind, name=name, centres=centres, folds=folds, validation=validation
        )
    except UndefinedError as error:
        st.info(plain(error))
    else:
        recalibrations.offer_saving(study, fit, advised=advised)
