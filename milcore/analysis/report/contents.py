"""What a report holds, before it takes any file format. It is the supplement to the manuscript."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Protocol, TypeVar

from milcore.analysis.blocks import About, Block, FigureBlock, Section, TableBlock, figure_of
from milcore.analysis.report.methods_text import methods_sections
from milcore.analysis.sections import (
    added_value,
    calibration,
    classes,
    clinical_variables,
    cohort,
    compare,
    groups,
    localisation,
    participants,
    performance,
    positive_images,
    repeated_splits,
    revision,
    shortcuts,
    triage,
    utility,
    watch,
)
from milcore.analysis.selected import Selected
from milcore.progress import OnProgress, Progress, ignore_progress

SECTIONS: tuple[Callable[[Selected], Section], ...] = (
    participants.participants,
    cohort.cohort,
    shortcuts.shortcuts,
    performance.overview,
    classes.between_classes,
    performance.main_results,
    performance.curves,
    performance.risks_by_outcome,
    performance.at_the_threshold,
    performance.differences,
    calibration.calibration,
    calibration.each_class,
    calibration.each_method,
    calibration.coefficients,
    calibration.bends,
    calibration.recalibration,
    utility.clinical_utility,
    triage.chosen_triage,
    added_value.added_value,
    added_value.by_subgroup,
    clinical_variables.clinical_variables,
    revision.before_and_after,
    repeated_splits.repeated_splits,
    groups.centres,
    groups.subgroups,
    localisation.finding_the_lesion,
    positive_images.positive_images,
    compare.other_studies,
    participants.cases_needed,
    watch.follow_up,
    watch.watch,
)
_IN_SUMMARY = (
    cohort.cohort,
    performance.overview,
    classes.between_classes,
    calibration.calibration,
    utility.clinical_utility,
    added_value.added_value,
)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")


class _Numbered(Protocol):
    kind: ClassVar[str]


Shown = TypeVar("Shown", bound=_Numbered)


@dataclass(frozen=True, eq=False)
class Report:
    name: str
    stamp: str
    """Goes on every page, figure and table of simulated data. Otherwise it is empty."""
    cautions: Sequence[str]
    summary: Section
    methods: Sequence[Section]
    results: Sequence[Section]
    by_question: Mapping[Callable[[Selected], Section], Section] = field(default_factory=dict)
    """Each of `SECTIONS`, with or without blocks."""
    scope: Callable[[About], str] = lambda _: ""
    """Says what the selection did to a table or figure, which may be read apart from the rest."""

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.results for block in section.blocks]

    @cached_property
    def labels(self) -> dict[TableBlock | FigureBlock, str]:
        """Such as "Table S3", the same in every format."""
        return number_blocks((b for b in self.blocks if isinstance(b, TableBlock | FigureBlock)), "S")

    def caption(self, block: TableBlock | FigureBlock) -> str:
        """A figure's scope is drawn into it."""
        if isinstance(block, FigureBlock):
            return block.caption
        if figure := figure_of(block, self.blocks):
            return f"The numbers behind {self.labels[figure]}."
        return self.scoped(block.caption, block.about)

    def scoped(self, caption: str, about: About) -> str:
        return f"{caption} {self.scope(about)}".strip()


def assemble(selected: Selected, on_progress: OnProgress = ignore_progress) -> Report:
    dataset, sections = selected.dataset, {}
    for done, answer in enumerate(SECTIONS):
        on_progress(Progress("Measuring", done, len(SECTIONS)))
        sections[answer] = answer(selected)
    on_progress(Progress("Measuring", len(SECTIONS), len(SECTIONS)))
    return Report(
        dataset.name,
        "Simulated data" if dataset.simulated else "",
        [*dataset.cautions(recalibrated=selected.selection.recalibration is not None), *selected.notices],
        Section("Summary", [answer for key in _IN_SUMMARY for answer in sections[key].answers[:1]]),
        methods_sections(selected),
        [section for section in sections.values() if section.blocks],
        sections,
        selected.scope,
    )


def printable(text: object) -> str:
    """XML, and so SVG, Word and Excel, cannot hold the control characters that a table's cells may."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def number_blocks(blocks: Iterable[Shown], prefix: str = "") -> dict[Shown, str]:
    """Label tables and figures in their order, such as "Table 3"."""
    counts: Counter[str] = Counter()
    labels = {}
    for block in blocks:
        counts[block.kind] += 1
        labels[block] = f"{block.kind} {prefix}{counts[block.kind]}"
    return labels
