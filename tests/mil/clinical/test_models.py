from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import understand
from milcore.mil.clinical.fitting import INNER_FOLDS, PRIOR_VARIANCES, fit_fold
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.recipe import Recipe
from milcore.mil.splits import make_splits, patient_folds
from milcore.outcome import CLASS, Outcome
from milcore.stats.multinomial import class_risks
from tests.mil.clinical.patients import GRADES, cases

TABLE = cases()
VARIABLES = understand(TABLE, ["age", "birads", "shape"])
SPLITS = make_splits(TABLE, Recipe(folds=3))
IMAGES = class_risks(TABLE[["signal"]].to_numpy())


@pytest.fixture(scope="module")
def models():
    folds = [fit_fold(VARIABLES, TABLE, split, IMAGES, seed=0) for split in SPLITS]
    fitted = ClinicalModels(variables=VARIABLES, image_method="instance-mean", folds=folds)
    return ClinicalModels.model_validate_json(fitted.model_dump_json())


def held_out(models, split):
    return models.probabilities(
        TABLE.iloc[split.test], IMAGES[None, split.test], held_out=(split.validation, split.fold)
    )


@pytest.mark.slow
def test_clinical_agrees_with_a_scikit_learn_pipeline(models):
    table = TABLE.assign(age=pd.to_numeric(TABLE["age"], errors="coerce"))
    coding = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age"]),
        (make_pipeline(OrdinalEncoder(categories=[GRADES]), StandardScaler()), ["birads"]),
        (OneHotEncoder(), ["shape"]),
    )
    split = SPLITS[0]
    train = table.iloc[split.train]
    inner = patient_folds(train["label"].to_numpy(), train["patient"].to_numpy(), INNER_FOLDS, 0)
    search = GridSearchCV(
        make_pipeline(coding, LogisticRegression(solver="newton-cholesky", tol=1e-10)),
        {"logisticregression__C": PRIOR_VARIANCES},
        scoring="neg_log_loss",
        cv=PredefinedSplit(inner),
    ).fit(train, train["label"])
    expected = search.predict_proba(table.iloc[split.test])
    np.testing.assert_allclose(held_out(models, split)["clinical"], expected, atol=1e-7)


def test_the_test_fold_has_no_say(models):
    split, other = SPLITS[0], cases(seed=1)
    changed, images = TABLE.copy(), IMAGES.copy()
    changed.iloc[split.test] = other.iloc[split.test]
    images[split.test] = [0.01, 0.99]
    assert fit_fold(VARIABLES, changed, split, images, seed=0) == models.folds[0]


def test_combined_recovers_the_weight_of_what_only_the_images_know(models):
    assert [fold.combined.image_slope for fold in models.folds] == pytest.approx([1] * 5, abs=0.4)
    assert {fold.clinical.image_slope for fold in models.folds} == {0}


def test_with_image_risks_for_the_tuning_bags_alone_combined_still_gains():
    table = cases(900)
    split = replace(SPLITS[0], train=np.arange(240), tuning=np.arange(240, 300), test=np.arange(300, 900))
    images = class_risks(table[["signal"]].to_numpy())
    known = np.where(np.isin(np.arange(900), split.tuning)[:, None], images, np.nan)
    fold = fit_fold(VARIABLES, table, split, known, seed=0)
    fitted = ClinicalModels(variables=VARIABLES, image_method="mil-mean", folds=[fold])
    risks = fitted.probabilities(table[300:], images[None, 300:])
    clinical, combined = (roc_auc_score(table["label"][300:], own[:, 1]) for own in risks.values())
    assert combined > clinical + 0.02


def test_a_waterfall_ends_in_the_risks_that_a_table_gives(models):
    split = SPLITS[1]
    row = split.test[0]
    case = models.explain(TABLE.iloc[row].to_dict(), IMAGES[[row]], held_out=("kfold", "2"))
    totals = [
        expit(case.bias("clinical") + case.contributions("clinical").sum()),
        case.probability("combined"),
    ]
    assert totals == pytest.approx([risks[0, 1] for risks in held_out(models, split).values()])


