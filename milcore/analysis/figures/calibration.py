"""Figure 2 of Geysels et al.: calibration curves and reliability bins, over a histogram of the risks."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from milcore.analysis.aggregates import RiskGroup
from milcore.analysis.figures.grid import (
    GREY,
    NARROW_SHARE_AXIS,
    NO_HOVER,
    OUTCOME_COLOURS,
    SHARE_AXIS,
    PanelGrid,
    Spec,
    band,
    bars,
    guide,
    hover,
    line,
    markers,
    safe,
    translucent,
)
from milcore.analysis.selection import CurveKind, Parts
from milcore.analysis.series import Scored, collected, fold_title
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.mil.methods import method_title
from milcore.stats.calibration import Bin, Binning, bin_edges, logistic_curve, reliability_bins
from milcore.stats.estimate import Curve, UndefinedError
from milcore.stats.flexible import smooth
from milcore.words import listing, shortened

CURVE_TITLES: dict[CurveKind, str] = {
    "logistic": "Logistic",
    "lowess": "Lowess",
    "spline3": "Spline, 3 knots",
    "spline4": "Spline, 4 knots",
    "spline5": "Spline, 5 knots",
}
HISTOGRAM_BINS = 25
# The histogram shares its panel's axes, in a strip below 0%.
FLOOR, STRIP = -0.3, 0.25
# Fitting margins to the labels costs Plotly another pass, and a page holds seven of these figures.
FIXED_MARGIN = {"automargin": False}
_CLICK_ROOM = 0.06
_NARROW_TITLE = 16
"""The letters that fit over a small panel on a tablet."""


@dataclass(frozen=True)
class CalibrationPlot:
    series: Scored
    pooled: Curve | None
    parts: dict[str, Curve]
    """A logistic curve for each fold or centre, as in Figure 2 of Geysels et al."""
    bins: list[Bin]
    histogram: list[Bin]
    notes: tuple[str, ...]
    """Why a curve is missing."""


def calibration_plot(
    series: Scored,
    *,
    curve: CurveKind = "logistic",
    parts: Parts = "fold",
    bins: int = 10,
    binning: Binning = "width",
) -> CalibrationPlot:
    sample, notes, pooled, part_curves = series.sample, [], None, {}
    try:
        pooled = logistic_curve(sample) if curve == "logistic" else smooth(sample, curve).curve()
    except UndefinedError as error:
        notes.append(f"No curve. {error}")
    pieces, small = {} if parts == "none" else series.samples_by(parts), []
    for name, piece in pieces.items() if len(pieces) > 1 else ():
        title = fold_title(name) if parts == "fold" else name
        if piece.rarer_outcome < FEWEST_EVENTS:
            small.append(title)
            continue
        try:
            part_curves[title] = logistic_curve(piece)
        except UndefinedError as error:
            notes.append(f"No curve for {title}. {error}")
    if small:
        notes.append(f"Under {FEWEST_EVENTS} cases of one outcome, so no thin curve: {listing(small)}.")
    return CalibrationPlot(
        series,
        pooled,
        part_curves,
        reliability_bins(sample, bin_edges(sample, bins, binning)),
        reliability_bins(sample, bin_edges(sample, HISTOGRAM_BINS)),
        tuple(notes),
    )


def calibration_figure(
    plots: Sequence[CalibrationPlot], label_names: tuple[str, str], titles: Sequence[str], focus: str | None
) -> go.Figure:
    """Draw a panel for each plot. A bin's marker carries (plot, bin), so that a click can find its cases.

    With a method as `focus`, the plots of a validation share a panel. Only that method then has its band,
    bins and histogram: more would hide the curves. Its curve lies on top.
    """
    shared = focus is not None
    panels = collected((plot.series.validation if shared else n, (n, plot)) for n, plot in enumerate(plots))
    columns, height = (3, 300) if shared else (4, {1: 320, 2: 320, 3: 260}.get(len(plots), 205))
    across, gap = (SHARE_AXIS, 0.16) if height >= 300 else (NARROW_SHARE_AXIS, 0.22)
    observed = shortened(f"Observed {label_names[1]}", height // 7)
    x = across | {"title": "Predicted risk", "tickangle": 0, **FIXED_MARGIN}
    y = SHARE_AXIS | {"title": observed, "range": [FLOOR, 1.03], **FIXED_MARGIN}
    if not shared and len(plots) > 2:
        titles = [
            textwrap.fill(shortened(title, 48), _NARROW_TITLE, break_long_words=False) for title in titles
        ]
    grid = PanelGrid(titles, x=x, y=y, columns=columns, height=height, gap=gap / min(columns, len(titles)))
    grid.layout |= {"barmode": "overlay", "bargap": 0}
    for panel, members in enumerate(panels.values()):
        detailed = [(number, plot) for number, plot in members if focus in (None, plot.series.method)]
        grid.add(panel, guide([0, 1], [0, 1]))
        for _, plot in detailed:
            shading = band(_within_plot(plot.pooled), plot.series.colour) if plot.pooled else []
            grid.add(panel, *_histogram(plot, label_names), *_parts(plot), *shading)
        for plot in sorted((plot for _, plot in members), key=lambda plot: plot.series.method == focus):
            if plot.pooled:
                curve = line(plot.pooled.x, _within_plot(plot.pooled).y, plot.series.colour, width=2.5)
                grid.add(panel, curve | NO_HOVER, legend=method_title(plot.series.method) if shared else None)
        grid.add(panel, *(_bins(plot, number, label_names[1]) for number, plot in detailed))
    return grid.figure()


def risk_groups_figure(cohorts: Mapping[str, tuple[Sequence[RiskGroup], str]], positive: str) -> go.Figure:
    """Plot an external validation over its original. `cohorts` has each one's groups and colour, by title."""
    x, y = SHARE_AXIS | {"title": "Predicted risk"}, SHARE_AXIS | {"title": f"Observed {positive}"}
    grid = PanelGrid([""], x=x, y=y, columns=1, height=250)
    grid.add(0, guide([0, 1], [0, 1]))
    for title, (groups, colour) in cohorts.items():
        texts = [
            f"{group.cases:,} cases with a mean risk of {group.mean_risk:.1%}: "
            f"{group.observed.estimate:.1%} {safe(positive)}"
            for group in groups
        ]
        points = markers(
            [g.mean_risk for g in groups], [g.observed for g in groups], colour, faint=0.5, size=8
        )
        joined = {"mode": "lines+markers", "line": {"color": colour, "width": 2}}
        grid.add(0, points | joined | hover(texts), legend=title)
    return grid.figure()


