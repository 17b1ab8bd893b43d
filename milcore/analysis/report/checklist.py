"""The TRIPOD+AI checklist (Collins et al., BMJ 2024, doi:10.1136/bmj-2023-078378), in our own words."""

import pandas as pd

from milcore.analysis.blocks import Section, TableBlock
from milcore.analysis.report.contents import Report
from milcore.analysis.report.manuscript import Manuscript
from milcore.analysis.series import collected

# For each item: what it asks, and what the authors must add even where milcore has written of it.
ITEMS = {
    "1": ("A title with the kind of study, the patients and the outcome", ""),
    "2": ("A structured abstract", ""),
    "3a": ("The clinical problem, and why a model is needed", ""),
    "3b": ("Who would use the model, for whom, and at which step of care", ""),
    "3c": ("Known inequalities in health between groups", ""),
    "4": ("The aims, and whether a model is developed or evaluated", ""),
    "5a": ("The source of the data, and how typical it is", ""),
    "5b": ("The dates of recruitment and follow-up", ""),
    "6a": ("The setting and its centres", ""),
    "6b": ("Who was eligible", ""),
    "6c": ("Treatments received, and how they were handled", ""),
    "7": ("How the data were prepared", "Quality checks, and whether they differed between groups"),
    "8a": ("How the outcome was defined and assessed", ""),
    "8b": ("Who judged the outcome", ""),
    "8c": ("Blinding of the outcome's assessment", ""),
    "9a": ("How the predictors were chosen", ""),
    "9b": ("How and when the predictors were measured", ""),
    "9c": ("Who measured or judged the predictors", ""),
    "10": ("Why the study has this size", ""),
    "11": ("How missing data were handled", "Why values were missing"),
    "12a": ("How the data were split and used", ""),
    "12b": ("How the predictors were transformed", ""),
    "12c": ("The kind of model, its tuning and internal validation", "Any settings that were tried before"),
    "12d": ("How differences between centres were handled", ""),
    "12e": ("The measures and plots of performance", "Why these measures"),
    "12f": ("How the model was updated, if it was", ""),
    "12g": ("How an existing model's risks were calculated", ""),
    "13": ("Any correction for class imbalance", "If weights were used, why"),
    "14": ("How fairness was addressed", "Why these subgroups"),
    "15": ("The model's output and its thresholds", "Why this threshold"),
    "16": ("How the development and evaluation data differ", ""),
    "17": ("Ethical approval and consent", ""),
    "18a": ("Funding, and the funders' role", ""),
    "18b": ("Conflicts of interest", ""),
    "18c": ("Where the protocol is", ""),
    "18d": ("The study's registration", ""),
    "18e": ("Whether the data can be had", ""),
    "18f": ("Whether the code can be had", ""),
    "19": ("The involvement of patients and the public", ""),
    "20a": ("The flow of participants", "Those screened before the table was made"),
    "20b": ("The participants' characteristics, with missing data", "Any treatment received"),
    "20c": ("Predictors and outcome, beside those of the development data", ""),
    "21": ("The participants and events in each analysis", ""),
    "22": ("The whole model, so that others can use it", ""),
    "23a": ("Performance with intervals, also in key subgroups", "Any key subgroup that is not shown"),
    "23b": ("How performance varies between centres", ""),
    "24": ("The results of updating, if any", "The updated model itself"),
    "25": ("What the main results mean", ""),
    "26": ("Limitations, and their likely effect", ""),
    "27a": ("What to do when an input is poor or missing", ""),
    "27b": ("What users must do and know", ""),
    "27c": ("The next steps of research", ""),
}
_UNMET = "Add it, if it applies"


def checklist(manuscript: Manuscript, supplement: Report) -> Section:
    """Say of each item where it is met, and what is left to the authors."""
    places = collected((item, part.title) for part in manuscript.parts for item in part.items)
    beside = collected((item, section.title) for section in supplement.results for item in section.items)
    gaps = collected(
        (item, f"{gap.wanted} (in {part.title})" if item in places else f"Fill the gap in {part.title}")
        for part in manuscript.parts
        for gap in part.gaps
        for item in gap.items
    )
    rows = []
    for item, (topic, wanting) in ITEMS.items():
        where = places.get(item) or [f"Supplement: {title}" for title in beside.get(item, ())]
        to_add = [*dict.fromkeys(gaps.get(item, ())), wanting if where else "" if item in gaps else _UNMET]
        rows.append((item, topic, "; ".join(where) or "–", "; ".join(filter(None, to_add)) or "–"))
    table = TableBlock(
        "tripod-ai",
        "The TRIPOD+AI checklist (Collins et al., BMJ 2024), with the manuscript's section for each item.",
        pd.DataFrame(rows, columns=["Item", "What it asks", "Where it is met", "For the authors to add"]),
        ["The items are in milcore's words. A journal may ask for the official form."],
    )
    return Section("Reporting checklist", [table])
