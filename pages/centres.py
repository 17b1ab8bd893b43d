"""Centres: does the model work as well everywhere?"""

import streamlit as st

from milcore.analysis.breakdown import (
    break_down,
    breakdown_table,
    column_title,
    grouping_columns,
    read_breakdown,
)
from milcore.figures.forest import forest_figure
from milcore.stats.pooling import PoolingIntervals
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose, choose_series
from milcore.ui.analysis.view import open_view

POOLING: dict[PoolingIntervals, str] = {
    "hartung-knapp": "Hartung–Knapp",
    "wald": "Wald",
    "higgins": "Higgins (t, k − 2)",
}
POOLING_HELP = (
    "Random effects by REML, with the AUROC on the logit scale. Hartung–Knapp allows for there being few "
    "centres (`knha` in metafor). Wald is metafor's default. Higgins widens only the prediction interval."
)

view = open_view(
    "Centres", "Does the model work as well at every centre, and what should a new centre expect?"
)

with st.container(horizontal=True):
    series = choose_series(view.series)
    columns = view.cached(grouping_columns, series)
    if not columns:
        st.info("These cases form one group. Select more centres, or add a `center` column to the table.")
        st.stop()
    column = choose("Split by", {name: column_title(name) for name in columns}, key="split")
    intervals = choose(
        "Pooled intervals",
        POOLING,
        key="pooling",
        help=POOLING_HELP,
    )

breakdown = view.cached(break_down, series, column, intervals=intervals)
st.markdown(read_breakdown(breakdown))
clicked = display.chart(
    forest_figure(breakdown), name="forest", alt="AUROC, slope and intercept by group", clickable=True
)
st.caption(
    "Events / cases in brackets, and 95% intervals. Click a square for its cases. The dashed lines mark "
    "chance for the AUROC, and perfect calibration for the slope and the intercept."
)
if clicked and clicked[0] < len(breakdown.groups):
    group = breakdown.groups[clicked[0]]
    display.case_list(view.dataset, series, group.series.rows, group.name)

table = breakdown_table(breakdown)
display.table(table, sections={len(breakdown.groups): "Together, with random effects"})
display.notes(breakdown.notes)
display.download(table, "centres")
