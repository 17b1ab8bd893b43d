"""Writing a manuscript around its results. What only the authors know comes from their form, or is a gap."""

from collections.abc import Iterator

from milcore.analysis.report.contents import Report
from milcore.analysis.report.manuscript import Gap, Manuscript, Paragraph, Part
from milcore.analysis.report.methods_text import methods_sections
from milcore.analysis.report.references import Bibliography
from milcore.analysis.report.results_text import Results, displays_of, validation_in_words
from milcore.analysis.sections import cohort, participants
from milcore.analysis.selected import Selected
from milcore.mil.methods import method_title
from milcore.study.authors import QUESTIONS, read_form
from milcore.words import in_words


def compose(selected: Selected, supplement: Report) -> Manuscript:
    """`supplement` is the report of `selected`."""
    results = Results(selected, supplement)
    draft, bibliography = _Draft(results), Bibliography()
    body = [draft.introduction(), *draft.methods(), *results.parts()]
    for part in body:
        for paragraph in part.paragraphs:
            paragraph[:] = [bibliography.cite(p) if isinstance(p, str) else p for p in paragraph]
    parts = [draft.title_page(), draft.abstract(), *body, draft.discussion(), draft.declarations()]
    return Manuscript(draft.title, parts, bibliography.works, supplement)


class _Draft:
    """Writes each part but the results."""

    def __init__(self, results: Results) -> None:
        self.results, self.selected, self.dataset = results, results.selected, results.dataset
        self.answers = read_form(self.dataset.ids).answers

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
        kind = "an image-based" if self.dataset.model else "a"
        return f"{kind} model for the risk of “{self.dataset.label_names[1]}”{among}"

    @property
    def aim(self) -> str:
        return f"The aim of this study was the {self.design.lower()} of {self.model}."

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
        paragraphs += [[Gap.of_caution(text)] for text in cautions]
        return Part("Title", paragraphs, self._met("title"), level=0)

    def abstract(self) -> Part:
        leads = self.selected.leads(self.selected.risks)
        validations = in_words(list(filter(None, map(validation_in_words, leads))))
        how = f"We assessed discrimination, calibration and clinical utility{' by ' * bool(validations)}"
        paragraphs: list[Paragraph] = [
            [f"Objective: {self.aim}", Gap("The clinical question", ("2",))],
            [
                f"Methods: We analysed {cohort.count_sentence(self.selected)} {how}{validations}.",
                *filter(None, [self.selected.scope({"positive": None})]),
                Gap("The setting and the reference standard", ("2",)),
            ],
            ["Results:", *self.results.in_brief()],
            ["Conclusions:", Gap("What these results mean", ("2",))],
        ]
        return Part("Abstract", paragraphs, ("2",), level=1)

    def introduction(self) -> Part:
        background = [
            Gap("The clinical problem, existing models, and why another is needed", ("3a",)),
            Gap("The intended patients and users, and the model's place in their care", ("3b",)),
            Gap("Known inequalities between groups of patients", ("3c",)),
        ]
        aim = self.aim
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
        needed = self.results.sections[participants.cases_needed]
        size: Paragraph = [
            "Precision was judged as Riley et al. propose.",
            str(needed.blocks[0]),
            displays_of(needed),
        ]
        yield Part("Sample size", [[Gap("How the study's size was arrived at", ("10",)), *size]], ("10",))
        yield Part("Ethics", [[self._answer("ethics")]], self._met("ethics"))

    def _additions(self, title: str) -> Paragraph:
        """Return what the manuscript adds to a paragraph of the supplement's methods."""
        model = self.dataset.model
        if title == "Models" and not model:
            return [Gap("How the models were built, and whether these cases took part", ("12c", "12g", "22"))]
        if title == "Models" and model:
            name = self.results.name
            if self.selected.first.method == model.lead:
                return [f"{name} was the lead method, fixed in the study's recipe before training."]
            return [
                f"The study's recipe had fixed {method_title(model.lead)} as the lead method. {name} was "
                "chosen afterwards.",
                Gap("Why, since a choice made on the results flatters them"),
            ]
        if title == "Statistical analysis" and self.dataset.register:
            return ["Calibration over time was monitored by a risk-adjusted CUSUM in each direction."]
        if title == "Clinical variables":
            return [Gap("Why these variables were chosen, and how they were measured", ("9a", "9b"))]
        if title == "Validation" and not self.design.startswith("Dev"):
            return [Gap("How these patients differ from those of the development data", ("16", "20c"))]
        return []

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
