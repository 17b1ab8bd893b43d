"""Does the model work as well for every kind of patient?

Subgroups are not draws from a population of groups, as centres are, so nothing is pooled or predicted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Answer, Block, FigureBlock, Section, TableBlock, numbered
from milcore.analysis.evaluation import replicates_within
from milcore.analysis.figures.forest import Group, forest_figure
from milcore.analysis.grouping import column_title, reading_notes
from milcore.analysis.measures import MEASURES, Quantity
from milcore.analysis.selected import Selected
from milcore.analysis.series import NOT_RECORDED, Series
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.stats.bootstrap import percentile_interval
from milcore.stats.estimate import LEVEL, Estimate
from milcore.stats.pooling import MetaAnalysis
from milcore.words import counted, in_words

SUBGROUP_MEASURES = ("auroc", "slope", "intercept_in_the_large", "sensitivity", "specificity")
_CLAIMS = {
    "auroc": ("the outcomes are told apart less well", "the outcomes are told apart better"),
    "intercept_in_the_large": (
        "the risks run higher for the same outcomes",
        "the risks run lower for the same outcomes",
    ),
}
"""What a difference below 0, and one above it, means."""


@dataclass(frozen=True)
class Subgroups:
    groups: list[Group]
    reference: Group
    """The largest group whose value is recorded."""
    differences: dict[str, dict[str, Estimate]]
    """By group and measure: each other group minus the reference."""
    sentence: str


def subgroups(selected: Selected) -> Section:
    answers, blocks = [], list[Block]()
    lead = selected.leads(selected.series)[0]
    subject, resamples = selected.pooled(lead.title), selected.selection.resamples
    threshold = selected.threshold_phrase if lead.is_risk else "its cut-off"
    for number, column in enumerate(selected.splits, 1):
        parts = tuple(selected.split(lead, column).items())
        result = selected.cached(compare_groups, column_title(column), parts, resamples)
        name = numbered("subgroups", number, len(selected.splits))
        caption = f"{subject}, by {column_title(column)}, with 95% intervals from resampling the patients."
        how = (
            f"Sensitivity and specificity are at {threshold}. Differences are from the largest group, and "
            "their intervals are not adjusted for their number."
        )
        notes = [how, *reading_notes(selected.dataset, column), *group_notes(result.groups)]
        about = {"column": column, "method": lead.method, "validation": lead.validation}
        answers.append(Answer(subject, result.sentence))
        blocks += [
            forest(name, caption, result.groups, {}),
            TableBlock(name, caption, _table(result), notes, about=about),
        ]
    return Section("Subgroups", [*answers, *blocks], ("23a",))


def forest(
    name: str, caption: str, groups: Sequence[Group], pooled: Mapping[str, MetaAnalysis]
) -> FigureBlock:
    caption += (
        " In brackets, events / cases. The dashed lines mark chance for the AUROC, and perfect calibration "
        "for the slope and the intercept."
    )
    return FigureBlock(
        name,
        caption,
        forest_figure(groups, pooled),
        key=[("square", groups[0].series.colour, "A group: click for its cases")],
        cases_at=lambda row, _: (groups[row].name, groups[row].series),
    )


def group_notes(groups: Sequence[Group], *, pooled: bool = False) -> list[str]:
    concerned: dict[str, dict[str, None]] = {}
    for group in groups:
        for metric in group.metrics.values():
            if metric.reason:
                note = (
                    f"{metric.reason} It is left out of pooling."
                    if pooled and not metric.se
                    else metric.reason
                )
                concerned.setdefault(note, {})[group.name] = None
    notes = [f"{', '.join(names)}: {note}" for note, names in concerned.items()]
    if few := [group.name for group in groups if 0 < group.series.sample.rarer_outcome < FEWEST_EVENTS]:
        notes.append(f"Under {FEWEST_EVENTS} cases of one outcome, so unstable: {', '.join(few)}.")
    return notes


def compare_groups(column: str, parts: Sequence[tuple[str, Series]], resamples: int) -> Subgroups:
    """All groups share one bootstrap of the patients, so a patient may have a case in several."""
    patients = pd.Index(np.sort(pd.concat(part.rows["patient"] for _, part in parts).unique()))
    groups, replicates = [], {}
    for name, part in parts:
        points, replicates[name] = replicates_within(part, patients, SUBGROUP_MEASURES, resamples)
        intervals = {m: percentile_interval(points[m].estimate or 0, r) for m, r in replicates[name].items()}
        groups.append(Group(name, part, points | intervals))
    reference = max(groups, key=lambda group: (group.name != NOT_RECORDED, group.series.sample.n))
    others = [group for group in groups if group is not reference]

    def difference(group: Group, measure: str, level: float = LEVEL) -> Estimate:
        ours, theirs = group.metrics[measure], reference.metrics[measure]
        if ours.estimate is None or theirs.estimate is None:
            return ours if ours.estimate is None else theirs
        drawn = replicates[group.name][measure] - replicates[reference.name][measure]
        return percentile_interval(ours.estimate - theirs.estimate, drawn, level=level)

    judged = [(g, m) for g in others for m in _CLAIMS if _enough(g, m) and _enough(reference, m)]
    # Bonferroni's level, or a column of many groups would often raise a false alarm.
    strict = {(g.name, m): difference(g, m, 1 - (1 - LEVEL) / len(judged)) for g, m in judged}
    differences = {group.name: {m: difference(group, m) for m in SUBGROUP_MEASURES} for group in others}
    return Subgroups(groups, reference, differences, _sentence(column, reference.name, strict))


def _enough(group: Group, measure: str) -> bool:
    return group.series.sample.rarer_outcome >= FEWEST_EVENTS and group.metrics[measure].estimate is not None


def _sentence(column: str, reference: str, differences: dict[tuple[str, str], Estimate]) -> str:
    if not differences:
        return f"By {column}, too few groups have {FEWEST_EVENTS} cases of each outcome to be compared."
    claims: dict[str, list[str]] = {}
    for (name, measure), gap in differences.items():
        if (gap.upper or 0) < 0 or (gap.lower or 0) > 0:
            claims.setdefault(_CLAIMS[measure][(gap.lower or 0) > 0], []).append(f"“{name}”")
    allowing = f"allowing for {counted(len(differences), 'comparison')}"
    if not claims:
        return (
            f"By {column}, no group clearly differs from “{reference}” in its AUROC or in the level of its "
            f"risks, {allowing}. That does not show them equal: see how wide the intervals are."
        )
    found = "; ".join(f"{claim} in {in_words(names)}" for claim, names in claims.items())
    return f"By {column}, compared with “{reference}” and {allowing}, {found}."


def _table(result: Subgroups) -> pd.DataFrame:
    """Each group's estimates, and then each difference from the reference."""
    rows: list[dict[str, object]] = [
        {"Group": group.name, "Cases": group.series.sample.n, "Events": group.series.sample.events}
        | _cells(group.metrics)
        for group in result.groups
    ]
    rows += [
        {"Group": f"“{name}” minus “{result.reference.name}”", "Cases": "", "Events": ""}
        | _cells(differences)
        for name, differences in result.differences.items()
    ]
    return pd.DataFrame(rows)


def _cells(estimates: dict[str, Estimate]) -> dict[str, Quantity]:
    return {MEASURES[name].title: Quantity(estimates[name], 2) for name in SUBGROUP_MEASURES}
