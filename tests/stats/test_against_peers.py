"""scikit-learn and statsmodels as oracles, on the sample itself and on its resamples written out in full."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from statsmodels.stats.proportion import proportion_confint

from milcore.stats.bootstrap import replicate
from milcore.stats.calibration import logistic_calibration
from milcore.stats.discrimination import precision_recall_curve, roc_curve, youden_threshold
from milcore.stats.estimate import wilson
from milcore.stats.flexible import Lowess, curve_errors
from milcore.stats.measures import Measurer
from milcore.stats.recalibration import fit_recalibration
from milcore.stats.sample import Sample, clipped_logit
from tests.stats.simulation import miscalibrated, simulated_sample


def glm(labels, design, offset=None, **options):
    return sm.GLM(labels, design, sm.families.Binomial(), offset=offset).fit(tol=1e-12, **options)


def by_peers(labels, risks):
    logits, called = clipped_logit(risks), risks >= 0.5
    intercept, slope = glm(labels, sm.add_constant(logits)).params
    return {
        "auroc": metrics.roc_auc_score(labels, risks),
        "auprc": metrics.average_precision_score(labels, risks),
        "accuracy": metrics.accuracy_score(labels, called),
        "f1": metrics.f1_score(labels, called),
        "sensitivity": metrics.recall_score(labels, called),
        "npv": metrics.precision_score(labels, called, pos_label=0),
        "brier": metrics.brier_score_loss(labels, risks),
        "log_loss": metrics.log_loss(labels, risks),
        "intercept": intercept,
        "slope": slope,
        "intercept_in_the_large": glm(labels, np.ones(len(labels)), logits).params[0],
    }


@pytest.mark.parametrize(
    ("patients", "slope", "distort"),
    [
        pytest.param(60, 0.7, lambda risks: risks, id="small"),
        pytest.param(900, 0.7, lambda risks: risks, id="large"),
        pytest.param(900, 3.0, lambda risks: risks, id="steep"),
        pytest.param(900, 0.7, lambda risks: risks.round(1), id="ties, 0 and 1"),
        pytest.param(900, 0.7, lambda risks: 0.45 + risks / 10, id="timid"),
    ],
)
def test_count_weights_equal_resampling_the_rows(patients, slope, distort):
    labels, risks, owners = miscalibrated(patients, seed=1, slope=slope, eyes=2)
    sample = Sample.of(labels, distort(risks), patients=owners)
    weights = np.vstack([sample.once, replicate(sample, lambda drawn: drawn, resamples=3)])
    expected = [
        by_peers(*np.repeat([sample.labels, sample.risks], row.astype(int), axis=1)) for row in weights
    ]
    ours = Measurer(sample).values(list(expected[0]), weights)
    assert ours == pytest.approx(np.array([list(row.values()) for row in expected]), abs=1e-6)


@pytest.mark.parametrize("eyes", [1, 2])
def test_standard_errors_are_by_patient(eyes):
    sample = simulated_sample(300, seed=2, eyes=eyes)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": sample.patients}} if eyes > 1 else {}
    theirs = glm(sample.labels, sm.add_constant(sample.logits), **clustered).bse
    ours = logistic_calibration(sample)
    # For clusters, statsmodels adds a factor of (n − 1) / (n − 2) to the variance.
    assert [ours.intercept.se, ours.slope.se] == pytest.approx(theirs, rel=1e-3 if clustered else 1e-6)
    by_patient = {"cov_type": "cluster", "cov_kwds": {"groups": sample.patients}}
    shift = glm(sample.labels, np.ones(sample.n), sample.logits, **by_patient)
    assert ours.intercept_in_the_large.se == pytest.approx(shift.bse[0], rel=1e-6)


def test_curves_and_youden():
    labels, risks, _ = miscalibrated(200, seed=3)
    sample = Sample.of(labels, risks.round(2))
    false, true, thresholds = metrics.roc_curve(sample.labels, sample.risks, drop_intermediate=False)
    assert np.allclose([roc_curve(sample).x, roc_curve(sample).y], [false, true])
    assert youden_threshold(sample) == thresholds[np.argmax(true - false)]
    precision, recall, _ = metrics.precision_recall_curve(sample.labels, sample.risks)
    ours = precision_recall_curve(sample)
    assert np.allclose([ours.x[1:], ours.y[1:]], [recall[-2::-1], precision[-2::-1]])


def test_lowess():
    sample = simulated_sample(450, seed=4)
    theirs = sm.nonparametric.lowess(sample.labels, sample.risks, it=0, delta=0.01 * np.ptp(sample.risks))[
        :, 1
    ]
    assert Lowess(sample).fitted(sample.once, sample.labels[None])[0] == pytest.approx(theirs, abs=1e-6)


def test_curve_errors_of_a_resample():
    sample = simulated_sample(50, seed=5)
    fitted = np.random.default_rng(0).random((4, sample.n))
    weights = replicate(sample, lambda drawn: drawn, resamples=4)
    for ours, curve, counts in zip(curve_errors(sample, fitted, weights), fitted, weights, strict=True):
        gaps = np.repeat(np.abs(curve - sample.risks), counts.astype(int))
        assert ours == pytest.approx([gaps.mean(), *np.quantile(gaps, [0.5, 0.9, 1])])


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (3, 10), (10, 10), (81, 263)])
def test_wilson(successes, trials):
    ours = wilson(successes, trials)
    assert (ours.lower, ours.upper) == pytest.approx(proportion_confint(successes, trials, method="wilson"))


def test_recalibration_maps():
    labels, risks, _ = miscalibrated(400, seed=6)
    sample, grid = Sample.of(labels, risks.round(2)), np.linspace(0, 1, 333)
    isotonic = IsotonicRegression(y_min=1 / 402, y_max=401 / 402, out_of_bounds="clip").fit(
        sample.risks, sample.labels
    )
    assert fit_recalibration(sample, "isotonic").apply(grid) == pytest.approx(isotonic.predict(grid))
    temperature = glm(sample.labels, sample.logits)
    assert fit_recalibration(sample, "temperature").apply(sample.risks) == pytest.approx(
        temperature.fittedvalues
    )
    assert fit_recalibration(sample, "intercept").apply(sample.risks).sum() == pytest.approx(sample.events)
