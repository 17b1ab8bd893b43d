"""Small inputs that other tools get wrong, and those that have no answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.errors import MilcoreError
from milcore.stats import delong
from milcore.stats.calibration import bin_edges, logistic_calibration, reliability_bins
from milcore.stats.classification import decision_curve, is_positive
from milcore.stats.measures import FORMULAS, Measurer
from milcore.stats.sample import CONSTANT_RISKS, ONE_OUTCOME, SEPARATION, Sample

TWO_GROUPS = ([1, 0, 0, 0, 1, 1, 1, 0], [0.1] * 4 + [0.75] * 4)


def point(name, labels, risks):
    return Measurer(Sample.of(labels, risks)).points([name])[name]


@pytest.mark.parametrize(
    ("name", "labels", "risks", "expected"),
    [
        ("slope", *TWO_GROUPS, 2 / 3),
        ("intercept", *TWO_GROUPS, np.log(3) / 3),
        ("intercept_in_the_large", *TWO_GROUPS, np.log(3) / 2),
        ("ece", [1, 1], [0.3, 0.7], 0.5),
        ("ece", [1, 0], [0.95, 1.0], 0.475),
        ("brier", [1], [0.4], 0.36),
        ("auprc", [1, 0, 0, 0], [0.5] * 4, 0.25),
        ("auroc", [0, 0, 1, 1], [0.9, 0.8, 0.2, 0.1], 0),
        ("intercept_in_the_large", [1, 0, 0, 0], [0.0] * 4, np.log(1 / 3) - np.log(1e-8 / (1 - 1e-8))),
    ],
)
def test_known_values(name, labels, risks, expected):
    assert point(name, labels, risks).estimate == pytest.approx(expected, abs=1e-9)


def test_the_level_changes_every_kind_of_interval():
    sample = Sample.of(*TWO_GROUPS)
    for interval in (
        lambda level: logistic_calibration(sample, level=level).slope,
        lambda level: delong.auroc(sample, level=level),
        lambda level: Measurer(sample).bootstrap(["brier"], level=level)["brier"],
        lambda level: reliability_bins(sample, bin_edges(sample), level=level)[0].observed,
    ):
        narrow, wide = interval(0.8), interval(0.99)
        assert wide.lower < narrow.lower < narrow.upper < wide.upper


@pytest.mark.parametrize(
    ("risks", "count", "binning", "expected"),
    [
        ([0, 0.5, 1], 2, "width", [2, 1]),
        ([0.95, 1.0], 10, "width", [0] * 9 + [2]),
        ([0.1, 0.3, 0.7], 10, "width", [1, 0, 1, 0, 0, 0, 1, 0, 0, 0]),
        ([0.4] * 5, 10, "quantile", [5]),
    ],
)
def test_bins_are_right_closed_and_drop_nothing(risks, count, binning, expected):
    sample = Sample.of([0] * len(risks), risks)
    assert [each.n for each in reliability_bins(sample, bin_edges(sample, count, binning))] == expected


@pytest.mark.parametrize(
    ("name", "labels", "risks", "reason"),
    [
        ("auroc", [0, 0], [0.2, 0.7], ONE_OUTCOME),
        ("auprc", [0, 0], [0.2, 0.7], ONE_OUTCOME),
        ("auprc", [1, 1], [0.2, 0.7], ONE_OUTCOME),
        ("intercept_in_the_large", [1, 1], [0.2, 0.7], ONE_OUTCOME),
        ("slope", [0, 1, 0], [0.3, 0.3, 0.3], CONSTANT_RISKS),
        ("slope", [0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9], SEPARATION),
        ("slope", [1, 1, 0, 0], [0.1, 0.2, 0.8, 0.9], SEPARATION),
        ("intercept", [0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9], SEPARATION),
        ("ppv", [0, 1], [0.1, 0.2], "No case is called positive"),
        ("oe_ratio", [0, 1], [0, 0], "Every risk is 0"),
        ("ici", *TWO_GROUPS, "10 different risks"),
    ],
)
def test_undefined_values_state_their_reason(name, labels, risks, reason):
    result = point(name, labels, risks)
    assert result.estimate is None
    assert reason in result.reason


def test_risks_of_exactly_0_or_1_are_flagged():
    result = point("slope", [1, 0, 1, 0, 1], [0, 0.2, 0.6, 0.7, 1])
    assert np.isfinite(result.estimate)
    assert result.reason.startswith("2 of the risks are 0 or 1")


def test_a_decision_curve_leaves_out_a_threshold_of_1():
    curve = decision_curve(Sample.of([0, 1], [0.2, 1.0]), [0.5, 1.0], resamples=10)
    assert (curve.model.x.tolist(), curve.model.y.tolist()) == ([0.5], [0.5])


def test_a_risk_on_a_generated_threshold_is_positive():
    grid = np.arange(0.05, 1, 0.05)
    assert grid[2] > 0.15
    assert is_positive(0.15, grid[2])
    assert not is_positive(0.149999999, grid[2])
    assert decision_curve(Sample.of([1], [0.15]), grid, resamples=10).model.y[2] == 1


@pytest.mark.parametrize(
    ("risks", "cause"), [([12, 80], "percentages"), ([-2.0, 1.5], "logits"), ([0.1, np.nan], "missing")]
)
def test_values_that_are_not_risks_name_the_cause(risks, cause):
    with pytest.raises(MilcoreError, match=cause):
        Sample.of([0, 1], risks)


AWKWARD_RISKS = st.sampled_from([0.0, 1e-12, 0.5, 1.0]) | st.floats(0, 1, allow_subnormal=False)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.booleans(), AWKWARD_RISKS), min_size=1, max_size=40))
def test_any_table_gives_finite_numbers_or_reasons(cases):
    for result in (
        Measurer(Sample.of(*zip(*cases, strict=True))).bootstrap(list(FORMULAS), resamples=30).values()
    ):
        numbers = [result.estimate, result.lower, result.upper]
        assert all(np.isfinite(number) for number in numbers if number is not None)
        assert result.reason or None not in numbers
