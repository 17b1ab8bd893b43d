"""The sections of the page on centres and subgroups."""

import streamlit as st

from milcore.analysis.answers import Conclusion
from milcore.analysis.breakdown import (
    Breakdown,
    break_down,
    breakdown_table,
    read_breakdown,
    tidy_breakdown_table,
)
from milcore.analysis.figures.forest import forest_figure
from milcore.analysis.series import Series
from milcore.analysis.subgroups import (
    analyse_subgroups,
    is_cut,
    parse_cut_points,
    subgroup_columns,
    subgroup_table,
    usual_subgroups,
)
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.pooling import PoolingIntervals
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose, dataset_key
from milcore.ui.analysis.view import View
from milcore.ui.text import plain

POOLING: dict[PoolingIntervals, str] = {
    "hartung-knapp": "Hartung–Knapp",
    "wald": "Wald",
    "higgins": "Higgins (t, k − 2)",
}
POOLING_HELP = (
    "Random effects by REML, with the AUROC on the logit scale. Hartung–Knapp allows for there being few "
    "centres (`knha` in metafor). Wald is metafor's default. Higgins widens only the prediction interval."
)


def choose_pooling() -> PoolingIntervals:
    return choose("Pooled intervals", POOLING, key="pooling", help=POOLING_HELP)


def choose_cut_points(series: Series, column: str) -> str:
    """As typed. A column's cut-points carry over to the report."""
    if not is_cut(series, column):
        return ""
    return st.text_input(
        f"Cut {plain(column)} at",
        key=f"cuts_{column}",
        bind="query-params",
        placeholder="Median, or as 50, 65",
        help="A value at a cut-point joins the upper group. Choose them for clinical reasons, before you "
        "look at the results.",
        width=180,
    )


def choose_subgroups(view: View) -> dict[str, tuple[float, ...]]:
    """For the report: columns, each with its cut-points."""
    series = view.series[0]
    columns = [name for name in view.cached(subgroup_columns, series) if name != "fold"]
    if not columns:
        return {}
    chosen = st.multiselect(
        "Subgroups",
        columns,
        usual_subgroups(series),
        key=dataset_key("subgroups", view.dataset),
        bind="query-params",
        placeholder="None",
        wrap=True,
        width=370,
    )
    return {name: parse_cut_points(choose_cut_points(series, name)) for name in chosen}


def centres(view: View, series: Series, intervals: PoolingIntervals) -> None:
    breakdown = view.cached(break_down, series, intervals=intervals)
    display.answers([Conclusion("", read_breakdown(breakdown))])
    _forest(view, breakdown)
    display.table(
        breakdown_table(breakdown), sections={len(breakdown.groups): "Together, with random effects"}
    )
    display.notes(breakdown.notes)
    display.download(tidy_breakdown_table(breakdown).assign(intervals=intervals), "centres", view=view)


def subgroups(view: View, series: Series, column: str, cut_points: str) -> None:
    result = view.cached(analyse_subgroups, series, column, parse_cut_points(cut_points))
    display.answers([Conclusion("", result.sentence)])
    _forest(view, Breakdown(result.groups, {}, ()))
    table = subgroup_table(result)
    display.table(table, sections={len(result.groups): "Differences from the largest group"})
    st.caption(
        f"95% intervals from {RESAMPLES:,} resamples of the patients, not adjusted for their number. "
        "Sensitivity and specificity are at the threshold that came with the risks, or else 50%."
    )
    display.notes(result.notes)
    table = table.assign(column=column, method=series.method, validation=series.validation)
    display.download(table, "subgroups", view=view)


def _forest(view: View, breakdown: Breakdown) -> None:
    groups = breakdown.groups
    alt = "AUROC, slope and intercept by group"
    clicked = display.show_figure(forest_figure(breakdown), name="forest", alt=alt, clickable=True)
    st.caption(
        "Events / cases in brackets, and 95% intervals. Click a square for its cases. The dashed lines mark "
        "chance for the AUROC, and perfect calibration for the slope and the intercept."
    )
    if clicked and clicked[0] < len(groups):
        display.case_list(view, groups[clicked[0]].series, groups[clicked[0]].name)
