"""Performance by centre, or by any other column, pooled with random effects."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from milcore.analysis.evaluation import formula_estimates
from milcore.analysis.measures import MEASURES, format_estimate, format_interval
from milcore.analysis.reading import FEWEST_EVENTS, is_uneven
from milcore.analysis.series import NOT_RECORDED, Series
from milcore.stats.estimate import Estimate, UndefinedError
from milcore.stats.pooling import Pooled, PoolingIntervals, pool, pool_aurocs, with_logit_interval

FOREST_MEASURES = ("auroc", "slope", "intercept_in_the_large")
MOST_GROUPS = 60
MOST_EXACT_VALUES = 6
"""A numeric column with more values than this is cut at its quartiles."""
_NOT_GROUPS = {"id", "patient", "method", "validation", "label", "probability", "threshold"}


@dataclass(frozen=True)
class Group:
    name: str
    series: Series
    metrics: dict[str, Estimate]


@dataclass(frozen=True)
class Breakdown:
    column: str
    groups: list[Group]
    pooled: dict[str, Pooled]
    """By measure. One that cannot be pooled is absent, and `notes` says why."""
    notes: tuple[str, ...]

    @property
    def unit(self) -> str:
        return "centre" if self.column == "center" else "group"


def column_title(column: str) -> str:
    return {"center": "Centre", "fold": "Fold"}.get(column, column)


def grouping_columns(series: Series) -> list[str]:
    """The columns that split it into a readable number of groups, the centre first."""
    rows = series.rows
    candidates = sorted((name for name in rows if name not in _NOT_GROUPS), key=lambda name: name != "center")
    counts = {name: rows[name].nunique() for name in candidates}
    return [
        name
        for name, count in counts.items()
        if count > 1 and (count <= MOST_GROUPS or name == "center" or _numbers(rows[name]) is not None)
    ]


def break_down(
    series: Series, column: str = "center", *, intervals: PoolingIntervals = "hartung-knapp"
) -> Breakdown:
    groups = []
    for name, part in _split(series, column).items():
        estimates = formula_estimates(part.sample)
        estimates["auroc"] = with_logit_interval(estimates["auroc"])
        groups.append(Group(name, part, {measure: estimates[measure] for measure in FOREST_MEASURES}))
    pooled, notes = {}, _group_notes(groups)
    for measure in FOREST_MEASURES:
        pooler = pool_aurocs if measure == "auroc" else pool
        try:
            pooled[measure] = pooler([group.metrics[measure] for group in groups], intervals=intervals)
            notes.append(pooled[measure].prediction.reason or "")
        except UndefinedError as error:
            notes.append(f"{MEASURES[measure].title}: {error}")
    return Breakdown(column, groups, pooled, tuple(dict.fromkeys(filter(None, notes))))


def _group_notes(groups: list[Group]) -> list[str]:
    notes = []
    for group in groups:
        for metric in group.metrics.values():
            if metric.reason:
                notes.append(
                    f"{group.name}: {metric.reason}" + ("" if metric.se else " It is left out of pooling.")
                )
    if few := [group.name for group in groups if 0 < group.series.sample.rarer_outcome < FEWEST_EVENTS]:
        notes.append(f"Under {FEWEST_EVENTS} cases of one outcome, so unstable: {', '.join(few)}.")
    return notes


def _numbers(cells: pd.Series) -> pd.Series | None:
    numbers = pd.to_numeric(cells, errors="coerce")
    return numbers if (np.isfinite(numbers) | (cells == "")).all() else None


def _split(series: Series, column: str) -> dict[str, Series]:
    numbers = None if column in ("center", "fold") else _numbers(series.rows[column])
    if numbers is None or numbers.nunique() <= MOST_EXACT_VALUES:
        return series.by(column)
    cuts = np.unique(np.nanquantile(numbers, [0.25, 0.5, 0.75], method="lower"))
    parts = {}
    for _, values in numbers.groupby(cuts.searchsorted(numbers)):
        if len(values := values.dropna()):
            low, high = values.min(), values.max()
            name = f"{low:g}" if low == high else f"{low:g} to {high:g}"
            parts[name] = replace(series, rows=series.rows[numbers.between(low, high)])
    return parts | ({NOT_RECORDED: series.where(numbers.isna())} if numbers.isna().any() else {})


def read_breakdown(breakdown: Breakdown) -> str:
    """What the forest plots say, in a few sentences."""
    intercepts = breakdown.pooled.get("intercept_in_the_large")
    if intercepts and is_uneven(intercepts):
        uneven = (
            f"Calibration differs between {breakdown.unit}s: the same risk does not mean the same in each."
        )
        return f"{uneven} {_read_aurocs(breakdown)}"
    return _read_aurocs(breakdown)


def _read_aurocs(breakdown: Breakdown) -> str:
    if (pooled := breakdown.pooled.get("auroc")) is None:
        missing = [MEASURES[name].title for name in FOREST_MEASURES if name not in breakdown.pooled]
        return f"Too few {breakdown.unit}s give an estimate with an interval to pool: {', '.join(missing)}."
    values = [group.metrics["auroc"].estimate or 0 for group in breakdown.groups if group.metrics["auroc"].se]
    average = (
        f"Over {pooled.k} {breakdown.unit}s, the AUROC runs from {min(values):.2f} to {max(values):.2f} and "
        f"averages {format_estimate(pooled.mean, 2)}."
    )
    if breakdown.unit != "centre":
        return average
    if not (expected := format_interval(pooled.prediction, 2)):
        return f"{average} Two are too few to say what a new centre should expect."
    outlook = f"{average} At a new centre like these, expect {expected}."
    if breakdown.groups[0].series.validation == "kfold":
        return f"{outlook} These centres were all in training: leaving one centre out is the fairer test."
    return outlook


def breakdown_table(breakdown: Breakdown) -> pd.DataFrame:
    rows: list[dict[str, object]] = [
        {
            "Group": group.name,
            "Cases": f"{group.series.sample.n:,}",
            "Events": f"{group.series.sample.events:,}",
        }
        | {MEASURES[name].title: format_estimate(metric) for name, metric in group.metrics.items()}
        for group in breakdown.groups
    ]
    summaries = {
        "Pooled (REML)": lambda pooled: format_estimate(pooled.mean),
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
        rows.append({"Group": title, "Cases": "", "Events": "", **cells})
    title = column_title(breakdown.column)
    return pd.DataFrame(rows).rename(columns={} if title in rows[0] else {"Group": title})
