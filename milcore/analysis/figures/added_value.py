"""What is gained over what the clinician already knows."""

import plotly.graph_objects as go

from milcore.analysis.added_value_result import GAIN_TITLES, AddedValue
from milcore.analysis.figures.grid import PanelGrid, hover, safe, whiskers
from milcore.analysis.measures import format_estimate


def gains_figure(result: AddedValue) -> go.Figure:
    """To the right of the dashed line is better, in every panel. A measure with no value has no panel."""
    rows = result.gains
    names = [name for name in GAIN_TITLES if any(row.measures[name].estimate is not None for row in rows)]
    y = {"tickvals": list(range(len(rows))), "ticktext": [safe(row.title) for row in rows], "showgrid": False}
    y |= {"range": [len(rows) - 0.5, -0.5], "tickfont": {"size": 12}}
    x = {"nticks": 5, "tickangle": 0, "title": "Better to the right"}
    grid = PanelGrid([GAIN_TITLES[name] for name in names], x=x, y=y, columns=3, height=30 + 28 * len(rows))
    for panel, name in enumerate(names):
        grid.rule(panel, 0)
        gains = [row.measures[name] for row in rows]
        ends = [0, *(end for each in gains for end in (each.estimate, each.lower, each.upper) if end)]
        margin = 0.1 * (max(ends) - min(ends)) or 1
        grid.axis("x", panel)["range"] = [min(ends) - margin, max(ends) + margin]
        for place, (row, gain) in enumerate(zip(rows, gains, strict=True)):
            mark: dict[str, object] = {
                "type": "scatter",
                "mode": "markers",
                "x": [gain.estimate],
                "y": [place],
            }
            mark |= {"marker": {"color": row.colour, "size": 10}}
            mark |= {"error_x": whiskers([(gain.estimate, gain.lower, gain.upper)], row.colour)}
            grid.add(panel, mark | hover(format_estimate(gain)))
    return grid.figure()
