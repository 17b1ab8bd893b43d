"""Performance: how well does each method tell the outcomes apart?"""

from milcore.analysis.sections import performance
from milcore.analysis.sections.classes import between_classes
from milcore.analysis.sections.performance import at_the_threshold, differences
from milcore.ui.analysis import controls, page

TABS = ("Summary", "Papers' tables", "ROC and precision", "Risks by outcome", "Threshold", "Differences")
ALONE = (
    "A comparison needs two sets of risks for the same cases. Select more methods, or upload a table with a "
    "second `probability_…` column."
)

selected = page.open_page(
    "Performance", "How well each method tells the outcomes apart, on cases that it did not train on."
)
classes = ["Classes"] if selected.dataset.outcome.has_many else []
with page.tabs("performance", TABS[0], *classes, *TABS[1:]) as tab:
    match tab:
        case "Summary":
            page.show(selected, performance.overview, controls.lead, controls.summary, controls.threshold)
        case "Classes":
            page.show(selected, between_classes, controls.lead, controls.summary)
        case "Papers' tables":
            page.show(
                selected, performance.main_results, controls.layout, controls.summary, controls.threshold
            )
        case "ROC and precision":
            page.show(selected, performance.curves)
        case "Risks by outcome":
            page.show(selected, performance.risks_by_outcome)
        case "Threshold":
            page.show(selected, at_the_threshold, controls.lead, controls.threshold)
        case "Differences":
            page.show(selected, differences, controls.lead, otherwise=ALONE)
