"""Saving a recalibration for new cases, and removing a saved one."""

from functools import partial

import streamlit as st

from milcore.analysis.recalibration import RELIABLE_EVENTS
from milcore.study import Study
from milcore.study.recalibrations import (
    SavedRecalibration,
    forget_recalibration,
    recalibrations_of,
    save_recalibration,
)
from milcore.ui import shell
from milcore.ui.confirm import confirm
from milcore.ui.text import plain, show_warnings

KIND_HELP = (
    "An intercept update shifts all risks up or down. Temperature makes them more or less extreme. Logistic "
    "does both. Isotonic follows any rising shape, needs the most cases, and is for two classes only."
)


def offer_saving(study: Study, fit: SavedRecalibration, *, advised: bool, verb: str = "Save") -> None:
    """`study` is the one under which new cases will be scored."""
    earlier = next((saved for saved in recalibrations_of(study).usable if saved.centre == fit.centre), None)
    if earlier and earlier.source and earlier.methods == fit.methods:
        st.success(f"Saved for {plain(study.name)}.", icon=":material/check_circle:")
        if st.button("Score a new case with it", type="primary", icon=":material/add_photo_alternate:"):
            shell.choose_study(study.name)
            st.switch_page("pages/new_case.py", query_params={"recalibration": fit.title})
        return
    caption = f"Fits each method of {study.name} to all {fit.n:,} of these cases."
    if min(fit.events, fit.n - fit.events) < RELIABLE_EVENTS:
        caption += f" With under {RELIABLE_EVENTS} cases of one outcome, the fit is imprecise."
    st.caption(plain(caption))
    if not advised:
        st.markdown("**Not advised:** it does not improve these risks on held-out cases.")
    label = f"{'Replace' if earlier else verb} for {plain(fit.place)}"
    if not st.button(label, type="primary" if advised else "secondary", icon=":material/save:", wrap=True):
        return
    if earlier is None:
        save_recalibration(study, fit)
        st.rerun()
    confirm(
        f"Replace the recalibration for {fit.place}?",
        verb="Replace",
        action=partial(save_recalibration, study, fit),
        done=f"Replaced the recalibration for {fit.place}.",
        consequences=[f"This one is lost: {earlier.description}", "New cases will get other risks."],
    )


def list_saved(study: Study) -> None:
    found = recalibrations_of(study)
    show_warnings(found.problems)
    for saved in (*found.usable, *found.outdated):
        if saved in found.outdated:
            use = "Never applied: it was fitted to earlier weights."
        elif saved == found.default:
            use = "New cases get it, unless you choose otherwise."
        else:
            use = "A new case gets it when you choose it."
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.caption(f"{plain(saved.description)} **{use}**", width="stretch")
            removing = st.button("Remove", key=f"forget-{saved.build}-{saved.centre}", type="tertiary")
        if removing:
            confirm(
                f"Remove the recalibration for {saved.place}?",
                verb="Remove",
                action=partial(forget_recalibration, study, saved),
                done=f"Removed the recalibration for {saved.place}.",
                consequences=[saved.description, f"Until now: {use}"],
            )
