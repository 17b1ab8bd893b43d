"""Clinical utility: would acting on the risks do more good than harm?"""

from milcore.analysis.sections.utility import clinical_utility
from milcore.ui.analysis import controls, page

selected = page.open_page("Clinical utility", "Would acting on the risks do more good than harm?")
page.show(selected, clinical_utility, controls.lead, controls.act_at)
