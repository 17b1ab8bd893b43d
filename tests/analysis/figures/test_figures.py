from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest

from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.figures import performance
from milcore.analysis.figures.calibration import (
    calibration_figure,
    calibration_plot,
)
from milcore.analysis.figures.forest import estimates_figure, forest_figure
from milcore.analysis.prediction_set import BAG_SIZE
from milcore.analysis.report.drawing import redraw
from milcore.analysis.sections.cohort import bag_size_figure
from milcore.analysis.sections.groups import break_down
from milcore.analysis.sections.utility import clinical_utility, decision_figure
from milcore.stats.classification import decision_curve
from milcore.stats.estimate import Estimate
from tests.analysis.tables import selected_of, series_of, simulated_table, table_in

LINK = "<a href='x'>link</a>"
NAMES = ("benign", LINK)
FIGURES = {
    "calibration": lambda s: calibration_figure(
        [calibration_plot(each, parts="center") for each in s], NAMES, NAMES, None
    ),
    "shared": lambda s: calibration_figure([calibration_plot(each) for each in s], NAMES, [LINK], focus=LINK),
    "roc": performance.roc_figure,
    "precision": performance.precision_recall_figure,
    "distribution": lambda s: performance.distribution_figure(s, NAMES),
    "trade-off": lambda s: performance.trade_off_figure(
        s, [evaluate_series(each, resamples=20) for each in s]
    ),
    "forest": lambda s: forest_figure(break_down(s[0]).groups, break_down(s[0]).pooled),
    "difference": lambda s: estimates_figure([LINK], ["#000000"], {LINK: [Estimate(1, 0, 2)]}, [LINK]),
    "decision": lambda s: decision_figure(
        {one: decision_curve(one.sample, [0.1, 0.2], resamples=20) for one in s}, threshold=0.1, banded=LINK
    ),
    "bag size": lambda s: bag_size_figure(s[0], NAMES),
}


@pytest.fixture(scope="module")
def series():
    table = simulated_table(300).assign(method=LINK, **{BAG_SIZE: np.arange(300) % 7 + 1})
    return series_of(table.replace({"center": {"North": LINK}}))


@pytest.mark.parametrize("name", FIGURES)
def test_figures_pass_plotlys_checks_and_show_names_as_text(series, name):
    figure = go.Figure(FIGURES[name](series).to_dict())
    for trace in figure.data:
        trace.legendgroup = None
    shown = str(figure.to_dict())
    assert "&lt;a href" in shown
    assert "<a href" not in shown


def test_a_bins_marker_leads_back_to_its_cases(series):
    plots = [calibration_plot(each, bins=4, binning="quantile") for each in series]
    markers = [
        trace
        for trace in calibration_figure(plots, NAMES, NAMES, None).data
        if trace.type == "scatter" and trace.customdata
    ]
    assert len(markers) == 2
    for trace in markers:
        for x, y, (panel, number) in zip(trace.x, trace.y, trace.customdata, strict=True):
            rows = series[panel].rows.iloc[list(plots[panel].bins[number].rows)]
            assert (len(rows), x, y) == pytest.approx((75, rows["probability"].mean(), rows["label"].mean()))


def test_the_drawn_roc_curve_encloses_the_auroc(series):
    drawn = performance.roc_figure(series[:1]).data[-1]
    auroc = evaluate_series(series[0], measures=["auroc"], resamples=1).metrics["auroc"].estimate
    assert np.trapezoid(drawn.y, drawn.x) == pytest.approx(auroc)


def test_an_interval_that_the_axis_cuts_ends_in_an_arrowhead(series):
    breakdown = break_down(series[0])
    first, second, third = breakdown.groups
    wild = replace(second, metrics=second.metrics | {"slope": Estimate(1, 0, 30)})
    figure = forest_figure([first, wild, third], breakdown.pooled)
    (arrow,) = [trace for trace in figure.data if trace.marker.symbol == "triangle-right"]
    assert (list(arrow.x), list(arrow.y)) == ([figure.layout.xaxis2.range[1]], [1])
    assert not redraw(figure).axes[1].collections[-1].get_clip_on()


def test_a_long_name_leaves_the_forest_its_room():
    long = "University Hospital of " + "Very " * 60 + "Long Names, site "
    series = series_of(simulated_table(120).replace({"center": {"North": f"{long}1", "South": f"{long}2"}}))[
        0
    ]
    figure = forest_figure(break_down(series).groups, {})
    first, second, *_ = figure.layout.yaxis.ticktext
    assert (first.split("  ")[0], second.split("  ")[0]) == (
        "University Hosp…, site 1",
        "University Hosp…, site 2",
    )
    assert redraw(figure).axes[0].get_position().x0 < 0.3


def test_a_shared_plot_has_every_curve_and_the_bins_of_one_method(series):
    plots = [calibration_plot(each, parts="none") for each in series]
    figure = calibration_figure(plots, NAMES, [""], focus=series[1].method)
    curves = [trace for trace in figure.data if trace.showlegend]
    assert [list(curve.y) for curve in curves] == [list(plot.pooled.y) for plot in plots]
    (bins,) = [trace for trace in figure.data if trace.customdata]
    assert {place for place, _ in bins.customdata} == {1}


def test_a_fold_too_small_to_judge_has_no_curve():
    table = simulated_table(300).assign(fold=[1] * 140 + [2] * 145 + [3] * 15)
    plot = calibration_plot(series_of(table)[0])
    assert list(plot.parts) == ["Fold 1", "Fold 2"]
    assert plot.notes == ("Under 10 cases of one outcome, so no thin curve: 'Fold 3'.",)


def test_decision_curves_are_in_the_tables_units_and_name_every_mark():
    section = clinical_utility(selected_of(simulated_table(300), methods=("probability",), act_at=0.1))
    (figure,) = [block.plot for block in section.blocks if hasattr(block, "plot")]
    shading, curve, *others = (trace for trace in figure.data if trace.showlegend)
    assert curve.y[9] == pytest.approx(table_in(section, "net-benefit").unrounded()["Model"][0])
    assert shading.name.startswith("95% band")
    assert [trace.name for trace in others] == ["Treat all", "Treat none", "Acting at 10%"]
