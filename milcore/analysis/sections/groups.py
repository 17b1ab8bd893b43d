"""Does the model work as well at every centre, and for every kind of patient?

Centres are pooled with random effects. Subgroups are no draws from a population, so they are only compared.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.analysis.blocks import Answer, Block, FigureBlock, Section, TableBlock, numbered
from milcore.analysis.evaluation import formula_estimates, inapplicable, replicates_within
from milcore.analysis.figures.forest import FOREST_MEASURES, Group, forest_figure
from milcore.analysis.grouping import reading_notes
from milcore.analysis.measures import MEASURES, Quantity, cells, clear_sign, format_estimate, format_interval
from milcore.analysis.selected import Selected
from milcore.analysis.series import NOT_RECORDED, Scored, collected
from milcore.analysis.verdict import FEWEST_EVENTS, is_uneven
from milcore.stats.bootstrap import percentile_interval
from milcore.stats.estimate import LEVEL, Estimate, UndefinedError
from milcore.stats.pooling import MetaAnalysis, PoolingIntervals, pool, pool_aurocs, with_logit_interval
from milcore.words import counted, in_words

POOLING_TITLES: dict[PoolingIntervals, str] = {
    "hartung-knapp": "Hartung–Knapp",
    "wald": "Wald",
    "higgins": "Higgins (t, k − 2)",
}
SUBGROUP_MEASURES = ("auroc", "slope", "intercept_in_the_large", "sensitivity", "specificity")
_CLAIMS = {
    "auroc": ("the outcomes were told apart less well", "the outcomes were told apart better"),
    "intercept_in_the_large": (
        "the risks ran higher for the same outcomes",
        "the risks ran lower for the same outcomes",
    ),
}
"""What a difference below 0, and one above it, means."""
_NO_COUNTS: dict[str, object] = {"Cases": "", "Events": ""}


@dataclass(frozen=True)
class Breakdown:
    groups: list[Group]
    pooled: dict[str, MetaAnalysis]
    """By measure. One that cannot be pooled is absent, and `notes` says why."""
    notes: tuple[str, ...]


def centres(selected: Selected) -> Section:
    answers, blocks = [], list[Block]()
    leads, intervals = at_several_centres(selected), selected.selection.pooling
    for number, series in enumerate(leads, 1):
        breakdown = selected.cached(break_down, series, intervals=intervals)
        name, subject = numbered("centres", number, len(leads)), selected.pooled(series.title)
        caption = (
            f"{subject} at each centre, with DeLong's and Wald's 95% intervals. The centres are pooled with "
            f"random effects and {POOLING_TITLES[intervals]} intervals."
        )
        about = {"method": series.method, "validation": series.validation, "intervals": intervals}
        frame, numbers = breakdown_table(breakdown), _numbers(breakdown)
        answers += [Answer(subject, text) for text in read_breakdown(breakdown)]
        blocks += [
            forest(name, caption, breakdown.groups, breakdown.pooled),
            TableBlock(name, caption, frame, breakdown.notes, numbers=numbers, about=about),
        ]
    return Section("Centres", [*answers, *blocks], ("23b",))


def at_several_centres(selected: Selected) -> list[Scored]:
    return [series for series in selected.leads(selected.series) if series.rows["center"].nunique() > 1]


def break_down(series: Scored, *, intervals: PoolingIntervals = "hartung-knapp") -> Breakdown:
    groups = []
    for name, part in series.by("center").items():
        estimates = formula_estimates(part.sample) | inapplicable(series, FOREST_MEASURES)
        estimates["auroc"] = with_logit_interval(estimates["auroc"])
        groups.append(Group(name, part, {measure: estimates[measure] for measure in FOREST_MEASURES}))
    pooled, notes = {}, group_notes(groups, pooled=True)
    for measure in FOREST_MEASURES:
        pooler = pool_aurocs if measure == "auroc" else pool
        try:
            pooled[measure] = pooler([group.metrics[measure] for group in groups], intervals=intervals)
            notes.append(pooled[measure].prediction.reason or "")
        except UndefinedError as error:
            notes.append(f"{MEASURES[measure].title}: {error}")
    return Breakdown(groups, pooled, tuple(dict.fromkeys(filter(None, notes))))


def read_breakdown(breakdown: Breakdown) -> list[str]:
    """Say what the forest plots show, and then what a new centre should expect."""
    intercepts, uneven = breakdown.pooled.get("intercept_in_the_large"), ""
    if intercepts and is_uneven(intercepts):
        uneven = "Calibration differed between centres: the same risk did not mean the same in each. "
    if (pooled := breakdown.pooled.get("auroc")) is None:
        missing = [MEASURES[name].title for name in FOREST_MEASURES if name not in breakdown.pooled]
        return [f"{uneven}Too few centres gave an interval for pooling ({', '.join(missing)})."]
    values = [group.metrics["auroc"].estimate or 0 for group in breakdown.groups if group.metrics["auroc"].se]
    span = f"{uneven}The AUROC ran from {min(values):.2f} to {max(values):.2f} over {pooled.k} centres"
    if not (expected := format_interval(pooled.prediction, 2)):
        return [f"{span}.", "Two centres were too few to say what a new one should expect."]
    outlook = f"The AUROC to be expected at a new centre like these was {expected}."
    if breakdown.groups[0].series.validation == "kfold":
        outlook += " All of them took part in training, so this was a weaker test than leaving one out."
    return [f"{span} and averaged {format_estimate(pooled.mean, 2)}.", outlook]


def breakdown_table(breakdown: Breakdown) -> pd.DataFrame:
    rows = [{"Centre": group.name} | group.series.counts | cells(group.metrics) for group in breakdown.groups]
    summaries = {
        "Pooled (REML)": lambda pooled: Quantity(pooled.mean),
        "Prediction interval": lambda pooled: format_interval(pooled.prediction) or "undefined",
        "Heterogeneity": lambda pooled: f"I² {pooled.i2:.0f}%, τ² {pooled.tau2:.3f}, k = {pooled.k}",
    }
    for title, describe in summaries.items() if breakdown.pooled else ():
        described = {MEASURES[name].title: describe(pooled) for name, pooled in breakdown.pooled.items()}
        rows.append(dict.fromkeys(rows[0], "undefined") | {"Centre": title} | _NO_COUNTS | described)
    return pd.DataFrame(rows)


def _numbers(breakdown: Breakdown) -> pd.DataFrame:
    """One row per centre and measure, then the pooled values, at full precision."""

    def numbers(row: str, measure: str, result: Estimate) -> dict[str, object]:
        limits = {"lower": result.lower, "upper": result.upper, "reason": result.reason}
        return {"row": row, "measure": measure, "estimate": result.estimate, **limits}

    rows = [
        {"centre": group.name, "n": group.series.sample.n, "events": group.series.sample.events}
        | numbers("centre", measure, result)
        for group in breakdown.groups
        for measure, result in group.metrics.items()
    ]
    for measure, pooled in breakdown.pooled.items():
        spread = {"i2": pooled.i2, "tau2": pooled.tau2, "centres": pooled.k}
        rows += [
            numbers("pooled", measure, pooled.mean) | spread,
            numbers("new centre", measure, pooled.prediction),
        ]
    return pd.DataFrame(rows)


def subgroups(selected: Selected) -> Section:
    answers, blocks = [], list[Block]()
    lead = selected.leads(selected.series)[0]
    subject, resamples = selected.pooled(lead.title), selected.selection.resamples
    threshold = selected.threshold_phrase if lead.is_risk else "its cut-off"
    for number, column in enumerate(selected.splits, 1):
        parts = tuple(selected.named_split(lead, column).items())
        title = selected.dataset.dictionary[column].title
        groups = selected.cached(measure_groups, parts, resamples)
        name = numbered("subgroups", number, len(selected.splits))
        caption = f"{subject}, by {title}, with 95% intervals from resampling the patients."
        how = (
            f"Sensitivity and specificity are at {threshold}. Differences are from the largest group, and "
            "their intervals are not adjusted for their number."
        )
        notes = [how, *reading_notes(selected.dataset, column), *group_notes(groups)]
        about = {"column": column, "method": lead.method, "validation": lead.validation}
        answers.append(Answer(subject, read_subgroups(title, groups)))
        blocks += [
            forest(name, caption, groups, {}),
            TableBlock(name, caption, subgroups_table(groups), notes, about=about),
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
    concerned = collected(
        (metric.reason + (" It is left out of pooling." if pooled and not metric.se else ""), group.name)
        for group in groups
        for metric in group.metrics.values()
        if metric.reason
    )
    notes = [f"{', '.join(dict.fromkeys(names))}: {note}" for note, names in concerned.items()]
    if few := [group.name for group in groups if 0 < group.series.sample.rarer_outcome < FEWEST_EVENTS]:
        notes.append(f"Under {FEWEST_EVENTS} cases of one outcome, so unstable: {', '.join(few)}.")
    return notes


def measure_groups(parts: Sequence[tuple[str, Scored]], resamples: int) -> list[Group]:
    """Measure all groups in one bootstrap of the patients, so that a patient may have a case in several."""
    patients = pd.Index(np.sort(pd.concat(part.rows["patient"] for _, part in parts).unique()))
    groups = []
    for name, part in parts:
        points, replicates = replicates_within(part, patients, SUBGROUP_MEASURES, resamples)
        intervals = {m: percentile_interval(points[m].estimate or 0, r) for m, r in replicates.items()}
        groups.append(Group(name, part, points | intervals, replicates))
    return groups


def read_subgroups(column: str, groups: Sequence[Group]) -> str:
    """Say which groups clearly differ from the reference."""
    reference = _reference(groups)
    judged = [(g, m) for g in groups for m in _CLAIMS if g is not reference and _enough(m, g, reference)]
    if not judged:
        return f"By {column}, too few groups had {FEWEST_EVENTS} cases of each outcome to be compared."
    # Bonferroni's level, or a column of many groups would often raise a false alarm.
    level = 1 - (1 - LEVEL) / len(judged)
    claims = collected(
        (_CLAIMS[measure][sign > 0], f"“{group.name}”")
        for group, measure in judged
        if (sign := clear_sign(difference(group, reference, measure, level)))
    )
    allowing = f"allowing for {counted(len(judged), 'comparison')}"
    if not claims:
        return (
            f"By {column}, no group clearly differed from “{reference.name}” in its AUROC or in the level of "
            f"its risks, {allowing}, though a difference was not ruled out."
        )
    found = "; ".join(f"{claim} in {in_words(names)}" for claim, names in claims.items())
    return f"By {column}, compared with “{reference.name}” and {allowing}, {found}."


def subgroups_table(groups: Sequence[Group]) -> pd.DataFrame:
    """Tabulate each group's estimates, and then each difference from the reference."""
    reference = _reference(groups)
    rows = [{"Group": group.name} | group.series.counts | cells(group.metrics, 2) for group in groups]
    for group in groups:
        if group is not reference:
            gaps = {measure: difference(group, reference, measure) for measure in SUBGROUP_MEASURES}
            rows.append({"Group": f"“{group.name}” minus “{reference.name}”"} | _NO_COUNTS | cells(gaps, 2))
    return pd.DataFrame(rows)


def difference(group: Group, reference: Group, measure: str, level: float = LEVEL) -> Estimate:
    ours, theirs = group.metrics[measure], reference.metrics[measure]
    if ours.estimate is None or theirs.estimate is None:
        return ours if ours.estimate is None else theirs
    drawn = group.replicates[measure] - reference.replicates[measure]
    return percentile_interval(ours.estimate - theirs.estimate, drawn, level=level)


def _reference(groups: Sequence[Group]) -> Group:
    """Return the largest group whose value is recorded."""
    return max(groups, key=lambda group: (group.name != NOT_RECORDED, group.series.sample.n))


def _enough(measure: str, *groups: Group) -> bool:
    return all(g.series.sample.rarer_outcome >= FEWEST_EVENTS and measure in g.replicates for g in groups)
