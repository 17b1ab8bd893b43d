"""Clinical variables through training, the study folder, external validation and `predict`."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from streamlit.testing.v1 import AppTest

import milcore
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import fit_for_saving
from milcore.analysis.sections.added_value import comparisons
from milcore.cases.case import cohort_case
from milcore.cohort import read_cohort
from milcore.errors import MilcoreError
from milcore.mil.recipe import load_recipe
from milcore.pipelines.training.covariates import read_covariates
from milcore.pipelines.training.results import cross_validate_features
from milcore.progress import ignore_progress
from milcore.stats.added_value import coefficient_test
from milcore.study.recalibrations import forget_recalibration, save_recalibration
from tests.analysis.tables import selected_of
from tests.mil.clinical.patients import cases
from tests.running import milcore_command, milcore_json
from tests.tiny import write_cohort
from tests.ui.test_analysis_pages import script


@pytest.fixture(scope="module")
def table(tiny_cohort, tmp_path_factory):
    """The tiny cohort, in which the malignant cases tend to be older and to have ascites."""
    rows = pd.read_csv(tiny_cohort)
    number, malignant = rows["patient"].str[1:].astype(int), rows["label"] == "malignant"
    rows["age"] = (40 + number * 7 % 25 + 12 * malignant).astype(str).mask(number == 5, "not available")
    rows["ascites"] = np.where(malignant ^ (number % 5 == 0), "Yes", "no")
    folder = tmp_path_factory.mktemp("clinical")
    shutil.copytree(tiny_cohort.parent / "images", folder / "images")
    rows.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


@pytest.fixture(scope="module")
def settings(tiny_settings):
    return tiny_settings | {"covariates": "age,ascites", "methods": "instance-mean", "threshold": "youden"}


@pytest.fixture(scope="module")
def study(table, settings):
    return milcore.train(table, table.parent / "studies" / "with-age", settings=settings)


def scan(table):
    return table.parent / "images" / "P000_0.png"


def assert_reproducible(study):
    """Every stored risk follows from the stored models."""
    models, bags = study.manifest.clinical, study.bags.set_index("bag")
    rows = study.predictions[study.predictions["method"].isin(["clinical", "combined"])]
    assert len(rows) == 2 * len(bags) * len(study.manifest.validations)
    for row in rows.iloc[::5].itertuples():
        images = study.scores(row.id, row.validation).fold_class_probabilities(models.image_method)
        case = models.explain(
            bags.loc[row.id].to_dict(),
            images,
            held_out=(row.validation, row.fold),
            outcome=study.manifest.outcome,
        )
        assert case.probability(row.method) == pytest.approx(row.probability, abs=1e-6)


def test_both_methods_share_the_splits_of_every_validation(study):
    assert study.all_methods == tuple(study.manifest.thresholds) == ("instance-mean", "clinical", "combined")
    assert (study.predictions.groupby(["validation", "id"])["fold"].nunique() == 1).all()
    assert study.predictions["threshold"].notna().all()
    assert "Ascites. Categories: no, Yes" in study.card
    assert study.manifest.flow.patients == 36
    assert_reproducible(study)


def test_three_classes_are_trained_and_validated(settings, tmp_path):
    table = write_cohort(tmp_path, classes=3)
    changes = {"classes": "benign,borderline,malignant", "covariates": "age", "validation": "kfold"}
    study = milcore.train(table, tmp_path / "three", settings=settings | changes)
    assert_reproducible(study)
    external = milcore.validate(
        study, write_cohort(tmp_path / "other", patients=9, classes=3), tmp_path / "v"
    )
    for rows in (study.predictions, external.predictions):
        assert rows[study.manifest.outcome.risk_columns].sum(axis=1).tolist() == pytest.approx(
            [1] * len(rows)
        )
    case = cohort_case(study.viewing(["malignant"]), "P000", method="combined")
    assert case.clinical.probability("combined") == pytest.approx(case.listed_risks["combined"], abs=1e-6)


def test_a_gradient_recipe_sets_a_fold_aside(table, settings):
    changes = {"optimiser": "adamw", "epochs": 2, "methods": "gated", "threshold": 0.5, "validation": "kfold"}
    other = milcore.train(table, table.parent / "adamw", settings=settings | changes)
    assert (other.splits["role"] == "tuning").any()
    assert all(fold.combined.image_slope != 0 for fold in other.manifest.clinical.folds)
    assert_reproducible(other)


def test_other_values_make_another_study_and_no_covariates_leave_the_id_alone(table):
    cohort, recipe = read_cohort(table), load_recipe("fast", {"covariates": "age"})
    mended = replace(
        cohort, bags=cohort.bags.assign(age=cohort.bags["age"].mask(cohort.bags.index == 5, "61"))
    )
    assert read_covariates(cohort, recipe).identity != read_covariates(mended, recipe).identity
    assert read_covariates(cohort, load_recipe("fast")).identity == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"covariates": "agee"}, "cohort.csv: .* Did you mean 'age'"),
        ({"covariates": "image_label"}, "one clinical value for each case"),
        ({"order.stage": "I,II"}, "'order' names 'stage'"),
        ({"comparators": "age", "cutoffs.age": "old"}, "cut-off 'old' is no value"),
    ],
)
def test_a_slip_is_named_before_any_image_is_read(table, settings, tmp_path, change, message):
    stages = []
    with pytest.raises(MilcoreError, match=message):
        milcore.train(table, tmp_path / "out", settings=settings | change, on_progress=stages.append)
    assert not stages


def test_predict_takes_values_and_says_what_is_amiss(study, table, capsys):
    young, old = (
        milcore.predict(study, scan(table), values={"age": age, "ascites": "no"}) for age in (41, 70)
    )
    assert young.probabilities["instance-mean"] == old.probabilities["instance-mean"]
    assert young.probabilities["clinical"] < old.probabilities["clinical"]
    command = ["predict", study.folder, scan(table), "--value", "Age=170"]
    document = milcore_json(capsys, *command)
    assert "Combined" in milcore_command(capsys, *command)[1]
    assert list(document["methods"]) == list(study.all_methods)
    assert [value["status"] for value in document["values"]] == ["out of range", "missing"]
    assert "outside the training range" in document["warnings"][-2]
    with pytest.raises(MilcoreError, match="'old' is no value of Age"):
        milcore.predict(study, scan(table), values={"age": "old"})
    with pytest.raises(MilcoreError, match="uses no clinical variables"):
        milcore.predict("simulated-cornea", scan(table), values={"age": 57})


def test_predict_applies_a_saved_recalibration(study, table, request, capsys):
    saved = fit_for_saving(PredictionSet.from_study(study), study, "intercept")
    save_recalibration(study, saved)
    request.addfinalizer(lambda: forget_recalibration(study, saved))
    values = {"age": 57, "ascites": True}
    raw, mended = (
        milcore.predict(study, scan(table), values=values, recalibration=r) for r in ("none", None)
    )
    assert mended.raw_probabilities == raw.probabilities != mended.probabilities
    expected = saved.methods["combined"].apply([raw.probabilities["combined"]])[0]
    assert mended.probabilities["combined"] == pytest.approx(expected)
    assert "for all centres" in mended.recalibration and raw.recalibration is None
    command = ("predict", study.folder, scan(table), "--value", "age=57", "--value", "ascites=yes")
    for options, prediction in (((), mended), (("--recalibration", "none"), raw)):
        shown = milcore_json(capsys, *command, *options)["methods"]["combined"]["probability"]
        assert shown == pytest.approx(prediction.probabilities["combined"])


def test_an_external_validation_scores_as_new_cases_are(study, table):
    rows = pd.read_csv(table).rename(columns={"age": "AGE"}).head(30)
    other = table.parent / "other.csv"
    rows.drop(columns="ascites").to_csv(other, index=False)
    with pytest.raises(MilcoreError, match="has no column 'ascites'"):
        milcore.validate(study, other, table.parent / "external")
    rows.assign(ascites="").to_csv(other, index=False)
    external = milcore.validate(study, other, table.parent / "external")
    assert any("'Ascites' is missing in every case" in warning for warning in external.manifest.warnings)
    assert external.manifest.flow.patients == 12
    alone = milcore.predict(study, scan(table), values={"age": rows["AGE"][0]}).probabilities
    first = external.predictions[external.predictions["id"] == "P000"]
    assert dict(zip(first["method"], first["probability"], strict=True)) == pytest.approx(alone, abs=1e-4)
    assert_reproducible(external)


def test_added_value_is_given_the_variables_themselves_in_any_subset(study):
    dataset = PredictionSet.from_study(study)
    selected = selected_of(dataset, folds=("1", "2"))
    result, images = comparisons(selected)[0], selected.series[0]
    ages = pd.to_numeric(images.rows["age"], errors="coerce")
    terms = np.column_stack([ages, images.rows["ascites"] == "Yes"])
    expected = coefficient_test(images.sample, terms, cross_validated=True)
    assert result.test.p_value == pytest.approx(expected.p_value)
    assert result.test_sentence.startswith("Adjusted for the clinical variables,")


def test_both_methods_show_on_the_analysis_pages(study, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(study.folder.parents[1]))
    app = AppTest.from_function(script, default_timeout=90)
    app.session_state["study"], app.query_params["methods"] = study.name, ["clinical", "combined"]
    for page in ("calibration", "performance", "utility", "added_value"):
        app.session_state["page"] = page
        app.run()
        assert not app.exception and not app.error, page
        shown = " ".join(each.proto.body for each in app.get("html"))
        assert "Clinical" in shown and "Combined" in shown, page
    assert "Combined over Clinical" in shown
    app.query_params["added"] = "The clinical variables"
    assert any("Ascites: Yes against no" in each.proto.body for each in app.run().get("html"))


def test_with_shuffled_labels_and_twenty_noise_variables_every_method_stays_at_chance():
    random, bags = np.random.default_rng(0), cases(400)
    features = (random.normal(size=(400, 12)) + bags["label"].to_numpy()[:, None]).astype(np.float32)
    noise = {f"noise {number}": random.normal(size=400).round(3).astype(str) for number in range(20)}
    bags = bags.assign(label=random.permutation(bags["label"]), **noise)
    settings = {"covariates": ["age", *noise], "methods": "instance-mean", "validation": "kfold"}
    table = cross_validate_features(
        features, np.arange(400), bags, load_recipe("fast", settings), ignore_progress
    )
    aurocs = {
        method: roc_auc_score(rows["label"], rows["probability"]) for method, rows in table.groupby("method")
    }
    # Three standard errors of a chance AUROC at this size.
    assert aurocs == pytest.approx(dict.fromkeys(["clinical", "combined", "instance-mean"], 0.5), abs=0.087)
