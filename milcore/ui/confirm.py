"""The one confirmation for an action that destroys something."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from uuid import uuid4

import streamlit as st

from milcore.errors import MilcoreError
from milcore.ui.text import plain


@dataclass(frozen=True)
class Further:
    """More to destroy afterwards, only if the user ticks it."""

    label: str
    action: Callable[[], object]
    otherwise: str
    holds: Sequence[str] = ()


def confirm(
    question: str,
    *,
    verb: str,
    action: Callable[[], object],
    done: str,
    consequences: Sequence[str] = (),
    further: Further | None = None,
) -> None:
    """Ask in a dialog. On a yes, run `action` once, close, redraw the page and report `done`.

    Call it when a button was pressed, outside any popover or dialog. The `question` names the thing,
    `consequences` say what depends on it, and `verb` labels the button. All are plain text. Bind `action` to
    its target with `functools.partial`: the dialog then cannot come to aim at another.
    """
    begun: list[Callable[[], object]] = []
    token = uuid4().hex  # A tick in a dialog that was dismissed must not show in the next.

    @st.dialog(plain(question))
    def ask() -> None:
        _bullets(consequences)
        steps = [action]
        if further:
            with st.container(border=True, gap="xsmall"):
                steps += [further.action] if st.checkbox(plain(further.label), key=f"confirm-{token}") else []
                _bullets(further.holds)
                st.caption(plain(further.otherwise))
        problem = st.container()
        with st.container(horizontal=True, horizontal_alignment="right"):
            if st.button("Cancel", key="confirm-no"):
                st.rerun()
            if not st.button(plain(verb), key="confirm-yes", type="primary"):
                return
        try:
            for step in steps:
                if step not in begun:  # The second half of a double click finds them all there.
                    begun.append(step)
                    step()
        except MilcoreError as error:
            begun.pop()
            problem.error(plain(error), icon=":material/error:")
            return
        st.toast(plain(done), icon=":material/check_circle:")
        st.rerun()

    ask()


def _bullets(lines: Sequence[str]) -> None:
    if lines:
        st.markdown("\n".join(f"- {plain(line)}" for line in lines))
