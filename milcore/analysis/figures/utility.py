"""Decision curves."""

from collections.abc import Sequence

import plotly.graph_objects as go

from milcore.analysis.figures.grid import GREY, PanelGrid, band, line, translucent
from milcore.analysis.utility import Utility
from milcore.mil.methods import method_title, validation_title
from milcore.stats.estimate import Curve


def decision_figure(
    utilities: Sequence[Utility],
    *,
    threshold: float | None = None,
    banded: str | None = None,
    height: int = 340,
) -> go.Figure:
    """Only the method named by `banded` shows its interval: more bands would hide the lines."""
    validations = list(dict.fromkeys(each.series.validation for each in utilities))
    top = 100 * max(0.05, *(each.series.sample.events / each.series.sample.n for each in utilities))
    x = {
        "title": "Risk threshold for acting",
        "range": [0, 0.6 if (threshold or 0) < 0.4 else 1],
        "tickformat": ".0%",
    }
    span = [-0.15 * top, 1.08 * top]
    y = {"title": "Net benefit for every 100 cases", "range": span}
    grid = PanelGrid([validation_title(name) for name in validations], x=x, y=y, columns=3, height=height)
    template = {"hovertemplate": "Threshold %{x:.0%}<br>Net benefit %{y:.1f}"}
    for panel, validation in enumerate(validations):
        members = [each for each in utilities if each.series.validation == validation]
        for each in members:
            curve, colour = _per_hundred(each.curves.model), each.series.colour
            title = method_title(each.series.method)
            if each.series.method == banded:
                grid.add(panel, *band(curve, colour), legend=f"95% band of {title}")
            grid.add(panel, line(curve.x, curve.y, colour) | template, legend=title)
        everyone = _per_hundred(members[0].curves.treat_all)
        grid.add(panel, line(everyone.x, everyone.y, GREY) | template, legend="Treat all")
        grid.add(panel, line([0, 1], [0, 0], GREY, dash="dot") | {"hoverinfo": "skip"}, legend="Treat none")
        if threshold is not None:
            marker = line([threshold] * 2, span, translucent(GREY, 0.3), width=6) | {"hoverinfo": "skip"}
            grid.add(panel, marker, legend=f"Acting at {threshold:.0%}")
    return grid.figure()


def _per_hundred(curve: Curve) -> Curve:
    lower, upper = (None if edge is None else 100 * edge for edge in (curve.lower, curve.upper))
    return Curve(curve.x, 100 * curve.y, lower, upper)
