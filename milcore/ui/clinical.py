"""Clinical variables on screen: how they were understood, and a form for a new case."""

from collections.abc import Mapping, Sequence

import streamlit as st

from milcore.mil.clinical.columns import Description, description_table
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Variable
from milcore.ui.text import plain


def show_descriptions(descriptions: Sequence[Description]) -> None:
    if descriptions:
        table = description_table(descriptions)
        st.table(table.loc[:, table.ne("").any()].map(plain), hide_index=True, border="horizontal")


def values_form(
    models: ClinicalModels, values: Mapping[str, str], *, key: str
) -> tuple[dict[str, str], list[str]]:
    """Return the values as typed, and why any other was refused.

    `values` fill a form that is drawn afresh; a new `key` resets it.
    """
    with st.container(horizontal=True, key=key):
        typed = {
            variable.name: _field(variable, values.get(variable.name, ""), f"{key}-{number}")
            for number, variable in enumerate(models.variables)
        }
    refusals = []
    for variable in models.variables:
        if refusal := variable.refusal(typed[variable.name]):
            st.error(f"{plain(refusal)} Until then it counts as missing.", width=630)
            refusals.append(refusal)
            del typed[variable.name]
    return {name: text.strip() for name, text in typed.items() if text and text.strip()}, refusals


def _field(variable: Variable, text: str, key: str) -> str | None:
    entry, codes = variable.entry, variable.levels or tuple(variable.named_codes)
    if not codes:
        # Text, since a number field refuses a decimal comma in some browsers and not in others.
        label = f"{plain(entry.label)} :gray[({plain(variable.seen)})]"
        hint = "In brackets, the training range. For privacy, it leaves out the most extreme patients."
        return st.text_input(label, text, key=key, placeholder="Not known", help=hint, width=200)
    numbers, typed = variable.numbers(codes).tolist(), variable.read(text).number
    index = numbers.index(typed) if typed in numbers else None
    return st.selectbox(
        plain(entry.title), codes, index, entry.value, key, placeholder="Not known", width=200
    )
