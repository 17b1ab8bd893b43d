"""Recording what a clinician makes of a cohort case. Every change is saved at once."""

from collections.abc import Callable

import streamlit as st

from milcore.cases.review import reviews
from milcore.cases.review.history import Call, Review
from milcore.cases.review.tables import history_table, review_table
from milcore.cases.review.wording import describe, signed
from milcore.errors import MilcoreError
from milcore.study import Study
from milcore.ui.review.notes import AUTHOR_KEY, note_box, signature, unsaved_notes
from milcore.ui.review.widgets import download, local_time, offline_notice
from milcore.ui.text import plain

VERDICTS = {"agree": ":material/thumb_up: Agree", "disagree": ":material/thumb_down: Disagree"}
FAILURE_KEY = "review-failure"


def record(study: Study, bag: str, call: Call) -> None:
    """`call` is what the page shows."""
    try:
        saved = reviews.review(study, bag)
    except MilcoreError as error:  # The case itself can still be viewed.
        st.error(plain(error), icon=":material/error:")
        return
    _verdict(study, bag, call, saved)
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


def export_reviews(study: Study) -> None:
    """Two download buttons, for wherever the worklist has room."""
    download("Reviews (CSV)", f"{study.name}-reviews", lambda: review_table(study))
    download("Every change (CSV)", f"{study.name}-review-history", lambda: history_table(study))


def _verdict(study: Study, bag: str, call: Call, saved: Review) -> None:
    # A click on a control that is still on screen from another call must not count for this one.
    key = f"review-verdict-{study.manifest.id}-{bag}-{call.method}-{call.validation}-{call.left_out}"
    verdict = saved.verdict_on(call)
    _show_saved(key, verdict and verdict.value)

    def save(author: str) -> None:
        reviews.set_verdict(study, bag, st.session_state[key], call, author=author)

    who = "With the ticked images, the model" if call.left_out else "The model"
    st.segmented_control(
        f"{who} says **{plain(study.manifest.label_names[bool(call.positive)])}**. Do you agree?", VERDICTS,
        format_func=VERDICTS.__getitem__, key=key, width="stretch", on_change=_save, args=(save,),
    )  # fmt: skip


def _flags(study: Study, bag: str, saved: Review) -> None:
    names = study.images["name"].iloc[study.rows(bag)].tolist()
    # A closed popover misses a value that is set, so each change makes a new widget with it as the default.
    key = f"review-flags-{study.manifest.id}-{bag}-{sum(each.field == 'flag' for each in saved.history)}"

    def save(author: str) -> None:
        chosen = set(st.session_state[key])
        changed = {image: image in chosen for image in sorted(chosen ^ set(saved.flagged))}
        reviews.set_flags(study, bag, changed, author=author)

    st.multiselect(
        "Flagged images", range(len(names)), saved.flagged, lambda i: f"{i + 1} · {names[i]}", key=key,
        placeholder="Poor, mislabelled or worth a second look?", on_change=_save, args=(save,), width=360,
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


def _show_saved(key: str, value: object) -> None:
    """Someone else may have changed it. An equal value is left alone, so that choosing is not disturbed."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value


def _save(write: Callable[[str], None]) -> None:
    try:
        write(st.session_state.get(AUTHOR_KEY, ""))
    except MilcoreError as error:
        st.session_state[FAILURE_KEY] = str(error)
