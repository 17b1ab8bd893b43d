"""Recording a clinician's verdict, notes and flags on a cohort case. Every change is saved at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import streamlit as st

from milcore.cases.review import reviews
from milcore.cases.review.history import Call, Change, Review, Verdict, describe, signed
from milcore.errors import MilcoreError
from milcore.study import Study
from milcore.ui.choices import choose, choose_several
from milcore.ui.review.widgets import AUTHOR_KEY, local_time, offline_notice
from milcore.ui.text import plain

VERDICTS: dict[Verdict | None, str] = {
    "agree": ":material/thumb_up: Agree",
    "disagree": ":material/thumb_down: Disagree",
}
FAILURE_KEY = "review-failure"
_JUST_SET = "review-note-just-set"


def record(
    study: Study, bag: str, call: Call, is_shown: Callable[[], bool] = lambda: True, *, referred: bool = False
) -> None:
    """Draw the form for the `call` on show. `is_shown` says whether it still is when a click arrives."""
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
    key += f"-{study.manifest.outcome.positive}" if study.manifest.classes else ""
    verdict = saved.verdict_on(call)
    who = "With the ticked images, the model" if call.left_out else "The model"
    names = [plain(name) for name in study.manifest.label_names]
    says = f"says **{names[bool(call.positive)]}**"
    if referred:
        says = f"cannot rule {'out' if call.positive else 'in'} **{names[1]}**"
    choose(
        f"{who} {says}. Do you agree?", VERDICTS,
        cast(Verdict, verdict.value) if verdict else None, key=f"review-verdict-{key}", on_change=give,
        widget=st.segmented_control, width="stretch", help="Or press A to agree, and D to disagree.",
    )  # fmt: skip
    with st.container(horizontal=True, wrap=False):
        with st.popover("Note or flag", icon=":material/edit_note:", width="stretch", key="review-details"):
            if _note_box(study, bag, saved.notes):
                saved = reviews.review(study, bag)
            _flags(study, bag, saved)
            st.text_input(
                "Sign my changes as", key=AUTHOR_KEY, max_chars=60, placeholder="Initials (optional)",
                persist_state="session", width=360,
            )  # fmt: skip
        with st.popover("History", disabled=not saved.history, key="review-history"):
            for change in reversed(saved.history):
                _show(change, describe(change, study.manifest.label_names))
    offline_notice("review", "anything that you are typing")
    _state(study, call, saved)
    if verdict:
        st.button(
            ":primary[Withdraw the verdict]", f"withdraw-{key}", type="tertiary", on_click=give, args=(None,)
        )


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
    failures = list(filter(None, [st.session_state.pop(FAILURE_KEY, None)]))
    # The visitor may have gone on to another case since a note failed.
    unsaved = (note for note in _own_notes().values() if note.failure)
    failures += [f"Your note on case {note.bag}: {note.failure}" for note in unsaved]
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


def _note_box(study: Study, bag: str, notes: tuple[Change, ...]) -> bool:
    """Draw the others' notes and the visitor's own. Tell whether it saved one that `notes` lacks."""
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
                _show(note, note.value)
                st.button(
                    "Edit", key=f"edit-{note.key}", type="tertiary", disabled=bool(own.failure),
                    on_click=edit, args=(note,), help="The earlier text stays in the history.",
                )  # fmt: skip
    return own.saved_key != before


def _show(change: Change, text: str) -> None:
    signature = " · ".join(filter(None, (local_time(change.at), change.author)))
    st.markdown(f":small[:gray[{plain(signature)}]]  \n{plain(text)}", width="stretch")


def _own_notes() -> dict[str, _OwnNote]:
    return st.session_state.setdefault("review-own-notes", {})
