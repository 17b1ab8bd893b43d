"""Recording what a clinician makes of a cohort case. Every change is saved at once."""

from collections.abc import Callable
from functools import partial
from typing import cast

import streamlit as st

from milcore.cases.review import reviews
from milcore.cases.review.history import Call, Review, Verdict
from milcore.cases.review.tables import history_table, review_table
from milcore.cases.review.wording import describe, signed
from milcore.errors import MilcoreError
from milcore.study import Study
from milcore.ui.choices import choose, choose_several
from milcore.ui.review.notes import AUTHOR_KEY, note_box, signature, unsaved_notes
from milcore.ui.review.widgets import download, local_time, offline_notice
from milcore.ui.text import plain

VERDICTS: dict[Verdict | None, str] = {
    "agree": ":material/thumb_up: Agree",
    "disagree": ":material/thumb_down: Disagree",
}
FAILURE_KEY = "review-failure"


def record(study: Study, bag: str, call: Call, is_shown: Callable[[], bool] = lambda: True) -> None:
    """`call` is what the page shows. `is_shown` says whether it still does when a click arrives."""
    try:
        saved = reviews.review(study, bag)
    except MilcoreError as error:  # The case itself can still be viewed.
        st.error(plain(error), icon=":material/error:")
        return

    def give(verdict: Verdict | None) -> None:
        if is_shown():
            _save(partial(reviews.set_verdict, study, bag, verdict, call))
        else:
            st.session_state[FAILURE_KEY] = "The page changed as you clicked. Give your verdict again."

    # A control that is still on screen from another call must not count for this one.
    key = f"{study.manifest.id}-{bag}-{call.method}-{call.validation}-{call.threshold}-{call.left_out}"
    verdict = saved.verdict_on(call)
    who = "With the ticked images, the model" if call.left_out else "The model"
    choose(
        f"{who} says **{plain(study.manifest.label_names[bool(call.positive)])}**. Do you agree?", VERDICTS,
        cast(Verdict, verdict.value) if verdict else None, key=f"review-verdict-{key}", on_change=give,
        widget=st.segmented_control, width="stretch",
    )  # fmt: skip
    with st.container(horizontal=True, wrap=False):
        with st.popover("Note or flag", icon=":material/edit_note:", width="stretch", key="review-details"):
            if note_box(study, bag, saved.notes):
                saved = reviews.review(study, bag)
            _flags(study, bag, saved)
            st.text_input(
                "Sign my changes as", key=AUTHOR_KEY, max_chars=60, placeholder="Initials (optional)",
                persist_state="session", width=360,
            )  # fmt: skip
        with st.popover("History", disabled=not saved.history, key="review-history"):
            for change in reversed(saved.history):
                what = describe(change, study.manifest.label_names)
                st.markdown(f":small[:gray[{plain(signature(change))}]]  \n{plain(what)}")
    offline_notice("review", "anything that you are typing")
    _state(study, call, saved)
    if verdict:
        st.button(
            ":primary[Withdraw the verdict]", f"withdraw-{key}", type="tertiary", on_click=give, args=(None,)
        )


def export_reviews(study: Study) -> None:
    """Two download buttons, for wherever the worklist has room."""
    download("Reviews (CSV)", f"{study.name}-reviews", lambda: review_table(study))
    download("Every change (CSV)", f"{study.name}-review-history", lambda: history_table(study))


def _flags(study: Study, bag: str, saved: Review) -> None:
    def save(chosen: tuple[int, ...]) -> None:
        changed = {image: image in chosen for image in sorted(set(chosen) ^ set(saved.flagged))}
        _save(partial(reviews.set_flags, study, bag, changed))

    names = study.images["name"].iloc[study.rows(bag)]
    choose_several(
        "Flagged images", {image: f"{image + 1} · {name}" for image, name in enumerate(names)}, saved.flagged,
        key=f"review-flags-{study.manifest.id}-{bag}", on_change=save, width=360,
        placeholder="Poor, mislabelled or worth a second look?",
    )  # fmt: skip


def _state(study: Study, call: Call, saved: Review) -> None:
    failures = [*filter(None, [st.session_state.pop(FAILURE_KEY, None)]), *unsaved_notes()]
    for failure in failures:
        st.error(f"Not saved. {plain(failure)}", icon=":material/error:")
    if saved.history and not failures:
        state = filter(None, [f"Saved {local_time(saved.history[-1].at)}", saved.summary(call)])
        st.caption(f":material/check: {plain(' · '.join(state))}")
    for verdict in saved.verdicts:
        if verdict is not saved.verdict_on(call):
            st.caption(plain(signed(describe(verdict, study.manifest.label_names), verdict)))


def _save(write: Callable[..., None]) -> None:
    try:
        write(author=st.session_state.get(AUTHOR_KEY, ""))
    except MilcoreError as error:
        st.session_state[FAILURE_KEY] = str(error)
