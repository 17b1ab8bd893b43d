"""Which items of the TRIPOD+AI checklist (Collins et al., BMJ 2024, doi:10.1136/bmj-2023-078378) are met."""

from collections.abc import Sequence

import pandas as pd

from milcore.analysis.blocks import Section, TableBlock

CHECKLIST = (
    "1 2 3a 3b 3c 4 5a 5b 6a 6b 6c 7 8a 8b 8c 9a 9b 9c 10 11 12a 12b 12c 12d 12e 12f 12g 13 14 15 16 17 "
    "18a 18b 18c 18d 18e 18f 19 20a 20b 20c 21 22 23a 23b 24 25 26 27a 27b 27c"
)
# For each item that a report can speak to: its topic, and what only the authors can say.
ITEMS = {
    "6a": ("Setting and centres", "The level of care, and where the centres are"),
    "7": ("Data preparation", "Quality checks, and whether they differed between groups"),
    "9b": ("Predictors", "How and when each was measured, and by whom"),
    "10": ("Sample size", "How the study's size was arrived at"),
    "11": ("Missing data", "Why values were missing"),
    "12a": ("Use and partition of the data", ""),
    "12b": ("Handling of predictors", ""),
    "12c": ("Model, tuning and internal validation", "Why this model; any settings tried before"),
    "12d": ("Heterogeneity across centres", ""),
    "12e": ("Measures and plots", "Why these measures"),
    "12f": ("Model updating", ""),
    "12g": ("How predictions were calculated", ""),
    "13": ("Class imbalance", "If weights were used, why"),
    "14": ("Fairness", "Why these subgroups; any other approach taken"),
    "15": ("Output and thresholds", "Why this threshold"),
    "20a": ("Flow of participants", "Those screened before the table was made"),
    "20b": ("Characteristics, with missing data", "Dates, and any treatment received"),
    "21": ("Participants and events in each analysis", "Those used in training and tuning"),
    "22": ("The models", "Where the weights of the image model can be had"),
    "23a": ("Performance, with intervals", "Any key subgroup that is not shown"),
    "23b": ("Performance across centres", ""),
    "24": ("Results of model updating", "The updated model itself"),
}


def checklist_table(methods: Sequence[Section], results: Sequence[Section]) -> TableBlock:
    places: dict[str, list[str]] = {}
    for prefix, sections in (("Methods: ", methods), ("", results)):
        for section in sections:
            for item in section.items:
                places.setdefault(item, []).append(prefix + section.title)
    rows = [
        (item, topic, "; ".join(places[item]), wanting)
        for item, (topic, wanting) in ITEMS.items()
        if item in places
    ]
    others = ", ".join(item for item in CHECKLIST.split() if item not in places)
    return TableBlock(
        "tripod-ai",
        "The items of the TRIPOD+AI checklist (Collins et al., BMJ 2024) that this report covers, wholly or "
        "in part.",
        pd.DataFrame(rows, columns=["Item", "Topic", "Where", "For the authors to add"]),
        (f"Not covered, and left to the authors where they apply: items {others}.",),
    )
