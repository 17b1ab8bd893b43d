import numpy as np
import pytest
from scipy.special import expit, logit

from milcore.analysis.evaluation import evaluate_series
from milcore.analysis.recalibration import JUDGED_BY, Judgement, cross_fitted, judge_recalibration
from milcore.stats.estimate import UndefinedError
from milcore.stats.measures import Measurer
from milcore.stats.recalibration import KIND_TITLES
from tests.analysis.tables import series_of, simulated_table


def measured(series):
    points = Measurer(series.sample).points(["slope", "intercept_in_the_large", "ece", "brier"])
    return {name: point.estimate for name, point in points.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "intercept", "slope"),
    [("intercept", 0.8, 1), ("temperature", 0, 0.5), ("logistic", 0.6, 0.6), ("isotonic", 0.6, 0.6)],
)
def test_recalibration_mends_the_fault_that_it_is_for(kind, intercept, slope):
    raw = series_of(simulated_table(5000, intercept=intercept, slope=slope))[0]
    before, after = measured(raw), measured(cross_fitted(raw, kind))
    assert (after["slope"], after["intercept_in_the_large"]) == pytest.approx((1, 0), abs=0.1)
    assert after["ece"] < before["ece"] / 2
    assert after["brier"] < before["brier"]


@pytest.mark.parametrize("kind", KIND_TITLES)
def test_a_fold_never_sees_its_own_outcomes(kind):
    table = simulated_table()
    own = (table["fold"] == 1).to_numpy()
    flipped = table.assign(label=np.where(own, 1 - table["label"], table["label"]))
    one, other = (
        cross_fitted(series_of(t)[0], kind).rows["probability"].to_numpy() for t in (table, flipped)
    )
    assert np.array_equal(one[own], other[own])
    assert not np.allclose(one[~own], other[~own])


@pytest.mark.parametrize("folds", ["", "each eye its own"])
def test_both_eyes_are_held_out_together(folds):
    table = simulated_table(200, eyes=2).assign(fold=[1, 2] * 200 if folds else "")
    raw = series_of(table)[0]
    shifts = logit(cross_fitted(raw, "intercept").rows["probability"].to_numpy()) - logit(
        table["probability"].to_numpy()
    )
    assert shifts[::2] == pytest.approx(shifts[1::2])
    assert len(np.unique(shifts.round(6))) == 10


def test_tuned_thresholds_move_with_the_risks():
    raw = series_of(simulated_table().assign(threshold=lambda rows: rows["fold"] / 10))[0]
    mended = cross_fitted(raw, "logistic")
    assert np.array_equal(
        raw.rows["probability"] >= raw.thresholds, mended.rows["probability"] >= mended.thresholds
    )


def test_risks_are_never_reversed():
    with pytest.raises(UndefinedError, match="reverse"):
        cross_fitted(series_of(simulated_table(slope=-1))[0], "logistic")


@pytest.mark.slow
def test_a_recalibration_that_does_harm_is_warned_of():
    table = simulated_table(2000, intercept=1, slope=1)
    raw, helpful, harmful = (
        series_of(table.assign(probability=expit(logit(table["probability"]) + shift)))[0]
        for shift in (0, 1, -1)
    )

    def judged(intercept, logistic):
        candidates = {"Raw": raw, "Intercept update": intercept, "Logistic": logistic}
        evaluations = {
            title: evaluate_series(series, measures=JUDGED_BY, resamples=10)
            for title, series in candidates.items()
        }
        return Judgement({"intercept": intercept, "logistic": logistic}, evaluations, {})

    mixed = judged(helpful, harmful)
    assert [kind for kind in KIND_TITLES if mixed.advises(kind)] == ["intercept"]
    assert mixed.warning("intercept") == mixed.warning("isotonic") == ""
    assert "Try the intercept update" in mixed.warning("logistic")
    for kind in ("intercept", "logistic"):
        assert judged(harmful, harmful).warning(kind).endswith("Keep the raw risks.")


def test_a_judgement_sets_cross_fitted_risks_beside_the_raw():
    judged = judge_recalibration(series_of(simulated_table(2000, intercept=1, slope=1))[0])
    assert judged.table["Risks"].tolist() == ["Raw", *KIND_TITLES.values()]
    assert judged.evaluations["Raw"].metrics["oe_ratio"].lower > 1
    assert judged.evaluations["Intercept update"].metrics["oe_ratio"].estimate == pytest.approx(1, abs=0.01)
    assert judged.advises("intercept")


def test_a_kind_that_cannot_be_fitted_is_named_and_not_advised():
    judged = judge_recalibration(series_of(simulated_table(slope=-1))[0])
    assert not judged.advises("logistic")
    assert any(note.startswith("Logistic: ") and "reverse" in note for note in judged.notes)
