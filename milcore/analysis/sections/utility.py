"""Would acting on the risks do more good than treating everyone or no one?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Block, Download, FigureBlock, Note, Section, TableBlock
from milcore.analysis.figures.grid import GREY, NO_HOVER, PanelGrid, band, line, translucent
from milcore.analysis.measures import Quantity, format_estimate
from milcore.analysis.selected import ACTING_THRESHOLDS, Selected
from milcore.analysis.series import Scored, grouped
from milcore.mil.methods import method_title, validation_title
from milcore.stats.classification import DecisionCurve, decision_curve, is_positive
from milcore.stats.estimate import Curve, Estimate

_MEANINGS = {
    "Model": "Net benefit: true positives, less false positives weighted by the odds of the threshold.",
    "Gain over the better default": "The model's net benefit, less that of treating all or treating none.",
}
_TINY = 1e-9


def clinical_utility(selected: Selected) -> Section:
    risks, act_at, resamples = selected.risks, selected.act_at, selected.selection.resamples
    leads, curves = selected.leads(risks), {s: selected.cached(_curves, s, resamples) for s in risks}
    blocks: list[Block] = [
        Answer(lead.title, text)
        for lead in leads
        for text in (_at_threshold(lead, curves[lead], act_at), _helpful_range(curves[lead].gain))
    ]
    harms = (
        f"Acting at {act_at:.0%} says that one missed case weighs as much as {(1 - act_at) / act_at:.2g} "
        "false alarms."
    )
    if selected.selection.act_at is None:
        harms += (
            " That is only the prevalence among these cases, where a model gains the most. The right "
            "threshold is a clinical judgement: the risk at which you would act."
        )
    frame = pd.DataFrame(
        {
            "Validation": validation_title(series.validation),
            "Method": method_title(series.method),
            **series.counts,
            "Model": Quantity(per_hundred(curve.model, act_at), 1),
            "Treat all": Quantity(per_hundred(curve.treat_all, act_at), 1),
            "Gain over the better default": Quantity(per_hundred(curve.gain, act_at), 1),
        }
        for series, curve in curves.items()
    )
    blocks += [
        *map(Note, [harms, *selected.without_scores("decision curve")]),
        FigureBlock(
            "decision-curves",
            f"Decision curves, with the 95% band of {method_title(leads[0].method)}. A model helps where it "
            "lies above both treating everyone and treating no one.",
            decision_figure(curves, threshold=act_at, banded=leads[0].method),
        ),
        TableBlock(
            "net-benefit",
            f"Net benefit for every 100 cases when acting at a risk of {act_at:.0%}, with 95% intervals from "
            "resampling the patients.",
            frame,
            ["Net benefit depends on how common the outcome is, so it holds only for settings like this."],
            colours=[series.colour for series in risks],
            meanings=_MEANINGS,
            about={"act_at": act_at},
        ),
        Download("decision-curves", "The whole decision curves", lambda: _curves_table(curves)),
    ]
    return Section("Clinical utility", blocks, ("23a",))


def per_hundred(curve: Curve, threshold: float) -> Estimate:
    """Return the net true positives for every 100 cases, at the nearest threshold."""
    place = np.abs(curve.x - threshold).argmin()
    estimate, lower, upper = (
        None if v is None else 100 * float(v[place]) for v in (curve.y, curve.lower, curve.upper)
    )
    return Estimate(estimate, lower, upper)


def _curves(series: Scored, resamples: int) -> DecisionCurve:
    return decision_curve(series.sample, ACTING_THRESHOLDS, resamples=resamples)


def _at_threshold(series: Scored, curves: DecisionCurve, threshold: float) -> str:
    """Claim a gain or a loss only if its interval does. Each resample has its own better default."""
    if series.sample.rarer_outcome == 0:
        return "Every case had the same outcome, so these data could not show whether the model helped."
    called = is_positive(series.sample.risks, threshold)
    if called.all() or not called.any():
        side, whom = ("at or above", "everyone") if called.all() else ("below", "no one")
        return f"Every risk was {side} {threshold:.0%}, so acting on that would have treated {whom}."
    gain = per_hundred(curves.gain, threshold)
    if (gain.lower or 0) > _TINY:
        verdict = "did more good than either treating everyone or treating no one"
    elif (gain.upper or 0) < -_TINY:
        verdict = "did less good than simply treating everyone or no one"
    else:
        verdict = "was not clearly better than simply treating everyone or no one"
    return (
        f"Acting on a risk of {threshold:.0%} or more {verdict}. The gain was {format_estimate(gain, 1)} "
        "true positives for every 100 cases, net of false alarms."
    )


def _helpful_range(gain: Curve) -> str:
    """Name the longest run of thresholds over which the gain's interval stays above 0."""
    helps = np.zeros(len(gain.x), dtype=bool) if gain.lower is None else gain.lower > _TINY
    runs = np.flatnonzero(np.diff(helps, prepend=False, append=False)).reshape(-1, 2)
    if not len(runs):
        return "At no threshold did the model clearly help."
    start, end = max(runs, key=np.ptp)
    if end - start == 1:
        return f"The model clearly helped only at single thresholds, such as {gain.x[start]:.0%}."
    return f"The model clearly helped at every threshold from {gain.x[start]:.0%} to {gain.x[end - 1]:.0%}."


def _curves_table(curves: Mapping[Scored, DecisionCurve]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "validation": series.validation,
                "method": series.method,
                "threshold": curve.model.x,
                "net_benefit": curve.model.y,
                "lower": curve.model.lower,
                "upper": curve.model.upper,
                "treat_all": curve.treat_all.y,
            }
        )
        for series, curve in curves.items()
    )


def decision_figure(curves: Mapping[Scored, DecisionCurve], *, threshold: float, banded: str) -> go.Figure:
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
        for series in sorted(members, key=lambda series: series.method == banded):  # The lead lies on top.
            curve, colour = _per_hundred(curves[series].model), series.colour
            title = method_title(series.method)
            if series.method == banded:
                grid.add(panel, *band(curve, colour), legend=f"95% band of {title}")
            grid.add(panel, line(curve.x, curve.y, colour) | template, legend=title)
        everyone = _per_hundred(curves[members[0]].treat_all)
        grid.add(panel, line(everyone.x, everyone.y, GREY) | template, legend="Treat all")
        grid.add(panel, line([0, 1], [0, 0], GREY, dash="dot") | NO_HOVER, legend="Treat none")
        marker = line([threshold] * 2, span, translucent(GREY, 0.3), width=6) | NO_HOVER
        grid.add(panel, marker, legend=f"Acting at {threshold:.0%}")
    return grid.figure()


def _per_hundred(curve: Curve) -> Curve:
    lower, upper = (None if edge is None else 100 * edge for edge in (curve.lower, curve.upper))
    return Curve(curve.x, 100 * curve.y, lower, upper)
