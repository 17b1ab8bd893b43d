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
from tests.mil.clinical.patients import GRADES, cases

TABLE = cases()
VARIABLES = understand(TABLE, ["age", "birads", "shape"])
SPLITS = make_splits(TABLE, Recipe(folds=3))
IMAGES = expit(TABLE["signal"].to_numpy())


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
    expected = search.predict_proba(table.iloc[split.test])[:, 1]
    np.testing.assert_allclose(held_out(models, split)["clinical"], expected, atol=1e-7)


def test_the_test_fold_has_no_say(models):
    split, other = SPLITS[0], cases(seed=1)
    changed, images = TABLE.copy(), IMAGES.copy()
    changed.iloc[split.test] = other.iloc[split.test]
    images[split.test] = 0.99
    assert fit_fold(VARIABLES, changed, split, images, seed=0) == models.folds[0]


def test_combined_recovers_the_weight_of_what_only_the_images_know(models):
    assert [fold.combined.coefficients[-1] for fold in models.folds] == pytest.approx([1] * 5, abs=0.4)
    assert {fold.clinical.coefficients[-1] for fold in models.folds} == {0}


def test_with_image_risks_for_the_tuning_bags_alone_combined_still_gains():
    table = cases(900)
    split = replace(SPLITS[0], train=np.arange(240), tuning=np.arange(240, 300), test=np.arange(300, 900))
    images = expit(table["signal"].to_numpy())
    known = np.where(np.isin(np.arange(900), split.tuning), images, np.nan)
    fold = fit_fold(VARIABLES, table, split, known, seed=0)
    fitted = ClinicalModels(variables=VARIABLES, image_method="mil-mean", folds=[fold])
    risks = fitted.probabilities(table[300:], images[None, 300:])
    clinical, combined = (roc_auc_score(table["label"][300:], each) for each in risks.values())
    assert combined > clinical + 0.02


def test_a_waterfall_ends_in_the_risks_that_a_table_gives(models):
    split = SPLITS[1]
    row = split.test[0]
    case = models.explain(TABLE.iloc[row].to_dict(), IMAGES[[row]], held_out=("kfold", "2"))
    totals = [
        expit(case.bias("clinical") + case.contributions("clinical").sum()),
        case.probability("combined"),
    ]
    assert totals == pytest.approx([risks[0] for risks in held_out(models, split).values()])


def test_a_new_case_is_scored_by_all_folds_and_a_missing_value_counts_for_nothing(models):
    young, old, unknown = (models.explain({"age": age, "birads": "4B"}, [0.4] * 3) for age in (30, 80, ""))
    assert young.probability("combined") < unknown.probability("combined") < old.probability("combined")
    assert len(set(old.fold_probabilities("clinical"))) == 3
    assert unknown.contributions("combined")[[0, 2]].tolist() == [0, 0]
    assert [len(case.notes) for case in (old, unknown)] == [1, 2]


def test_typed_values_are_checked(models):
    assert models.named({"BI-RADS": "4a"}) == {"birads": "4a"}
    for values, message in (({"weight": 60}, "It uses 'age'"), ({"birads": "7"}, "one of 2 < 3 < 4a")):
        with pytest.raises(MilcoreError, match=message):
            models.named(values)
