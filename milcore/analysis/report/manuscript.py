"""The manuscript: the lead method and its comparators, from the same sections as its supplement.

What only the authors know comes from their form, or stands as a `Gap`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from milcore.analysis.blocks import Answer, FigureBlock, Note, Section, TableBlock, figure_of
from milcore.analysis.measures import Quantity
from milcore.analysis.report.contents import Report, number_blocks
from milcore.analysis.report.examples import Picture, examples_figure
from milcore.analysis.report.methods_text import methods_sections
from milcore.analysis.report.references import Bibliography
from milcore.analysis.sections import (
    added_value,
    calibration,
    classes,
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
from milcore.study.authors import QUESTIONS, read_form
from milcore.words import in_words

# By name, the most needed first. Of those that the results have, the first few stand in the manuscript.
TABLES: tuple[str, ...] = ("characteristics", "overview", "verdicts", "class-matrix", "class-matrix-1")
TABLES += ("equation", "gains", "gains-1", "cohort", "net-benefit")
FIGURES = ("participants", "roc", "calibration", "decision-curves", "example-cases", "calibration-by-class")
MOST_TABLES, MOST_FIGURES = 4, 5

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
    "The clinical model": (added_value.clinical_variables,),
    "Centres and subgroups": (groups.centres, groups.subgroups),
    "Where the model looked": (localisation.finding_the_lesion,),
    "Training again": (revision.before_and_after,),
    "Shortcuts": (shortcuts.shortcuts,),
    "Monitoring": (watch.follow_up, watch.watch),
}
"""By heading, the sections whose answers are reported as they stand."""

Display = TableBlock | FigureBlock | Picture


@dataclass(frozen=True)
class Gap:
    """Something that the authors must write, or check."""

    wanted: str
    items: tuple[str, ...] = ()
    """Of TRIPOD+AI, which it leaves unmet."""

    def __str__(self) -> str:
        return f"[Authors: {self.wanted}.]"


Paragraph = list[str | Gap | tuple[Display, ...]]
"""Sentences and gaps. A tuple refers the sentence before it to tables and figures."""


@dataclass(frozen=True)
class Part:
    title: str
    paragraphs: Sequence[Paragraph] = ()
    items: tuple[str, ...] = ()
    """Of TRIPOD+AI, which it meets."""
    level: int = 2

    @property
    def gaps(self) -> list[Gap]:
        return [piece for paragraph in self.paragraphs for piece in paragraph if isinstance(piece, Gap)]

    @property
    def cited(self) -> list[Display]:
        pieces = (piece for paragraph in self.paragraphs for piece in paragraph)
        return [display for piece in pieces if isinstance(piece, tuple) for display in piece]


@dataclass(frozen=True, eq=False)
class Manuscript:
    title: str
    parts: Sequence[Part]
    """The first is the title page."""
    references: Sequence[str]
    supplement: Report

    @cached_property
    def displays(self) -> list[Display]:
        """Its own tables and figures, in the order in which they are cited."""
        cited = {(display.kind, display.name): display for part in self.parts for display in part.cited}
        chosen = [
            *[("Table", name) for name in TABLES if ("Table", name) in cited][:MOST_TABLES],
            *[("Figure", name) for name in FIGURES if ("Figure", name) in cited][:MOST_FIGURES],
        ]
        return [display for key, display in cited.items() if key in chosen]

    @cached_property
    def labels(self) -> dict[Display, str]:
        """Of everything that is cited. What is not its own has the label of its like in the supplement."""
        elsewhere = {(block.kind, block.name): label for block, label in self.supplement.labels.items()}
        own = {(display.kind, display.name): label for display, label in number_blocks(self.displays).items()}
        return {
            display: (elsewhere | own)[display.kind, display.name]
            for part in self.parts
            for display in part.cited
        }

    def written(self, paragraph: Paragraph) -> list[str | Gap]:
        """Put each reference to tables and figures at the end of its sentence."""
        pieces: list[str | Gap] = []
        for piece in paragraph:
            if not isinstance(piece, tuple):
                pieces.append(piece)
            elif piece:
                own_first = sorted(piece, key=lambda display: display not in self.displays)
                labels = ", ".join(self.labels[display] for display in own_first)
                pieces[-1] = f"{str(pieces[-1]).removesuffix('.')} ({labels})."
        return pieces


def compose(selected: Selected, supplement: Report) -> Manuscript:
    """`supplement` is the report of `selected`."""
    draft, bibliography = _Draft(selected, supplement), Bibliography()
    body = [draft.introduction(), *draft.methods(), *draft.results()]
    for part in body:
        for paragraph in part.paragraphs:
            paragraph[:] = [bibliography.cite(p) if isinstance(p, str) else p for p in paragraph]
    parts = [draft.title_page(), draft.abstract(), *body, draft.discussion(), draft.declarations()]
    return Manuscript(draft.title, parts, bibliography.works, supplement)


def compared(selected: Selected) -> Selected:
    """Drop the image methods other than the lead, unless they were chosen by name."""
    selection = selected.selection
    kept = {selected.lead, *([] if selected.lead in METHODS else [selected.dataset.recipe.image_method])}
    methods = tuple(name for name in grouped(selected.risks, "method") if name in kept or name not in METHODS)
    fewer = Selected(selected.dataset, replace(selection, methods=selection.methods or methods))
    # The default risk to act at is the prevalence, which another method's cases may have moved.
    is_alike = fewer.act_at == selected.act_at and fewer.lead == selected.lead
    return fewer if is_alike else selected


class _Draft:
    """Writes each part."""

    def __init__(self, selected: Selected, supplement: Report) -> None:
        self.everything, self.selected, self.supplement = selected, compared(selected), supplement
        self.dataset, self.lead = selected.dataset, self.selected.leads(self.selected.risks)[0]
        self.sections = dict(supplement.by_question) | {
            make: make(self.selected) for make in _OF_THE_COMPARED
        }
        self.answers = read_form(self.dataset.ids).answers
        self.name, self.outcome = method_title(self.lead.method), f"“{self.dataset.label_names[1]}”"

    @property
    def design(self) -> str:
        if self.dataset.register:
            return "Prospective validation"
        if study := self.dataset.study:
            return (
                "External validation" if study.manifest.trained_on else "Development and internal validation"
            )
        return "Evaluation"

    @property
    def model(self) -> str:
        outcome = self.dataset.outcome
        among = f", among {len(outcome.classes)} classes" if outcome.has_many else ""
        return (
            f"{'an image-based' if self.dataset.model else 'a'} model for the risk of {self.outcome}{among}"
        )

    @property
    def title(self) -> str:
        title = self.answers.get("title") or f"{self.design} of {self.model}"
        return f"{title} (simulated data)" if self.dataset.simulated else title

    def title_page(self) -> Part:
        recalibrated = self.selected.selection.recalibration is not None
        cautions = list(self.dataset.cautions(recalibrated=recalibrated))
        paragraphs: list[Paragraph] = [[cautions.pop(0)]] if self.dataset.simulated else []
        paragraphs += [] if "title" in self.answers else [[self._answer("title")]]
        paragraphs.append([Gap("Names, affiliations and the corresponding author")])
        paragraphs += [[_caution(text)] for text in cautions]
        return Part("Title", paragraphs, self._met("title"), level=0)

    def abstract(self) -> Part:
        leads = self.selected.leads(self.selected.risks)
        validations = in_words(list(filter(None, map(_validation, leads))))
        how = f"We assessed discrimination, calibration and clinical utility{' by ' * bool(validations)}"
        results = [f"{self._discrimination(lead)} {self._calibration(lead)}" for lead in leads]
        further = (self.sections[question] for question in (classes.between_classes, added_value.added_value))
        results[1:1] = [answer.text for section in further for answer in section.answers[:1]]
        paragraphs: list[Paragraph] = [
            [f"Objective: {self.design} of {self.model}.", Gap("The clinical question", ("2",))],
            [
                f"Methods: We analysed {cohort.count_sentence(self.selected)} {how}{validations}.",
                Gap("The setting and the reference standard", ("2",)),
            ],
            ["Results:", *results],
            ["Conclusions:", Gap("What these results mean", ("2",))],
        ]
        return Part("Abstract", paragraphs, ("2",), level=1)

    def introduction(self) -> Part:
        background = [
            Gap("The clinical problem, existing models, and why another is needed", ("3a",)),
            Gap("The intended patients and users, and the model's place in their care", ("3b",)),
            Gap("Known inequalities between groups of patients", ("3c",)),
        ]
        aim = f"The aim of this study was the {self.design.lower()} of {self.model}."
        if self.dataset.model:
            aim += " A case may have several images but has one outcome, as in multiple-instance learning."
        return Part("Introduction", [[*background], [aim]], ("4",), level=1)

    def methods(self) -> Iterator[Part]:
        yield Part("Methods", [["This report is laid out after the TRIPOD+AI statement."]], level=1)
        asked = ("setting", "dates", "eligibility")
        treatments = Gap("Any treatment between the images and the outcome", ("6c",))
        yield Part("Setting and patients", [[*map(self._answer, asked), treatments]], self._met(*asked))
        judging = ("reference", "blinding")
        yield Part("Reference standard", [[*map(self._answer, judging)]], self._met(*judging))
        yield Part("Image acquisition", [[self._answer("scanners")]], self._met("scanners"))
        for section in methods_sections(self.selected):
            paragraph: Paragraph = [*map(str, section.blocks), *self._additions(section.title)]
            # Centres and variables are counted and named here, but only the authors can describe them.
            yield Part(section.title, [paragraph], tuple(i for i in section.items if i not in ("6a", "9b")))
        needed = self.sections[participants.cases_needed]
        size: Paragraph = [
            "Precision was judged as Riley et al. propose.",
            str(needed.blocks[0]),
            _shown(needed),
        ]
        yield Part("Sample size", [[Gap("How the study's size was arrived at", ("10",)), *size]], ("10",))
        yield Part("Ethics", [[self._answer("ethics")]], self._met("ethics"))

    def _additions(self, title: str) -> Paragraph:
        """Return what the manuscript adds to a paragraph of the supplement's methods."""
        model = self.dataset.model
        if title == "Models" and not model:
            return [Gap("How the models were built, and whether these cases took part", ("12c", "12g", "22"))]
        if title == "Models" and model:
            if self.lead.method == model.lead:
                return [f"{self.name} was the lead method, fixed in the study's recipe before training."]
            return [
                f"The study's recipe had fixed {method_title(model.lead)} as the lead method. {self.name} "
                "was chosen afterwards.",
                Gap("Why, since a choice made on the results flatters them"),
            ]
        if title == "Output":
            zones = self.sections[triage.chosen_triage].blocks
            return [note.text for note in zones if isinstance(note, Note) and not note.warns]
        if title == "Statistical analysis" and self.dataset.register:
            return ["Calibration over time was monitored by a risk-adjusted CUSUM in each direction."]
        if title == "Clinical variables":
            return [Gap("Why these variables were chosen, and how they were measured", ("9a", "9b"))]
        if title == "Validation" and not self.design.startswith("Dev"):
            return [Gap("How these patients differ from those of the development data", ("16", "20c"))]
        return []

    def results(self) -> Iterator[Part]:
        under = f" in {name}" if (name := _validation(self.lead)) else ""
        scope = f"Unless stated otherwise, results are those of {self.name}{under}, with 95% intervals."
        yield Part("Results", [[scope]], level=1)
        flow, who = self.sections[participants.participants], self.sections[cohort.cohort]
        count = f"The analysis comprised {cohort.count_sentence(self.selected)}"
        cited = (*_shown(flow, "participants")[:1], *_shown(who, "characteristics", "cohort"))
        items = dict.fromkeys((*flow.items, *who.items))
        yield Part("Participants", [[count, cited, *self.selected.notices]], tuple(items))
        yield Part("Discrimination", list(self._performance()), ("23a",))
        yield Part("Calibration", list(self._calibrations()), self.sections[calibration.calibration].items)
        for title, questions in _FURTHER_RESULTS.items():
            sections = [self.sections[question] for question in questions if self.sections[question].blocks]
            if sections:
                paragraphs = [paragraph for section in sections for paragraph in self._reported(section)]
                yield Part(title, paragraphs, tuple({item: 0 for s in sections for item in s.items}))
        if self.dataset.model:
            yield Part("Example cases", [self._examples()])

    def _performance(self) -> Iterator[Paragraph]:
        cited = (
            *_shown(self.sections[performance.overview], "overview", kind="Table"),
            *_shown(self.sections[performance.curves], "roc"),
        )
        for number, lead in enumerate(self.selected.leads(self.selected.risks)):
            beside = [
                f"{self._estimate(series, 'auroc')} for {method_title(series.method)}"
                + (f" (on {series.sample.n:,} cases)" if series.sample.n != lead.sample.n else "")
                for series in grouped(self.selected.series, "validation")[lead.validation]
                if series is not lead
            ]
            comparators = [f"The AUROC was {in_words(beside)}."] if beside else []
            yield [self._discrimination(lead), () if number else cited, *comparators]
        if len(self.everything.series) > len(self.selected.series):
            others = _shown(self.sections[performance.main_results], kind="Table")
            yield ["The supplement has the other ways of combining a case's images.", others[:1]]

    def _discrimination(self, series: Scored) -> str:
        mean = " (means over folds)" if self.selected.summary == "fold-mean" else ""
        auroc, name = self._estimate(series, "auroc", named=True), method_title(series.method)
        found, cleared = (
            self._estimate(series, name, percent=True) for name in ("sensitivity", "specificity")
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
        cited = (*_shown(section, kind="Figure"), table)
        for number, lead in enumerate(self.selected.leads(self.selected.risks)):
            yield [self._calibration(lead, _under(lead)), () if number else cited]

    def _calibration(self, series: Scored, opening: str = "") -> str:
        verdict = self.selected.cached(judge_calibration, series)
        slope, level = (Quantity(verdict.evidence.metrics[m]) for m in ("slope", "intercept_in_the_large"))
        pooled = "pooled " if self.selected.pooled("") else ""
        return (
            f"{f'{opening}the' if opening else 'The'} {pooled}calibration slope was {slope} and the "
            f"intercept in the large {level}. {verdict}"
        )

    def _reported(self, section: Section) -> Iterator[Paragraph]:
        """Quote a section's answers, a paragraph for each subject. The first cites its tables and figures."""
        # A table of a figure's numbers is cited only where the manuscript may hold it.
        cited = tuple(
            display
            for display in _shown(section)
            if display.name in TABLES
            or not (isinstance(display, TableBlock) and figure_of(display, section.blocks))
        )
        if equation := _shown(section, "equation"):
            yield ["The clinical model and the combined model are given in full.", equation]
        for number, (subject, answers) in enumerate(
            collected((a.subject, a) for a in section.answers).items()
        ):
            yield [self._prefixed(subject, answers), () if number else cited]

        for note in section.blocks:
            if isinstance(note, Note) and note.warns:
                yield [_caution(note.text)]

    def _prefixed(self, subject: str, answers: Sequence[Answer]) -> str:
        """Name the subject, unless it is the lead under the first validation."""
        usual = ("", self.lead.title, validation_title(self.lead.validation))
        text = " ".join(answer.text for answer in answers)
        if subject in (*usual, *map(self.selected.pooled, usual)):
            return text
        return f"{subject.removeprefix(f'{self.name} · ').replace(' · ', ', ')}: {text}"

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

    def discussion(self) -> Part:
        gaps = (
            Gap("What the main results mean, beside earlier studies", ("25",)),
            Gap("Limitations, such as the cohort's size and selection, and their likely effect", ("26",)),
            Gap("How poor or missing images and values should be handled in use", ("27a",)),
            Gap("What users must do and know", ("27b",)),
            Gap("The next steps of research", ("27c",)),
        )
        return Part("Discussion", [[gap] for gap in gaps], level=1)

    def declarations(self) -> Part:
        gaps = (
            Gap("Funding and conflicts of interest", ("18a", "18b")),
            Gap("The protocol and the registration, or that there is none", ("18c", "18d")),
            Gap("Where the data, the code and the image model's weights can be had", ("18e", "18f", "22")),
            Gap("How patients or the public were involved, or that they were not", ("19",)),
        )
        return Part("Declarations", [[gap] for gap in gaps], level=1)

    def _answer(self, key: str) -> str | Gap:
        question = QUESTIONS[key]
        return self.answers.get(key) or Gap(question.wanted, question.items)

    def _met(self, *keys: str) -> tuple[str, ...]:
        return tuple(item for key in keys if key in self.answers for item in QUESTIONS[key].items)


def _caution(text: str) -> Gap:
    return Gap(f"Address this caution. {text.removesuffix('.')}")


def _shown(section: Section, *names: str, kind: str = "") -> tuple[Display, ...]:
    """List a section's tables and figures, or those of some names or of one kind."""
    displays = (block for block in section.blocks if isinstance(block, TableBlock | FigureBlock))
    return tuple(d for d in displays if d.name in (names or [d.name]) and d.kind == (kind or d.kind))


def _validation(series: Scored) -> str:
    """Name it inside a sentence. A table may have none."""
    title = validation_title(series.validation)
    return {"loco": "leave-one-centre-out validation"}.get(series.validation, title[:1].lower() + title[1:])


def _under(series: Scored, remark: str = "") -> str:
    """Open a sentence with the validation, if there is one."""
    name = _validation(series)
    return f"In {name}{remark}, " if name else f"Overall{remark}, " if remark else ""