def test_a_new_case_is_scored_by_all_folds_and_a_missing_value_counts_for_nothing(models):
    young, old, unknown = (
        models.explain({"age": age, "birads": "4B"}, [[0.6, 0.4]] * 3) for age in (30, 80, "")
    )
    assert young.probability("combined") < unknown.probability("combined") < old.probability("combined")
    assert len(set(old.fold_class_probabilities("clinical")[:, 1])) == 3
    assert unknown.contributions("combined")[[0, 2]].tolist() == [0, 0]
    assert [len(case.notes) for case in (old, unknown)] == [1, 2]


def four_classes(order=(0, 1, 2, 3)):
    """Cases whose class depends on their age and on the images, with those risks and one fold's models."""
    random, outcome = np.random.default_rng(0), Outcome.of(np.array(list("abcd"))[list(order)].tolist())
    age, images = random.normal(size=len(TABLE)), random.normal(size=(len(TABLE), 3))
    drawn = random.multinomial(1, class_risks(images + np.outer(age, [1, -1, 0.5]))).argmax(1)
    table = TABLE.assign(age=age.round(3).astype(str), **{CLASS: np.array(list("abcd"))[drawn]})
    variables, risks = understand(table, ["age", "shape"]), class_risks(images)[:, order]
    fold = fit_fold(variables, table, SPLITS[0], risks, 0, outcome)
    return table, risks, ClinicalModels(variables=variables, image_method="gated", folds=[fold]), outcome


def test_many_classes_agree_with_scikit_learn_whichever_is_first():
    table, images, models, outcome = four_classes()
    risks, train = models.probabilities(table, images[None]), table.iloc[SPLITS[0].train]
    reference = make_pipeline(
        make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["shape"])),
        LogisticRegression(C=models.folds[0].clinical.prior_variance / 2, solver="newton-cg", tol=1e-10),
    ).fit(train, train[CLASS])
    np.testing.assert_allclose(risks["clinical"], reference.predict_proba(table), atol=1e-6)
    assert models.image_slope() == pytest.approx(1, abs=0.3)

    _, shuffled, other, _ = four_classes(order := (2, 0, 3, 1))
    np.testing.assert_allclose(
        other.probabilities(table, shuffled[None])["combined"], risks["combined"][:, order], atol=1e-6
    )
    case = models.explain(table.iloc[0].to_dict(), images[:1], outcome=outcome, pair=(3, 1))
    total = case.bias("clinical") + case.contributions("clinical").sum()
    assert total == pytest.approx(np.log(risks["clinical"][0, 3] / risks["clinical"][0, 1]))


def test_a_class_that_the_tuning_bags_lack_keeps_a_risk():
    table, images, models, outcome = four_classes()
    split = replace(SPLITS[0], train=np.arange(180), tuning=180 + np.flatnonzero(table[CLASS][180:] != "d"))
    known = np.where(np.arange(len(table))[:, None] < 180, np.nan, images)
    fold = fit_fold(models.variables, table, split, known, 0, outcome)
    risks = models.model_copy(update={"folds": (fold,)}).probabilities(table, images[None])
    assert risks["combined"][:, 3].mean() > 0.02


@pytest.mark.parametrize("number", [1, 2])
def test_models_of_an_earlier_format_score_as_before(number):
    model = {"bias": -1, "coefficients": [0.1, 0.5], "means": [50, 0.2], "prior_variance": 1}
    stored = {
        "format": number,
        "variables": [{"name": "age", "kind": "number", "low": 20, "high": 80}],
        "image_method": "gated",
        "folds": [{"validation": "kfold", "fold": "1", "clinical": model, "combined": model}],
    }
    case = ClinicalModels.model_validate(stored).explain({"age": "70"}, [[0.2, 0.8]])
    assert case.probability("combined") == pytest.approx(expit(-1 + 2 + 0.5 * (np.log(4) - 0.2)))


def test_typed_values_are_checked(models):
    assert models.named({"BI-RADS": "4a"}) == {"birads": "4a"}
    for values, message in (({"weight": 60}, "It uses 'age'"), ({"birads": "7"}, "one of 2 < 3 < 4a")):
        with pytest.raises(MilcoreError, match=message):
            models.named(values)
