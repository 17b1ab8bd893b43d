"""Beside a cohort case's title: the validation, the worklist, and previous and next."""

import streamlit as st

from milcore.analysis.percent import format_threshold
from milcore.cases.address import Address
from milcore.cases.query import Query
from milcore.cases.worklist import Place, Worklist
from milcore.mil.methods import validation_title
from milcore.study import Study
from milcore.ui.case import navigation
from milcore.ui.case.worklist import worklist_dialog
from milcore.ui.choices import choose
from milcore.ui.text import plain


def controls(worklist: Worklist, place: Place) -> None:
    study = worklist.study
    if len(validations := study.manifest.validations) > 1:
        choose(
            "Held-out predictions from", {name: validation_title(name) for name in validations},
            worklist.validation, key="case-scheme", label_visibility="collapsed", width=185,
            on_change=lambda name: navigation.change(study, validation=name),
        )  # fmt: skip
    narrowed = len(place.listed) < len(worklist.cases)
    icon = ":material/filter_list:" if narrowed else ":material/list:"
    if st.button(
        "Worklist", icon=icon, type="primary", key="case-list", help="Search, filter and sort the cases"
    ):
        worklist_dialog(worklist)
    with st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", width="content", wrap=False
    ):
        _step_button(study, place, -1, "Previous case (P)", ":material/chevron_left:")
        number = f"{place.listed.get_loc(place.bag) + 1:,}" if place.bag in place.listed else "–"
        st.container(key="case-position", width=88).caption(f"{number} of {len(place.listed):,}")
        _step_button(study, place, 1, "Next case (N)", ":material/chevron_right:")


def linked_list(study: Study, address: Address) -> None:
    """Names the list and the threshold that a link brought along, and offers the way out of them."""
    parts = [address.query.title or "Chosen cases"] if address.query.among else []
    if address.threshold:
        parts.append(f"Threshold {format_threshold(address.threshold)}")
    if parts:
        st.badge(plain(" · ".join(parts)), icon=":material/filter_list:")
        st.button(
            ":primary[Show all cases]" if address.query.among else ":primary[Use the study's threshold]",
            type="tertiary", key="case-unlink",
            on_click=navigation.change, args=(study,), kwargs={"query": Query(), "threshold": None},
        )  # fmt: skip


def _step_button(study: Study, place: Place, by: int, name: str, icon: str) -> None:
    st.button(
        icon, key="case-next" if by > 0 else "case-previous", help=name, disabled=not place.neighbour(by),
        on_click=navigation.step, args=(study, place, by),
    )  # fmt: skip
