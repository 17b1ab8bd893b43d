"""What do other studies show: does the encoder or the pooling matter more?"""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Block, FigureBlock, Note, Section, TableBlock
from milcore.analysis.decomposition import decompose, decomposition_table, read_decomposition
from milcore.analysis.figures.grid import PanelGrid, hover, markers, row_axis, safe
from milcore.analysis.measures import MEASURES, RHODE_TABLE, Quantity, format_estimate, format_number
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.studies import StudyComparison, compare_studies
from milcore.mil.methods import ALL_METHODS, method_title, validation_title
from milcore.stats.estimate import UndefinedError
from milcore.study import Study
from milcore.study.catalogue import studies_with_cases

COMPARED_MEASURES = (*RHODE_TABLE, "brier", "log_loss", "slope")
_TITLE = "Comparison of studies"
_MEANINGS = {
    "Share of the variation": "Of the sum of squares over the grid of encoders and MIL pooling heads.",
    "Largest gap": "Highest less lowest, each averaged over the other factor. The interval allows for having "
    "picked the extremes; one that starts at 0 shows no clear difference.",
    "Pooling": "How a case's images are combined. A control uses no MIL.",
}
_BLOCK = 0.72
"""How much of its row a set-up's markers take."""


def other_studies(selected: Selected) -> Section:
    """Compare the chosen studies for a report, if the report's own study is among them."""
    study, selection = selected.dataset.study, selected.selection
    studies = chosen_studies(studies_with_cases()[0], study, selection) if study else []
    is_among = study is not None and study.folder in [other.folder for other in studies]
    return encoder_against_pooling(
        studies if is_among else [], replace(selection, positive=selected.dataset.view)
    )


def chosen_studies(known: Sequence[Study], current: Study, selection: Selection) -> list[Study]:
    """By default, those that were trained on the same data as the `current` one."""
    if selection.studies is None:
        return [study for study in known if study.manifest.data_sha256 == current.manifest.data_sha256]
    return [study for name in selection.studies for study in known if study.name == name]


def chosen_validation(studies: Sequence[Study], selection: Selection) -> str:
    present = [name for study in studies for name in study.manifest.validations]
    return next((name for name in selection.validations if name in present), present[0])


def encoder_against_pooling(studies: Sequence[Study], selection: Selection) -> Section:
    if len(studies) < 2:
        return Section(_TITLE, [])
    measure = selection.measure if selection.measure in COMPARED_MEASURES else "auroc"
    studies = _viewed_alike(studies, selection.positive)
    stamps = tuple(
        (s.folder, s.name, s.manifest.outcome.positive, s.folder.stat().st_mtime_ns) for s in studies
    )
    comparison = _measured(
        stamps,
        validation=chosen_validation(studies, selection),
        measures=tuple(dict.fromkeys((*RHODE_TABLE, measure))),
        summary=selection.summary,
        resamples=selection.resamples,
    )
    blocks: list[Block] = [Note(caution, warns=True) for caution in comparison.cautions]
    blocks += map(Note, dict.fromkeys(s.manifest.outcome.in_words for s in studies if s.manifest.classes))
    shares = []
    try:
        decomposition = decompose(comparison, measure)
    except UndefinedError as error:
        blocks = [*_span(comparison, measure), *blocks, str(error)]
    else:
        blocks.insert(0, Answer("", " ".join(read_decomposition(decomposition))))
        caption = (
            f"Encoder against pooling, by the {MEASURES[measure].title}, with 95% intervals from "
            f"{selection.resamples:,} resamples of the patients, the same for every model."
        )
        note = (
            "The intervals leave out the luck of training, which several seeds average away. An encoder that "
            "was trained in another way counts as another encoder, and controls take no part. Chance "
            "differences have shares too, so read the gaps first."
        )
        frame, notes = decomposition_table(decomposition), [note, *decomposition.notes]
        shares.append(TableBlock("encoder-against-pooling", caption, frame, notes, meanings=_MEANINGS))
    if (count := len(comparison.set_ups)) > 1:
        optimism = (
            f"Picking the best of these {count} by their results is optimistic: part of its lead is luck, "
            "which new patients will not repeat. Report them all, and confirm the choice on another cohort."
        )
        blocks.append(Note(optimism))
    caption = "Each encoder and pooling, with 95% intervals. Diamonds are the controls, which use no MIL."
    blocks.append(FigureBlock("studies", caption, studies_figure(comparison, measure), comparison.notes))
    section = Section(_TITLE, [*blocks, *shares, _side_by_side(comparison, measure, studies)])
    return section.about(analysed="several studies", selection="all cases", recalibration="none")


def _viewed_alike(studies: Sequence[Study], positive: Sequence[str]) -> list[Study]:
    """Ask the same question of each that has the classes for it. By default it is the first one's."""
    outcomes = [study.manifest.outcome for study in studies]
    positive = positive or next((outcome.positive for outcome in outcomes if outcome.has_many), ())
    return [
        study.viewing(positive) if outcome.has_many and set(positive) < set(outcome.classes) else study
        for study, outcome in zip(studies, outcomes, strict=True)
    ]


