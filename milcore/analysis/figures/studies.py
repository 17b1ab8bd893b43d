"""Studies side by side: a block of rows for each training set-up, and a colour for each pooling."""

import textwrap

import plotly.graph_objects as go

from milcore.analysis.figures.grid import PanelGrid, hover, safe, translucent, whiskers
from milcore.analysis.measures import MEASURES, format_estimate
from milcore.analysis.studies import StudyComparison
from milcore.mil.methods import ALL_METHODS

_BLOCK = 0.72
"""How much of its row a set-up's markers take."""


def studies_figure(comparison: StudyComparison, measure: str = "auroc") -> go.Figure:
    """Where the encoder matters, whole blocks shift. Where the pooling does, the markers in a block part."""
    set_ups = comparison.set_ups
    methods = list(dict.fromkeys(row.method for row in comparison.rows))
    names = [
        [*filter(None, (each.origin, each.encoder)), *textwrap.wrap(each.training, 36, max_lines=3)]
        for each in set_ups
    ]
    y = {"tickvals": list(range(len(set_ups))), "ticktext": ["<br>".join(map(safe, name)) for name in names]}
    y |= {"range": [len(set_ups) - 0.5, -0.5], "showgrid": False, "tickfont": {"size": 12}}
    ideal = MEASURES[measure].ideal
    better = "1 is ideal" if measure == "slope" else "higher is better" if ideal else "lower is better"
    height = len(set_ups) * max(13 * len(methods), 16 * max(map(len, names)), 64)
    grid = PanelGrid([""], x={"title": f"{MEASURES[measure].title}: {better}"}, y=y, columns=1, height=height)
    for place, method in enumerate(methods):
        rows = [row for row in comparison.rows if row.method == method]
        results, known = [row.results[measure].mean for row in rows], ALL_METHODS[method]
        offset = _BLOCK * ((place + 0.5) / len(methods) - 0.5)
        markers = {
            "type": "scatter",
            "mode": "markers",
            "x": [each.estimate for each in results],
            "y": [set_ups.index(row.set_up) + offset for row in rows],
            "error_x": whiskers(
                [(each.estimate, each.lower, each.upper) for each in results], translucent(known.colour, 0.7)
            ),
            "marker": {
                "color": known.colour,
                "size": 9,
                "symbol": "diamond" if rows[0].is_control else "circle",
            },
        }
        texts = [
            f"<b>{safe(row.set_up.title)}</b><br>{known.title}: {format_estimate(result)}"
            for row, result in zip(rows, results, strict=True)
        ]
        grid.add(0, markers | hover(texts), legend=known.title)
    return grid.figure()
