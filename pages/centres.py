"""Centres and subgroups: does the model work as well everywhere, and for everyone?"""

from milcore.analysis.sections.groups import centres, subgroups
from milcore.ui.analysis import controls, page

ONE_CENTRE = (
    "The lead method has results at one centre only. Select more centres or another lead, or add a `center` "
    "column to the table."
)
NO_COLUMN = "Choose a column to split by. If none is offered, add one such as `age` or `sex` to the table."

selected = page.open_page(
    "Centres and subgroups", "Does the model work as well at every centre and for every kind of patient?"
)
titles = (
    ("Centres", "Subgroups") if len(selected.dataset.options["centres"]) > 1 else ("Subgroups", "Centres")
)
with page.tabs("groups", *titles) as tab:
    if tab == "Centres":
        page.show(selected, centres, controls.lead, controls.pooling, otherwise=ONE_CENTRE)
    else:
        page.show(selected, subgroups, controls.lead, controls.splits, otherwise=NO_COLUMN)
