"""Does the model add anything to what the clinician already knows: her variables, or an existing score?"""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from milcore.analysis.blocks import Answer, Block, FigureBlock, Note, Section, TableBlock, numbered
from milcore.analysis.figures.forest import estimates_figure
from milcore.analysis.gains import (
    AddedValue,
    AddedValueRow,
    bare_name,
    beyond_clinical,
    beyond_score,
    paired_gain,
)
from milcore.analysis.grouping import reading_notes
from milcore.analysis.measures import Quantity, clear_sign
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored, collected, grouped, series_title
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.mil.methods import CLINICAL_METHODS, method_title, validation_title
from milcore.stats.estimate import Estimate
from milcore.words import in_words

_TITLES = {"auroc": "AUROC", "brier": "Brier", "net_benefit": "Net benefit"}
_GAIN_TITLES = {"auroc": "Gain in AUROC", "brier": "Fall in Brier", "net_benefit": "Gain in net benefit"}
_CHANGES = {1: "a clear gain", 0: "no clear change", -1: "a clear loss"}
_MEANINGS = {
    "Net benefit": "True positives for every 100 cases, less false positives weighted by the odds of acting.",
    "Fall in Brier": "How much smaller the mean squared gap between risk and outcome becomes.",
}


def added_value(selected: Selected) -> Section:
    results = comparisons(selected)
    blocks: list[Block] = [
        Answer(selected.pooled(series_title(r.model, r.validation)), text)
        for r in results
        for text in (r.sentence, r.test_sentence)
    ]
    built_on = _combined_builds_on(selected)
    if built_on and any(len(result.sides) == 2 and not result.score for result in results):
        note = f"Combined builds on {method_title(built_on)}, and is shown when that is the lead."
        blocks.append(Note(note))
    by_known = _by_known(results)
    for number, members in enumerate(by_known, 1):
        first = members[0]
        sides = [(result, row) for result in members for row in result.sides]
        gains = [(result, row) for result in members for row in result.gains]
        caption = f"Paired gains over {first.known}, with 95% intervals."
        names = [
            f"{row.title} · {validation_title(result.validation)}" if len(members) > 1 else row.title
            for result, row in gains
        ]
        name = numbered("gains", number, len(by_known))
        blocks += [
            *_figure(name, caption, names, [row for _, row in gains]),
            _table(
                numbered("side-by-side", number, len(by_known)),
                f"{method_title(first.model)} beside {first.known}, on the same cases, with 95% intervals.",
                "Risks from",
                sides,
                _TITLES,
            ),
            _table(name, caption, "Comparison", gains, _GAIN_TITLES, [n for r in members for n in r.notes]),
        ]
    return Section("Added value", blocks, ("23a",))


def by_subgroup(selected: Selected) -> Section:
    """Estimate the gain that answers the question within each centre and subgroup, under one validation."""
    results, blocks = [members[0] for members in _by_known(comparisons(selected))], []
    columns = [*["center"] * (selected.cases.rows["center"].nunique() > 1), *selected.splits]
    for number, result in enumerate(results if columns else (), 1):
        name = numbered("gains-by-subgroup", number, len(results))
        blocks += _subgroup_blocks(selected, name, result, columns)
    return Section("Added value by subgroup", blocks, ("23a",))


def comparisons(selected: Selected) -> list[AddedValue]:
    """Set the lead beside the clinical model, if there is one, and beside each score, under each validation.

    The clinical models take part whichever methods are chosen. If one of them leads, the images' own
    headline method stands against the variables.
    """
    found, scores = [], {score.title: score for score in selected.scores}
    options = {"act_at": selected.act_at, "resamples": selected.selection.resamples}
    built_on = _combined_builds_on(selected)
    for members in grouped(selected.every, "validation").values():
        own = [series for series in members if series.method not in scores]
        clinical = {bare_name(s.method): s for s in own if bare_name(s.method) in CLINICAL_METHODS}
        own.sort(key=lambda series: (series.method != selected.lead, series.method != built_on))
        images = next((series for series in own if series not in clinical.values()), None)
        if images and "clinical" in clinical:
            combined = clinical.get("combined") if built_on in (None, images.method) else None
            sides = images, clinical["clinical"], combined
            found.append(selected.cached(beyond_clinical, selected.dataset, *sides, **options))
        found += [
            selected.cached(beyond_score, own[0], scores[series.method], series, **options)
            for series in members
            if own and series.method in scores
        ]
    return found


