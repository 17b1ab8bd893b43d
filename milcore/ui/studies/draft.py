"""A study in the making: the user's answers, held outside the widgets that show them.

Streamlit forgets a widget's value whenever the widget is not drawn, as after a mistake in an earlier step or
on another page. Here a widget only edits an answer, and both the preview and the job read the answer.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from milcore.imaging import Source
from milcore.tables.grids import MAX_TABLE_BYTES
from milcore.ui.choices import Titles, bind, choose, choose_several
from milcore.ui.confirm import confirm
from milcore.ui.internals.uploads import drop_zone

T = TypeVar("T")
UPLOADED = "/uploaded"
"""The answer that stands for an upload. No header, and no path among the scans, starts with a slash."""


@dataclass
class Draft:
    """It belongs to one browser tab, since it holds patients' ids and paths."""

    name: str
    answers: dict[str, Any] = field(default_factory=dict)
    """By question. Where the user gave none, or one that is no longer on offer, the proposal stands in."""
    uploads: dict[str, Source] = field(default_factory=dict)
    """Tables and outlines, by the question that they answer."""
    key: str = field(default_factory=secrets.token_urlsafe, repr=False)
    """Whoever knows it can take a copy, so it must never be in an address."""
    _results: dict[str, tuple[object, Any]] = field(default_factory=dict)

    def enter(self, question: str, widget: Callable[..., Any], label: str, proposal: T, **options: Any) -> T:
        """Draw a widget that takes a `value`: text, a number, a tick or a slider."""
        value = self.answers.get(question, proposal)
        widget(label, value=value, **bind(shown=value, **self._binding(question)), **options)
        return value

    def text(self, question: str, label: str, proposal: str = "", **options: Any) -> str:
        return self.enter(question, st.text_input, label, proposal, **options).strip()

    def pick(self, question: str, label: str, titles: Titles[T], proposal: T, **options: Any) -> T:
        """Offer a list to `choose` from. If the proposal is not in it, the list starts empty."""
        answer = self.answers.get(question, proposal)
        value = answer if answer in titles else proposal
        return choose(label, titles, value, **self._binding(question), **options)

    def pick_or_none(self, question: str, label: str, names: Iterable[str], none: str, **options: Any) -> str:
        """Return one of the names or, at first, the empty text, which is shown as `none`."""
        return self.pick(question, label, {"": none} | {name: name for name in names}, "", **options)

    def pick_several(
        self, question: str, label: str, titles: Titles[T], proposal: Sequence[T] = (), **options: Any
    ) -> list[T]:
        answer = self.answers.get(question, proposal)
        if answer and set(titles).isdisjoint(answer):
            answer = proposal
        options.setdefault("placeholder", "(none)")
        return list(choose_several(label, titles, answer, **self._binding(question), **options))

    def upload(self, question: str, label: str, **options: Any) -> dict[str, str]:
        """Draw a drop zone whose file answers the question. Return that file's title, by `UPLOADED`."""

        def receive(sources: list[Source]) -> None:
            self.uploads[question], self.answers[question] = sources[0], UPLOADED

        key = f"{self.name}-{question.replace(' ', '-')}"
        drop_zone(label, receive, key=key, max_upload_size=MAX_TABLE_BYTES // 2**20, **options)
        return {UPLOADED: f"{self.uploads[question].name} (uploaded)"} if question in self.uploads else {}

    def recall(self, slot: str, inputs: object) -> Any | None:
        """Return what `remember` last computed in this slot, if it was for the same inputs."""
        known, value = self._results.get(slot, (None, None))
        return value if known == inputs else None

    def remember(self, slot: str, inputs: object, compute: Callable[[], T]) -> T:
        value = self.recall(slot, inputs)
        if value is None:
            value = compute()
            self._results[slot] = inputs, value
        return value

    def read_files_again(self) -> None:
        """Forget what was computed, and keep the answers."""
        self._results.clear()

    def fill_from(self, earlier: "Draft") -> None:
        """Copy what another draft holds. What this one was given meanwhile comes first."""
        self.answers |= deepcopy(earlier.answers.copy()) | self.answers
        self.uploads |= earlier.uploads | self.uploads
        self._results |= earlier._results | self._results

    def clear(self) -> None:
        self.answers.clear()
        self.uploads.clear()
        self._results.clear()

    def _binding(self, question: str) -> dict[str, Any]:
        return {
            "key": f"draft-{self.name}-{question}",
            "on_change": partial(self.answers.__setitem__, question),
        }


def open_draft(name: str) -> Draft:
    return st.session_state.setdefault(f"draft of {name}", Draft(name))


def start_again_button(draft: Draft) -> None:
    if draft.answers and st.button("Start again", type="tertiary", icon=":material/restart_alt:"):
        confirm(
            "Start again with an empty form?",
            verb="Empty the form",
            action=draft.clear,
            done="The form is empty.",
            consequences=["Your choices and uploaded spreadsheets are forgotten. Uploaded scans are kept."],
        )
