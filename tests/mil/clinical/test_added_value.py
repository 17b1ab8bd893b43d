import json

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score

from benchmarks.added_value import rejection_rates
from milcore.analysis.added_value import added_values
from milcore.analysis.comparators import existing_score, score_columns, score_series
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.series import split_series
from milcore.errors import MilcoreError
from tests.mil.clinical.patients import GRADES, cases
from tests.ui.test_analysis_pages import texts_of

TABLE = cases(400)
GRADE = TABLE["birads"].map(GRADES.index)
IMAGES, CLINICAL = expit(TABLE["signal"]), expit((GRADE - 2.5) / 2)
COMBINED = expit(logit(IMAGES) + logit(CLINICAL))
NOISE = expit(np.random.default_rng(1).normal(size=400))


def dataset(**columns):
    table = TABLE[["patient", "label", "birads", "shape"]].assign(**columns)
    return PredictionSet.from_table("risks.csv", table.to_csv(index=False).encode())


def answers(data, *names, **options):
    scores = [existing_score(data, name) for name in names]
    return added_values(data, split_series(data.predictions), scores=scores, resamples=200, **options)


def net_benefit(treated, labels, threshold):
    odds = threshold / (1 - threshold)
    return 100 * ((treated & (labels == 1)).mean() - (treated & (labels == 0)).mean() * odds)


def test_gains_and_the_test_equal_independent_calculations():
    data = dataset(probability_images=IMAGES, probability_clinical=CLINICAL, probability_combined=COMBINED)
    (result,) = answers(data, act_at=0.3)
    y, gain = TABLE["label"], result.gains[0].measures
    assert [row.title for row in result.gains][:2] == ["Combined over Clinical", "Combined over images"]
    assert [each.estimate for each in gain.values()] == pytest.approx(
        [
            roc_auc_score(y, COMBINED) - roc_auc_score(y, CLINICAL),
            brier_score_loss(y, CLINICAL) - brier_score_loss(y, COMBINED),
            net_benefit(COMBINED >= 0.3, y, 0.3) - net_benefit(CLINICAL >= 0.3, y, 0.3),
        ]
    )
    assert all(each.lower < each.estimate < each.upper for each in gain.values())
    fit = sm.Logit(y, sm.add_constant(np.column_stack([logit(CLINICAL), logit(IMAGES)]))).fit(disp=0)
    assert result.test.coefficient.estimate == pytest.approx(fit.params.iloc[-1])
    assert result.test.p_value == pytest.approx(fit.pvalues.iloc[-1], rel=1e-4)
    assert result.sentence.startswith("Adding the images to the clinical variables tells the cases apart")
    assert json.loads(json.dumps(result.document()))["n"] == 400


def test_images_that_add_nothing_are_not_said_to():
    blend = expit(logit(CLINICAL) + logit(NOISE) / 20)
    (result,) = answers(
        dataset(probability_images=NOISE, probability_clinical=CLINICAL, probability_combined=blend)
    )
    assert result.sentence.startswith("It is not shown")
    assert "no further information" in result.test_sentence


def test_a_score_is_compared_on_the_cases_that_have_it_by_ranking_and_at_its_own_cut_off():
    has = TABLE.index >= 50
    (result,) = answers(
        dataset(probability=NOISE, birads=TABLE["birads"].where(has, "not available")), "birads"
    )
    score, model = (row.measures for row in result.sides)
    y = TABLE["label"][has]
    assert (result.n, result.left_out) == (350, 50)
    assert score["auroc"].estimate == pytest.approx(roc_auc_score(y, GRADE[has]))
    assert model["auroc"].estimate == pytest.approx(roc_auc_score(y, NOISE[has]))
    assert score["net_benefit"].estimate == pytest.approx(net_benefit(GRADE[has] >= 2, y, 0.1))
    assert score["brier"].estimate is None
    assert result.sentence.startswith("The radiologists (BI-RADS) do better than the model: on the 350 cases")
    assert "positive from 4a upward" in result.notes[0]


def test_risks_opinions_and_stated_cut_offs():
    opinion = np.where(CLINICAL > 0.5, "Yes", "no")
    data = dataset(probability=IMAGES, adnex=CLINICAL.map("{:.1%}".format), suspicious=opinion)
    (model,) = split_series(data.predictions)
    assert list(score_columns(data)) == ["birads", "adnex", "suspicious"]
    adnex = score_series(model, existing_score(data, "ADNEX"))
    assert adnex.is_risk and adnex.rows["probability"].tolist() == pytest.approx(CLINICAL.tolist(), abs=1e-3)
    for name, cutoff, positive in (("suspicious", None, CLINICAL > 0.5), ("birads", "4C", GRADE >= 4)):
        series = score_series(model, existing_score(data, name, cutoff))
        assert (series.rows["probability"] >= series.thresholds).tolist() == positive.tolist()
    for name, cutoff, message in (("shape", None, "no evident order"), ("birads", "7", "is no value of")):
        with pytest.raises(MilcoreError, match=message):
            existing_score(data, name, cutoff)


def test_one_outcome_or_a_copy_of_the_model_gives_reasons_and_no_numbers():
    (copy,) = answers(dataset(probability=IMAGES, old=IMAGES), "old")
    assert "exactly the same" in copy.test_sentence
    data = dataset(probability=IMAGES)
    benign = [each.where(each.rows["label"] == 0) for each in split_series(data.predictions)]
    (result,) = added_values(data, benign, scores=[existing_score(data, "birads")], resamples=20)
    assert "cannot show" in result.sentence and "cannot be tested" in result.test_sentence


def test_the_page_asks_for_a_score_and_follows_the_choices():
    table = TABLE[["label", "birads", "age"]].assign(probability=NOISE)
    steps = [{}, {"known": "birads"}, {"cutoff_birads": "5"}, {"known": "age", "cutoff_age": "old"}]
    empty, usual, strict, slip = texts_of(table, [("added_value", each) for each in steps])
    assert "Choose an existing score" in empty
    assert "The radiologists (BI-RADS) do better" in usual and "from 4a upward" in usual
    assert "from 5 upward" in strict
    assert "is no value of" in slip


def test_where_images_add_nothing_the_test_keeps_to_one_false_alarm_in_twenty():
    """Within three binomial standard errors. The plain test does not, once the risks are cross-validated."""
    locked, _ = rejection_rates("locked", runs=600)
    allowed, plain = rejection_rates("noise", runs=400)
    assert locked == pytest.approx(0.05, abs=0.027)
    assert allowed == pytest.approx(0.05, abs=0.033)
    assert plain > 0.083
