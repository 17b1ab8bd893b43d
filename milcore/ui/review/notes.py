"""A case's notes. Each visitor writes their own, beside the others'."""

from dataclasses import dataclass

import streamlit as st

from milcore.cases.review import reviews
from milcore.cases.review.history import Change
from milcore.errors import MilcoreError
from milcore.study import Study
from milcore.ui.review.widgets import local_time
from milcore.ui.text import plain

AUTHOR_KEY = "review-author"
_JUST_SET = "review-note-just-set"


@dataclass
class _OwnNote:
    """What this visitor has in the box for one case. It outlasts the box, so a failed save loses nothing."""

    study: Study
    bag: str
    text: str = ""
    saved_text: str = ""
    saved_key: str | None = None
    failure: str = ""

    def save(self, text: str) -> None:
        self.text, self.failure = text, ""
        if text.strip() == self.saved_text:
            return
        author = st.session_state.get(AUTHOR_KEY, "")
        try:
            self.saved_key = reviews.write_note(
                self.study, self.bag, text, replaces=self.saved_key, author=author
            )
            self.saved_text = text.strip()
        except MilcoreError as error:
            self.failure = str(error)

    def take_over(self, note: Change) -> None:
        self.text, self.saved_text, self.saved_key = note.value, note.value, note.key


def note_box(study: Study, bag: str, notes: tuple[Change, ...]) -> bool:
    """The others' notes and the visitor's own. True if it saved one that `notes` lacks."""
    key = f"review-note-{study.manifest.id}-{bag}"
    own = _own_notes().setdefault(key, _OwnNote(study, bag))

    def edit(note: Change) -> None:
        own.take_over(note)
        st.session_state.update({key: note.value, _JUST_SET: True})

    # As a default, since a closed popover misses a value that is set. Streamlit objects to having both.
    default = "" if st.session_state.pop(_JUST_SET, False) else own.text
    others = st.container(width=360, gap="xsmall")
    text = st.text_area(
        "Note", default, key=key, height=110, width=360,
        on_change=lambda: own.save(st.session_state[key]),
        placeholder="Saved when you leave this box. No patient names.",
    )  # fmt: skip
    # After a restart the browser brings back a text, perhaps longer now, of which this session knows nothing.
    if own.saved_key is None and (same := [note for note in notes if text.strip().startswith(note.value)]):
        own.take_over(same[-1])
    before = own.saved_key
    own.save(text)
    for note in notes:
        if note.key not in (before, own.saved_key):
            with others.container(horizontal=True, wrap=False):
                st.markdown(
                    f":small[:gray[{plain(signature(note))}]]  \n{plain(note.value)}", width="stretch"
                )
                st.button(
                    "Edit", key=f"edit-{note.key}", type="tertiary", disabled=bool(own.failure),
                    on_click=edit, args=(note,), help="The earlier text stays in the history.",
                )  # fmt: skip
    return own.saved_key != before


def unsaved_notes() -> list[str]:
    """Why, for each of this visitor's notes that failed. They may have gone on to another case since."""
    return [f"Your note on case {own.bag}: {own.failure}" for own in _own_notes().values() if own.failure]


def signature(change: Change) -> str:
    return " · ".join(filter(None, (local_time(change.at), change.author)))


def _own_notes() -> dict[str, _OwnNote]:
    return st.session_state.setdefault("review-own-notes", {})
