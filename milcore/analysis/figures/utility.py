"""Decision curves."""

from collections.abc import Mapping

import plotly.graph_objects as go

from milcore.analysis.figures.grid import GREY, PanelGrid, band, line, translucent
from milcore.analysis.series import Series, grouped
from milcore.mil.methods import method_title, validation_title
from milcore.stats.classification import DecisionCurve
from milcore.stats.estimate import Curve


def decision_figure(curves: Mapping[Series, DecisionCurve], *, threshold: float, banded: str) -> go.Figure:
    """Only the method named by `banded` shows its interval: more bands would hide the lines."""
    validations = grouped(curves, "validation")
    top = 100 * max(0.05, *(series.sample.events / series.sample.n for series in curves))
    x = {
        "title": "Risk threshold for acting",
        "range": [0, 0.6 if threshold < 0.4 else 1],
        "tickformat": ".0%",
    }
    span = [-0.15 * top, 1.08 * top]
    y = {"title": "Net benefit for every 100 cases", "range": span}
    grid = PanelGrid([validation_title(name) for name in validations], x=x, y=y, columns=3, height=320)
    template = {"hovertemplate": "Threshold %{x:.0%}<br>Net benefit %{y:.1f}"}
    for panel, members in enumerate(validations.values()):
        for series in members:
            curve, colour = _per_hundred(curves[series].model), series.colour
            title = method_title(series.method)
            if series.method == banded:
                grid.add(panel, *band(curve, colour), legend=f"95% band of {title}")
            grid.add(panel, line(curve.x, curve.y, colour) | template, legend=title)
        everyone = _per_hundred(curves[members[0]].treat_all)
        grid.add(panel, line(everyone.x, everyone.y, GREY) | template, legend="Treat all")
        grid.add(panel, line([0, 1], [0, 0], GREY, dash="dot") | {"hoverinfo": "skip"}, legend="Treat none")
        marker = line([threshold] * 2, span, translucent(GREY, 0.3), width=6) | {"hoverinfo": "skip"}
        grid.add(panel, marker, legend=f"Acting at {threshold:.0%}")
    return grid.figure()


def _per_hundred(curve: Curve) -> Curve:
    lower, upper = (None if edge is None else 100 * edge for edge in (curve.lower, curve.upper))
    return Curve(curve.x, 100 * curve.y, lower, upper)
