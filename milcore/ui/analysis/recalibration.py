"""The Recalibration section: before and after on held-out cases, and saving one for new cases."""

from functools import partial

import pandas as pd
import streamlit as st

from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.recalibration import (
    CROSS_FITTING_NOTE,
    JUDGED_BY,
    RELIABLE_EVENTS,
    cases_for_saving,
    cross_fitted,
    fit_for_saving,
    harm_warning,
)
from milcore.analysis.series import Series
from milcore.analysis.tables import footnotes
from milcore.stats.estimate import UndefinedError
from milcore.stats.recalibration import KIND_TITLES, Kind
from milcore.study import Study
from milcore.study.recalibrations import (
    SavedRecalibration,
    forget_recalibration,
    recalibrations_of,
    save_recalibration,
)
from milcore.ui import shell
from milcore.ui.analysis import display
from milcore.ui.analysis.calibration import panel_row
from milcore.ui.analysis.controls import choose, choose_series
from milcore.ui.analysis.view import View
from milcore.ui.confirm import confirm
from milcore.ui.text import plain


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
        st.subheader("Use it for new cases")
        study = view.dataset.study or shell.current_study()
        try:
            _saving(view, study, raw.validation, kind, advised=kind in mended and not harm)
        except UndefinedError as error:
            st.info(plain(error))
        _saved(study)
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
                **{MEASURES[name].title: Quantity(each) for name, each in result.metrics.items()},
            }
            for title, result in zip(candidates, results, strict=True)
        )
    )
    display.notes(footnotes(results, list(candidates)))


def _saving(view: View, study: Study, validation: str, kind: Kind, *, advised: bool) -> None:
    dataset, centres = view.dataset, view.selection.centres
    series = cases_for_saving(dataset, study, centres=centres, validation=validation)
    if view.selection.folds:
        raise UndefinedError("New cases are scored by the models of all folds. Clear Folds to save a fit.")
    name, elsewhere = ", ".join(centres), dataset.study is None or study.manifest.trained_on is not None
    if elsewhere:
        name = st.text_input("The hospital's name", name, max_chars=60).strip()
    st.caption(_what_is_saved(study, series[0], offer_centres=not elsewhere and not centres))
    if not advised:
        st.markdown("**Not advised:** it does not improve these risks on held-out cases.")
    earlier = next((each for each in recalibrations_of(study).usable if each.centre == name), None)
    nameless, place = elsewhere and not name, name or "all centres"
    label = "Save" if nameless else f"{'Replace' if earlier else 'Save'} for {plain(place)}"
    if not st.button(
        label,
        type="primary" if advised else "secondary",
        icon=":material/save:",
        disabled=nameless,
        wrap=True,
    ):
        return
    fit = fit_for_saving(dataset, study, kind, name=name, centres=centres, validation=validation)
    if earlier is None:
        save_recalibration(study, fit)
        st.rerun()
    confirm(
        f"Replace the recalibration for {place}?",
        verb="Replace",
        action=partial(save_recalibration, study, fit),
        done=f"Replaced the recalibration for {place}.",
        consequences=[f"This one is lost: {earlier.description}", "New cases will get other risks."],
    )


def _what_is_saved(study: Study, series: Series, *, offer_centres: bool) -> str:
    models = "the models that were validated here" if study.manifest.trained_on else study.name
    text = f"Fits each method of {models} to all {series.sample.n:,} selected cases."
    if offer_centres and series.rows["center"].nunique() > 1:
        text += " For a local recalibration, choose a centre above."
    if series.sample.rarer_outcome < RELIABLE_EVENTS:
        text += f" With under {RELIABLE_EVENTS} cases of one outcome, the fit is imprecise."
    return plain(text)


def _saved(study: Study) -> None:
    found = recalibrations_of(study)
    for problem in found.problems:
        st.warning(plain(problem), icon=":material/warning:")
    groups = {
        "Saved, and used by New case": found.usable,
        "Fitted to earlier weights of this study, and not used": found.outdated,
    }
    for heading, members in groups.items():
        if members:
            st.markdown(f"**{heading}**")
        for each in members:
            _entry(study, each, in_use=each in found.usable)


def _entry(study: Study, saved: SavedRecalibration, *, in_use: bool) -> None:
    place = saved.centre or "all centres"
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.caption(plain(saved.description), width="stretch")
        removing = st.button("Remove", key=f"forget-{saved.build}-{saved.centre}", type="tertiary")
    if removing:
        effect = "New case and the command line will no longer offer it." if in_use else "Nothing uses it."
        confirm(
            f"Remove the recalibration for {place}?",
            verb="Remove",
            action=partial(forget_recalibration, study, saved),
            done=f"Removed the recalibration for {place}.",
            consequences=[saved.description, effect],
        )
