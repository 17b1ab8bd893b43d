"""The calibration of an external validation, over that of the study whose models it applied."""

from collections.abc import Mapping

import plotly.graph_objects as go

from milcore.analysis.aggregates import RiskGroup
from milcore.analysis.figures.grid import (
    SHARE_AXIS,
    PanelGrid,
    Spec,
    guide,
    hover,
    line,
    safe,
    translucent,
    whiskers,
)

Groups = tuple[RiskGroup, ...]


def risk_groups_figure(cohorts: Mapping[str, tuple[Groups, str]], positive: str) -> go.Figure:
    """`cohorts` gives each one's groups and colour, by its title."""
    grid = PanelGrid(
        [""],
        x=SHARE_AXIS | {"title": "Predicted risk"},
        y=SHARE_AXIS | {"title": f"Observed {positive}"},
        columns=1,
        height=250,
    )
    grid.add(0, guide([0, 1], [0, 1]))
    for title, (groups, colour) in cohorts.items():
        grid.add(0, _groups(groups, colour, positive), legend=title)
    return grid.figure()


def _groups(groups: Groups, colour: str, positive: str) -> Spec:
    observed = [(each.observed.estimate, each.observed.lower, each.observed.upper) for each in groups]
    texts = [
        f"{each.cases:,} cases with a mean risk of {each.mean_risk:.1%}: "
        f"{each.observed.estimate:.1%} {safe(positive)}"
        for each in groups
    ]
    trace = line([each.mean_risk for each in groups], [share or 0 for share, _, _ in observed], colour)
    marks = {"mode": "lines+markers", "marker": {"color": colour, "size": 8}}
    return trace | marks | {"error_y": whiskers(observed, translucent(colour, 0.5))} | hover(texts)
