"""Cohort: who is in the data, and what besides the images could give the outcome away?"""

from functools import partial

import streamlit as st

from milcore.analysis.blocks import Download
from milcore.analysis.image_outputs import outputs_of
from milcore.analysis.sections.cohort import cohort
from milcore.analysis.sections.localisation import finding_the_lesion
from milcore.analysis.sections.positive_images import NO_IMAGE_LABELS, positive_images
from milcore.analysis.sections.shortcuts import shortcuts
from milcore.ui.analysis import display, misses, page

selected = page.open_page(
    "Cohort", "Who is in the data, and what besides the images could give the outcome away.", with_risks=False
)
page.show(selected, cohort)
page.show(selected, shortcuts, headed=True)
if study := selected.dataset.study:
    if study.manifest.finds_lesions:
        page.show(selected, finding_the_lesion, headed=True)
        misses.gallery(selected, study)
    page.show(selected, positive_images, headed=True, otherwise=NO_IMAGE_LABELS)
    st.subheader("Each image's outputs")
    st.caption(
        "A row for each image or clip of the selected cases: its held-out probability, attention and "
        "contribution. The file holds case identifiers and file names, so no report includes it."
    )
    outputs = partial(outputs_of, study, selected.leads(selected.risks))
    display.blocks([Download("image-outputs", "Per-image outputs", outputs)], selected)
