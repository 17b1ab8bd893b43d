import re
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from milcore.analysis.blocks import FigureBlock
from milcore.analysis.figures.forest import forest_figure
from milcore.analysis.figures.performance import distribution_figure, precision_recall_figure, roc_figure
from milcore.analysis.prediction_set import BAG_SIZE
from milcore.analysis.report.drawing import picture_files, redraw
from milcore.analysis.sections.cohort import bag_size_figure
from milcore.analysis.sections.groups import break_down
from tests.analysis.tables import series_of, simulated_table

TABLE = simulated_table(120)
SERIES = series_of(TABLE)[0]


@pytest.mark.parametrize(
    ("figure", "area"), [(roc_figure, roc_auc_score), (precision_recall_figure, average_precision_score)]
)
def test_the_area_under_the_drawn_curve_is_the_measure(figure, area):
    x, y = redraw(figure([SERIES])).axes[0].lines[-1].get_path().vertices.T
    assert abs(np.trapezoid(y, x)) == pytest.approx(area(TABLE["label"], TABLE["probability"]))


def test_a_forest_keeps_its_estimates_intervals_and_order():
    breakdown = break_down(SERIES)
    axes = redraw(forest_figure(breakdown.groups, breakdown.pooled)).axes[1]
    whiskers, markers = axes.collections[:2]
    slopes = [group.metrics["slope"] for group in breakdown.groups]
    assert markers.get_offsets()[:, 0].tolist() == pytest.approx([each.estimate for each in slopes])
    assert np.array(whiskers.get_segments())[:, :, 0] == pytest.approx(
        np.array([(each.lower, each.upper) for each in slopes])
    )
    assert axes.yaxis_inverted()


def test_bars_hold_all_of_each_outcome_and_are_in_view():
    axes = redraw(distribution_figure([SERIES], ("no", "yes"))).axes[0]
    up, down = ([path.vertices[1, 1] for path in bars.get_paths()] for bars in axes.collections)
    assert (sum(up), sum(down)) == pytest.approx((1, -1))
    assert axes.get_ylim()[0] <= min(down) < max(up) <= axes.get_ylim()[1]


def test_boxes_have_plotlys_quartiles():
    table = {"label": 1, "probability": 0.5, BAG_SIZE: [1, 2, 3, 4, 5, 40]}
    axes = redraw(bag_size_figure(series_of(table)[0], ("no", "yes"))).axes[0]
    assert set(axes.patches[0].get_path().vertices[:, 1]) == {2, 5}
    assert max(max(line.get_ydata()) for line in axes.lines) == 40


def test_files_are_vectors_with_names_as_written_and_never_change():
    name = r"_$\frac{a$ <b>&amp;"
    figure = roc_figure(series_of(TABLE.drop(columns="probability_b").assign(method=name)))
    files = picture_files(FigureBlock("roc", "", figure), stamp="Simulated data", scope="Of $5 <cysts>.")
    texts = [each.text for each in ElementTree.fromstring(files["svg"]).findall(".//{*}text")]
    assert {name, "Sensitivity", "Simulated data"} <= set(texts)
    assert files["pdf"].startswith(b"%PDF")
    assert not re.search(rb"<image|/Subtype /Image", files["svg"] + files["pdf"])
    assert files == picture_files(
        FigureBlock("roc", "", figure), stamp="Simulated data", scope="Of $5 <cysts>."
    )
    assert b"Of $5 &lt;cysts&gt;." in files["svg"]
