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
    observed = [(group.observed.estimate, group.observed.lower, group.observed.upper) for group in groups]
    texts = [
        f"{group.cases:,} cases with a mean risk of {group.mean_risk:.1%}: "
        f"{group.observed.estimate:.1%} {safe(positive)}"
        for group in groups
    ]
    trace = line([group.mean_risk for group in groups], [share or 0 for share, _, _ in observed], colour)
    marks = {"mode": "lines+markers", "marker": {"color": colour, "size": 8}}
    return trace | marks | {"error_y": whiskers(observed, translucent(colour, 0.5))} | hover(texts)
