"""Every statistic that the reference files hold and milcore offers, within the stated tolerances."""

import json

import numpy as np
import pandas as pd
import pytest

from milcore.stats import delong, logistic
from milcore.stats.calibration import bin_edges, calibration_error, logistic_calibration, reliability_bins
from milcore.stats.classification import confusion, decision_curve
from milcore.stats.discrimination import youden_threshold
from milcore.stats.estimate import wald
from milcore.stats.flexible import Spline
from milcore.stats.measures import CURVE_ERRORS, Measurer
from milcore.stats.pooling import pool, pool_aurocs, with_logit_interval
from milcore.stats.sample import Sample

CLOSED_FORM, FIT, BAND = 1e-9, 1e-6, 1e-5
CENTRES = ["cleveland", "hungarian", "switzerland", "va"]
OVERALL = [("adnex", "overall"), ("heart_4centre", "overall"), ("heart_4centre", "overall_b")]
EVERY_PART = OVERALL + [("heart_4centre", centre) for centre in CENTRES]
COEFFICIENTS = {
    "slope": "slope",
    "intercept": "intercept_with_slope",
    "intercept_in_the_large": "intercept_in_the_large",
}


def near(value, tolerance):
    return pytest.approx(value, abs=tolerance, rel=0)


@pytest.fixture(scope="module")
def load(shared):
    """The sample and R's results for one part of a reference table."""

    def load(name, part=None, threshold=0.5):
        folder = shared / "reference/statistics"
        table, reference = (
            pd.read_csv(folder / f"{name}.csv"),
            json.loads((folder / f"{name}.json").read_text()),
        )
        if part in CENTRES:
            table, reference = table[table["center"] == part], reference["centers"]
        risks = table["probability_b" if part == "overall_b" else "probability"]
        return Sample.of(table["label"], risks, threshold=threshold), reference[part] if part else reference

    return load


@pytest.mark.parametrize("part", EVERY_PART)
def test_scores(load, part):
    sample, r = load(*part)
    expected = {name: r[name] for name in ("brier", "scaled_brier", "log_loss", "oe_ratio")}
    expected |= {
        "auroc": r["auroc"]["estimate"],
        "auprc": r["average_precision"],
        "ece": r["ece_width10"]["ece"],
    }
    assert (sample.n, sample.events) == (r["n"], r["events"])
    assert {k: v.estimate for k, v in Measurer(sample).points(list(expected)).items()} == near(
        expected, CLOSED_FORM
    )


@pytest.mark.parametrize("part", EVERY_PART)
def test_delong(load, part):
    sample, r = load(*part)
    auroc, r = delong.auroc(sample), r["auroc"]
    for field in ("estimate", "se", "lower", "upper"):
        assert getattr(auroc, field) == near(r[field], CLOSED_FORM)
    on_logit = with_logit_interval(auroc)
    assert (on_logit.lower, on_logit.upper) == near((r["logit_lower"], r["logit_upper"]), CLOSED_FORM)


def as_glm(sample):
    """The three coefficients with `glm`'s errors. The verdicts take the sandwich for the last."""
    shift = logistic.fit(sample, np.ones((sample.n, 1)), offset=sample.logits)
    return vars(logistic_calibration(sample)) | {"intercept_in_the_large": wald(*shift.predict(np.ones(1)))}


@pytest.mark.parametrize("part", EVERY_PART)
def test_logistic_calibration(load, part):
    sample, r = load(*part)
    points = Measurer(sample).points(list(COEFFICIENTS))
    for name, ours in as_glm(sample).items():
        theirs = r["calibration"][COEFFICIENTS[name]]
        assert [ours.estimate, points[name].estimate] == near([theirs["estimate"]] * 2, FIT)
        assert (ours.se, ours.lower, ours.upper) == near(
            (theirs["se"], theirs["lower"], theirs["upper"]), BAND
        )


@pytest.mark.parametrize(
    ("part", "binning"), [(p, "width") for p in EVERY_PART] + [(p, "quantile") for p in OVERALL]
)
def test_bins(load, part, binning):
    sample, r = load(*part)
    r, edges = r[f"ece_{binning}10"], bin_edges(sample, 10, binning)
    ours = [
        (b.lower, b.upper, b.n, b.events, b.mean_risk, b.observed.estimate)
        for b in reliability_bins(sample, edges)
        if b.n
    ]
    theirs = [list(b.values()) for b in r["bins"] if b["n"]]
    assert np.array(ours) == near(np.array(theirs), CLOSED_FORM)
    assert calibration_error(sample, sample.once, edges)[0] == near(r["ece"], CLOSED_FORM)


