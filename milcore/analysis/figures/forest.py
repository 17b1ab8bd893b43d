"""Forest plots: performance by group with its pooled value, and paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import plotly.graph_objects as go

from milcore.analysis.figures.grid import (
    GREY,
    NO_HOVER,
    PanelGrid,
    Spec,
    hover,
    line,
    markers,
    row_axis,
    safe,
    translucent,
)
from milcore.analysis.measures import MEASURES, format_estimate, format_interval
from milcore.analysis.series import Scored
from milcore.stats.estimate import Estimate
from milcore.stats.pooling import MetaAnalysis
from milcore.words import shortened

FOREST_MEASURES = ("auroc", "slope", "intercept_in_the_large")
ROW_HEIGHT = 27
LONGEST_NAME = 24
"""Longer ones would leave the panels no room. The hover and the table have them whole."""
# Where each measure's guide stands, and how far its axis may stretch for one wild interval.
_GUIDES = {"auroc": 0.5, "slope": 1, "intercept_in_the_large": 0}
_LIMITS = {"auroc": (0, 1), "slope": (-1, 4), "intercept_in_the_large": (-5, 5)}


@dataclass(frozen=True)
class Group:
    name: str
    series: Scored
    metrics: dict[str, Estimate]
    replicates: dict[str, np.ndarray] = field(default_factory=dict)
    """Each defined measure in the resamples that it shares with the other groups."""


def forest_figure(groups: Sequence[Group], pooled: Mapping[str, MetaAnalysis]) -> go.Figure:
    """A marker carries (group, panel) as its custom data, so that a click can find its cases."""
    colour = groups[0].series.colour
    names = [
        f"{shortened(group.name, LONGEST_NAME)}  ({group.series.sample.events:,}/{group.series.sample.n:,})"
        for group in groups
    ]
    if pooled:
        names.append("Pooled")
    if any(result.prediction.lower is not None for result in pooled.values()):
        names.append("Expected in a new centre")
    grid = _rows([MEASURES[measure].title for measure in FOREST_MEASURES], names)
    largest = max(group.series.sample.n for group in groups)
    for panel, measure in enumerate(FOREST_MEASURES):
        grid.rule(panel, _GUIDES[measure])
        shown = [group.metrics[measure] for group in groups]
        sizes = [7 + 8 * (group.series.sample.n / largest) ** 0.5 for group in groups]
        rows = range(len(groups))
        squares = markers(shown, rows, colour, size=sizes, symbol="square", opacity=1, line={"width": 0})
        squares |= _described(shown, [group.name for group in groups])
        grid.add(panel, squares | {"customdata": [[row, panel] for row in rows]})
        _mark_undefined(grid, panel, shown, len(names))
        if result := pooled.get(measure):
            grid.add(panel, *_summary(result, len(groups), colour))
            shown += [result.mean, result.prediction]
        span = grid.axis("x", panel)["range"] = _span(shown, _GUIDES[measure], _LIMITS[measure])
        grid.add(panel, *_arrowheads(shown, span, colour))
    return grid.figure()


def estimates_figure(
    names: Sequence[str],
    colours: Sequence[str],
    panels: Mapping[str, Sequence[Estimate]],
    axes: Sequence[str],
) -> go.Figure:
    """Plot differences around a line at 0: a row for each name, in a panel for each measure."""
    grid = _rows(list(panels), [shortened(name, 48) for name in names])
    for panel, (estimates, axis) in enumerate(zip(panels.values(), axes, strict=True)):
        grid.axis("x", panel)["title"]["text"] = safe(axis)
        grid.axis("x", panel)["range"] = _span(estimates, 0, (-np.inf, np.inf))
        grid.rule(panel, 0)
        _add_rows(grid, panel, estimates, names, colours)
    return grid.figure()


def shares_figure(
    names: Sequence[str], colours: Sequence[str], panels: Mapping[str, Sequence[Estimate]]
) -> go.Figure:
    """Plot measures that run from 0 to 1: a row for each name, in a panel for each measure."""
    grid = _rows(list(panels), [shortened(name, 48) for name in names])
    for panel, estimates in enumerate(panels.values()):
        grid.axis("x", panel).update(range=[-0.02, 1.02], tickvals=[0, 0.25, 0.5, 0.75, 1])
        _add_rows(grid, panel, estimates, names, colours)
    return grid.figure()


def _add_rows(
    grid: PanelGrid, panel: int, estimates: Sequence[Estimate], names: Sequence[str], colours: Sequence[str]
) -> None:
    for row, estimate in enumerate(estimates):
        grid.add(panel, markers([estimate], [row], colours[row]) | _described([estimate], [names[row]]))
    _mark_undefined(grid, panel, estimates, len(names))


def _rows(titles: Sequence[str], names: Sequence[str]) -> PanelGrid:
    x, y = {"nticks": 8 - len(titles), "tickangle": 0}, row_axis([safe(name) for name in names])
    return PanelGrid(titles, x=x, y=y, columns=len(titles), height=max(ROW_HEIGHT * len(names), 70), gap=0.06)


def _described(results: Sequence[Estimate], names: Sequence[str]) -> Spec:
    return hover([f"<b>{safe(n)}</b><br>{format_estimate(r)}" for n, r in zip(names, results, strict=True)])


def _mark_undefined(grid: PanelGrid, panel: int, results: Sequence[Estimate], rows: int) -> None:
    for row, result in enumerate(results):
        if result.estimate is None:
            place = {"x": 0.5, "y": 1 - (row + 0.5) / rows, "yanchor": "middle"}
            grid.label(panel, "undefined", **place, font={"size": 11, "color": GREY}, hovertext=result.reason)


def _summary(pooled: MetaAnalysis, row: int, colour: str) -> list[Spec]:
    mean, prediction = pooled.mean, pooled.prediction
    corners = np.array([mean.lower, mean.estimate, mean.upper, mean.estimate, mean.lower])
    diamond = line(corners, row + np.array([0, -0.3, 0, 0.3, 0]), colour, width=1)
    diamond |= {"fill": "toself", "fillcolor": colour, "hoveron": "points"}
    traces = [diamond | hover(f"Pooled {format_estimate(mean)}<br>I² {pooled.i2:.0f}%")]
    if prediction.lower is not None and prediction.upper is not None:
        bar = line([prediction.lower, prediction.upper], [row + 1] * 2, translucent(colour, 0.45), width=8)
        traces.append(bar | hover(f"Prediction interval {format_interval(prediction)}"))
    return traces


def _arrowheads(results: Sequence[Estimate], span: Sequence[float], colour: str) -> list[Spec]:
    """At the edge of the axis, in each row whose interval runs past it."""
    low, high = span
    lower, upper = np.array([(result.lower, result.upper) for result in results], dtype=float).T
    return [
        markers([edge] * len(rows), rows, colour, size=10, symbol=symbol) | NO_HOVER | {"cliponaxis": False}
        for symbol, edge, cut in (("triangle-left", low, lower < low), ("triangle-right", high, upper > high))
        if (rows := np.flatnonzero(cut).tolist())
    ]


def _span(results: Sequence[Estimate], guide_at: float, limits: tuple[float, float]) -> list[float]:
    """Every estimate is in view; an interval that passes the limits runs off the edge."""
    estimates = [result.estimate for result in results if result.estimate is not None]
    ends = np.clip(
        [end for result in results for end in (result.lower, result.upper) if end is not None], *limits
    )
    low, high = min([guide_at, *estimates, *ends]), max([guide_at, *estimates, *ends])
    margin = 0.04 * (high - low) or 0.5
    return [low - margin, high + margin]
