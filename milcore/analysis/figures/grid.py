"""Small multiples, and the marks and colours that all figures share."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from milcore.stats.calibration import Bin
from milcore.stats.estimate import Curve, Estimate

Spec = dict[str, Any]
Coordinates = Sequence[Estimate | float | None]

GREY = "#8493A1"
OUTCOME_COLOURS = ("#7E9BB5", "#C8506A")
"""Negative, positive. They differ in lightness as well as hue."""
SHARE_AXIS: Spec = {"range": [-0.02, 1.02], "tickvals": [0, 0.25, 0.5, 0.75, 1], "tickformat": ".0%"}
NARROW_SHARE_AXIS: Spec = SHARE_AXIS | {"tickvals": [0, 0.5, 1]}
"""For small panels, where five labels would print over each other."""
NO_HOVER: Spec = {"hoverinfo": "skip"}
_DASHED = {"color": GREY, "width": 1, "dash": "4px,3px"}
_TITLE_HEIGHT, _LINE_HEIGHT, _AXIS_HEIGHT = 26, 17, 50


def safe(text: str) -> str:
    """Plotly reads tags and links in text, and names come from users' tables."""
    return html.escape(text, quote=False)


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def line(x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray, colour: str, **style: Any) -> Spec:
    stroke = {"color": colour, "width": 2, **style}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": stroke}


def guide(x: Sequence[float], y: Sequence[float]) -> Spec:
    """A dashed line for the ideal, or for chance."""
    return line(x, y, GREY) | {"line": _DASHED, "hoverinfo": "skip"}


def band(curve: Curve, colour: str) -> list[Spec]:
    if curve.lower is None or curve.upper is None:
        return []
    outline = line(
        np.append(curve.x, curve.x[::-1]), np.append(curve.lower, curve.upper[::-1]), colour, width=0
    )
    return [outline | {"fill": "toself", "fillcolor": translucent(colour, 0.18), "hoverinfo": "skip"}]


def markers(x: Coordinates, y: Coordinates, colour: str, *, faint: float = 1, **style: Any) -> Spec:
    """Points. Coordinates that are estimates get whiskers for their intervals, at the opacity `faint`."""
    trace: Spec = {"type": "scatter", "mode": "markers", "marker": {"color": colour, "size": 9, **style}}
    whiskers = {"type": "data", "symmetric": False, "thickness": 1.2, "width": 0}
    for axis, values in (("x", x), ("y", y)):
        trace[axis] = [value.estimate if isinstance(value, Estimate) else value for value in values]
        if points := [(v.estimate, v.lower, v.upper) for v in values if isinstance(v, Estimate)]:
            estimate, lower, upper = np.array(points, dtype=float).T
            reach = {"array": np.nan_to_num(upper - estimate), "arrayminus": np.nan_to_num(estimate - lower)}
            trace[f"error_{axis}"] = whiskers | reach | {"color": translucent(colour, faint)}
    return trace


def bars(bins: Sequence[Bin], heights: np.ndarray, colour: str, width: float) -> Spec:
    middles, fill = [(part.lower + part.upper) / 2 for part in bins], {"color": colour, "line": {"width": 0}}
    return {"type": "bar", "x": middles, "y": heights, "width": width, "marker": fill}


