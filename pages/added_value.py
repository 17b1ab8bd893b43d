"""Added value: does the model add anything to what the clinician already knows?"""

import streamlit as st

from milcore.analysis.sections import added_value
from milcore.analysis.sections.clinical_variables import clinical_variables
from milcore.mil.clinical.columns import describe
from milcore.ui.analysis import controls, page
from milcore.ui.clinical import show_descriptions

NOTHING_KNOWN = (
    "Under **Existing scores** above, choose one such as BI-RADS or an ADNEX risk: any column of the table "
    "that ranks the cases will do. To see what the images add to several clinical variables together, train "
    "a study with them on the Studies page."
)
NO_GROUPS = "This needs something that is already known, as on the first tab, and a column to split by."

selected = page.open_page("Added value", "Does the model add anything to what the clinician already knows?")
models = selected.dataset.model and selected.dataset.model.manifest.clinical
with page.tabs("added", "All cases", "By subgroup", *["The clinical variables"] * bool(models)) as tab:
    if tab == "All cases":
        page.show(selected, added_value.added_value, controls.lead, controls.act_at, otherwise=NOTHING_KNOWN)
    elif tab == "By subgroup":
        page.show(selected, added_value.by_subgroup, controls.lead, controls.splits, otherwise=NO_GROUPS)
    elif models:
        page.show(selected, clinical_variables)
        # Like a list of cases, a patient's cell is for the screen and not for a report.
        with st.expander("The cells that were set aside"):
            show_descriptions(describe(selected.cases.rows, models.variables))
