"""ROC and precision-recall curves, risks by outcome, and discrimination against calibration."""

from collections.abc import Callable, Sequence

import numpy as np
import plotly.graph_objects as go

from milcore.analysis.evaluation import Evaluation
from milcore.analysis.figures.grid import (
    NARROW_SHARE_AXIS,
    OUTCOME_COLOURS,
    SHARE_AXIS,
    PanelGrid,
    bars,
    guide,
    hover,
    line,
    markers,
    safe,
)
from milcore.analysis.measures import format_estimate
from milcore.analysis.series import Scored, grouped
from milcore.mil.methods import method_title, validation_title
from milcore.stats.calibration import bin_edges, reliability_bins
from milcore.stats.discrimination import precision_recall_curve, roc_curve
from milcore.stats.estimate import Curve, UndefinedError
from milcore.stats.sample import Sample

MOST_POINTS = 600


def roc_figure(series: Sequence[Scored]) -> go.Figure:
    axes = ("1 − specificity", "Sensitivity")
    return _curves(series, roc_curve, axes, lambda _: [0, 1], shape="linear")


def precision_recall_figure(series: Sequence[Scored]) -> go.Figure:
    axes = ("Recall (sensitivity)", "Precision (PPV)")
    return _curves(series, precision_recall_curve, axes, lambda s: [s.events / s.n] * 2, shape="vh")


def _curves(
    series: Sequence[Scored],
    trace: Callable[[Sample], Curve],
    axes: tuple[str, str],
    chance: Callable[[Sample], list[float]],
    *,
    shape: str,
) -> go.Figure:
    """A panel for each validation, with a line for each method."""
    panels = grouped(series, "validation")
    x, y = (SHARE_AXIS | {"title": title} for title in axes)
    grid = PanelGrid([validation_title(name) for name in panels], x=x, y=y, columns=3, height=310)
    template = f"{axes[0]} %{{x:.1%}}<br>{axes[1]} %{{y:.1%}}"
    for panel, members in enumerate(panels.values()):
        grid.add(panel, guide([0, 1], chance(members[0].sample)))
        for member in members:
            try:
                curve = trace(member.sample)
            except UndefinedError as error:
                grid.label(panel, str(error), x=0.5, y=0.5)
                continue
            kept = np.unique(np.linspace(0, len(curve.x) - 1, MOST_POINTS).round().astype(int))
            drawn = line(curve.x[kept], curve.y[kept], member.colour, width=1.8, shape=shape)
            grid.add(panel, drawn | {"hovertemplate": template}, legend=method_title(member.method))
    return grid.figure()


def distribution_figure(
    series: Sequence[Scored], label_names: tuple[str, str], *, thresholds: Sequence[float] | None = None
) -> go.Figure:
    """Histograms back to back, each as a share of its own outcome, with `thresholds` or else its own."""
    x = (SHARE_AXIS if len(series) < 3 else NARROW_SHARE_AXIS) | {"title": "Predicted risk", "tickangle": 0}
    y = {"title": "Share of outcome", "showticklabels": False, "showgrid": False}
    titles = [method_title(one.method) for one in series]
    grid = PanelGrid(titles, x=x, y=y, columns=4, height=150 if len(series) > 2 else 240)
    grid.layout |= {"barmode": "overlay"}
    grid.share("y")
    for panel, one in enumerate(series):
        bins = reliability_bins(one.sample, bin_edges(one.sample, 20))
        for outcome, sign in ((1, 1), (0, -1)):
            counts = np.array([b.events if outcome else b.n - b.events for b in bins])
            shares = sign * counts / max(counts.sum(), 1)
            texts = [
                f"{b.lower:.0%} to {b.upper:.0%}: {count:,} of {counts.sum():,} {safe(label_names[outcome])}"
                for b, count in zip(bins, counts, strict=True)
            ]
            histogram = bars(bins, shares, OUTCOME_COLOURS[outcome], 0.044)
            grid.add(panel, histogram | hover(texts), legend=label_names[outcome])
        own = one.thresholds[:1] if np.ptp(one.thresholds) == 0 else ()
        for threshold in own if thresholds is None else thresholds:
            grid.rule(panel, float(threshold))
    return grid.figure()


def trade_off_figure(series: Sequence[Scored], results: Sequence[Evaluation]) -> go.Figure:
    """AUROC against ECE, with both intervals. `results` follows `series`."""
    validations = list(grouped(series, "validation"))
    x = {"title": "Calibration error (ECE): lower is better", "rangemode": "tozero"}
    y = {"title": "AUROC: higher is better", "tickformat": ".2f"}
    grid = PanelGrid([validation_title(name) for name in validations], x=x, y=y, columns=3, height=280)
    grid.share("x")
    grid.share("y")
    for one, result in zip(series, results, strict=True):
        ece, auroc = result.metrics["ece"], result.metrics["auroc"]
        if auroc.estimate is not None:
            text = f"<b>{safe(one.title)}</b><br>AUROC {format_estimate(auroc)}<br>ECE {format_estimate(ece)}"
            cross = markers([ece], [auroc], one.colour, faint=0.45, size=12) | hover(text)
            grid.add(validations.index(one.validation), cross, legend=method_title(one.method))
    return grid.figure()
