"""What a report holds, before it takes any file format, and which items of TRIPOD+AI that covers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from milcore.analysis.blocks import Block, FigureBlock, Section, TableBlock, figure_of
from milcore.analysis.report.methods_text import methods_sections
from milcore.analysis.sections import (
    added_value,
    calibration,
    cohort,
    compare,
    groups,
    localisation,
    participants,
    performance,
    revision,
    shortcuts,
    triage,
    utility,
    watch,
)
from milcore.analysis.selected import Selected
from milcore.analysis.series import collected
from milcore.progress import OnProgress, Progress, ignore_progress

SECTIONS: tuple[Callable[[Selected], Section], ...] = (
    participants.participants,
    cohort.cohort,
    shortcuts.shortcuts,
    performance.overview,
    performance.main_results,
    performance.curves,
    performance.risks_by_outcome,
    performance.at_the_threshold,
    performance.differences,
    calibration.calibration,
    calibration.each_method,
    calibration.coefficients,
    calibration.bends,
    calibration.recalibration,
    utility.clinical_utility,
    triage.chosen_triage,
    added_value.added_value,
    added_value.by_subgroup,
    added_value.clinical_variables,
    revision.before_and_after,
    compare.repeated_splits,
    groups.centres,
    groups.subgroups,
    localisation.finding_the_lesion,
    localisation.positive_images,
    compare.other_studies,
    participants.cases_needed,
    watch.follow_up,
    watch.watch,
)
_IN_SUMMARY = (
    cohort.cohort,
    performance.overview,
    calibration.calibration,
    utility.clinical_utility,
    added_value.added_value,
)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")
# TRIPOD+AI (Collins et al., BMJ 2024, doi:10.1136/bmj-2023-078378).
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


@dataclass(frozen=True, eq=False)
class Report:
    name: str
    stamp: str
    """Goes on every page, figure and table of simulated data. Otherwise it is empty."""
    cautions: Sequence[str]
    summary: Section
    methods: Sequence[Section]
    results: Sequence[Section]

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.results for block in section.blocks]

    @cached_property
    def labels(self) -> dict[Block, str]:
        """Such as "Table 3", the same in every format."""
        counts: Counter[str] = Counter()
        labels: dict[Block, str] = {}
        for block in self.blocks:
            if isinstance(block, TableBlock | FigureBlock):
                counts[block.kind] += 1
                labels[block] = f"{block.kind} {counts[block.kind]}"
        return labels

    def caption(self, block: TableBlock | FigureBlock) -> str:
        figure = figure_of(block, self.blocks) if isinstance(block, TableBlock) else None
        return f"The numbers behind {self.labels[figure]}." if figure else block.caption


def assemble(selected: Selected, on_progress: OnProgress = ignore_progress) -> Report:
    dataset, sections = selected.dataset, {}
    for done, answer in enumerate(SECTIONS):
        on_progress(Progress("Measuring", done, len(SECTIONS)))
        sections[answer] = answer(selected)
    on_progress(Progress("Measuring", len(SECTIONS), len(SECTIONS)))
    methods = methods_sections(selected)
    results = [section for section in sections.values() if section.blocks]
    return Report(
        dataset.name,
        "Simulated data" if dataset.simulated else "",
        [*dataset.cautions(recalibrated=selected.selection.recalibration is not None), *selected.notices],
        Section("Summary", [answer for key in _IN_SUMMARY for answer in sections[key].answers[:1]]),
        methods,
        [*results, Section("Reporting checklist", [checklist_table(methods, results)])],
    )


def printable(text: object) -> str:
    """XML, and so SVG, Word and Excel, cannot hold the control characters that a table's cells may."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def checklist_table(methods: Sequence[Section], results: Sequence[Section]) -> TableBlock:
    titled = [(f"Methods: {part.title}", part) for part in methods] + [(part.title, part) for part in results]
    places = collected((item, title) for title, section in titled for item in section.items)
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