def _span(comparison: StudyComparison, measure: str) -> list[Answer]:
    """Name the lowest and the highest result, where their gap cannot be put down to encoder or pooling."""
    results = sorted(
        (value, f"{row.set_up.title}, {method_title(row.method)}")
        for row in comparison.rows
        if (value := row.results[measure].mean.estimate) is not None
    )
    ends = [f"{format_number(value)} ({name})" for value, name in (*results[:1], *results[-1:])]
    return [Answer("", f"The {MEASURES[measure].title} runs from {ends[0]} to {ends[1]}.")] if ends else []


@lru_cache(maxsize=12)
def _measured(stamps: tuple[tuple[Path, str, tuple[str, ...], int], ...], **options: Any) -> StudyComparison:
    """Compare studies once. Each is known by its folder, its name, its view and when it last changed."""
    return compare_studies([Study(folder, name).viewing(view) for folder, name, view, _ in stamps], **options)


def _side_by_side(comparison: StudyComparison, measure: str, studies: Sequence[Study]) -> TableBlock:
    how = "pooled, with 95% intervals from resampling the patients"
    if comparison.summary == "fold-mean":
        how = "as means over folds, with 95% intervals that are only descriptive"
    about = {"analysed": "as the rows say"}
    numbers = tidy_studies_table(comparison)
    if any(study.manifest.classes for study in studies):
        sides = {study.name: study.manifest.label_names[1] for study in studies}
        numbers["positive"] = [sides[row.studies[0]] for row in comparison.rows for _ in row.results]
    if simulated := [study.name for study in studies if study.manifest.simulation]:
        numbers["simulated"] = [row.studies[0] in simulated for row in comparison.rows for _ in row.results]
        about["data"] = "simulated" if len(simulated) == len(studies) else "partly simulated"
    return TableBlock(
        "studies",
        f"{validation_title(comparison.validation)}. The raw risks of all of each study's cases, {how}.",
        studies_table(comparison, measure),
        ["Studies that differ only in their seed are averaged. F1 is at each study's own threshold."],
        "Set-up",
        [ALL_METHODS[row.method].colour for row in comparison.rows],
        _MEANINGS,
        numbers,
        about,
    )


def studies_table(comparison: StudyComparison, measure: str = "auroc") -> pd.DataFrame:
    """As for a paper. Where there are several seeds, it adds how far they moved `measure`."""
    several = any(len(row.studies) > 1 for row in comparison.rows)
    spread = f"{MEASURES[measure].title} range over seeds"
    return pd.DataFrame(
        {
            "Set-up": row.set_up.title,
            "Pooling": method_title(row.method) + (" (control)" if row.is_control else ""),
            "Cases": row.n,
            "Events": row.events,
            **{MEASURES[name].title: Quantity(result.mean) for name, result in row.results.items()},
            **({"Seeds": len(row.studies), spread: _range(row.results[measure].seeds)} if several else {}),
        }
        for row in comparison.rows
    )


def _range(values: Sequence[float]) -> str:
    return f"{format_number(min(values))} to {format_number(max(values))}" if len(values) > 1 else ""


def tidy_studies_table(comparison: StudyComparison) -> pd.DataFrame:
    """One row per set-up, method and measure, at full precision."""
    return pd.DataFrame(
        vars(row.set_up)
        | {"method": row.method, "control": row.is_control, "validation": comparison.validation}
        | {"summary": comparison.summary, "n": row.n, "events": row.events, "measure": name}
        | {"estimate": result.mean.estimate, "lower": result.mean.lower, "upper": result.mean.upper}
        | {"seeds": len(row.studies), "lowest_seed": min(result.seeds, default=None)}
        | {"highest_seed": max(result.seeds, default=None), "reason": result.mean.reason}
        | {"studies": "; ".join(row.studies)}
        for row in comparison.rows
        for name, result in row.results.items()
    )


def studies_figure(comparison: StudyComparison, measure: str = "auroc") -> go.Figure:
    """Where the encoder matters, whole blocks shift. Where the pooling does, the markers in a block part."""
    set_ups = comparison.set_ups
    methods = list(dict.fromkeys(row.method for row in comparison.rows))
    names = [
        [*filter(None, (up.origin, up.encoder)), *textwrap.wrap(up.training, 36, max_lines=3)]
        for up in set_ups
    ]
    y = row_axis(["<br>".join(map(safe, name)) for name in names])
    ideal = MEASURES[measure].ideal
    better = "1 is ideal" if measure == "slope" else "higher is better" if ideal else "lower is better"
    height = len(set_ups) * max(13 * len(methods), 16 * max(map(len, names)), 64)
    grid = PanelGrid([""], x={"title": f"{MEASURES[measure].title}: {better}"}, y=y, columns=1, height=height)
    for place, method in enumerate(methods):
        rows = [row for row in comparison.rows if row.method == method]
        results, known = [row.results[measure].mean for row in rows], ALL_METHODS[method]
        offset = _BLOCK * ((place + 0.5) / len(methods) - 0.5)
        heights = [set_ups.index(row.set_up) + offset for row in rows]
        symbol = "diamond" if rows[0].is_control else "circle"
        points = markers(results, heights, known.colour, faint=0.7, symbol=symbol)
        texts = [
            f"<b>{safe(row.set_up.title)}</b><br>{known.title}: {format_estimate(result)}"
            for row, result in zip(rows, results, strict=True)
        ]
        grid.add(0, points | hover(texts), legend=known.title)
    return grid.figure()
