"""What the Python API and the commands do with the classes and with a caller's slips."""

import numpy as np
import pandas as pd
import pytest

import milcore
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from tests.running import milcore_command, milcore_json

KINDS = ["benign", "borderline", "malignant"]
QUICK = {"methods": "instance-mean", "folds": 2}
LABELS = np.array(KINDS * 6)
FEATURES = np.random.default_rng(0).normal(size=(18, 3))


def cross_validated(settings, **changes):
    given = {"features": FEATURES, "bag": np.arange(18), "labels": LABELS} | changes
    return milcore.cross_validate(**given, settings=QUICK | settings)


def test_ready_made_features_take_the_classes_as_a_cohort_does():
    table = cross_validated({"classes": KINDS, "positive": "malignant"})
    assert table["label"].tolist() == LABELS.tolist()
    np.testing.assert_allclose(table["probability"], table["probability_malignant"])
    grouped = cross_validated({"classes": "benign,other=borderline+malignant"})
    assert grouped["label"].tolist() == [0, 1, 1] * 6


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({}, {}, r"settings=\{'classes'"),
        ({"classes": KINDS[:2]}, {}, "labels holds 'malignant'"),
        ({"classes": KINDS}, {"patients": [None, *range(17)]}, "patients has a missing value"),
        ({"classes": KINDS}, {"centers": [np.nan, *"a" * 17]}, "centers has a missing value"),
        ({"classes": KINDS}, {"features": [["a"]] * 18}, "finite numbers"),
    ],
)
def test_faults_in_ready_made_features_are_named(settings, changes, message):
    with pytest.raises(milcore.MilcoreError, match=message):
        cross_validated(settings, **changes)


def test_a_studys_own_frame_of_predictions_keeps_its_classes(three_class_study):
    frame = three_class_study.predictions.query("method == 'gated'")
    (result,) = milcore.evaluate(frame, view="malignant", resamples=1)
    assert (result.events, list(result.classes)) == (12, KINDS)
    risks = frame["probability_malignant"] - (frame["outcome class"] == "malignant")
    assert result.metrics["brier"].estimate == pytest.approx((risks**2).mean())


def test_the_options_of_a_table_are_not_ignored_with_a_study(three_class_study, capsys):
    code, _, err = milcore_command(capsys, "evaluate", three_class_study.folder, "--positive", "malignant")
    assert code == 1
    assert "`--positive malignant` is for reading a table" in err
    assert "`--view CLASS`" in err
    table = three_class_study.folder / "predictions.csv"
    for source in (table, pd.read_csv(table)):
        with pytest.raises(milcore.MilcoreError, match="Only a study has a register"):
            milcore.evaluate(source, register=True)


def test_evaluate_states_its_threshold(tmp_path, capsys):
    (table := tmp_path / "risks.csv").write_text("label,probability\n0,0.1\n1,0.3\n0,0.4\n1,0.8\n")
    document = milcore_json(capsys, "evaluate", table, "--threshold", 0.2, "--resamples", 1)
    assert "A case is called positive at or above 20%." in document["notes"]


def test_a_tuned_threshold_is_not_claimed_under_another_view(three_class_study):
    study = milcore.open_study(three_class_study.folder)
    recipe = study.manifest.recipe.model_copy(update={"threshold": "youden"})
    study.manifest = study.manifest.model_copy(update={"recipe": recipe})
    dataset = PredictionSet.from_study(study)
    assert "Youden" in Selected(dataset, Selection()).threshold_phrase
    assert Selected(dataset, Selection(positive=("malignant",))).threshold_phrase == "50%"


@pytest.mark.parametrize("values", [3, [], "0,1"])
def test_a_grid_needs_lists(values, tmp_path):
    with pytest.raises(milcore.MilcoreError, match="lists no values for 'seed'"):
        milcore.sweep("cohort.csv", tmp_path, grid={"seed": values})


def test_an_unknown_summary_is_refused(tmp_path):
    with pytest.raises(milcore.MilcoreError, match="'pooled' or 'fold-mean'"):
        milcore.report("simulated-ovarian", tmp_path, summary="mean")
