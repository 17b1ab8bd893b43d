"""The results of a manuscript: the lead method and its comparators, from the sections of its supplement."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from milcore.analysis.blocks import FigureBlock, Note, Section, TableBlock, figure_of
from milcore.analysis.measures import Quantity
from milcore.analysis.report.contents import Report
from milcore.analysis.report.examples import examples_figure
from milcore.analysis.report.manuscript import TABLES, Display, Gap, Paragraph, Part, base_name
from milcore.analysis.sections import (
    added_value,
    calibration,
    classes,
    clinical_variables,
    cohort,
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
from milcore.analysis.series import Scored, collected, grouped
from milcore.analysis.verdict import AUROC_BASIS, judge_calibration
from milcore.errors import MilcoreError
from milcore.mil.methods import METHODS, method_title, validation_title
from milcore.words import in_words

_OF_THE_COMPARED = (
    performance.overview,
    performance.curves,
    calibration.calibration,
    utility.clinical_utility,
)
"""The sections that set methods side by side, and so are made again with fewer of them."""
_FURTHER_RESULTS: dict[str, tuple[Callable[[Selected], Section], ...]] = {
    "The classes": (classes.between_classes, calibration.each_class),
    "Clinical utility": (utility.clinical_utility,),
    "Triage": (triage.chosen_triage,),
    "Added value": (added_value.added_value,),
    "The clinical model": (clinical_variables.clinical_variables,),
    "Centres and subgroups": (groups.centres, groups.subgroups),
    "Where the model looked": (localisation.finding_the_lesion,),
    "Training again": (revision.before_and_after,),
    "Shortcuts": (shortcuts.shortcuts,),
    "Monitoring": (watch.follow_up, watch.watch),
}
"""By heading, the sections whose answers are reported as they stand."""


class Results:
    """Writes the results of `selected`, whose report is `supplement`."""

    def __init__(self, selected: Selected, supplement: Report) -> None:
        self.everything, self.selected, self.supplement = selected, _compared(selected), supplement
        self.dataset, self.lead = selected.dataset, self.selected.first
        self.name = _name(self.lead)
        remade = {question: question(self.selected) for question in _OF_THE_COMPARED}
        self.sections = dict(supplement.by_question) | remade

    def in_brief(self) -> list[str]:
        """Give the abstract's sentences."""
        leads = self.selected.leads(self.selected.risks)
        first, *others = (f"{self._discrimination(lead)} {self._calibration(lead)}" for lead in leads)
        further = (self.sections[question] for question in (classes.between_classes, added_value.added_value))
        return [first, *(answer.text for section in further for answer in section.answers[:1]), *others]

    def parts(self) -> Iterator[Part]:
        under = f" in {name}" if (name := validation_in_words(self.lead)) else ""
        scope = f"Unless stated otherwise, results are those of {self.name}{under}, with 95% intervals."
        yield Part("Results", [[scope, *filter(None, [self.selected.scope({})])]], level=1)
        flow, who = self.sections[participants.participants], self.sections[cohort.cohort]
        count = f"The analysis comprised {cohort.count_sentence(self.selected)}"
        cited = (*displays_of(flow, "participants")[:1], *displays_of(who, "characteristics", "cohort"))
        met = dict.fromkeys((*flow.items, *who.items))
        yield Part("Participants", [[count, cited, *self.selected.omissions]], tuple(met))
        yield Part("Discrimination", list(self._performance()), ("23a",))
        yield Part("Calibration", list(self._calibrations()), self.sections[calibration.calibration].items)
        for title, questions in _FURTHER_RESULTS.items():
            sections = [self.sections[question] for question in questions if self.sections[question].blocks]
            if sections:
                paragraphs = [paragraph for section in sections for paragraph in self._reported(section)]
                items = (item for section in sections for item in section.items)
                yield Part(title, paragraphs, tuple(dict.fromkeys(items)))
        if self.dataset.model:
            yield Part("Example cases", [self._examples()])

    def _performance(self) -> Iterator[Paragraph]:
        cited = (
            *displays_of(self.sections[performance.overview], "overview", kind="Table"),
            *displays_of(self.sections[performance.curves], "roc"),
        )
        said: list[str] = []  # An existing score is the same under every validation.
        for number, lead in enumerate(self.selected.leads(self.selected.risks)):
            beside = [
                f"{self._estimate(series, 'auroc')} for {_name(series)}"
                + (f" (on {series.sample.n:,} cases)" if series.sample.n != lead.sample.n else "")
                for series in grouped(self.selected.series, "validation")[lead.validation]
                if series is not lead
            ]
            said += (new := [text for text in beside if text not in said])
            comparators = [f"By comparison, the AUROC was {in_words(new)}."] if new else []
            yield [self._discrimination(lead), () if number else cited, *comparators]
        if len(self.everything.series) > len(self.selected.series):
            others = displays_of(self.sections[performance.main_results], kind="Table")
            yield ["The other ways of combining a case's images are reported in the supplement.", others[:1]]

    def _discrimination(self, series: Scored) -> str:
        mean = " (means over folds)" if self.selected.summary == "fold-mean" else ""
        auroc, name = self._estimate(series, "auroc", named=series is self.lead), _name(series)
        found, cleared = (
            self._estimate(series, name, percent=True) for name in ("sensitivity", "specificity")
        )
        if series.validation != self.lead.validation and series.method == self.lead.method:
            return (
                f"{_under(series, mean)}the AUROC was {auroc}, sensitivity {found} and specificity {cleared}."
            )
        return (
            f"{_under(series, mean) or 'Overall, '}the AUROC of {name} was {auroc}. "
            f"{self.selected.at_threshold}, sensitivity was {found} and specificity {cleared}."
        )

    def _estimate(self, series: Scored, measure: str, *, percent: bool = False, named: bool = False) -> str:
        estimate = performance.overview_metrics(self.selected, series)[measure]
        text = str(Quantity(estimate, 1 if percent else 3, percent))
        return text.replace("(", "(95% CI ") if named else text

    def _calibrations(self) -> Iterator[Paragraph]:
        section = self.sections[calibration.calibration]
        (table,) = [block for block in section.blocks if isinstance(block, TableBlock)]
        # The table of discrimination has the AUROC, and a second interval for it would confuse.
        notes = [note for note in table.notes if note != AUROC_BASIS]
        table = replace(table, frame=table.frame.drop(columns="AUROC"), notes=notes)
        cited = (*displays_of(section, kind="Figure"), table)
        for number, lead in enumerate(self.selected.leads(self.selected.risks)):
            yield [_opened(_under(lead), self._calibration(lead)), () if number else cited]

    def _calibration(self, series: Scored) -> str:
        verdict, first = (self.selected.cached(judge_calibration, one) for one in (series, self.lead))
        slope, level = (Quantity(verdict.evidence.metrics[m]) for m in ("slope", "intercept_in_the_large"))
        is_repeat = series is not self.lead and verdict.sentence == first.sentence
        pooled = "pooled " if self.selected.pooled("") else ""
        return (
            f"{'The verdict on calibration was the same.' if is_repeat else verdict} The {pooled}calibration "
            f"slope was {slope} and the intercept in the large {level}."
        )

    def _reported(self, section: Section) -> Iterator[Paragraph]:
        """Quote a section's answers, a paragraph for each subject. The first cites its tables and figures."""
        # A table of a figure's numbers is cited only where the manuscript may hold it.
        cited = tuple(
            display
            for display in displays_of(section)
            if base_name(display) in TABLES
            or not (isinstance(display, TableBlock) and figure_of(display, section.blocks))
        )
        if equation := displays_of(section, "equation"):
            yield ["The clinical model and the combined model are given in full.", equation]
        by_subject = collected((answer.subject, answer.text) for answer in section.answers)
        said: list[str] = []
        for subject, texts in by_subject.items():
            first = "The result was the same." if texts[0] in said else texts[0]
            rest = [text for text in texts[1:] if text not in said]
            yield [_opened(self._opening(subject), first), () if said else cited, *rest]
            said += texts
        for note in section.blocks:
            if isinstance(note, Note) and note.warns:
                yield [Gap.of_caution(note.text)]

    def _opening(self, subject: str) -> str:
        """Open a sentence with how an answer's subject differs from the lead in the first validation."""
        selected = self.selected
        for series in selected.every if subject else ():
            under = "" if series.validation == self.lead.validation else _under(series)
            whose = "" if series.method == self.lead.method else f"for {_name(series)}, "
            if subject == validation_title(series.validation):
                return under
            if subject in (series.title, selected.pooled(series.title)):
                return under + whose
            if subject == selected.summarised(series):
                return f"{under}{whose}with measures averaged over folds, "
        return subject and f"For {subject}, "

    def _examples(self) -> Paragraph:
        if not self.dataset.study:
            return [Gap("Add a figure of example cases. The register holds no images")]
        try:
            figure = examples_figure(self.selected, self.dataset.study, stamp=self.supplement.stamp)
        except MilcoreError:  # Its message may name a patient's file.
            wanted = "The figure of example cases is missing, because their images could not be read"
            return [
                Gap(f"{wanted}. Choose the folder of images on the Cases page, and make the report again")
            ]
        check = Gap("Check that no writing inside a scan identifies a patient, and that you may publish it")
        text = "Typical correct and wrong calls were picked by a fixed rule."
        return [text, (figure,), *([] if self.dataset.simulated else [check])]


