"""One Plotly trace on Matplotlib's axes."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from milcore.analysis.figures.grid import Spec

POINTS = 0.64
"""For each of Plotly's pixels."""
_SYMBOLS = {"circle": "o", "square": "s", "diamond": "D", "triangle-left": "<", "triangle-right": ">"}


def draw_trace(axes: Axes, trace: Spec, *, layer: int, slot: tuple[int, int]) -> Artist:
    """Returns what stands for it in a legend. `slot` is its place among traces that stand side by side."""
    x, y = (np.asarray(trace[name], dtype=float) for name in "xy")
    match trace["type"], trace.get("mode"):
        case "scatter", "lines":
            return _line(axes, x, y, trace, layer)
        case "scatter", "markers":
            return _markers(axes, x, y, trace, layer)
        case "bar", _:
            return _bars(axes, x, y, trace, layer)
        case "box", _:
            return _boxes(axes, x, y, trace, slot)
    raise NotImplementedError(f"A report cannot draw a {trace['type']} trace in mode {trace.get('mode')}.")


def colour(css: str) -> tuple[float, float, float, float]:
    if not css.startswith("rgba("):
        return to_rgba(css)
    red, green, blue, opacity = map(float, css[5:-1].split(","))
    return red / 255, green / 255, blue / 255, opacity


def stroke(line: Spec) -> dict[str, Any]:
    dashes = {None: "-", "dot": ":"}.get(line.get("dash"), "--")
    return {"color": colour(line["color"]), "linewidth": line["width"] * POINTS, "linestyle": dashes}


def _line(axes: Axes, x: np.ndarray, y: np.ndarray, trace: Spec, layer: int) -> Artist:
    if trace.get("fill") == "toself":
        return axes.fill(x, y, facecolor=colour(trace["fillcolor"]), linewidth=0, zorder=layer)[0]
    steps = {"linear": "default", "vh": "steps-pre", "hv": "steps-post"}[trace["line"].get("shape", "linear")]
    return axes.plot(x, y, drawstyle=steps, solid_capstyle="butt", zorder=layer, **stroke(trace["line"]))[0]


def _markers(axes: Axes, x: np.ndarray, y: np.ndarray, trace: Spec, layer: int) -> Artist:
    for key, draw, along, across in (("error_x", axes.hlines, x, y), ("error_y", axes.vlines, y, x)):
        if whiskers := trace.get(key):
            style = {"colors": [colour(whiskers["color"])], "linewidth": whiskers["thickness"] * POINTS}
            draw(across, along - whiskers["arrayminus"], along + whiskers["array"], zorder=layer, **style)
    marker = trace["marker"]
    return axes.scatter(
        x,
        y,
        s=(np.asarray(marker["size"]) * POINTS) ** 2,
        color=colour(marker["color"]),
        marker=_SYMBOLS[marker.get("symbol", "circle")],
        clip_on=trace.get("cliponaxis", True),
        linewidths=0,
        zorder=layer,
    )


def _bars(axes: Axes, x: np.ndarray, heights: np.ndarray, trace: Spec, layer: int) -> Artist:
    """As one collection, which draws many times faster than a patch for each bar."""
    base, half, fill = trace.get("base", 0), trace["width"] / 2, colour(trace["marker"]["color"])
    corners = [
        [(middle - half, base), (middle - half, top), (middle + half, top), (middle + half, base)]
        for middle, top in zip(x, base + heights, strict=True)
    ]
    axes.add_collection(PolyCollection(corners, facecolors=fill, linewidths=0, zorder=layer))
    axes.autoscale_view()
    return Patch(facecolor=fill)


def _boxes(axes: Axes, x: np.ndarray, y: np.ndarray, trace: Spec, slot: tuple[int, int]) -> Artist:
    edge, fill, width = colour(trace["marker"]["color"]), colour(trace["fillcolor"]), 0.65 / slot[1]
    outline = {"color": edge, "linewidth": trace["line"]["width"] * POINTS}
    if len(places := np.unique(x)):
        axes.bxp(
            [_box_statistics(y[x == place]) for place in places],
            places + (slot[0] - (slot[1] - 1) / 2) * width,
            widths=0.85 * width,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": fill, "edgecolor": edge, "linewidth": outline["linewidth"]},
            medianprops=outline,
            whiskerprops=outline,
            capprops=outline,
            flierprops={"markersize": 4 * POINTS, "markerfacecolor": edge, "markeredgewidth": 0},
        )
    return Patch(facecolor=fill, edgecolor=edge)


def _box_statistics(values: np.ndarray) -> dict[str, Any]:
    """With Plotly's quartiles, which are Hazen's and not Matplotlib's own."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75], method="hazen")
    within = np.abs(values - (low + high) / 2) <= 2 * (high - low)
    whiskers = {"whislo": values[within].min(initial=low), "whishi": values[within].max(initial=high)}
    return {"q1": low, "med": median, "q3": high, "fliers": np.unique(values[~within])} | whiskers
