"""Does something other than anatomy give the outcome away, and does the model add anything to it?"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Block, FigureBlock, Note, Section, TableBlock, numbered
from milcore.analysis.figures.grid import (
    OUTCOME_COLOURS,
    SHARE_AXIS,
    PanelGrid,
    hover,
    markers,
    row_axis,
    safe,
)
from milcore.analysis.measures import Quantity
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.cohort.audit.shortcuts import FEWEST_PATIENTS, Shortcut, check_shortcuts
from milcore.stats.added_value import coefficient_test
from milcore.stats.estimate import wilson
from milcore.stats.sample import Sample
from milcore.study import Study
from milcore.words import in_words, shortened

_ADDS, _DOES_NOT_ADD, _CANNOT_TELL = "Yes", "Not clearly", "Cannot be told"
_NEARLY_PERFECT = 0.99


def shortcuts(selected: Selected) -> Section:
    lead = selected.first
    checked = selected.cached(_check, selected.dataset.study, lead)
    if not checked:
        answer = (
            f"Shortcuts were not looked for. That needs {FEWEST_PATIENTS} patients with each outcome, and a "
            "study's files or several centres."
        )
        return Section("Shortcut check", [Answer("", answer)])
    found = [shortcut for shortcut in checked if shortcut.link.clear]
    verdicts = {shortcut: selected.cached(_adds, shortcut, lead) for shortcut in found}
    blocks: list[Block] = [Answer("", " ".join(_conclusion(verdicts)))]
    for number, shortcut in enumerate(found, 1):
        figure = shortcut_figure(
            shortcut, selected.dataset.label_names[1], numbered("shortcut", number, len(found))
        )
        blocks += [figure, Note(shortcut.advice, warns=shortcut.warns)]
    return Section("Shortcut check", [*blocks, _table(checked, verdicts, lead)])


def warning(selected: Selected) -> Iterator[Note]:
    """Point to the check from the cohort's first screen, if it found something to worry about."""
    checked = selected.cached(_check, selected.dataset.study, selected.first)
    if titles := [shortcut.title for shortcut in checked if shortcut.link.clear and shortcut.warns]:
        yield Note(f"The outcome can be guessed from {in_words(titles)}: see the shortcut check.", warns=True)


def shortcut_figure(shortcut: Shortcut, positive: str, name: str) -> FigureBlock:
    caption = f"The share of cases that are {positive}, by {shortcut.title}, with Wilson's 95% intervals."
    return FigureBlock(name, caption, _shares(shortcut.profile, f"Share {positive}"), half=True)


def _shares(profile: pd.DataFrame, title: str) -> go.Figure:
    names = [
        f"{safe(shortened(row.Index, 28))}  ({row.events:,}/{row.cases:,})" for row in profile.itertuples()
    ]
    shares = [wilson(row.events, row.cases) for row in profile.itertuples()]
    grid = PanelGrid(
        [""], x=SHARE_AXIS | {"title": title}, y=row_axis(names), columns=1, height=26 * len(names)
    )
    grid.rule(0, profile["events"].sum() / profile["cases"].sum())
    texts = [str(Quantity(share, 0, percent=True)) for share in shares]
    grid.add(0, markers(shares, range(len(names)), OUTCOME_COLOURS[1]) | hover(texts))
    return grid.figure()


def _check(study: Study | None, series: Scored) -> list[Shortcut]:
    if not study:
        return check_shortcuts(series.rows)
    traits = study.traits.set_index("bag").loc[series.rows["id"]]
    # A folder may be named after a date or a person, and a report leaves the hospital.
    numbers = pd.factorize(traits["folder"], sort=True)[0] + 1
    return check_shortcuts(series.rows, traits.assign(folder=[f"folder {number}" for number in numbers]))


def _adds(shortcut: Shortcut, series: Scored) -> tuple[Quantity, str]:
    """Give the model's AUROC on the shortcut's pairs of cases, and say whether it adds to the shortcut."""
    link, outcomes = shortcut.link, shortcut.outcomes
    risks = series.rows["probability"].to_numpy()[link.bags]
    sample = Sample.of(outcomes.labels, risks, patients=outcomes.patients)
    test = coefficient_test(sample, link.terms, cross_validated=series.rows["fold"].nunique() > 1)
    is_blind = test.p_value is None or (link.auroc.estimate or 0) >= _NEARLY_PERFECT
    return Quantity(
        outcomes.auroc(risks), 2
    ), _ADDS if test.adds else _CANNOT_TELL if is_blind else _DOES_NOT_ADD


def _conclusion(verdicts: dict[Shortcut, tuple[Quantity, str]]) -> Iterator[str]:
    if not verdicts:
        yield "The checks found no shortcut to the outcome."
        return
    named = [f"{shortcut.title} (AUROC {shortcut.link.auroc.estimate:.2f})" for shortcut in verdicts]
    yield f"With no look at the anatomy, the outcome could be guessed from {in_words(named)}."
    sentences = {
        _ADDS: "The model added to what was known from {}.",
        _DOES_NOT_ADD: "The model did not clearly add to {}, so its results may have rested on that.",
        _CANNOT_TELL: "Too few cases went against {} to tell whether the model added to that.",
    }
    for verdict, sentence in sentences.items():
        if titles := [shortcut.title for shortcut, (_, own) in verdicts.items() if own == verdict]:
            yield sentence.format(in_words(titles, last="and" if verdict == _ADDS else "or"))


def _table(
    checked: list[Shortcut], verdicts: dict[Shortcut, tuple[Quantity, str]], lead: Scored
) -> TableBlock:
    rows = []
    for shortcut in checked:
        link, (model, adds) = shortcut.link, verdicts.get(shortcut, ("", ""))
        name = shortcut.title.removeprefix("the ")
        row = {
            "Guessing from": name[0].upper() + name[1:],
            "Cases": len(link.bags),
            "AUROC": Quantity(link.auroc if link.clear else replace(link.auroc, lower=None, upper=None), 2),
            "Reading": "A shortcut"
            if shortcut.warns
            else "Differs by centre"
            if link.clear
            else "No clear link",
        }
        rows.append(row | ({"Model's AUROC": model, "Model adds": adds} if verdicts else {}))
    caption = "How well the outcome can be guessed with no look at the anatomy (0.5 is chance)."
    notes = [
        "Each case is scored by a rule fitted to the other patients. Apart from the centre itself, only "
        "cases of one centre are compared. The readings allow for the number of checks. What is not listed "
        "is unknown, or the same for all."
    ]
    if verdicts:
        notes.append(
            f"The model is {lead.title}, on the same cases. It adds if its risk is a clear predictor in a "
            "logistic regression that also holds the shortcut. Intervals are 95%."
        )
    return TableBlock("shortcuts", caption, pd.DataFrame(rows), notes)
