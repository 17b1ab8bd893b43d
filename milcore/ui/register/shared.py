"""What the Register page, New case and the analysis pages share of a register."""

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
from milcore.ui.review.widgets import AUTHOR_KEY

BLINDINGS: dict[Blinding, str] = {
    "open": "At once",
    "call": "After the clinician's call",
    "silent": "Never (silent trial)",
}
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
            register.set_blinding(blinding, author=author())

    hint = (
        "For everyone who uses this study's register. In a silent trial New case shows no risk, and the "
        "register hides each until its outcome is in or the trial ends."
    )
    label = "A new case's risk shows"
    choose(label, BLINDINGS, register.blinding(), key="blinding", on_change=change, help=hint, width=240)