def _combined_builds_on(selected: Selected) -> str | None:
    study = selected.dataset.model
    return study.manifest.recipe.image_method if study else None


def _by_known(results: Sequence[AddedValue]) -> list[list[AddedValue]]:
    return list(collected((result.known, result) for result in results).values())


def _subgroup_blocks(
    selected: Selected, name: str, result: AddedValue, columns: Sequence[str]
) -> list[Block]:
    groups: list[tuple[str, str, Scored]] = []
    gains: list[AddedValueRow] = []
    for column in columns:
        ours, theirs = (selected.named_split(series, column) for series in result.pair)
        for group, part in ours.items():
            groups.append((selected.dataset.dictionary[column].title, group, part))
            gains.append(
                selected.cached(paired_gain, part, theirs[group], result.act_at, selected.selection.resamples)
            )
    names = [group if column == "Centre" else f"{column}: {group}" for column, group, _ in groups]
    frame = pd.DataFrame(
        {"Split by": column, "Group": group, **part.counts} | _cells(gain.measures, _GAIN_TITLES)
        for (column, group, part), gain in zip(groups, gains, strict=True)
    )
    enough = [part.sample.rarer_outcome >= FEWEST_EVENTS for _, _, part in groups]
    judged = {name: gain.measures["auroc"] for name, gain, ok in zip(names, gains, enough, strict=True) if ok}
    notes = [
        f"Net benefit is for every 100 cases, acting at a risk of {result.act_at:.0%}. The intervals are not "
        "adjusted for their number, and two groups may be alike though only one's interval excludes 0.",
        *(note for column in columns for note in reading_notes(selected.dataset, column)),
    ]
    if few := [name for name in names if name not in judged]:
        notes.append(
            f"Under {FEWEST_EVENTS} cases of one outcome, so unstable or undefined: {'; '.join(few)}."
        )
    subject = selected.pooled(series_title(result.model, result.validation))
    caption = f"{subject}. {result.gains[0].title} in each group, with paired 95% intervals."
    about = _about(result) | {"validation": result.validation}
    return [
        Answer(subject, f"{result.gains[0].title}: {_where_it_gains(judged)}"),
        *_figure(name, caption, names, gains),
        TableBlock(name, caption, frame, notes, "Split by", meanings=_MEANINGS, about=about),
    ]


def _where_it_gains(gains: Mapping[str, Estimate]) -> str:
    if not gains:
        return f"no group has {FEWEST_EVENTS} cases of each outcome."
    claims = collected((_CHANGES[clear_sign(gain)], f"“{name}”") for name, gain in gains.items())
    places = [f"{claim} in {in_words(names)}" for claim, names in claims.items()]
    return f"the AUROC shows {'; '.join(places)}."


def _figure(
    name: str, caption: str, names: Sequence[str], rows: Sequence[AddedValueRow]
) -> Iterator[FigureBlock]:
    """A measure with no value has no panel."""
    panels = {
        title: [row.measures[measure] for row in rows]
        for measure, title in _GAIN_TITLES.items()
        if any(row.measures[measure].estimate is not None for row in rows)
    }
    if panels:
        axes = ["Better to the right"] * len(panels)
        yield FigureBlock(name, caption, estimates_figure(names, [row.colour for row in rows], panels, axes))


def _table(
    name: str,
    caption: str,
    heading: str,
    rows: Sequence[tuple[AddedValue, AddedValueRow]],
    titles: Mapping[str, str],
    notes: Sequence[str] = (),
) -> TableBlock:
    frame = pd.DataFrame(
        {"Validation": validation_title(result.validation), heading: row.title}
        | {"Cases": result.n, "Events": result.events, **_cells(row.measures, titles)}
        for result, row in rows
    )
    colours, notes = [row.colour for _, row in rows], list(dict.fromkeys(notes))
    return TableBlock(
        name, caption, frame, notes, colours=colours, meanings=_MEANINGS, about=_about(rows[0][0])
    )


def _cells(measures: Mapping[str, Estimate], titles: Mapping[str, str]) -> dict[str, Quantity]:
    return {
        titles[name]: Quantity(value, 1 if name == "net_benefit" else 3) for name, value in measures.items()
    }


def _about(result: AddedValue) -> dict[str, object]:
    about: dict[str, object] = {"method": result.model, "known": result.known, "act_at": result.act_at}
    if (score := result.score) and score.cutoff is not None:
        side = "more" if score.direction > 0 else "less"
        about["score_positive"] = f"{score.written(score.cutoff)} or {side}"
    return about
