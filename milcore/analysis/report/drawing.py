"""The app's Plotly figures as SVG, PDF and PNG, redrawn by Matplotlib: Plotly's own export needs a browser.

This covers what the figures use: lines, bands, markers with whiskers, bars and boxes, on a `PanelGrid`.
"""

import html
import textwrap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
import plotly.graph_objects as go
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from milcore.analysis.blocks import FigureBlock
from milcore.analysis.figures.grid import Spec
from milcore.analysis.report.contents import printable

POINTS = 0.64
"""For each of Plotly's pixels."""
WIDTH = 800
"""In Plotly's pixels. At `POINTS` each, a figure is 180 mm wide: a journal's two columns."""
_LETTER_WIDTH = 6.4
_LONGEST_LABEL = 44
DOTS_PER_INCH = 200
_INK = "#1a2733"
# Each letter comes from the first installed font that has it.
_FONTS = ("Arial", "Liberation Sans", "DejaVu Sans", "Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans")
_STYLE: dict[Any, Any] = {
    "font.size": 12 * POINTS,
    "text.color": _INK,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.labelcolor": _INK,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.spines.bottom": False,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 0,
    "ytick.major.pad": 0,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
# No date, so that the same results give the same files.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
# Matplotlib's settings are global, and the app serves each visitor from a thread of their own.
_DRAWING = threading.Lock()
_SYMBOLS = {"circle": "o", "square": "s", "diamond": "D", "triangle-left": "<", "triangle-right": ">"}


def picture_files(
    block: FigureBlock, *, stamp: str = "", scope: str = "", kinds: Iterable[str] = ()
) -> dict[str, bytes]:
    """Draw a figure in the formats `kinds`, by default in all, and return each by its file extension."""
    files = {}
    with house_style(salt=block.name):
        width = WIDTH // 2 - 10 if block.half else WIDTH
        figure = redraw(block.plot, width)
        add_stamp(figure, stamp)
        if scope:
            letters = int(width / _LETTER_WIDTH) - len(stamp)
            figure.text(0, 0, textwrap.fill(printable(scope), letters), va="top", color="#55636f")
        extent = figure.get_tightbbox().padded(0.03)
        for extension in kinds or _METADATA:
            file = BytesIO()
            figure.savefig(
                file,
                format=extension,
                bbox_inches=extent,
                metadata=_METADATA[extension],
                facecolor="white",
                dpi=DOTS_PER_INCH,
            )
            files[extension] = file.getvalue()
    return files


@contextmanager
def house_style(salt: str = "") -> Iterator[None]:
    """Set Matplotlib up for one figure. The `salt` keeps the ids of one page's figures apart."""
    fonts = [font for font in _FONTS if font in get_font_names()]
    settings: dict[Any, Any] = _STYLE | {"font.family": [*fonts, "sans-serif"], "svg.hashsalt": salt}
    with _DRAWING, matplotlib.rc_context(settings):
        yield


def add_stamp(figure: Figure, stamp: str) -> None:
    """Write a label into the figure, to stay with it wherever it is pasted."""
    if stamp:
        figure.text(1, 0, stamp, ha="right", va="top", color="#a33a12", weight="bold")


def redraw(plot: go.Figure, width: int = WIDTH) -> Figure:
    layout = plot.layout.to_plotly_json() | {"width": width}
    figure = Figure(figsize=(layout["width"] * POINTS / 72, layout["height"] * POINTS / 72))
    suffixes = [key.removeprefix("xaxis") for key in layout if key.startswith("xaxis")]
    panels: dict[str, Axes] = {}
    for suffix in suffixes:
        x, y = layout[f"xaxis{suffix}"], layout[f"yaxis{suffix}"]
        sharex, sharey = (panels[""] if axis.get("matches") else None for axis in (x, y))
        panels[suffix] = figure.add_axes(
            _place(x["domain"], y["domain"], layout), sharex=sharex, sharey=sharey
        )
    legend = _draw_traces(panels, [trace.to_plotly_json() for trace in plot.data])
    for shape in layout.get("shapes", ()):
        panels[_suffix(shape["xref"])].axvline(shape["x0"], zorder=0.9, **stroke(shape["line"]))
    for suffix, axes in panels.items():
        _dress(axes, axes.xaxis, layout[f"xaxis{suffix}"])
        _dress(axes, axes.yaxis, layout[f"yaxis{suffix}"])
    for note in layout.get("annotations", ()):
        _annotate(panels[_suffix(note["xref"])], note)
    if legend:
        corner = (panels[""].get_position().x0, 1 - 30 / layout["height"])
        columns = max(1, int(0.95 * layout["width"] / (_LETTER_WIDTH * max(map(len, legend)) + 35)))
        figure.legend(
            legend.values(), legend, loc="lower left", bbox_to_anchor=corner, ncols=columns, frameon=False,
            borderpad=0, borderaxespad=0, handlelength=1.6, handletextpad=0.5, columnspacing=1.4,
        )  # fmt: skip
    return figure


def _draw_traces(panels: dict[str, Axes], traces: list[Spec]) -> dict[str, Artist]:
    """Returns the legend's entries."""
    boxes = [id(trace) for trace in traces if trace["type"] == "box"]
    legend = {}
    for layer, trace in enumerate(traces, 1):
        slot = (boxes.index(id(trace)), len(boxes)) if id(trace) in boxes else (0, 1)
        artist = draw_trace(panels[_suffix(trace["xaxis"])], trace, layer=layer, slot=slot)
        if trace.get("showlegend"):
            legend[_text(trace["name"])] = artist
    return legend


def _place(across: list[float], down: list[float], layout: Spec) -> tuple[float, float, float, float]:
    """A panel's box in fractions of the figure, with room on the left for the names of rows."""
    names = [line for name in layout["yaxis"].get("ticktext", ()) for line in _text(name).splitlines()]
    left = max([56, *(_LETTER_WIDTH * len(name) for name in names)]) / layout["width"]
    width = 1 - left - layout["margin"]["r"] / layout["width"]
    bottom = layout["margin"]["b"] / layout["height"]
    height = 1 - bottom - layout["margin"]["t"] / layout["height"]
    return (
        left + across[0] * width,
        bottom + down[0] * height,
        (across[1] - across[0]) * width,
        (down[1] - down[0]) * height,
    )


def _dress(axes: Axes, axis: Axis, spec: Spec) -> None:
    horizontal = axis is axes.xaxis
    if "ticktext" in spec:
        room = _letters_across(axes) // len(spec["ticktext"]) if horizontal else _LONGEST_LABEL
        axis.set_ticks(spec["tickvals"], [_text(name, room) for name in spec["ticktext"]])
    else:
        if "tickvals" in spec:
            axis.set_ticks(spec["tickvals"])
        else:
            axis.set_major_locator(MaxNLocator(spec.get("nticks", 7) - 1, steps=[1, 2, 5, 10]))
        pattern = f"z{spec.get('tickformat', 'g')}"
        axis.set_major_formatter(FuncFormatter(lambda value, _: format(value, pattern).replace("-", "−")))
    limit = axes.set_xlim if horizontal else axes.set_ylim
    if "range" in spec:
        limit(*spec["range"])
    elif spec.get("rangemode") == "tozero":
        limit(0)
    labelled = {"labelbottom" if horizontal else "labelleft": spec.get("showticklabels", True)}
    axis.set_tick_params(labelsize=spec["tickfont"]["size"] * POINTS, labelcolor=_INK, **labelled)
    axis.set_label_text(_text(spec["title"]["text"]))
    if spec["showgrid"]:
        axis.grid(color="#e3e7eb", linewidth=POINTS)


def _annotate(axes: Axes, note: Spec) -> None:
    font = note.get("font", {})
    axes.annotate(
        _text(note["text"], _letters_across(axes)),
        (note["x"], note["y"]),
        xycoords="axes fraction",
        xytext=(0, 2 * (note.get("yanchor") == "bottom")),
        textcoords="offset points",
        ha=note.get("xanchor", "center"),
        va=note.get("yanchor", "middle").replace("middle", "center"),
        size=font.get("size", 12) * POINTS,
        color=colour(font.get("color", _INK)),
    )


def _letters_across(axes: Axes) -> int:
    return int(axes.bbox.width / axes.figure.dpi * 72 / POINTS / _LETTER_WIDTH)


def _text(marked_up: str, width: int = _LONGEST_LABEL) -> str:
    """Plotly's label as plain lines. One that is too long wraps once, and is then cut short."""
    lines = (printable(html.unescape(line)) for line in marked_up.split("<br>"))
    return "\n".join(textwrap.fill(line, max(width, 8), max_lines=2, placeholder="…") for line in lines)


def _suffix(reference: str) -> str:
    """The panel's number in a reference such as `x2 domain`; the first panel has none."""
    return reference.split()[0][1:]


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
