"""Figure 2 of Geysels et al.: calibration curves and reliability bins, over a histogram of the risks."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from milcore.analysis.calibration import CalibrationPlot
from milcore.figures.grid import (
    GREY,
    OUTCOME_COLOURS,
    SHARE_AXIS,
    Grid,
    Spec,
    band,
    guide,
    hover,
    line,
    safe,
    translucent,
    whiskers,
)
from milcore.stats.estimate import Curve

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
    grid = Grid(
        titles or [plot.series.title for plot in plots],
        x=SHARE_AXIS | {"title": "Predicted risk", "tickangle": 0, **FIXED_MARGIN},
        y=SHARE_AXIS | {"title": f"Observed {label_names[1]}", "range": [FLOOR, 1.03], **FIXED_MARGIN},
        columns=columns,
        height=height,
        gap=0.14 / min(columns, len(plots)),
    )
    grid.layout |= {"barmode": "overlay", "bargap": 0}
    for panel, plot in enumerate(plots):
        colour = plot.series.colour
        grid.add(panel, guide([0, 1], [0, 1]), *_histogram(plot, label_names), *_parts(plot))
        if plot.pooled:
            pooled = _within_plot(plot.pooled)
            curve = line(pooled.x, pooled.y, colour, width=2.5) | _NO_HOVER
            grid.add(panel, *band(pooled, colour), curve)
        grid.add(panel, _bins(plot, panel, label_names[1]))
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
    markers = np.array([(each.mean_risk, each.observed.estimate) for each in plot.bins if each.n])
    clear = np.hypot(x[:, None] - markers[:, 0], y[:, None] - markers[:, 1]).min(1) > _CLICK_ROOM
    return [
        line(x, y, translucent(GREY, 0.55), width=1) | _NO_HOVER,
        line(x[clear], y[clear], GREY, width=0) | hover(names[clear].tolist()),
    ]


def _bins(plot: CalibrationPlot, panel: int, positive: str) -> Spec:
    filled = {number: each for number, each in enumerate(plot.bins) if each.n}
    observed = [(b.observed.estimate, b.observed.lower, b.observed.upper) for b in filled.values()]
    largest = max(each.n for each in filled.values())
    return {
        "type": "scatter",
        "mode": "markers",
        "x": [each.mean_risk for each in filled.values()],
        "y": [estimate for estimate, _, _ in observed],
        "error_y": whiskers(observed, translucent(plot.series.colour, 0.6)),
        "marker": {
            "color": plot.series.colour,
            "size": [6 + 6 * (each.n / largest) ** 0.5 for each in filled.values()],
            "opacity": 1,
            "line": {"width": 0},
        },
        "customdata": [[panel, number] for number in filled],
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
    scale = STRIP / max(each.n for each in bins)
    texts = [
        f"{b.lower:.0%} to {b.upper:.0%}: {b.n - b.events:,} {negative}, {b.events:,} {positive}"
        for b in bins
    ]
    return [
        {
            "type": "bar",
            "x": [(each.lower + each.upper) / 2 for each in bins],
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
