"""Calibration: do the risks mean what they say?"""

import streamlit as st

from milcore.analysis.dataset import CLASS_WEIGHTS_NOTE
from milcore.ui.analysis import calibration, recalibration
from milcore.ui.analysis.view import open_view

view = open_view(
    "Calibration",
    "Of 100 cases given a risk of 30%, do about 30 have the outcome? A curve below the diagonal means risks "
    "that are too high; above it, too low.",
)
if view.dataset.class_weights:
    st.info(CLASS_WEIGHTS_NOTE, icon=":material/balance:")

curves, measures, mending = st.tabs(
    ["Curves", "Measures", "Recalibration"], key="calibration", bind="query-params"
)
with curves:
    if curves.open:
        calibration.curves(view)
with measures:
    if measures.open:
        calibration.measures(view)
with mending:
    if mending.open:
        recalibration.section(view)