def _within_plot(curve: Curve) -> Curve:
    """Lowess can stray below 0, which here is the histogram's place."""
    lower, upper = (None if limit is None else limit.clip(0, 1) for limit in (curve.lower, curve.upper))
    return Curve(curve.x, curve.y.clip(0, 1), lower, upper)


def _parts(plot: CalibrationPlot) -> list[Spec]:
    if not plot.parts:
        return []
    # One trace with gaps draws much faster than a trace for each.
    x, y = (
        np.concatenate([np.append(getattr(c, axis), np.nan) for c in plot.parts.values()]) for axis in "xy"
    )
    names = np.array([safe(name) for name, curve in plot.parts.items() for _ in range(len(curve.x) + 1)])
    # Plotly gives a click to the nearest point that has a hover, so curves answer only away from the bins.
    points = np.array([(part.mean_risk, part.observed.estimate) for part in plot.bins if part.n])
    clear = np.hypot(x[:, None] - points[:, 0], y[:, None] - points[:, 1]).min(1) > _CLICK_ROOM
    return [
        line(x, y, translucent(GREY, 0.55), width=1) | NO_HOVER,
        line(x[clear], y[clear], GREY, width=0) | hover(names[clear].tolist()),
    ]


def _bins(plot: CalibrationPlot, place: int, positive: str) -> Spec:
    filled = [part for part in plot.bins if part.n]
    largest = max(part.n for part in filled)
    sizes = [6 + 6 * (part.n / largest) ** 0.5 for part in filled]
    texts = [
        f"<b>Risks {b.lower:.0%} to {b.upper:.0%}</b>, mean {b.mean_risk:.1%}<br>"
        f"{b.events:,} of {b.n:,} {safe(positive)}: {b.observed.estimate:.1%} "
        f"({b.observed.lower:.0%} to {b.observed.upper:.0%})"
        for b in filled
    ]
    x, y = [part.mean_risk for part in filled], [part.observed for part in filled]
    points = markers(x, y, plot.series.colour, faint=0.6, size=sizes, opacity=1, line={"width": 0})
    return points | hover(texts) | {"customdata": [[place, n] for n, part in enumerate(plot.bins) if part.n]}


def _histogram(plot: CalibrationPlot, label_names: tuple[str, str]) -> Iterator[Spec]:
    """All cases in the negative colour, with the events drawn over them."""
    bins, (negative, positive) = plot.histogram, map(safe, label_names)
    scale = STRIP / max(part.n for part in bins)
    texts = [
        f"{b.lower:.0%} to {b.upper:.0%}: {b.n - b.events:,} {negative}, {b.events:,} {positive}"
        for b in bins
    ]
    placing = {"base": FLOOR, "unselected": {"marker": {"opacity": 1}}}
    for counts, colour in zip(np.array([(b.n, b.events) for b in bins]).T, OUTCOME_COLOURS, strict=True):
        yield bars(bins, counts * scale, colour, 0.85 / len(bins)) | placing | hover(texts)
