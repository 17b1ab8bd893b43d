from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from milcore.stats.shortcuts import Fact, Outcomes, find_links


def link_of(labels, values, *, ordered, patients=None, strata=None):
    patients = np.arange(len(labels)) if patients is None else patients
    outcomes = Outcomes(labels.astype(int), patients, 0 * patients if strata is None else strata)
    return find_links(outcomes, [Fact(values.astype(float), ordered)], false_alarms=0.04)[0]


def test_an_amount_gets_its_plain_auroc_in_either_direction():
    random = np.random.default_rng(0)
    labels = random.random(120) < 0.3
    values = random.poisson(4 + 3 * labels)
    for sign in (1, -1):
        link = link_of(labels, sign * values, ordered=True)
        assert link.clear
        assert link.auroc.estimate == pytest.approx(roc_auc_score(labels, values))


def test_groups_get_the_auroc_of_leaving_each_pair_of_patients_out():
    random = np.random.default_rng(0)
    groups = random.integers(0, 6, 60)
    labels = random.random(60) < (groups + 0.5) / 6

    def won(pair):
        kept = ~np.isin(np.arange(60), pair)
        seen = [labels[kept & (groups == groups[bag])] for bag in pair]
        positive, negative = ((own.sum() + labels.mean()) / (len(own) + 1) for own in seen)
        return (positive > negative) + (positive == negative) / 2

    expected = np.mean(list(map(won, product(np.flatnonzero(labels), np.flatnonzero(~labels)))))
    assert link_of(labels, groups, ordered=False).auroc.estimate == pytest.approx(expected)


def test_a_group_for_each_patient_tells_nothing_however_many_bags_share_it():
    patients = np.arange(200) // 5
    link = link_of(patients % 2, patients, ordered=False, patients=patients)
    assert (link.auroc.estimate, link.clear) == (0.5, False)


def test_repeating_a_patient_adds_no_evidence():
    labels, values = np.array([0, 0, 1, 0, 1, 0, 1, 1, 0, 1]), np.arange(10)
    assert link_of(labels.repeat(20), values.repeat(20), ordered=True).clear
    assert not link_of(labels.repeat(20), values.repeat(20), ordered=True, patients=values.repeat(20)).clear


def test_a_difference_between_a_patients_own_bags_is_found():
    bags = np.arange(60)
    assert link_of(bags % 2, bags % 2, ordered=False, patients=bags // 2).clear


def test_what_holds_in_one_small_stratum_is_measured_there():
    random = np.random.default_rng(0)
    labels, strata = random.random(500) < 0.4, (np.arange(500) < 50).astype(int)
    link = link_of(labels, random.normal(size=500) + 3 * labels * strata, ordered=True, strata=strata)
    assert link.clear
    assert link.bags.tolist() == list(range(50))
