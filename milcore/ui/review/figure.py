"""Each reader unaided and with the model, beside the model alone."""

from collections.abc import Sequence

import plotly.graph_objects as go

from milcore.analysis.figures.grid import GREY, SHARE_AXIS, PanelGrid, hover, safe, whiskers
from milcore.cases.readers.performance import Performance
from milcore.cases.readers.results import ARM_TITLES, MEASURE_TITLES, quantity

AIDED_COLOUR = "#2E9E6B"
ROW_HEIGHT = 56


def readers_figure(performances: Sequence[Performance], model_colour: str) -> go.Figure:
    rows = range(len(performances))
    y = {"tickvals": list(rows), "ticktext": [safe(each.reader) for each in performances], "showgrid": False}
    y |= {"range": [len(rows) - 0.5, -0.5], "tickfont": {"size": 12}}
    height = max(ROW_HEIGHT * len(rows), 90)
    grid = PanelGrid(list(MEASURE_TITLES.values()), x=SHARE_AXIS, y=y, columns=4, height=height, gap=0.04)
    marks = {
        "unaided": (GREY, "circle-open", -0.22),
        "aided": (AIDED_COLOUR, "circle", 0),
        "model": (model_colour, "diamond", 0.22),
    }
    for panel, measure in enumerate(MEASURE_TITLES):
        if measure == "auroc":
            grid.axis("x", panel)["tickformat"] = ".2~f"
        for arm, (colour, symbol, offset) in marks.items():
            values = [each.measures[arm][measure] for each in performances]
            trace = {
                "type": "scatter",
                "mode": "markers",
                "x": [value.estimate for value in values],
                "y": [row + offset for row in rows],
                "error_x": whiskers([(v.estimate, v.lower, v.upper) for v in values], colour),
                "marker": {
                    "color": colour,
                    "symbol": symbol,
                    "size": 9,
                    "line": {"width": 1.5, "color": colour},
                },
                "cliponaxis": False,
            }
            texts = [f"{ARM_TITLES[arm]}: {quantity(measure, value)}" for value in values]
            grid.add(panel, trace | hover(texts), legend=ARM_TITLES[arm])
    return grid.figure()
