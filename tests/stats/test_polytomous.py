"""The polytomous discrimination index against its definition."""

from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from milcore.stats.polytomous import conditional_risk, discrimination_index


def counted_over_all_tuples(codes, risks):
    classes, points = np.unique(codes), []
    for cases in product(*(np.flatnonzero(codes == code) for code in classes)):
        for own, code in zip(cases, classes, strict=True):
            column = risks[list(cases), code]
            points.append((risks[own, code] == column.max()) / np.sum(column == column.max()))
    return np.mean(points)


@pytest.mark.parametrize("seed", range(24))
def test_it_equals_a_count_over_all_tuples_with_ties_and_in_a_resample(seed):
    rng = np.random.default_rng(seed)
    classes = 2 + seed % 5
    present = rng.permutation(classes + seed % 2)[:classes]
    codes = np.concatenate([present, rng.choice(present, 6)])
    risks = rng.integers(rng.choice([1, 2, 4, 1000]), size=(len(codes), classes + 1)) / 1000
    weights = np.concatenate([np.ones(classes, int), rng.integers(3, size=6)])
    whole, resampled = discrimination_index(codes, risks)(np.array([np.ones(len(codes)), weights]))
    assert whole == pytest.approx(counted_over_all_tuples(codes, risks))
    assert resampled == pytest.approx(
        counted_over_all_tuples(codes.repeat(weights), risks.repeat(weights, 0))
    )


def test_two_classes_give_the_auroc_and_a_lost_class_no_value():
    rng = np.random.default_rng(0)
    codes, risks = rng.integers(2, size=80), rng.integers(9, size=80) / 8
    whole, lost = discrimination_index(codes, np.c_[1 - risks, risks])(np.array([np.ones(80), codes]))
    assert whole == pytest.approx(roc_auc_score(codes, risks))
    assert np.isnan(lost)


@pytest.mark.parametrize("classes", [3, 12])
def test_shuffled_labels_give_one_in_the_number_of_classes(classes):
    rng = np.random.default_rng(0)
    index = discrimination_index(rng.integers(classes, size=12_000), rng.dirichlet(np.ones(classes), 12_000))
    assert index(np.ones((1, 12_000)))[0] == pytest.approx(1 / classes, abs=0.015)


def test_two_risks_of_zero_leave_a_pair_even():
    assert conditional_risk(np.array([0, 0.1]), np.array([0, 0.3])).tolist() == [0.5, 0.25]
