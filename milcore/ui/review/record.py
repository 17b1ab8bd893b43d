"""Recording what a clinician makes of a cohort case. Every change is saved at once."""

from collections.abc import Callable
from datetime import datetime

import pandas as pd
import streamlit as st

from milcore.analysis.tables import csv_bytes
from milcore.errors import MilcoreError
from milcore.methods import method_title
from milcore.review import reviews
from milcore.review.reviews import Change, Review
from milcore.study import Study
from milcore.ui.text import plain

VERDICTS = {"agree": ":material/thumb_up: Agree", "disagree": ":material/thumb_down: Disagree"}
AUTHOR_KEY = "review-author"
FAILURE_KEY = "review-failure"
# Escape would close the popover and drop an unsent note with it. Leaving the box first saves the note.
ESCAPE_SAVES = """<script>
window.milcoreNoteEscape ??= (event) => {
  if (event.key !== "Escape" || !event.target.matches("[class*=st-key-review-note] textarea")) return;
  event.stopPropagation();
  event.target.blur();
};
window.addEventListener("keydown", window.milcoreNoteEscape, true);
</script>"""


def record(study: Study, bag: str, *, method: str, risk: float, positive: bool) -> None:
    """The method, its risk and its call are what the page shows."""
    call = plain(study.manifest.label_names[positive])
    try:
        saved = reviews.review(study, bag)
    except MilcoreError as error:  # The case itself can still be viewed.
        st.error(plain(error), icon=":material/error:")
        return
    keys = {field: f"review-{field}-{study.manifest.id}-{bag}" for field in ("verdict", "flags", "note")}
    failure = st.session_state.pop(FAILURE_KEY, None)
    _show_saved(keys["verdict"], saved.verdict)
    _show_saved(keys["flags"], list(saved.flagged))
    if not failure:  # A note that could not be saved stays on screen.
        _show_saved(keys["note"], saved.note)

    def save_verdict(author: str) -> None:
        verdict = st.session_state[keys["verdict"]]
        reviews.set_verdict(study, bag, verdict, method=method, risk=risk, author=author)

    def save_flags(author: str) -> None:
        chosen = set(st.session_state[keys["flags"]])
        changed = {image: image in chosen for image in sorted(chosen ^ set(saved.flagged))}
        reviews.set_flags(study, bag, changed, author=author)

    def save_note(author: str) -> None:
        reviews.set_note(study, bag, st.session_state[keys["note"]], author=author)

    st.segmented_control(
        f"The model says **{call}**. Do you agree?", VERDICTS, format_func=VERDICTS.__getitem__,
        key=keys["verdict"], width="stretch", on_change=_save, args=(save_verdict,),
    )  # fmt: skip
    names = study.images["name"].iloc[study.rows(bag)].tolist()
    with st.container(horizontal=True, wrap=False):
        with st.popover("Note or flag", icon=":material/edit_note:", width="stretch", key="review-details"):
            st.text_area(
                "Note", key=keys["note"], height=110, width=360, on_change=_save, args=(save_note,),
                placeholder="Saved when you leave this box. No patient names.",
            )  # fmt: skip
            st.multiselect(
                "Flagged images", range(len(names)), format_func=lambda i: f"{i + 1} · {names[i]}",
                key=keys["flags"], placeholder="Poor, mislabelled or worth a second look?",
                on_change=_save, args=(save_flags,), width=360,
            )  # fmt: skip
            st.text_input(
                "Sign my changes as", key=AUTHOR_KEY, max_chars=60, placeholder="Initials (optional)",
                persist_state="session", width=360,
            )  # fmt: skip
            st.html(ESCAPE_SAVES, unsafe_allow_javascript=True)
        with st.popover("History", disabled=not saved.history, key="review-history"):
            _history(saved)
    if failure:
        st.error(f"Not saved. {plain(failure)}", icon=":material/error:")
    elif saved.history:
        when = plain(local_time(saved.history[-1].at))
        st.caption(f":material/check: Saved {when}{f' · {saved.status}' if saved.status else ''}")


def export_reviews(study: Study) -> None:
    """Two download buttons, for wherever the worklist has room."""
    download("Reviews (CSV)", f"{study.name}-reviews", lambda: reviews.review_table(study))
    download("Every change (CSV)", f"{study.name}-review-history", lambda: reviews.history_table(study))


def download(label: str, name: str, table: Callable[[], pd.DataFrame]) -> None:
    st.download_button(
        label, lambda: csv_bytes(table()), f"{name}.csv", "text/csv", on_click="ignore",
        icon=":material/download:",
    )  # fmt: skip


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%d %b %Y, %H:%M %Z}"


def _show_saved(key: str, value: object) -> None:
    """Someone else may have changed it. An equal value is left alone, so that typing is not disturbed."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value


def _save(write: Callable[[str], None]) -> None:
    try:
        write(st.session_state.get(AUTHOR_KEY, ""))
    except MilcoreError as error:
        st.session_state[FAILURE_KEY] = str(error)


def _history(saved: Review) -> None:
    for change in reversed(saved.history):
        signature = " · ".join(filter(None, (local_time(change.at), change.author)))
        st.markdown(f":small[:gray[{plain(signature)}]]  \n{plain(_describe(change))}")


def _describe(change: Change) -> str:
    if change.image is not None:
        return f"{'Flagged' if change.value else 'Unflagged'} image {change.image + 1}"
    if not change.value:
        return f"Removed the {change.field}"
    if change.field == "note":
        return f"Note: {change.value}"
    return f"{change.value.capitalize()}d with {method_title(change.method or '')}, risk {change.risk:.0%}"
