"""What the Register page, New case and the analysis pages share of a register."""

from functools import partial
from typing import Any

import streamlit as st

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.prospective import Prospective
from milcore.cases.register.dataset import prospective
from milcore.cases.register.entry import Blinding
from milcore.cases.register.store import Register
from milcore.study import Study
from milcore.ui import shell
from milcore.ui.choices import choose
from milcore.ui.confirm import confirm
from milcore.ui.review.widgets import AUTHOR_KEY

BLINDINGS: dict[Blinding, str] = {
    "open": "At once",
    "call": "After the clinician's call",
    "silent": "Never (silent trial)",
}
_WANTED = "blinding-wanted"
_BY_REVISION: Any = {Register: lambda r: (shell.BY_VERSION[Study](r.study), r.is_demo, r.revision())}
_per_register = st.cache_resource(max_entries=4, show_spinner="Reading the register", hash_funcs=_BY_REVISION)


@_per_register
def cases_of(register: Register) -> Prospective:
    """Shared between sessions with the watch that it has run, until the register changes."""
    return prospective(register)


@_per_register
def dataset_of(register: Register) -> PredictionSet:
    return PredictionSet.from_register(cases_of(register))


def author() -> str:
    return st.session_state.get(AUTHOR_KEY, "")


def blinding_control(register: Register) -> None:
    def change(blinding: Blinding) -> None:
        with shell.errors_as_messages():
            if register.blinding() == "silent" and register.counts().pending:
                st.session_state[_WANTED] = blinding  # A callback cannot open a dialog.
            else:
                register.set_blinding(blinding, author=author())

    if wanted := st.session_state.pop(_WANTED, None):
        confirm(
            "End the silent trial?",
            verb="End it",
            action=partial(register.set_blinding, wanted, author=author()),
            done="Ended the silent trial.",
            consequences=["The risks of the cases whose outcome is pending will show, to everyone."],
        )
    hint = (
        "For everyone who uses this study's register. In a silent trial no new case's risk shows, and the "
        "register hides each until its outcome is in or the trial ends."
    )
    label = "When to show a new case's risk"
    choose(label, BLINDINGS, register.blinding(), key="blinding", on_change=change, help=hint, width=240)
