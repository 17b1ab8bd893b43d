"""With more than two classes: how well are they all told apart, and which are taken for each other?"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Answer, Block, Section, TableBlock, numbered
from milcore.analysis.measures import Quantity, format_estimate
from milcore.analysis.sections.measure_tables import interval_sentence
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.analysis.tables import each_once, paper_table
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.mil.methods import method_title
from milcore.stats.estimate import Estimate
from milcore.words import counted, in_words

_TITLE = "Between the classes"
_MOST_NAMED_ACROSS = 5


def between_classes(selected: Selected) -> Section:
    if not (risks := [series for series in selected.series if series.outcome.has_many]):
        return Section(_TITLE, [])
    leads = selected.leads(risks)
    blocks: list[Block] = [_answer(selected, lead) for lead in leads]
    for number, lead in enumerate(leads, 1):
        blocks.append(_confusion_matrix(lead, numbered("class-matrix", number, len(leads))))
    blocks += [_index_table(selected, risks), _auroc_table(selected, leads)]
    return Section(_TITLE, blocks, ("23a",)).about(positive=None)


def _answer(selected: Selected, lead: Scored) -> Answer:
    right, cases = int(np.sum(lead.codes == _likeliest(lead))), len(lead.rows)
    sentences = [
        f"The likeliest class was the true one in {right:,} of the {cases:,} cases ({right / cases:.0%}).",
        *_index_sentences(selected, lead),
        *_hardest_pair(selected, lead),
    ]
    return Answer(selected.summarised(lead), " ".join(sentences))


def _index_sentences(selected: Selected, series: Scored) -> Iterator[str]:
    index, counts = _measure(selected, series, "pdi"), _present(series)
    if index.estimate is None:
        yield f"There was no polytomous discrimination index. {index.reason}"
        return
    scope = f" over the {len(counts)} classes that had cases" * (len(counts) < len(series.outcome.classes))
    yield (
        f"The polytomous discrimination index{scope} was {format_estimate(index)}, against "
        f"{1 / len(counts):.3f} by chance."
    )
    folds = list(series.by("fold").values()) if selected.summary == "fold-mean" else []
    if (whole := sum(len(_present(fold)) == len(counts) for fold in folds)) < len(folds):
        yield f"It left out the {len(folds) - whole} of {len(folds)} folds that lacked a class."
    if few := [f"{counted(n, 'case')} of “{name}”" for name, n in counts.items() if n < FEWEST_EVENTS]:
        yield f"It was unstable, with only {in_words(few)}."


def _hardest_pair(selected: Selected, series: Scored) -> Iterator[str]:
    """A class of a few cases would often be the hardest by chance, so it takes no part."""
    counts, every = series.class_counts, _pairs(selected, series)
    pairs = {
        pair: auroc
        for pair, auroc in every.items()
        if auroc.estimate is not None and min(counts[name] for name in pair) >= FEWEST_EVENTS
    }
    if len(pairs) > 1:
        one, other = pair = min(pairs, key=lambda pair: pairs[pair].estimate or 0)
        among = f" among the classes with {FEWEST_EVENTS} cases or more" * (len(pairs) < len(every))
        yield (
            f"The hardest to tell apart{among} were “{one}” and “{other}”, with an AUROC of "
            f"{format_estimate(pairs[pair])}."
        )


def _present(series: Scored) -> dict[str, int]:
    return {name: count for name, count in series.class_counts.items() if count}


def _likeliest(series: Scored) -> np.ndarray:
    return series.class_risks.argmax(axis=1)


def _confusion_matrix(series: Scored, name: str) -> TableBlock:
    classes, true, called = series.outcome.classes, series.codes, _likeliest(series)

    def cases_at(row: int, column: int) -> tuple[str, Scored]:
        title = f"Truly {classes[row]}, with {classes[column]} the likeliest by {method_title(series.method)}"
        return title, series.where((true == row) & (called == column))

    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (true, called), 1)
    named = pd.DataFrame(counts, columns=[f"Likeliest: {name}" for name in classes])
    named.insert(0, "Outcome", [f"Truly {name}" for name in classes])
    frame, notes = named, ["A rare class seldom has the highest risk, even when its risks are right."]
    if len(classes) > _MOST_NAMED_ACROSS:
        frame = pd.DataFrame(counts, columns=[str(number) for number in range(1, len(classes) + 1)])
        frame.insert(0, "True class", [f"({number}) {name}" for number, name in enumerate(classes, 1)])
        notes.insert(0, "The columns are the likeliest class, by its number.")
    return TableBlock(
        name,
        f"Each case's true class, and the one to which {series.title} gives the highest risk.",
        frame,
        notes,
        numbers=named,
        about={"method": series.method, "validation": series.validation},
        cases_at=cases_at,
        bold_diagonal=True,
    )


def _measure(selected: Selected, series: Scored, name: str) -> Estimate:
    return selected.evaluate(series, [name]).metrics[name]


def _pairs(selected: Selected, series: Scored) -> dict[tuple[str, str], Estimate]:
    """Give the AUROC of each pair of classes that have cases."""
    return {
        pair: _measure(selected, selected.cached(Scored.between, series, *pair), "auroc")
        for pair in combinations(_present(series), 2)
    }


def _index_table(selected: Selected, risks: Sequence[Scored]) -> TableBlock:
    frame = paper_table([selected.evaluate(series, ["pdi"]) for series in risks]).drop(columns="Events")
    frame.insert(3, "Classes", [len(_present(series)) for series in risks])
    frame["By chance"] = [Quantity.of(1 / count) for count in frame["Classes"]]
    reasons = [(series.title, [_measure(selected, series, "pdi").reason]) for series in risks]
    return TableBlock(
        "discrimination-index",
        "The polytomous discrimination index.",
        frame,
        [interval_sentence(selected, ["pdi"]), *each_once(reasons)],
        colours=[series.colour for series in risks],
        about={"summary": selected.summary},
    )


def _auroc_table(selected: Selected, leads: Sequence[Scored]) -> TableBlock:
    rows = []
    for lead in leads:
        counts = lead.class_counts
        for name, series in lead.by_class.items():
            sizes, auroc = (counts[name], lead.sample.n - counts[name]), _measure(selected, series, "auroc")
            rows.append((lead.title, f"{name} against the rest", sizes, auroc))
        for (one, other), auroc in _pairs(selected, lead).items():
            rows.append((lead.title, f"{other} against {one}", (counts[other], counts[one]), auroc))
    frame = pd.DataFrame(
        [(risks, title, *sizes, Quantity(auroc)) for risks, title, sizes, auroc in rows],
        columns=["Risks", "Classes", "Cases", "Against", "AUROC"],
    )
    notes = [
        "A pair's AUROC is of its two classes' cases, by one class's share of their two risks.",
        interval_sentence(selected, ["auroc"]),
        *each_once([(title, [auroc.reason]) for _, title, _, auroc in rows]),
    ]
    caption = "The AUROC of each class against the rest, and of each pair."
    return TableBlock("class-aurocs", caption, frame, notes, "Risks", about={"summary": selected.summary})
