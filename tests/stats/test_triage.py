import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy.stats import binomtest

from benchmarks.triage import cohort, coverage
from milcore import MilcoreError
from milcore.stats.recalibration import Recalibration
from milcore.stats.shares import fewest_to_show, posterior, share_of
from milcore.stats.triage import Targets, Thresholds, choose_thresholds, sort_cases

RISKS = some.lists(some.integers(1, 19).map(lambda step: step / 20), min_size=1, max_size=25)
PERCENT = some.integers(1, 100)


def by_search(events, others, sensitivity, specificity):
    """Try every risk, with targets in whole per cents."""
    risks = [*events, *others]
    out = [t for t in risks if 100 * sum(risk >= t for risk in events) >= sensitivity * len(events)]
    into = [t for t in risks if 100 * sum(risk < t for risk in others) >= specificity * len(others)]
    return max(out), min(into, default=None)


def share(hits, n, patients=None):
    return share_of(np.arange(n) < hits, np.arange(n) if patients is None else patients)


@given(RISKS, RISKS, PERCENT, PERCENT)
def test_the_thresholds_are_the_furthest_that_keep_their_targets(events, others, sensitivity, specificity):
    labels, risks = np.repeat([1, 0], [len(events), len(others)]), np.array(events + others)
    chosen = choose_thresholds(labels, risks, Targets(sensitivity / 100, specificity / 100))
    assert (chosen.rule_out, chosen.rule_in) == by_search(events, others, sensitivity, specificity)
    kept = sort_cases(labels, risks, np.arange(len(risks)), chosen).achieved().measures
    assert kept["sensitivity"].estimate >= sensitivity / 100
    assert kept["specificity"].estimate >= specificity / 100


def test_each_fold_is_sorted_by_the_others_thresholds():
    (labels, risks, patients), targets = cohort(120, 1, seed=3), Targets(0.95, 0.9)
    folds, expected = patients % 4, []
    for risk, fold in zip(risks, folds, strict=True):
        low, high = by_search(*(risks[(folds != fold) & (labels == label)] for label in (1, 0)), 95, 90)
        expected.append(
            "rule-out" if risk < min(low, high) else "refer" if risk < max(low, high) else "rule-in"
        )
    thresholds = choose_thresholds(labels, risks, targets)
    sorting = sort_cases(labels, risks, patients, thresholds, refit=(targets, folds))
    assert sorting.zones.tolist() == expected != thresholds.zones(risks).tolist()
    own, at_the_same = sorting.achieved(), sorting.achieved(labels.mean())
    missed = np.sum((np.array(expected) == "rule-out") & (labels == 1))
    assert own.measures["sensitivity"].estimate == pytest.approx(1 - missed / labels.sum())
    for name, measure in own.measures.items():
        assert at_the_same.measures[name].estimate == pytest.approx(measure.estimate)


@pytest.mark.parametrize(
    ("thresholds", "zones"),
    [
        (Thresholds(0.1, 0.6), "rule-out refer refer rule-in"),
        (Thresholds(0.6, 0.1), "rule-out refer refer rule-in"),
        (Thresholds(0.1, None), "rule-out refer refer refer"),
        (Thresholds(None, 0.6), "refer refer refer rule-in"),
    ],
)
def test_a_risk_at_a_threshold_lies_above_it(thresholds, zones):
    assert thresholds.zones([0, 0.1, 0.59, 0.6]).tolist() == zones.split()


@pytest.mark.parametrize("hits", [0, 2, 17, 40])
def test_an_interval_is_the_exact_one_and_a_second_copy_of_each_patient_does_not_narrow_it(hits):
    exact = binomtest(hits, 40).proportion_ci()
    for found in (share(hits, 40), share(2 * hits, 80, np.arange(80) // 2)):
        assert (found.lower, found.upper) == pytest.approx(exact)


def test_a_predictive_value_follows_bayes_and_has_an_interval_with_no_miss():
    assert posterior(share(90, 100), share(10, 100), 0.01).value == pytest.approx(0.009 / 0.108)
    npv = posterior(share(50, 100), share(0, 20), 0.7)
    assert npv.value == npv.upper == 1 and 0.8 < npv.lower < 0.9


def test_the_fewest_patients_are_those_whose_interval_just_clears_the_target():
    assert fewest_to_show(0.95) == 72
    assert share(71, 71).lower < 0.95 < share(72, 72).lower


def test_a_fresh_sample_lies_within_the_cross_fitted_intervals():
    assert min(coverage(150, 2, runs=100).values()) >= 0.92


@pytest.mark.parametrize(
    "fit",
    [
        Recalibration("logistic", 0.7, 1.4),
        Recalibration("isotonic", raw=(0.1, 0.3, 0.6), mended=(0.2, 0.2, 0.9)),
    ],
)
def test_undoing_a_recalibration_keeps_every_zone(fit):
    risks = np.linspace(0.01, 0.99, 50)
    thresholds = Thresholds(*fit.apply(risks[[8, 22]]))
    assert thresholds.mapped(fit.undo).zones(risks).tolist() == thresholds.zones(fit.apply(risks)).tolist()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"sensitivity": 95}, "0.95 for 95%"),
        ({"rule_in": float("nan")}, "rule-in risk"),
        ({"sensitivity": 0.9, "rule_out": 0.1}, "only one"),
        ({"rule_out": 0.5, "rule_in": 0.1}, "Swap"),
    ],
)
def test_senseless_targets_are_refused(asked, message):
    with pytest.raises(MilcoreError, match=message):
        Targets(**asked)
