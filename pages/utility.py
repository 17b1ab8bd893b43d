"""Clinical utility: would acting on the risks do more good than harm?"""

from milcore.analysis.sections.triage import triage
from milcore.analysis.sections.utility import clinical_utility
from milcore.ui.analysis import controls, page
from milcore.ui.analysis.triage import offer_saving, prevalence, scale, targets

selected = page.open_page("Clinical utility", "Would acting on the risks do more good than harm?")
with page.tabs("utility", "Net benefit", "Triage") as tab:
    match tab:
        case "Net benefit":
            page.show(selected, clinical_utility, controls.lead, controls.act_at)
        case "Triage":
            page.show(selected, triage, targets, prevalence, controls.lead, scale)
            offer_saving(selected)
