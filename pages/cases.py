"""Cases: one case of the cohort at a time, as scored by a model that never trained on it."""

import streamlit as st

from milcore.cases.case import cohort_case
from milcore.ui import shell
from milcore.ui.case import pixels, view, worklist

HINT = (
    "**What next?** Scroll down for the reasons, or untick one of several images to see the risk without it. "
    "Find other cases in the **Worklist**, or score your own under **New case**."
)


def open_similar(bag: str) -> None:
    worklist.open_case(bag)
    st.rerun()


view.dress()
study = shell.current_study()
library = shell.image_library(study)
cases = worklist.worklist_of(study, st.query_params.get("scheme"))
place = worklist.current_place(cases)
case = cohort_case(study, place.bag, cases.validation)

tools = view.heading(f"Case {case.name}", case.description, simulated=bool(study.manifest.simulation))
with tools:
    worklist.navigation(cases, place)

view.show_case(
    case,
    pixels.cohort_pixels(library, case.name),
    cases,
    tools=tools,
    hint=HINT,
    on_open=open_similar,
    on_step=place.step,
)
worklist.complete_address(place)
if following := place.neighbour(1):
    pixels.read_ahead(library, following, cases.validation)
