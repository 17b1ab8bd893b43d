import tracemalloc

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from milcore.stats import delong
from milcore.stats.bootstrap import mean_over_folds, replicate
from milcore.stats.calibration import logistic_calibration
from milcore.stats.measures import Measurer, paired_differences
from milcore.stats.sample import Sample
from tests.stats.simulation import miscalibrated, simulated_sample

STUDIES = 300
THREE_STANDARD_ERRORS = 3 * np.sqrt(0.95 * 0.05 / STUDIES)


def true_values():
    """The simulation's population values, by quadrature over its normal logits."""
    logits = norm.ppf((np.arange(100_000) + 0.5) / 100_000, -0.8, 2)
    risks, truth = expit(logits), expit(0.4 + 0.7 * logits)
    shifts = np.linspace(0, 1.5, 151)
    return {
        "auroc": truth @ (np.cumsum(1 - truth) - (1 - truth) / 2) / (truth.sum() * (1 - truth).sum()),
        "brier": np.mean(truth * (1 - risks) ** 2 + (1 - truth) * risks**2),
        "slope": 0.7,
        "intercept": 0.4,
        "intercept_in_the_large": np.interp(truth.mean(), [expit(logits + a).mean() for a in shifts], shifts),
    }


@pytest.mark.slow
@pytest.mark.parametrize("eyes", [1, 2])
def test_intervals_cover_the_truth_about_95_times_in_100(eyes):
    truth, hits = true_values(), {}
    for seed in range(STUDIES):
        sample = simulated_sample(400, seed=seed, eyes=eyes)
        kinds = {
            "bootstrap": Measurer(sample).bootstrap(list(truth), resamples=500, seed=seed),
            "formula": vars(logistic_calibration(sample)) | {"auroc": delong.auroc(sample)},
        }
        for kind, results in kinds.items():
            for name, result in results.items():
                hits.setdefault((kind, name), []).append(result.lower <= truth[name] <= result.upper)
    coverage = {key: np.mean(each) for key, each in hits.items()}
    assert coverage == pytest.approx(dict.fromkeys(coverage, 0.95), abs=THREE_STANDARD_ERRORS)


@pytest.mark.slow
def test_the_wald_interval_in_the_large_covers_when_the_slope_is_1():
    fits = [logistic_calibration(simulated_sample(400, seed=seed, slope=1)) for seed in range(STUDIES)]
    hits = [fit.intercept_in_the_large.lower <= 0.4 <= fit.intercept_in_the_large.upper for fit in fits]
    assert np.mean(hits) == pytest.approx(0.95, abs=THREE_STANDARD_ERRORS)


def test_a_known_miscalibration_is_recovered():
    fit = logistic_calibration(simulated_sample(50_000, seed=0))
    assert (fit.intercept.estimate, fit.slope.estimate) == pytest.approx((0.4, 0.7), abs=0.03)


def test_copying_each_bag_within_its_patient_gains_no_precision():
    labels, risks, owners = miscalibrated(150, seed=0)
    single = Sample.of(labels, risks, patients=owners)
    double = Sample.of(np.tile(labels, 2), np.tile(risks, 2), patients=np.tile(owners, 2))
    once, twice = (
        Measurer(each).bootstrap(["auroc", "brier", "slope"], resamples=200) for each in (single, double)
    )
    for name in once:
        assert (twice[name].lower, twice[name].upper) == pytest.approx((once[name].lower, once[name].upper))
    assert delong.auroc(double).se == pytest.approx(delong.auroc(single).se)


def test_the_seed_alone_decides_the_draws():
    labels, risks, owners = miscalibrated(100, seed=0)

    def interval(order, seed):
        sample = Sample.of(labels[order], risks[order], patients=owners[order])
        return Measurer(sample).bootstrap(["auroc"], resamples=100, seed=seed)

    assert interval(slice(None), 1) == interval(slice(None, None, -1), 1) != interval(slice(None), 2)


def test_differences_are_paired():
    labels, risks, _ = miscalibrated(300, seed=0)
    first = Sample.of(labels, risks)
    second = Sample.of(labels, np.clip(risks + np.random.default_rng(0).normal(0, 0.05, 300), 0, 1))
    paired = paired_differences(first, second, ["auroc"])["auroc"]
    assert paired.se == pytest.approx(delong.paired_test(first, second).difference.se, rel=0.1)
    assert paired.se < delong.auroc(first).se / 2


def test_an_interval_is_withheld_when_many_resamples_have_no_value():
    result = Measurer(Sample.of([1] + [0] * 19, np.roll(np.linspace(0.1, 0.9, 20), 5))).bootstrap(["auroc"])[
        "auroc"
    ]
    assert result.estimate == pytest.approx(15 / 19)
    assert result.lower is None
    assert "so few cases" in result.reason


def test_the_mean_over_folds_resamples_folds():
    result = mean_over_folds(np.array([0.7, 0.9]), resamples=500)
    assert (result.estimate, result.lower, result.upper) == pytest.approx((0.8, 0.7, 0.9))


@pytest.mark.slow
def test_memory_stays_bounded_at_ten_times_the_papers_size():
    sample = simulated_sample(14_570, seed=0)
    tracemalloc.start()
    totals = replicate(sample, lambda weights: weights.sum(axis=1), resamples=2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert totals.tolist() == [14_570] * 2000
    assert peak < 14_570 * 2000 * 8 / 4


@pytest.mark.slow
def test_calibrated_risks_show_the_error_that_is_expected_of_them():
    measurers = [Measurer(simulated_sample(300, seed=seed, intercept=0, slope=1)) for seed in range(150)]
    observed = np.mean([each.values(["ece", "ici"], each.sample.once)[0] for each in measurers], axis=0)
    assert list(measurers[0].if_calibrated(["ece", "ici"]).values()) == pytest.approx(observed, rel=0.12)