def _compared(selected: Selected) -> Selected:
    """Drop the image methods other than the lead, unless they were chosen by name."""
    selection = selected.selection
    kept = {selected.lead, *([] if selected.lead in METHODS else [selected.dataset.recipe.image_method])}
    methods = tuple(name for name in grouped(selected.risks, "method") if name in kept or name not in METHODS)
    fewer = Selected(selected.dataset, replace(selection, methods=selection.methods or methods))
    # The default risk to act at is the prevalence, which another method's cases may have moved.
    is_alike = fewer.act_at == selected.act_at and fewer.lead == selected.lead
    return fewer if is_alike else selected


def displays_of(section: Section, *names: str, kind: str = "") -> tuple[Display, ...]:
    """List a section's tables and figures, or those of some names or of one kind."""
    displays = (block for block in section.blocks if isinstance(block, TableBlock | FigureBlock))
    return tuple(d for d in displays if d.name in (names or [d.name]) and d.kind == (kind or d.kind))


def _name(series: Scored) -> str:
    """Name a method inside a sentence. A table's only column of risks has no name of its own."""
    return "the model" if series.method == "probability" else method_title(series.method)


def validation_in_words(series: Scored) -> str:
    """Name it inside a sentence. A table may have none."""
    title = validation_title(series.validation)
    return {"loco": "leave-one-centre-out validation"}.get(series.validation, title[:1].lower() + title[1:])


def _opened(opening: str, text: str) -> str:
    return f"{opening[0].upper()}{opening[1:]}{text[0].lower()}{text[1:]}" if opening else text


def _under(series: Scored, remark: str = "") -> str:
    """Open a sentence with the validation, if there is one."""
    name = validation_in_words(series)
    return f"In {name}{remark}, " if name else f"Overall{remark}, " if remark else ""
