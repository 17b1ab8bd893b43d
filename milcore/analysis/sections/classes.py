"""With more than two classes: how well are they all told apart, and which are taken for each other?"""

from itertools import combinations

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Answer, Block, Section, TableBlock, numbered
from milcore.analysis.measures import Quantity, format_estimate
from milcore.analysis.sections.measure_tables import interval_sentence, measure_tables
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored, collected
from milcore.mil.methods import method_title
from milcore.stats.estimate import Estimate, wilson
from milcore.words import in_words

_TITLE = "Between the classes"


def between_classes(selected: Selected) -> Section:
    if not (risks := [series for series in selected.series if series.outcome.has_many]):
        return Section(_TITLE, [])
    leads = selected.leads(risks)
    blocks: list[Block] = [answer for lead in leads for answer in _answers(selected, lead)]
    for number, lead in enumerate(leads, 1):
        blocks.append(_confusion_matrix(lead, numbered("class-matrix", number, len(leads))))
    caption = "The polytomous discrimination index."
    blocks += measure_tables(selected, "discrimination-index", caption, risks, ["pdi"])
    return Section(_TITLE, [*blocks, _auroc_table(selected, leads)], ("23a",))


def _answers(selected: Selected, lead: Scored) -> list[Answer]:
    index = selected.evaluate(lead, ["pdi"]).metrics["pdi"]
    subject = selected.summarised(lead)
    if index.estimate is None:
        return [Answer(subject, f"There is no polytomous discrimination index. {index.reason}")]
    present = len(np.unique(lead.codes))
    scope = f" over the {present} classes that have cases" * (present < len(lead.outcome.classes))
    right = Quantity(wilson(int(np.sum(lead.codes == _likeliest(lead))), len(lead.rows)), 0, percent=True)
    sentences = [
        f"The polytomous discrimination index{scope} is {format_estimate(index)}, where chance gives "
        f"{1 / present:.3f}. The class with the highest risk is the true one in {right.value} of the cases."
    ]
    pairs = [
        (auroc.estimate, *pair)
        for pair, auroc in _pairs(selected, lead).items()
        if auroc.estimate is not None
    ]
    if len(pairs) > 1:
        lowest, one, other = min(pairs)
        sentences.append(
            f"“{one}” and “{other}” are the hardest to tell apart, with an AUROC of {lowest:.3f}."
        )
    return [Answer(subject, " ".join(sentences))]


def _likeliest(series: Scored) -> np.ndarray:
    return series.class_risks.argmax(axis=1)


def _confusion_matrix(series: Scored, name: str) -> TableBlock:
    classes, true, called = series.outcome.classes, series.codes, _likeliest(series)

    def cases_at(row: int, column: int) -> tuple[str, Scored]:
        title = f"Truly {classes[row]}, called {classes[column]} by {method_title(series.method)}"
        return title, series.where((true == row) & (called == column))

    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (true, called), 1)
    frame = pd.DataFrame(counts, columns=[f"Called {name}" for name in classes])
    frame.insert(0, "Outcome", [f"Truly {name}" for name in classes])
    return TableBlock(
        name,
        f"Each case's true class, and the one to which {series.title} gives the highest risk.",
        frame,
        ["A rare class seldom has the highest risk, even when its risks are right."],
        about={"method": series.method, "validation": series.validation},
        cases_at=cases_at,
    )


def _auroc(selected: Selected, series: Scored) -> Estimate:
    return selected.evaluate(series, ["auroc"]).metrics["auroc"]


def _pairs(selected: Selected, series: Scored) -> dict[tuple[str, str], Estimate]:
    """Give the AUROC of each pair of classes that have cases."""
    present = [series.outcome.classes[code] for code in np.unique(series.codes)]
    return {
        pair: _auroc(selected, selected.cached(Scored.between, series, *pair))
        for pair in combinations(present, 2)
    }


def _auroc_table(selected: Selected, leads: list[Scored]) -> TableBlock:
    rows, reasons = [], []
    for lead in leads:
        counts = lead.class_counts
        results = [
            (f"{name} against the rest", lead.sample.n, _auroc(selected, series))
            for name, series in lead.by_class.items()
        ]
        results += [
            (f"{other} against {one}", counts[one] + counts[other], auroc)
            for (one, other), auroc in _pairs(selected, lead).items()
        ]
        rows += [(lead.title, title, cases, Quantity(auroc)) for title, cases, auroc in results]
        reasons += [(auroc.reason, title) for title, _, auroc in results if auroc.reason]
    notes = [
        "A pair's AUROC is of its two classes' cases, by one class's share of their two risks.",
        interval_sentence(selected, ["auroc"]),
        *(f"{in_words(list(dict.fromkeys(titles)))}: {why}" for why, titles in collected(reasons).items()),
    ]
    frame = pd.DataFrame(rows, columns=["Risks", "Classes", "Cases", "AUROC"])
    caption = "The AUROC of each class against the rest, and of each pair."
    return TableBlock("class-aurocs", caption, frame, notes, "Risks", about={"summary": selected.summary})
