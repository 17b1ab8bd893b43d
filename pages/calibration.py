"""Calibration: do the risks mean what they say?"""

import streamlit as st

from milcore.analysis.sections import calibration
from milcore.analysis.sections.calibration import recalibration
from milcore.analysis.selected import Selected
from milcore.ui.analysis import controls, page
from milcore.ui.analysis.recalibration import offer_for_new_cases


def plot_options(selected: Selected) -> None:
    with st.popover("Plot options", icon=":material/tune:", type="tertiary"):
        controls.lead(selected)
        controls.plot_options(selected)


selected = page.open_page(
    "Calibration",
    "Of 100 cases given a risk of 30%, do about 30 have the outcome? Below the diagonal, risks are too high.",
)
classes = ["Each class"] if selected.dataset.outcome.has_many else []
with page.tabs("calibration", "Curves", *classes, "Each method", "Measures", "Bends", "Recalibration") as tab:
    match tab:
        case "Curves":
            page.show(selected, calibration.calibration, plot_options)
        case "Each class":
            page.show(selected, calibration.each_class, plot_options)
        case "Each method":
            page.show(selected, calibration.each_method, controls.plot_options)
        case "Measures":
            page.show(selected, calibration.coefficients, controls.summary)
        case "Bends":
            page.show(selected, calibration.bends, plot_options)
        case "Recalibration":
            page.show(selected, recalibration, controls.lead, controls.trial)
            offer_for_new_cases(selected)
