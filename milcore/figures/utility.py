"""Decision curves."""

from collections.abc import Sequence

import plotly.graph_objects as go

from milcore.analysis.utility import Utility
from milcore.figures.grid import GREY, Grid, band, line
from milcore.methods import method_title, validation_title


def decision_figure(
    utilities: Sequence[Utility],
    *,
    threshold: float | None = None,
    banded: str | None = None,
    height: int = 340,
) -> go.Figure:
    """Only the method named by `banded` shows its interval: more bands would hide the lines."""
    validations = list(dict.fromkeys(each.series.validation for each in utilities))
    top = max(0.05, *(each.series.sample.events / each.series.sample.n for each in utilities))
    x = {
        "title": "Risk threshold for acting",
        "range": [0, 0.6 if (threshold or 0) < 0.55 else 1],
        "tickformat": ".0%",
    }
    y = {"title": "Net benefit", "range": [-0.15 * top, 1.08 * top]}
    grid = Grid([validation_title(name) for name in validations], x=x, y=y, columns=3, height=height)
    template = {"hovertemplate": "Threshold %{x:.0%}<br>Net benefit %{y:.3f}"}
    for panel, validation in enumerate(validations):
        members = [each for each in utilities if each.series.validation == validation]
        for each in members:
            curve, colour = each.curves.model, each.series.colour
            shading = band(curve, colour) if each.series.method == banded else []
            grid.add(
                panel,
                *shading,
                line(curve.x, curve.y, colour) | template,
                legend=method_title(each.series.method),
            )
        everyone = members[0].curves.treat_all
        grid.add(panel, line(everyone.x, everyone.y, GREY) | template, legend="Treat all")
        grid.add(panel, line([0, 1], [0, 0], GREY, dash="dot") | {"hoverinfo": "skip"}, legend="Treat none")
        if threshold is not None:
            grid.rule(panel, threshold)
    return grid.figure()
