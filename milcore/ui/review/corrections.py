"""Correcting a cohort case: its label, its place in the cohort, or where its lesion is."""

from contextlib import suppress

import streamlit as st

from milcore.cases.review import corrections
from milcore.cases.review.exchange import correction_table
from milcore.errors import MilcoreError
from milcore.study import Study
from milcore.tables.writing import csv_bytes
from milcore.ui import shell
from milcore.ui.choices import choose
from milcore.ui.review.record import AUTHOR_KEY
from milcore.ui.review.widgets import local_time
from milcore.ui.text import plain

_INITIALS = "correction-initials"


def correct_button(study: Study, bag: str) -> None:
    """Draw the button and the case's correction, but not in an external validation, which is not trained."""
    if study.manifest.trained_on:
        return
    if st.button(
        "Correct this case",
        "case-correct",
        "The label, or where the lesion is",
        type="tertiary",
        icon=":material/edit:",
    ):
        _dialog(study, bag)
    with suppress(MilcoreError):  # The verdict's form says why.
        if standing := corrections.corrections(study).get(bag):
            hint = "It counts once the study is trained again."
            st.badge(plain(standing.summary), color="orange", help=hint)


@st.dialog("Correct this case", width="medium", on_dismiss="rerun")
def _dialog(study: Study, bag: str) -> None:
    # They bring the import of cohorts along, which browsing should not wait for.
    from milcore.ui.studies import again, outlining

    with shell.errors_as_messages():
        _form(study, bag)
    if not outlining.why_not(study) and st.button("Outline its images", type="tertiary", icon=outlining.ICON):
        outlining.open_walk(study, bag)
    with shell.errors_as_messages():
        _list(study)
        again.offer(study, key="corrections")


def _form(study: Study, bag: str) -> None:
    own = corrections.label_of(study, bag)
    titles: dict[str | None, str] = {
        name: f"Change it to {plain(name)}" for name in corrections.other_labels(study, bag)
    }
    titles[None] = "Leave the case out"
    question, key = f"Case {plain(bag)} is labelled **{plain(own)}**.", f"{study.manifest.id}-{bag}"
    label = choose(
        question, titles, next(iter(titles)), key=f"correction-{key}", widget=st.radio, horizontal=True
    )
    with st.form(f"correction-form-{key}", border=False):
        with st.container(horizontal=True):
            reason = st.text_input(
                "Reason", max_chars=corrections.LONGEST_REASON, width="stretch",
                placeholder="Such as: histology report re-read. No patient names.",
            )  # fmt: skip
            author = st.text_input("Initials", _author(), max_chars=60, width=110)
        pressed = st.form_submit_button("Save the correction")
    if not pressed:
        return
    st.session_state[_INITIALS] = author
    if label is None:
        corrections.leave_out(study, bag, reason, author=author)
    else:
        corrections.relabel(study, bag, label, reason, author=author)


def _author() -> str:
    return st.session_state.get(_INITIALS) or st.session_state.get(AUTHOR_KEY, "")


def _list(study: Study) -> None:
    if not (standing := corrections.corrections(study)):
        return
    st.subheader("Corrections", anchor=False)
    st.caption(
        "Check some labels that the model agrees with too: checking only those that it disputes flatters it."
    )
    for bag, own in reversed(standing.items()):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            signature = plain(" · ".join(filter(None, (local_time(own.at), own.author))))
            said = f"**{plain(bag)}** · {plain(own.summary)}: {plain(own.reason)}"
            st.markdown(f"{said}  \n:small[:gray[{signature}]]", width="stretch")
            if st.button("Undo", f"undo-{own.key}", type="tertiary"):
                corrections.undo(study, bag, author=_author())
                st.rerun(scope="fragment")
    st.download_button(
        "Every correction (CSV)", lambda: csv_bytes(correction_table(study)), f"{study.name}-corrections.csv",
        "text/csv", on_click="ignore", type="tertiary", icon=":material/download:",
    )  # fmt: skip