@pytest.mark.parametrize("part", EVERY_PART)
def test_classification(load, part):
    for r in load(*part)[1]["classification"]:
        sample = load(*part, threshold=r["threshold"])[0]
        ours = {cell: count[0] for cell, count in vars(confusion(sample, sample.once)).items()}
        rates = Measurer(sample).points(["accuracy", "sensitivity", "specificity", "ppv", "npv", "f1"])
        ours |= {"threshold": r["threshold"]} | {name: rate.estimate for name, rate in rates.items()}
        assert ours == near(r, CLOSED_FORM)


@pytest.mark.parametrize("part", OVERALL)
def test_flexible_errors(load, part):
    sample, r = load(*part)
    for smoother, theirs in {
        "lowess": r["smooth_error"]["lowess"],
        "spline3": r["rcs3"],
        "spline5": r["rcs5"],
    }.items():
        for name, ours in Measurer(sample, smoother).points(CURVE_ERRORS).items():
            assert ours.estimate == near(theirs[name], FIT), (smoother, name)


@pytest.mark.parametrize("knots", [3, 5])
@pytest.mark.parametrize("part", OVERALL)
def test_spline_curve(load, part, knots):
    sample, r = load(*part)
    spline, theirs = Spline(sample, knots), pd.DataFrame(r[f"rcs{knots}"]["curve"])
    curve = spline.curve(risks=theirs["predicted"].to_numpy())
    assert spline.knots == near(r[f"rcs{knots}"]["knots_logit"], CLOSED_FORM)
    assert curve.y == near(theirs["observed"].to_numpy(), FIT)
    assert np.array([curve.lower, curve.upper]) == near(theirs[["lower", "upper"]].to_numpy().T, BAND)


@pytest.mark.parametrize("part", OVERALL)
def test_youden_and_net_benefit(load, part):
    sample, r = load(*part)
    assert youden_threshold(sample) == near(min(r["youden"]["observed_thresholds"]), CLOSED_FORM)
    theirs = pd.DataFrame(r["net_benefit"])
    curve = decision_curve(sample, theirs["threshold"], resamples=10)
    assert np.array([curve.model.y, curve.treat_all.y]) == near(
        theirs[["model", "treat_all"]].to_numpy().T, CLOSED_FORM
    )


def test_paired_delong(load):
    first, r = load("heart_4centre")
    result = delong.paired_test(first, load("heart_4centre", "overall_b")[0])
    assert result.p_value == near(r["paired_delong"]["p_value"], CLOSED_FORM)
    for field in ("estimate", "se", "lower", "upper"):
        assert getattr(result.difference, field) == near(r["paired_delong"][field], CLOSED_FORM)


@pytest.mark.parametrize("measure", ["auroc", "slope", "intercept_in_the_large"])
@pytest.mark.parametrize(
    ("intervals", "se", "mean", "prediction"),
    [
        ("wald", "se", "ci_z", "pi_z"),
        ("hartung-knapp", "se_hksj", "ci_hksj", "pi_hksj"),
        ("higgins", "se", "ci_z", "pi_hts"),
    ],
)
def test_pooling(load, measure, intervals, se, mean, prediction):
    samples = [load("heart_4centre", centre)[0] for centre in CENTRES]
    r = load("heart_4centre")[1]["pooled"][measure]
    if measure == "auroc":
        pooled = pool_aurocs([delong.auroc(sample) for sample in samples], intervals=intervals)
    else:
        pooled = pool([as_glm(sample)[measure] for sample in samples], intervals=intervals)
    shown = r.get("back_transformed", r)
    assert (pooled.mean.estimate, pooled.tau2, pooled.k) == near((shown["estimate"], r["tau2"], r["k"]), FIT)
    assert (pooled.mean.se, pooled.mean.lower, pooled.mean.upper) == near((r[se], *shown[mean]), BAND)
    assert [pooled.prediction.lower, pooled.prediction.upper] == near(shown[prediction], BAND)
    assert (pooled.i2, pooled.q) == pytest.approx((r["i2"], r["q"]), rel=BAND)


@pytest.mark.parametrize("name", ["adnex", "heart_4centre"])
def test_bootstrap_limits(load, name):
    sample, r = load(name)
    keys = {key: key for key in ("accuracy", "f1", "auroc", "brier")} | COEFFICIENTS | {"ece": "ece_width10"}
    for measure, ours in Measurer(sample).bootstrap(list(keys)).items():
        theirs = r["bootstrap"][keys[measure]]
        assert (ours.lower, ours.upper) == near((theirs["lower"], theirs["upper"]), 0.35 * theirs["sd"]), (
            measure
        )


def test_the_adnex_slope_is_unpenalised(load):
    assert logistic_calibration(load("adnex")[0]).slope.estimate == near(0.933824, 1e-6)
