from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy.special import expit, logit

from milcore.analysis.prediction_set import PredictionSet
from milcore.cases.case import cohort_case
from milcore.imaging import prepare
from milcore.mil.poolings import HeadOutput
from milcore.mil.scores import BagScores
from milcore.pipelines.inference.scorer import Scorer
from milcore.stats.recalibration import Recalibration
from milcore.study import ImageLibrary, Study, open_study
from milcore.study.recalibrations import SavedRecalibration
from tests.analysis.tables import selected_of
from tests.tiny import bag_frames

MIL_HEADS = ("mil-mean", "mil-max", "abmil", "gated", "gated-uncertainty")
FOUR_IMAGES = "P003"


@pytest.fixture(scope="module")
def scorer(tiny_study):
    return Scorer(tiny_study)


@pytest.fixture(scope="module")
def prepared(tiny_study):
    preprocessing = tiny_study.manifest.recipe.preprocessing
    return np.stack(
        [prepare(frame, preprocessing) for frame in bag_frames(ImageLibrary(tiny_study), FOUR_IMAGES)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("validation", ["kfold", "loco"])
def test_a_case_shows_its_held_out_predictions_and_its_contributions_add_up(validation):
    study = open_study("breast-ultrasound")
    stored = study.predictions.query("validation == @validation")
    for bag, rows in stored[stored["id"].isin(study.bag_sizes.nlargest(40).index)].groupby("id"):
        case = cohort_case(study, bag, validation)
        for row in rows.itertuples():
            assert case.risk(row.method).value == pytest.approx(row.probability, abs=1e-6)
            if row.method in MIL_HEADS:
                total = case.scores.bias(row.method) + case.scores.contributions(row.method).sum()
                assert total == pytest.approx(logit(row.probability), abs=1e-5)


def test_only_the_fold_that_never_saw_a_case_may_score_it_again(tiny_study):
    tested = tiny_study.splits.query("validation == 'kfold' and role == 'test'").set_index("bag")["fold"]
    for validation in ("kfold", "loco"):
        case = cohort_case(tiny_study, FOUR_IMAGES, validation)
        assert case.folds == (tested[FOUR_IMAGES],)
        assert case.has_weights == (validation == "kfold")


@given(left_out=some.sets(some.integers(0, 3), min_size=1, max_size=3))
def test_unticking_equals_scoring_the_smaller_bag(tiny_study, scorer, prepared, left_out):
    case = cohort_case(tiny_study, FOUR_IMAGES).without(left_out)
    assert "mil-max" not in case.scores.methods
    pooled = scorer.score(scorer.encode(prepared, folds=case.folds), case.kept)
    case = replace(case, rescored=pooled)
    afresh = scorer.score(scorer.encode(prepared[case.kept], folds=case.folds))
    for method in tiny_study.methods:
        assert case.risk(method).value == pytest.approx(afresh.probability(method), abs=2e-3)
    assert case.scores.attention("gated") == pytest.approx(afresh.attention("gated"), abs=2e-3)
    assert set(np.isnan(case.per_image(case.scores.image_probabilities())).nonzero()[0]) == left_out


def test_a_case_is_never_left_empty(tiny_study):
    case = cohort_case(tiny_study, FOUR_IMAGES)
    assert case.without([0, 1, 2, 3]).kept.tolist() == [0, 1, 2, 3]
    assert case.without([2, 99, -1]).kept.tolist() == [0, 1, 3]


def test_a_recalibration_mends_each_fold_before_averaging(tiny_study):
    class Squaring(Recalibration):
        apply = staticmethod(np.square)

    logits = logit(np.array([[0.2], [0.8]]))
    output = HeadOutput(logits[..., None], np.zeros((2, 1)), logits[..., None], np.zeros((2, 1, 1)))
    scores = BagScores(
        ("instance-mean", "gated", "abmil"), dict.fromkeys(("instance", "gated", "abmil"), output)
    )
    mended = dict.fromkeys(("instance-mean", "gated"), Squaring("logistic"))
    saved = SavedRecalibration("", "logistic", 100, 40, date(2026, 1, 1), mended, "build", "a test")
    case = replace(cohort_case(tiny_study, "P000"), all_scores=scores, recalibration=saved)
    assert case.risk("instance-mean").by_fold == pytest.approx((0.04, 0.64))
    assert case.risk("instance-mean").value == pytest.approx(0.34)
    assert case.risk("gated").value == pytest.approx(expit((logit(0.04) + logit(0.64)) / 2))
    assert case.risk("abmil").value == pytest.approx(0.5)


def test_an_uploaded_cohort_image_is_traced_to_its_patient(tiny_study):
    digest = tiny_study.images["digest"].iloc[tiny_study.rows(FOUR_IMAGES).start]
    assert tiny_study.owners([digest, "unknown"]) == {FOUR_IMAGES}
    assert tiny_study.owners(["unknown"]) == set()


def test_cases_and_pages_follow_the_recipes_lead_unless_it_lacks_every_value():
    study = Study(open_study("simulated-ovarian").folder)
    recipe = study.manifest.recipe.changed({"lead": "combined"})
    study.manifest = study.manifest.model_copy(update={"recipe": recipe})
    case = cohort_case(study, study.bags["bag"][0])
    assert case.method == selected_of(PredictionSet.from_study(study)).lead == "combined"
    assert case.with_values({"age": "57"}).method == "combined"
    assert case.with_values({"age": ""}).method == "instance-mean"
    assert case.with_values({}, "gated").method == "gated"
