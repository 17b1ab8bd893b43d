import math

import numpy as np
import pytest

from benchmarks.watch import cases_to_notice, false_alarms, made_up_risks
from milcore.stats.cusum import FALSE_ALARMS, monitor


def test_the_sums_are_those_of_a_plain_loop_over_the_likelihoods():
    random = np.random.default_rng(0)
    risks = random.random(400)
    labels = random.random(400) < np.r_[risks[:200] ** 0.4, risks[200:] ** 2.5]
    chart, expected = monitor(labels, risks, 3), []
    for direction, ratio in (("up", 2), ("down", 0.5)):
        total, sums = 0, []
        for place, (label, risk) in enumerate(zip(labels, risks, strict=True)):
            odds = ratio * risk / (1 - risk)
            changed = odds / (1 + odds)
            total = max(0, total + math.log(changed / risk if label else (1 - changed) / (1 - risk)))
            sums.append(total)
            if total > 3:
                total = 0
                expected.append((place, direction))
        assert chart.sums[direction] == pytest.approx(sums)
    assert [(signal.at, signal.direction) for signal in chart.signals] == sorted(expected)
    assert {direction for _, direction in expected} == {"up", "down"}


def test_a_signal_dates_the_change_from_where_its_sum_left_zero():
    [signal] = monitor(np.array([1, 0, 0, 1, 0, 1, 1, 1]), np.full(8, 0.4), 1).signals
    assert (signal.direction, signal.since, signal.at) == ("up", 3, 7)


@pytest.mark.slow
def test_false_alarms_come_at_the_stated_rate_and_doubled_odds_are_noticed():
    risks, runs = made_up_risks(-0.7, 1.5), 600
    error = math.sqrt(FALSE_ALARMS * (1 - FALSE_ALARMS) / runs)
    assert false_alarms(risks, runs) == pytest.approx(FALSE_ALARMS, abs=3 * error)
    assert np.median(cases_to_notice(risks, 2, 40)) < 250
