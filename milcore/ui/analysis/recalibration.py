"""The Recalibration section: before and after on held-out cases, and saving one for new cases."""

import pandas as pd
import streamlit as st

from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.measures import MEASURES, format_estimate
from milcore.analysis.recalibration import (
    CROSS_FITTING_NOTE,
    KIND_TITLES,
    RELIABLE_EVENTS,
    cross_fitted,
    fit_for_saving,
    forget_recalibration,
    harm_warning,
    save_recalibration,
    saved_recalibrations,
)
from milcore.analysis.series import Series, grouped
from milcore.analysis.tables import footnotes
from milcore.methods import validation_title
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import Kind
from milcore.study import Study
from milcore.ui import shell
from milcore.ui.analysis import display
from milcore.ui.analysis.calibration import panel_row
from milcore.ui.analysis.controls import choose, choose_series
from milcore.ui.analysis.view import View
from milcore.ui.text import plain

JUDGED_BY = ("slope", "intercept_in_the_large", "ece", "brier", "log_loss")


def section(view: View) -> None:
    with st.container(horizontal=True):
        raw = choose_series(view.raw)
        kind = choose(
            "Recalibration",
            KIND_TITLES,
            key="mend",
            default="logistic",
            help="An intercept update shifts all risks up or down. Temperature makes them more or less "
            "extreme. Logistic does both. Isotonic follows any rising shape, and needs the most cases.",
        )
    mended, failures = {}, {}
    for each in KIND_TITLES:
        try:
            mended[each] = view.cached(cross_fitted, raw, each)
        except UndefinedError as error:
            failures[each] = f"{KIND_TITLES[each]}: {error}"
    if harm := harm_warning(raw, mended, kind):
        st.warning(harm, icon=":material/warning:")
    plots, saving = st.columns([2, 1])
    with plots.container(border=True, gap="xsmall"):
        shown = {"Before": raw} | (
            {f"After: {KIND_TITLES[kind].lower()}": mended[kind]} if kind in mended else {}
        )
        panel_row(view, list(shown.values()), list(shown), name="recalibration", height=260, parts="none")
    with saving.container(border=True), shell.errors_as_messages():
        _saving(view, raw, kind, advised=kind in mended and not harm)
    _every_kind(view, {"Raw": raw} | {KIND_TITLES[each]: series for each, series in mended.items()})
    display.notes([*failures.values(), CROSS_FITTING_NOTE])


def _every_kind(view: View, candidates: dict[str, Series]) -> None:
    results = [
        view.cached(evaluate_series, each, measures=JUDGED_BY, intervals="formula")
        for each in candidates.values()
    ]
    display.table(
        pd.DataFrame(
            {
                "Risks": title,
                **{MEASURES[name].title: format_estimate(each) for name, each in result.metrics.items()},
            }
            for title, result in zip(candidates, results, strict=True)
        )
    )
    display.notes(footnotes(results, list(candidates)))


def _saving(view: View, shown: Series, kind: Kind, *, advised: bool) -> None:
    st.subheader("Use it for new cases")
    study = view.dataset.study or shell.current_study()
    series = [
        each
        for each in grouped(view.every_method, "validation")[shown.validation]
        if each.method in study.methods
    ]
    if not series:
        st.caption(
            f"To recalibrate {plain(study.name)} for your own centre, upload its predictions for your cases, "
            "with the study's method names in a `method` column."
        )
        return
    centre = ", ".join(view.centres)
    if view.dataset.study is None:
        centre = st.text_input("Your centre's name", centre, max_chars=60).strip()
    st.caption(_what_is_saved(view, study, series[0]))
    if not advised:
        st.markdown("**Not advised:** it does not improve these risks on held-out cases.")
    verb = "Replace" if centre in saved_recalibrations(study.manifest.id) else "Save"
    nameless = view.dataset.study is None and not centre
    label = verb if nameless else f"{verb} for {plain(centre) or 'all centres'}"
    if st.button(
        label, type="primary" if advised else "secondary", icon=":material/save:", disabled=nameless
    ):
        save_recalibration(study.manifest.id, fit_for_saving(series, kind, centre=centre))
        st.rerun()
    _saved(study)


def _what_is_saved(view: View, study: Study, series: Series) -> str:
    scheme = f" ({validation_title(series.validation).lower()})" if series.validation else ""
    text = f"Fits each method of {study.name} to all {series.sample.n:,} selected cases{scheme}."
    if view.dataset.study and not view.centres and series.rows["center"].nunique() > 1:
        text += " For a local recalibration, choose a centre above."
    if series.sample.rarer_outcome < RELIABLE_EVENTS:
        text += f" With under {RELIABLE_EVENTS} cases of one outcome, the fit is imprecise."
    return plain(text)


def _saved(study: Study) -> None:
    saved = saved_recalibrations(study.manifest.id)
    if saved:
        st.markdown("**Saved, and used by New case**")
    for centre, each in saved.items():
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.caption(plain(each.description), width="stretch")
            if st.button("Remove", key=f"forget-{centre}", type="tertiary"):
                forget_recalibration(study.manifest.id, centre)
                st.rerun()
