"""Figure 2 of Geysels et al.: calibration curves and reliability bins, over a histogram of the risks."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from milcore.analysis.calibration_plot import CalibrationPlot
from milcore.analysis.figures.grid import (
    GREY,
    NARROW_SHARE_AXIS,
    OUTCOME_COLOURS,
    SHARE_AXIS,
    PanelGrid,
    Spec,
    band,
    guide,
    hover,
    line,
    safe,
    translucent,
    whiskers,
)
from milcore.mil.methods import method_title, validation_title
from milcore.stats.estimate import Curve
from milcore.words import shortened

# The histogram shares its panel's axes, in a strip below 0%.
FLOOR, STRIP = -0.3, 0.25
# Fitting margins to the labels costs Plotly another pass, and a page holds seven of these figures.
FIXED_MARGIN = {"automargin": False}
_NO_HOVER = {"hoverinfo": "skip"}
_CLICK_ROOM = 0.06


def calibration_figure(
    plots: Sequence[CalibrationPlot],
    label_names: tuple[str, str],
    *,
    titles: Sequence[str] | None = None,
    columns: int = 4,
    height: int = 250,
) -> go.Figure:
    """A bin's marker carries (panel, bin) as its custom data, so that a click can find its cases."""
    titles = titles or [plot.series.title for plot in plots]
    grid = _grid(titles, label_names, columns=columns, height=height)
    for panel, plot in enumerate(plots):
        grid.add(panel, guide([0, 1], [0, 1]), *_background(plot, label_names), *_curve(plot))
        grid.add(panel, _bins(plot, panel, label_names[1]))
    return grid.figure()


def shared_calibration_figure(
    plots: Sequence[CalibrationPlot], label_names: tuple[str, str], *, focus: str, height: int = 300
) -> go.Figure:
    """A panel for each validation, with a curve for each method.

    Only the method `focus` has its band, bins and histogram: more would hide the curves. A bin's marker
    carries (plot, bin).
    """
    validations = list(dict.fromkeys(plot.series.validation for plot in plots))
    grid = _grid([validation_title(name) for name in validations], label_names, columns=3, height=height)
    for panel, validation in enumerate(validations):
        members = {n: plot for n, plot in enumerate(plots) if plot.series.validation == validation}
        detailed = {n: plot for n, plot in members.items() if plot.series.method == focus}
        grid.add(panel, guide([0, 1], [0, 1]))
        for plot in detailed.values():
            grid.add(panel, *_background(plot, label_names))
        for plot in members.values():
            grid.add(panel, *_curve(plot), legend=method_title(plot.series.method))
        for number, plot in detailed.items():
            grid.add(panel, _bins(plot, number, label_names[1]))
    return grid.figure()


def _grid(titles: Sequence[str], label_names: tuple[str, str], *, columns: int, height: int) -> PanelGrid:
    across = SHARE_AXIS if height >= 300 else NARROW_SHARE_AXIS
    observed = shortened(f"Observed {label_names[1]}", height // 7)
    grid = PanelGrid(
        titles,
        x=across | {"title": "Predicted risk", "tickangle": 0, **FIXED_MARGIN},
        y=SHARE_AXIS | {"title": observed, "range": [FLOOR, 1.03], **FIXED_MARGIN},
        columns=columns,
        height=height,
        gap=(0.16 if height >= 300 else 0.22) / min(columns, len(titles)),
    )
    grid.layout |= {"barmode": "overlay", "bargap": 0}
    return grid


def _background(plot: CalibrationPlot, label_names: tuple[str, str]) -> list[Spec]:
    shading = band(_within_plot(plot.pooled), plot.series.colour) if plot.pooled else []
    return [*_histogram(plot, label_names), *_parts(plot), *shading]


def _curve(plot: CalibrationPlot) -> list[Spec]:
    if plot.pooled is None:
        return []
    return [line(plot.pooled.x, _within_plot(plot.pooled).y, plot.series.colour, width=2.5) | _NO_HOVER]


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
    markers = np.array([(part.mean_risk, part.observed.estimate) for part in plot.bins if part.n])
    clear = np.hypot(x[:, None] - markers[:, 0], y[:, None] - markers[:, 1]).min(1) > _CLICK_ROOM
    return [
        line(x, y, translucent(GREY, 0.55), width=1) | _NO_HOVER,
        line(x[clear], y[clear], GREY, width=0) | hover(names[clear].tolist()),
    ]


def _bins(plot: CalibrationPlot, place: int, positive: str) -> Spec:
    filled = {number: part for number, part in enumerate(plot.bins) if part.n}
    observed = [(b.observed.estimate, b.observed.lower, b.observed.upper) for b in filled.values()]
    largest = max(part.n for part in filled.values())
    return {
        "type": "scatter",
        "mode": "markers",
        "x": [part.mean_risk for part in filled.values()],
        "y": [estimate for estimate, _, _ in observed],
        "error_y": whiskers(observed, translucent(plot.series.colour, 0.6)),
        "marker": {
            "color": plot.series.colour,
            "size": [6 + 6 * (part.n / largest) ** 0.5 for part in filled.values()],
            "opacity": 1,
            "line": {"width": 0},
        },
        "customdata": [[place, number] for number in filled],
    } | hover(
        [
            f"<b>Risks {b.lower:.0%} to {b.upper:.0%}</b>, mean {b.mean_risk:.1%}<br>"
            f"{b.events:,} of {b.n:,} {safe(positive)}: {b.observed.estimate:.1%} "
            f"({b.observed.lower:.0%} to {b.observed.upper:.0%})"
            for b in filled.values()
        ]
    )


def _histogram(plot: CalibrationPlot, label_names: tuple[str, str]) -> list[Spec]:
    """All cases in the negative colour, with the events drawn over them."""
    bins, (negative, positive) = plot.histogram, map(safe, label_names)
    scale = STRIP / max(part.n for part in bins)
    texts = [
        f"{b.lower:.0%} to {b.upper:.0%}: {b.n - b.events:,} {negative}, {b.events:,} {positive}"
        for b in bins
    ]
    return [
        {
            "type": "bar",
            "x": [(part.lower + part.upper) / 2 for part in bins],
            "y": [count * scale for count in counts],
            "base": FLOOR,
            "width": 0.85 / len(bins),
            "marker": {"color": colour, "line": {"width": 0}},
            "unselected": {"marker": {"opacity": 1}},
        }
        | hover(texts)
        for counts, colour in zip(
            ([b.n for b in bins], [b.events for b in bins]), OUTCOME_COLOURS, strict=True
        )
    ]
