"""Clinical utility: would acting on the risks do more good than harm?"""

import streamlit as st

from milcore.analysis.sections.triage import triage
from milcore.analysis.sections.utility import clinical_utility
from milcore.ui.analysis import controls, page
from milcore.ui.analysis.triage import list_saved, offer_saving, prevalence, scale, targets

selected = page.open_page("Clinical utility", "Would acting on the risks do more good than harm?")
with page.tabs("utility", "Net benefit", "Triage") as tab:
    match tab:
        case "Net benefit":
            page.show(selected, clinical_utility, controls.lead, controls.act_at)
        case "Triage":
            with st.container(horizontal=True, vertical_alignment="bottom"):
                for control in (targets, prevalence, scale, offer_saving):
                    control(selected)
            page.show(selected, triage, controls.lead)
            list_saved(selected)
