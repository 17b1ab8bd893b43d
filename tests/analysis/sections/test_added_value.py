import json
import re

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score

from benchmarks.added_value import SCENARIOS, simulate
from milcore.analysis.comparators import existing_score, score_columns, score_series
from milcore.analysis.prediction_set import PredictionSet, open_dataset
from milcore.analysis.sections.added_value import added_value, by_subgroup, comparisons
from milcore.analysis.series import split_series
from milcore.errors import MilcoreError
from milcore.stats.added_value import coefficient_test
from milcore.stats.sample import Sample
from tests.analysis.tables import answer_of, selected_of, table_in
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
    return comparisons(selected_of(data, scores=names, **{"resamples": 200, "act_at": 0.1} | options))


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
    assert result.sentence.startswith("Adding the images to the clinical variables told the cases apart")
    assert json.loads(json.dumps(result.document()))["n"] == 400


def test_images_that_add_nothing_are_not_said_to():
    blend = expit(logit(CLINICAL) + logit(NOISE) / 20)
    (result,) = answers(
        dataset(probability_images=NOISE, probability_clinical=CLINICAL, probability_combined=blend)
    )
    assert result.sentence.startswith("The images did not clearly add to the clinical variables")
    assert result.test_sentence.startswith("Adjusted for the clinical model's risk, the logit")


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
    assert re.match(
        "The model (added information|did not clearly add) to BI-RADS. Taken alone", result.sentence
    )
    assert ("added information" in result.sentence) == result.test.adds
    assert "the radiologists (BI-RADS) did better than the model: on the 350 cases" in result.sentence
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
    data = dataset(probability=IMAGES, center=TABLE["label"].map({0: "Screening", 1: "Oncology"}))
    (result,) = answers(data, "birads", centres=("Screening",))
    assert "could not show" in result.sentence and "No test" in result.test_sentence


def test_each_subgroup_has_its_own_paired_gain():
    sex = np.where(TABLE.index % 2, "F", "M")
    risks = np.where(sex == "F", COMBINED, NOISE)
    section = by_subgroup(selected_of(dataset(probability=risks, sex=sex), scores=("birads",), resamples=200))
    rows = table_in(section, "gains-by-subgroup").unrounded().set_index("Group")
    for group in "FM":
        y, ours, theirs = (np.asarray(values)[sex == group] for values in (TABLE["label"], risks, GRADE))
        gain, lower, upper = (rows.loc[group, f"Gain in AUROC{end}"] for end in ("", " lower", " upper"))
        assert lower < gain == pytest.approx(roc_auc_score(y, ours) - roc_auc_score(y, theirs)) != upper
    assert answer_of(section).endswith("the AUROC shows a clear gain in “Sex: F”; a clear loss in “Sex: M”.")


def test_the_lead_and_its_recalibration_are_what_is_set_beside_a_score():
    breast = open_dataset("breast-ultrasound")
    choices = {"validations": ("loco",), "methods": ("gated-uncertainty",), "act_at": 0.2}
    raw, recalibrated = (selected_of(breast, recalibration=kind, **choices) for kind in (None, "intercept"))
    section = added_value(raw)
    assert {answer.subject for answer in section.answers} == {"MIL+GA+Uncertainty · Leave one centre out"}
    (row,) = table_in(section, "gains").unrounded().to_dict("records")
    assert (row["Validation"], row["method"], row["act_at"]) == (
        "Leave one centre out",
        "gated-uncertainty",
        0.2,
    )
    before, after = (comparisons(selected)[0].pair[0] for selected in (raw, recalibrated))
    assert (before.is_recalibrated, after.is_recalibrated) == (False, True)


def test_the_clinical_models_take_part_whichever_methods_are_chosen():
    ovarian = open_dataset("simulated-ovarian")

    def sides(*methods):
        (result,) = comparisons(selected_of(ovarian, validations=("kfold",), methods=methods))
        return [row.title for row in result.sides]

    assert sides("clinical", "combined") == sides() == ["Clinical", "Images (Instance+Mean)", "Combined"]
    assert sides("gated") == ["Clinical", "Images (MIL+GA)"]


