"""Which matters more: the encoder that reads each image, or the pooling that combines them?"""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Block, FigureBlock, Note, Section, TableBlock
from milcore.analysis.decomposition import decompose, decomposition_table, read_decomposition
from milcore.analysis.evaluation import Summary
from milcore.analysis.figures.grid import PanelGrid, hover, safe, translucent, whiskers
from milcore.analysis.measures import MEASURES, RHODE_TABLE, format_estimate
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.studies import StudyComparison, compare_studies, studies_table, tidy_studies_table
from milcore.mil.methods import ALL_METHODS, validation_title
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
    return encoder_against_pooling(studies if is_among else [], selection)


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
    stamps = tuple((study.folder, study.name, study.folder.stat().st_mtime_ns) for study in studies)
    measures, validation = (
        tuple(dict.fromkeys((*RHODE_TABLE, measure))),
        chosen_validation(studies, selection),
    )
    comparison = _measured(stamps, validation, measures, selection.summary, selection.resamples)
    blocks: list[Block] = [Note(caution, warns=True) for caution in comparison.cautions]
    shares = []
    try:
        decomposition = decompose(comparison, measure)
    except UndefinedError as error:
        blocks.append(str(error))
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
    return Section(_TITLE, [*blocks, *shares, _side_by_side(comparison, measure, studies)])


@lru_cache(maxsize=12)
def _measured(
    stamps: tuple[tuple[Path, str, int], ...],
    validation: str,
    measures: tuple[str, ...],
    summary: Summary | None,
    resamples: int,
) -> StudyComparison:
    """A study is known by its folder, its name and when it last changed."""
    studies = [Study(folder, name) for folder, name, _ in stamps]
    return compare_studies(
        studies, validation=validation, measures=measures, summary=summary, resamples=resamples
    )


def _side_by_side(comparison: StudyComparison, measure: str, studies: Sequence[Study]) -> TableBlock:
    how = "pooled, with 95% intervals from resampling the patients"
    if comparison.summary == "fold-mean":
        how = "as means over folds, with 95% intervals that are only descriptive"
    about = {"analysed": "as the rows say", "selection": "all cases", "recalibration": "none"}
    numbers = tidy_studies_table(comparison)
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


def studies_figure(comparison: StudyComparison, measure: str = "auroc") -> go.Figure:
    """Where the encoder matters, whole blocks shift. Where the pooling does, the markers in a block part."""
    set_ups = comparison.set_ups
    methods = list(dict.fromkeys(row.method for row in comparison.rows))
    names = [
        [*filter(None, (up.origin, up.encoder)), *textwrap.wrap(up.training, 36, max_lines=3)]
        for up in set_ups
    ]
    y = {"tickvals": list(range(len(set_ups))), "ticktext": ["<br>".join(map(safe, name)) for name in names]}
    y |= {"range": [len(set_ups) - 0.5, -0.5], "showgrid": False, "tickfont": {"size": 12}}
    ideal = MEASURES[measure].ideal
    better = "1 is ideal" if measure == "slope" else "higher is better" if ideal else "lower is better"
    height = len(set_ups) * max(13 * len(methods), 16 * max(map(len, names)), 64)
    grid = PanelGrid([""], x={"title": f"{MEASURES[measure].title}: {better}"}, y=y, columns=1, height=height)
    for place, method in enumerate(methods):
        rows = [row for row in comparison.rows if row.method == method]
        results, known = [row.results[measure].mean for row in rows], ALL_METHODS[method]
        offset = _BLOCK * ((place + 0.5) / len(methods) - 0.5)
        markers = {
            "type": "scatter",
            "mode": "markers",
            "x": [result.estimate for result in results],
            "y": [set_ups.index(row.set_up) + offset for row in rows],
            "error_x": whiskers(
                [(result.estimate, result.lower, result.upper) for result in results],
                translucent(known.colour, 0.7),
            ),
            "marker": {
                "color": known.colour,
                "size": 9,
                "symbol": "diamond" if rows[0].is_control else "circle",
            },
        }
        texts = [
            f"<b>{safe(row.set_up.title)}</b><br>{known.title}: {format_estimate(result)}"
            for row, result in zip(rows, results, strict=True)
        ]
        grid.add(0, markers | hover(texts), legend=known.title)
    return grid.figure()
