"""The flow of participants, as a column of boxes with the exclusions beside it."""

from collections.abc import Sequence

import plotly.graph_objects as go

from milcore.analysis.figures.grid import GREY, PanelGrid, line

_ROW_HEIGHT = 52


def flow_figure(first: str, exclusions: Sequence[tuple[str, str]], last: str) -> go.Figure:
    """Each exclusion is its reason and its counts."""
    rows = len(exclusions) + 2
    hidden = {"showticklabels": False, "showgrid": False}
    x, y = hidden | {"range": [-0.005, 1.005]}, hidden | {"range": [rows, 0]}
    grid = PanelGrid([""], x=x, y=y, columns=1, height=_ROW_HEIGHT * rows)

    def box(row: int, left: float, right: float, *texts: str) -> None:
        top, bottom = row + 0.12, row + 0.88
        grid.add(0, line([left, right, right, left, left], [top, top, bottom, bottom, top], GREY, width=1))
        for number, text in enumerate(texts):
            height = row + 0.5 + 0.32 * (number - (len(texts) - 1) / 2)
            grid.label(0, text, x=left + 0.02, y=1 - height / rows, xanchor="left", yanchor="middle")

    box(0, 0, 0.7, first)
    box(rows - 1, 0, 0.7, last)
    grid.add(0, line([0.1, 0.1], [0.88, rows - 0.88], GREY, width=1))
    for row, texts in enumerate(exclusions, 1):
        grid.add(0, line([0.1, 0.25], [row + 0.5] * 2, GREY, width=1))
        box(row, 0.25, 1, *texts)
    return grid.figure()
