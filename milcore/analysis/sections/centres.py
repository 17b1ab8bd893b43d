"""Does the model work as well at every centre? Their results are pooled with random effects."""

from dataclasses import dataclass

import pandas as pd

from milcore.analysis.blocks import Answer, Block, Section, TableBlock, numbered
from milcore.analysis.evaluation import formula_estimates, inapplicable
from milcore.analysis.figures.forest import FOREST_MEASURES, Group
from milcore.analysis.measures import MEASURES, Quantity, format_estimate, format_interval
from milcore.analysis.sections.subgroups import forest, group_notes
from milcore.analysis.selected import Selected
from milcore.analysis.series import Series
from milcore.analysis.verdict import is_uneven
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.stats.pooling import MetaAnalysis, PoolingIntervals, pool, pool_aurocs, with_logit_interval

POOLING_TITLES: dict[PoolingIntervals, str] = {
    "hartung-knapp": "Hartung–Knapp",
    "wald": "Wald",
    "higgins": "Higgins (t, k − 2)",
}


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
        answers.append(Answer(subject, read_breakdown(breakdown)))
        blocks += [
            forest(name, caption, breakdown.groups, breakdown.pooled),
            TableBlock(name, caption, frame, breakdown.notes, numbers=numbers, about=about),
        ]
    return Section("Centres", [*answers, *blocks], ("23b",))


def at_several_centres(selected: Selected) -> list[Series]:
    return [series for series in selected.leads(selected.series) if series.rows["center"].nunique() > 1]


def break_down(series: Series, *, intervals: PoolingIntervals = "hartung-knapp") -> Breakdown:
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


def read_breakdown(breakdown: Breakdown) -> str:
    """Say what the forest plots show, in a few sentences."""
    intercepts = breakdown.pooled.get("intercept_in_the_large")
    if intercepts and is_uneven(intercepts):
        uneven = "Calibration differs between centres: the same risk does not mean the same in each."
        return f"{uneven} {_read_aurocs(breakdown)}"
    return _read_aurocs(breakdown)


def _read_aurocs(breakdown: Breakdown) -> str:
    if (pooled := breakdown.pooled.get("auroc")) is None:
        missing = [MEASURES[name].title for name in FOREST_MEASURES if name not in breakdown.pooled]
        return f"Too few centres give an estimate with an interval to pool: {', '.join(missing)}."
    values = [group.metrics["auroc"].estimate or 0 for group in breakdown.groups if group.metrics["auroc"].se]
    average = (
        f"Over {pooled.k} centres, the AUROC runs from {min(values):.2f} to {max(values):.2f} and "
        f"averages {format_estimate(pooled.mean, 2)}."
    )
    if not (expected := format_interval(pooled.prediction, 2)):
        return f"{average} Two are too few to say what a new centre should expect."
    outlook = f"{average} At a new centre like these, expect {expected}."
    if breakdown.groups[0].series.validation == "kfold":
        return f"{outlook} These centres were all in training: leaving one centre out is the fairer test."
    return outlook


def breakdown_table(breakdown: Breakdown) -> pd.DataFrame:
    rows: list[dict[str, object]] = [
        {
            "Centre": group.name,
            "Cases": group.series.sample.n,
            "Events": group.series.sample.events,
        }
        | {MEASURES[name].title: Quantity(metric) for name, metric in group.metrics.items()}
        for group in breakdown.groups
    ]
    summaries = {
        "Pooled (REML)": lambda pooled: Quantity(pooled.mean),
        "Prediction interval": lambda pooled: format_interval(pooled.prediction) or "undefined",
        "Heterogeneity": lambda pooled: f"I² {pooled.i2:.0f}%, τ² {pooled.tau2:.3f}, k = {pooled.k}",
    }
    for title, describe in summaries.items() if breakdown.pooled else ():
        cells = {
            MEASURES[name].title: describe(breakdown.pooled[name])
            if name in breakdown.pooled
            else "undefined"
            for name in FOREST_MEASURES
        }
        rows.append({"Centre": title, "Cases": "", "Events": "", **cells})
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