def row_axis(labels: list[str]) -> Spec:
    """A y axis with a row for each label, from the top down."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": labels, "tickfont": {"size": 12}}
    return ticks | {"range": [len(labels) - 0.5, -0.5], "showgrid": False}


def hover(texts: str | list[str]) -> Spec:
    return {"hoverinfo": "text", "hovertext": texts}


class PanelGrid:
    """Panels in rows, each with its own axes. Only the first of a row labels its y axis.

    Figures are assembled as plain dictionaries: Plotly's checks would take longer than the statistics.
    """

    def __init__(
        self, titles: Sequence[str], *, x: Spec, y: Spec, columns: int, height: int, gap: float = 0.05
    ) -> None:
        columns = min(columns, len(titles))
        rows = -(-len(titles) // columns)
        self._title_height = _TITLE_HEIGHT + _LINE_HEIGHT * max(title.count("\n") for title in titles)
        step = height + self._title_height + _AXIS_HEIGHT
        self._height = rows * step - self._title_height - _AXIS_HEIGHT
        self._panels = len(titles)
        self._traces: list[Spec] = []
        self._in_legend: set[str] = set()
        self.layout: Spec = {"annotations": [], "shapes": []}
        width = (1 - gap * (columns - 1)) / columns
        for panel, title in enumerate(titles):
            row, column = divmod(panel, columns)
            left, top = column * (width + gap), 1 - row * step / self._height
            across = {"domain": [left, min(left + width, 1)], "anchor": _axis("y", panel)}
            down = {"domain": [max(top - height / self._height, 0), top], "anchor": _axis("x", panel)}
            unlabelled = {"showticklabels": False, "title": ""} if column else {}
            self.layout[_axis("xaxis", panel)] = _styled(x | across)
            self.layout[_axis("yaxis", panel)] = _styled(y | down | unlabelled)
            self.label(panel, title, x=0, y=1, xanchor="left", yanchor="bottom", font={"size": 13})

    def axis(self, name: str, panel: int) -> Spec:
        return self.layout[_axis(f"{name}axis", panel)]

    def share(self, name: str) -> None:
        """Give every panel the same range on its x or y axis."""
        for panel in range(1, self._panels):
            self.axis(name, panel)["matches"] = name

    def rule(self, panel: int, x: float) -> None:
        """A dashed line from the panel's top to its bottom."""
        across = {"xref": _axis("x", panel), "x0": x, "x1": x}
        down = {"yref": f"{_axis('y', panel)} domain", "y0": 0, "y1": 1}
        self.layout["shapes"].append({"type": "line", "line": _DASHED, "layer": "below"} | across | down)

    def label(self, panel: int, text: str, **place: Any) -> None:
        """Text at a place given in fractions of the panel."""
        frame = {"xref": f"{_axis('x', panel)} domain", "yref": f"{_axis('y', panel)} domain"}
        lines = {"text": safe(text).replace("\n", "<br>"), "align": "left", "showarrow": False}
        self.layout["annotations"].append(lines | frame | place)

    def add(self, panel: int, *traces: Spec, legend: str | None = None) -> None:
        """Traces with the same `legend` share one entry, which hides them in every panel."""
        for trace in reversed(traces):
            first = legend is not None and legend not in self._in_legend
            trace.update(xaxis=_axis("x", panel), yaxis=_axis("y", panel), showlegend=first)
            if legend is not None:
                trace.update(name=safe(legend), legendgroup=legend)
                self._in_legend.add(legend)
        self._traces += traces

    def figure(self) -> go.Figure:
        legend_height = 30 if self._in_legend else 0
        margin = {"l": 66, "r": 14, "t": self._title_height + legend_height, "b": _AXIS_HEIGHT}
        layout = {
            "template": {"layout": {}},
            "height": self._height + margin["t"] + margin["b"],
            "margin": margin,
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "hovermode": "closest",
            "hoverlabel": {"align": "left"},
            "dragmode": False,
            "showlegend": bool(self._in_legend),
            "legend": {"orientation": "h", "x": 0, "y": 1 + self._title_height / self._height,
                       "yanchor": "bottom", "tracegroupgap": 0, "font": {"size": 12}},
        }  # fmt: skip
        return go.Figure({"data": self._traces, "layout": layout | self.layout}, _validate=False)


def _axis(name: str, panel: int) -> str:
    return f"{name}{panel + 1}" if panel else name


def _styled(axis: Spec) -> Spec:
    defaults = {"showgrid": True, "gridcolor": translucent(GREY, 0.16), "zeroline": False, "automargin": True}
    title = {"text": safe(axis.get("title", "")), "font": {"size": 12}, "standoff": 9}
    return defaults | {"tickfont": {"size": 11}, "fixedrange": True} | axis | {"title": title}
