"""Figure 1 of Geysels et al.: images per case, by centre and outcome."""

import plotly.graph_objects as go

from milcore.analysis.figures.grid import OUTCOME_COLOURS, PanelGrid, safe, translucent
from milcore.analysis.prediction_set import BAG_SIZE
from milcore.analysis.series import Series, natural_order
from milcore.mil.splits import OTHER_CENTRES, centre_groups
from milcore.words import shortened


def bag_size_figure(series: Series, label_names: tuple[str, str]) -> go.Figure:
    """Centres with under 5% of the patients are merged, as in the paper."""
    rows = series.rows
    centres = centre_groups(rows) if rows["center"].ne("").any() else rows["center"].replace("", "All cases")
    counts = centres.value_counts()
    order = sorted(natural_order(counts.index), key=lambda name: (name == OTHER_CENTRES, -counts[name]))
    ticks = {
        "tickvals": list(range(len(order))),
        "ticktext": [f"{safe(shortened(c, max(100 // len(order), 10)))}<br>n = {counts[c]:,}" for c in order],
    }
    y = {"title": "Images per case", "rangemode": "tozero"}
    grid = PanelGrid([""], x=ticks | {"showgrid": False}, y=y, columns=1, height=240)
    grid.layout |= {"boxmode": "group", "boxgap": 0.35, "boxgroupgap": 0.15}
    places = centres.map({name: place for place, name in enumerate(order)})
    for outcome, (name, colour) in enumerate(zip(label_names, OUTCOME_COLOURS, strict=True)):
        chosen = rows["label"] == outcome
        box = {
            "type": "box",
            "x": places[chosen].to_numpy(),
            "y": rows[BAG_SIZE][chosen].astype(int).to_numpy(),
            "marker": {"color": colour, "size": 4},
            "line": {"width": 1.5},
            "fillcolor": translucent(colour, 0.35),
            "hoverinfo": "y",
        }
        grid.add(0, box, legend=name)
    return grid.figure()
