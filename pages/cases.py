"""Cases: one case of the cohort at a time, as scored by a model that never trained on it."""

from functools import partial

import streamlit as st

from milcore.cases.case import cohort_case
from milcore.cases.worklist import filters_reviews
from milcore.ui import shell
from milcore.ui.case import encoding, navigation, pixels, view
from milcore.ui.case.worklist import linked_list, review_statuses, toolbar
from milcore.ui.review.corrections import correct_button
from milcore.ui.text import plain

HINT = (
    "**What next?** Scroll down for the reasons. Find other cases in the **Worklist**, or score your own "
    "under **New case**."
)


def open_similar(bag: str) -> None:
    navigation.change(study, case=bag)
    st.rerun()


view.apply_style()
study = shell.current_study()
if study.manifest.model_only:
    shell.heading("Cases", "")
    st.info(
        f"{plain(study.name)} holds a model only. The cases that it was trained on stayed with whoever "
        "exported it, so there are none to show. To review cases of your own, validate it on your cohort."
    )
    with st.container(horizontal=True):
        if st.button("Score a new case", type="primary"):
            st.switch_page("pages/new_case.py")
        if st.button("Validate it on the Studies page"):
            st.switch_page("pages/studies.py")
    st.stop()
library = shell.image_library(study)
selection = navigation.read(study)
worklist = navigation.worklist_of(study, selection)
place = worklist.place(selection, review_statuses(worklist) if filters_reviews(selection) else ())
case = cohort_case(
    worklist.study, selection.case, worklist.validation, method=worklist.method, threshold=worklist.threshold
).explaining(*selection.explain)

tools, lead = view.heading(f"Case {case.name}", case.description, simulated=bool(study.manifest.simulation))
with tools:
    toolbar(worklist, place)
with lead:
    view.offer_columns(case)
    correct_button(study, case.name)
    linked_list(study, selection)

images = pixels.cohort_pixels(library, case.name)
view.show_case(
    encoding.with_ticks(case, images),
    images,
    worklist,
    tools=tools,
    hint=HINT,
    image=selection.image,
    frame=selection.frame,
    on_method=lambda method: navigation.change(study, lead=method),
    on_explain=lambda classes: navigation.change(study, explain=classes),
    on_open=open_similar,
    on_step=partial(navigation.step, study, place),
    is_open=partial(navigation.is_open, study, selection),
)
navigation.complete_address(selection)
if following := place.neighbour(1):
    pixels.read_ahead(library, worklist, worklist.opening(selection, following))
