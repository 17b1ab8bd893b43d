"""The watch and the follow-up, with the steps that lead on from them."""

from dataclasses import replace
from functools import lru_cache, partial

import streamlit as st

from milcore.analysis.carrying_over import with_known_view
from milcore.analysis.sections.watch import follow_up_of, watch_of
from milcore.analysis.selection import Selection
from milcore.analysis.updating import Update, propose_update
from milcore.cases.register.store import Register
from milcore.stats.estimate import UndefinedError
from milcore.study.recalibrations import recalibrations_of, save_recalibration
from milcore.ui.analysis import display
from milcore.ui.confirm import confirm
from milcore.ui.register.shared import cases_of
from milcore.ui.selection import in_address, view_control
from milcore.ui.text import plain

_remembered = lru_cache(maxsize=2)
_watch, _follow_up, _update = _remembered(watch_of), _remembered(follow_up_of), _remembered(propose_update)


def _viewed(register: Register) -> Register:
    """Offer the views of more than two classes, and take the one in the address."""
    outcome = register.study.manifest.outcome
    if not outcome.has_many:
        return register
    chosen = with_known_view(in_address(), outcome)[0]
    with st.container(width=380):
        view_control(outcome, chosen, lambda names: st.query_params.update(positive=names))
    return replace(register, study=register.study.viewing(chosen.positive))


def watch(register: Register) -> None:
    cases = cases_of(register := _viewed(register))
    display.blocks(_watch(cases).blocks)
    if cases.signals:
        st.subheader("Recalibrate on the register", anchor=False)
        try:
            _offer(register, _update(cases))
        except UndefinedError as error:
            st.info(plain(error))


def _offer(register: Register, update: Update) -> None:
    fit, found = update.fit, recalibrations_of(register.study)
    result = "That lowers the log loss." if update.helps else "**Not advised:** the log loss does not fall."
    st.markdown(
        "Judged forward in time: each quarter of the cases since the change is recalibrated by a fit to "
        f"those before it. {result}"
    )
    display.table(update.table)
    st.caption(
        "The cases up to a signal were singled out for departing from their risks, which flatters this."
    )
    use = "Later cases get it only if you choose it on New case" if register.is_demo else "Later cases get it"
    earlier = next((saved for saved in found.usable if saved.centre == fit.centre), None)
    if earlier and earlier.methods == fit.methods:
        st.success(f"Saved. {use}. No registered risk has changed.", icon=":material/check_circle:")
        return
    if st.button("Recalibrate later cases", type="primary" if update.helps else "secondary"):
        replaced = earlier or (None if register.is_demo else found.default)
        confirm(
            "Recalibrate later cases?",
            verb="Recalibrate",
            action=partial(save_recalibration, register.study, fit),
            done="Saved the recalibration.",
            consequences=[
                fit.description,
                f"{use}. No registered risk changes.",
                *([f"It takes the place of this one: {replaced.description}"] if replaced else []),
                "Thresholds for triage belong to a recalibration, so they must be saved again for this one.",
            ],
        )


def progress(register: Register) -> None:
    cases = cases_of(register := _viewed(register))
    display.blocks(_follow_up(cases).blocks)
    if cases.known.empty:
        return
    positive = () if register.study.has_own_view else register.study.manifest.outcome.positive
    query = Selection(register="simulated" if register.is_demo else "own", positive=positive).query
    with st.container(horizontal=True):
        for page in ("Calibration", "Performance", "Report"):
            if st.button(page, key=f"register-{page}", icon=":material/arrow_forward:"):
                st.switch_page(f"pages/{page.lower()}.py", query_params=query)
