"""The optimisers, on ready-made features."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import milcore
from milcore.mil.recipe import Recipe
from milcore.pipelines.training import gradient, regression, ridge
from milcore.pipelines.training.subspace import image_rows, principal_axes
from milcore.pipelines.training.training_set import TrainingSet, packed
from milcore.stats.multinomial import class_risks

pytestmark = pytest.mark.slow
QUICK = {"folds": 3, "epochs": 40}
ADAMW = {"optimiser": "adamw", "learning_rate": 0.02, "hidden": [8], "epochs": 6, "folds": 3}


def witness_bags(bags=150, *, seed=0, shift=4, classes=2):
    """A positive bag holds exactly one instance that differs from the rest: its first."""
    random = np.random.default_rng(seed)
    sizes, labels = random.integers(1, 9, bags), np.arange(bags) % classes
    features = random.normal(size=(sizes.sum(), 10)).astype(np.float32)
    features[np.cumsum(sizes) - sizes, (labels - 1).clip(0)] += shift * (labels > 0)
    return TrainingSet(features, np.full(sizes.sum(), np.nan), sizes, labels, np.arange(bags))


def cross_validate(data, settings, labels=None):
    bag = np.repeat(np.arange(len(data.sizes)), data.sizes)
    return milcore.cross_validate(
        data.source, bag, data.labels if labels is None else labels, settings=settings
    )


def aurocs(predictions):
    return {
        method: roc_auc_score(rows["label"], rows["probability"])
        for method, rows in predictions.groupby("method")
    }


def test_every_method_learns_and_attention_beats_the_mean_where_one_image_tells():
    found = aurocs(cross_validate(witness_bags(), QUICK))
    assert len(found) == 7
    assert min(found.values()) > 0.8
    assert min(found["abmil"], found["gated"], found["gated-uncertainty"]) > found["mil-mean"] + 0.03


@pytest.mark.parametrize("settings", [QUICK, ADAMW | {"early_stopping": "auprc", "epochs": 25}])
def test_every_method_learns_three_classes_with_risks_that_sum_to_one(settings):
    data, names = witness_bags(classes=3), ["normal", "viral", "bacterial"]
    found = cross_validate(data, settings | {"classes": names}, np.array(names)[data.labels])
    assert found["method"].nunique() == 7
    for _, rows in found.groupby("method"):
        risks = rows[[f"probability_{name}" for name in names]].to_numpy()
        np.testing.assert_allclose(risks.sum(1), 1)
        np.testing.assert_allclose(rows["probability"], 1 - risks[:, 0])
        assert roc_auc_score(rows["label"].map(names.index), risks, multi_class="ovr") > 0.72
        assert rows.groupby(["fold", "label"]).size().isin([16, 17]).all()


def test_with_no_signal_every_method_is_at_chance():
    # Wide features let a leak show: any model that saw its test bags would fit their noise.
    random = np.random.default_rng(1)
    sizes = random.integers(1, 4, 240)
    data = TrainingSet(random.normal(size=(sizes.sum(), 200)), None, sizes, np.arange(240) % 2, None)
    assert all(abs(auroc - 0.5) < 0.12 for auroc in aurocs(cross_validate(data, QUICK)).values())


@pytest.mark.parametrize("settings", [QUICK, ADAMW | {"early_stopping": "auprc", "threshold": "youden"}])
def test_a_test_fold_has_no_say_in_its_own_models(settings):
    data = witness_bags(45)
    settings = settings | {"methods": "instance-mean,mil-max,gated"}
    before = cross_validate(data, settings)
    tested = before["id"][before["fold"] == "1"].astype(int).unique()
    # Spoil all but one of the first fold's bags. Were any used in fitting, that one's risk would move.
    data.source[data.rows(tested[1:])] *= -3
    after = cross_validate(data, settings)
    kept = before["id"] == str(tested[0])
    assert after[kept].equals(before[kept])
    assert not after[before["fold"] == "2"].equals(before[before["fold"] == "2"])


@pytest.mark.parametrize("classes", [2, 4])
def test_the_ridge_head_is_scikit_learns_regression_on_the_full_features(monkeypatch, classes):
    monkeypatch.setattr(regression, "PRIOR_VARIANCES", np.array([2.0]))
    monkeypatch.setattr(regression.Shrinkage, "factor", 1.0)
    data = witness_bags(classes=classes)
    everyone = np.arange(len(data.sizes))
    head = ridge.RidgeFitter(data, everyone, Recipe(classes=list(range(classes)))).fit("instance").head

    weights = np.repeat(1 / data.sizes, data.sizes)
    centred = data.source - np.average(data.source, axis=0, weights=weights)
    standard = centred / np.sqrt(np.average(centred**2, axis=0, weights=weights))
    reference = LogisticRegression(C=(2 if classes == 2 else 1) / 10, tol=1e-9).fit(
        standard, np.repeat(data.labels, data.sizes), weights
    )
    with torch.no_grad():
        logits = head(data.batch(everyone)).image_logits.numpy()
    np.testing.assert_allclose(class_risks(logits), reference.predict_proba(standard), atol=5e-4)


def test_class_weights_raise_the_risks_of_a_rare_outcome():
    data = witness_bags(shift=0)
    rare = (np.arange(150) % 5 == 0).astype(int)
    for settings in (QUICK, ADAMW | {"hidden": [], "learning_rate": 0.1}):
        plain, weighted = (
            cross_validate(data, settings | {"methods": "mil-mean", "class_weights": flag}, rare)[
                "probability"
            ]
            for flag in (False, True)
        )
        assert plain.mean() == pytest.approx(0.2, abs=0.1)
        assert weighted.mean() == pytest.approx(0.5, abs=0.1)


def test_the_axes_are_those_of_a_singular_value_decomposition():
    random = np.random.default_rng(0)
    features = (random.normal(size=(3000, 3)) * [9, 5, 3]) @ random.normal(size=(3, 40))
    features = (features + random.normal(size=(3000, 40))).astype(np.float32)
    data = TrainingSet(features, np.zeros(3000), np.ones(3000, dtype=int), None, None)
    feature_space = principal_axes(image_rows(data, np.arange(3000)), 8, seed=0)
    exact = np.linalg.svd((features - features.mean(0)) / features.std(0), full_matrices=False)[2]
    np.testing.assert_allclose(np.abs((feature_space.axes[:3] * exact[:3]).sum(1)), 1, atol=1e-4)


def test_bags_are_packed_whole_and_a_large_one_goes_alone():
    assert [run.tolist() for run in packed(np.array([30, 30, 4, 1, 99, 2]), 64)] == [[0, 1, 2], [3], [4], [5]]


def test_two_patients_of_each_outcome_train_with_no_inner_folds():
    assert cross_validate(witness_bags(4), {"folds": 2, "epochs": 2})["probability"].between(0, 1).all()


def test_misshapen_input_is_explained():
    with pytest.raises(milcore.MilcoreError, match="need 2 entries"):
        milcore.cross_validate(np.ones((3, 2)), [0, 0, 1], [0, 0, 1])
    with pytest.raises(milcore.MilcoreError, match="finite"):
        milcore.cross_validate(np.full((3, 2), np.nan), [0, 0, 1], [0, 1])


def test_rounding_errors_in_the_features_do_not_steer_attention():
    data = witness_bags(shift=1)
    settings = {"methods": "abmil,gated", "folds": 3, "epochs": 3}
    before = cross_validate(data, settings)["probability"]
    data.source[:] = np.nextafter(data.source, np.float32(np.inf))
    np.testing.assert_allclose(cross_validate(data, settings)["probability"], before, atol=1e-3)


def test_equal_auprcs_leave_the_choice_of_epoch_to_the_log_loss(monkeypatch):
    """The events rank 1, 3 and 9, or 1, 4 and 6. Either way the average precision is two thirds."""
    risks, merits = np.linspace(0.9, 0.1, 12), []
    monkeypatch.setattr(gradient, "apply", lambda *_: None)
    monkeypatch.setattr(gradient, "probabilities", lambda *_: np.column_stack([1 - risks, risks]))
    model, recipe = (
        SimpleNamespace(head=SimpleNamespace(name="gated")),
        Recipe(early_stopping="auprc", **ADAMW),
    )
    for ranks in ([1, 3, 9], [1, 4, 6]):
        data = SimpleNamespace(labels=np.isin(np.arange(1, 13), ranks).astype(int), sizes=np.ones(12))
        merits.append(gradient._merit(model, data, np.arange(12), recipe))
    assert merits[0][0] == merits[1][0] == pytest.approx(2 / 3)
    assert merits[1] > merits[0]