@pytest.mark.slow
def test_the_page_asks_for_a_score_and_follows_the_choices():
    table = TABLE[["label", "birads", "age"]].assign(probability=NOISE)
    steps = ["", "scores=birads", "scores=birads&cutoffs.birads=5", "scores=age&cutoffs.age=old"]
    empty, usual, strict, slip = texts_of(table, [("added_value", each) for each in steps])
    assert "choose one such as BI-RADS" in empty
    assert "the radiologists (BI-RADS) did better" in usual and "from 4a upward" in usual
    assert "from 5 upward" in strict
    assert "is no value of" in slip


@pytest.mark.slow
def test_where_images_add_nothing_the_test_keeps_to_one_false_alarm_in_twenty():
    """Within three binomial standard errors. The plain test does not, once the risks are cross-validated."""
    locked = [test.p_value < 0.05 for test, _ in simulate(SCENARIOS["Locked, 3 variables"], runs=600)]
    noise = [test for test, _ in simulate(SCENARIOS["3 variables, images of noise"], runs=400)]
    assert np.mean(locked) == pytest.approx(0.05, abs=0.027)
    assert np.mean([test.p_value < 0.05 for test in noise]) == pytest.approx(0.05, abs=0.033)
    assert np.mean([test.plain_p_value < 0.05 for test in noise]) > 0.083


@pytest.mark.slow
@pytest.mark.parametrize("name", ["20 variables", "Locked, 20 variables, 60 patients with 3 bags"])
def test_images_that_echo_one_of_many_variables_are_not_said_to_add(name):
    tests = simulate(SCENARIOS[name], runs=100)
    given_terms, given_logit = np.mean([[test.adds for test in pair] for pair in tests], axis=0)
    assert given_terms <= 0.07 < 0.25 < given_logit


@pytest.mark.slow
def test_images_that_do_add_are_found_among_many_variables():
    assert (
        sum(test.adds for test, _ in simulate(SCENARIOS["Images add, locked, 20 variables"], runs=20)) >= 18
    )


def test_terms_give_the_test_of_glm_whatever_is_redundant_or_missing():
    y, age = TABLE["label"], np.random.default_rng(2).normal(50, 10, size=400)
    gaps = np.where(TABLE.index < 30, np.nan, age)
    terms = np.column_stack([GRADE, gaps, 5 - GRADE, np.full(400, 0.1), np.full(400, np.nan)])
    test = coefficient_test(Sample.of(y, IMAGES), terms, cross_validated=False)
    design = np.column_stack([GRADE, np.nan_to_num(gaps, nan=np.nanmean(gaps)), logit(IMAGES)])
    fit = sm.Logit(y.to_numpy(), sm.add_constant(design)).fit(disp=0)
    assert not test.firth
    assert (test.coefficient.estimate, test.coefficient.se) == pytest.approx((fit.params[-1], fit.bse[-1]))


def test_a_separating_term_gives_the_maximum_of_firths_penalised_likelihood():
    y = TABLE["label"].to_numpy()
    only_events = y * (TABLE.index < 20)
    design = sm.add_constant(np.column_stack([only_events, logit(IMAGES)]))
    model = sm.Logit(y, design)
    best = minimize(lambda b: -model.loglike(b) - np.linalg.slogdet(-model.hessian(b))[1] / 2, np.zeros(3))
    test = coefficient_test(Sample.of(y, IMAGES), only_events, cross_validated=False)
    assert test.firth and test.coefficient.estimate == pytest.approx(best.x[-1], abs=1e-4)


def test_too_many_terms_for_the_patients_give_a_reason():
    terms = np.random.default_rng(0).normal(size=(30, 20))
    test = coefficient_test(Sample.of(TABLE["label"][:30], IMAGES[:30]), terms, cross_validated=False)
    assert test.p_value is None and "two patients for each term" in test.coefficient.reason
