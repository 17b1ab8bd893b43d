"""What a report holds, before it takes any file format."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from milcore.analysis.blocks import Block, FigureBlock, Section, TableBlock
from milcore.analysis.report.methods_text import methods_sections
from milcore.analysis.report.tripod import checklist_table
from milcore.analysis.sections import (
    added_value,
    calibration,
    centres,
    clinical_variables,
    cohort,
    compare,
    differences,
    localisation,
    participants,
    performance,
    recalibration,
    repeats,
    sample_size,
    shortcuts,
    subgroups,
    threshold,
    utility,
)
from milcore.analysis.selected import Selected
from milcore.progress import OnProgress, Progress, ignore_progress

SECTIONS: tuple[Callable[[Selected], Section], ...] = (
    participants.participants,
    cohort.cohort,
    shortcuts.shortcuts,
    performance.main_results,
    performance.curves,
    performance.risks_by_outcome,
    threshold.at_the_threshold,
    differences.differences,
    calibration.calibration,
    calibration.each_method,
    calibration.coefficients,
    calibration.bends,
    recalibration.recalibration,
    utility.clinical_utility,
    added_value.added_value,
    added_value.by_subgroup,
    clinical_variables.clinical_variables,
    repeats.repeated_splits,
    centres.centres,
    subgroups.subgroups,
    localisation.positive_images,
    compare.other_studies,
    sample_size.cases_needed,
)
_IN_SUMMARY = (
    cohort.cohort,
    performance.main_results,
    calibration.calibration,
    utility.clinical_utility,
    added_value.added_value,
)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")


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


def assemble(selected: Selected, on_progress: OnProgress = ignore_progress) -> Report:
    dataset, sections = selected.dataset, {}
    for done, answer in enumerate(SECTIONS):
        on_progress(Progress("Measuring", done, len(SECTIONS)))
        sections[answer] = answer(selected)
    on_progress(Progress("Measuring", len(SECTIONS), len(SECTIONS)))
    methods, results = (
        methods_sections(selected),
        [section for section in sections.values() if section.blocks],
    )
    return Report(
        dataset.name,
        "Simulated data" if dataset.simulated else "",
        [*dataset.cautions(recalibrated=selected.selection.recalibration is not None), *selected.notices],
        Section("Summary", [answer for key in _IN_SUMMARY for answer in sections[key].answers]),
        methods,
        [*results, Section("Reporting checklist", [checklist_table(methods, results)])],
    )


def printable(text: object) -> str:
    """XML, and so SVG, Word and Excel, cannot hold the control characters that a table's cells may."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))
