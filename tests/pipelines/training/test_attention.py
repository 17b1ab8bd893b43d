"""Attention that starts from the evidence, and the shrinkage that follows every ridge fit."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

from milcore.mil import poolings
from milcore.mil.methods import ATTENTION_HEADS, HEADS
from milcore.mil.nn.batch import Batch
from milcore.mil.recipe import Recipe
from milcore.pipelines.training.attention import STRENGTHS, AttentionFitter
from milcore.pipelines.training.regression import InnerFolds, Shrinkage
from milcore.pipelines.training.ridge import RidgeFitter
from milcore.pipelines.training.training_set import TrainingSet
from tests.pipelines.training.test_fitting import witness_bags

TRAIN, TEST = np.arange(120), np.arange(120, 240)


@pytest.fixture(scope="module")
def data():
    return witness_bags(240)


@pytest.fixture(scope="module")
def fitter(data):
    return RidgeFitter(data, TRAIN, Recipe(epochs=20))


@torch.no_grad()
def held_out(fitter, name):
    return fitter.fit(name).head(fitter.data.batch(TEST))


@pytest.mark.slow
@pytest.mark.parametrize("name", ATTENTION_HEADS)
def test_attention_finds_the_one_image_that_tells(data, fitter, name):
    pooled, sizes = held_out(fitter, name), data.sizes[TEST]
    telling = (np.cumsum(sizes) - sizes)[(data.labels[TEST] == 1) & (sizes > 2)]
    assert pooled.log_weights.exp()[telling].mean() > 0.8
    mean = held_out(fitter, "mil-mean")
    assert log_loss(data.labels[TEST], pooled.logits.sigmoid()) < 0.7 * log_loss(
        data.labels[TEST], mean.logits.sigmoid()
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["abmil", "gated"])
def test_the_papers_equation_holds_the_start_as_one_of_its_units(data, name):
    """With no room to learn, a score is a multiple of the image's own logit, of 1 or more."""
    pooled = held_out(RidgeFitter(data, TRAIN, Recipe(attention_width=1, epochs=1)), name)
    batch = pooled.batch
    scores, logits = (
        v - batch.spread(batch.mean(v)) for v in (pooled.log_weights, pooled.image_logits[:, 0])
    )
    assert np.corrcoef(scores, logits)[0, 1] > 0.9999
    assert scores.std() > 0.99 * logits.std()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_hospital_of_single_images_gives_the_weakest_attention_whatever_the_rounding(seed):
    """Its bags cannot tell strengths apart, yet the model may be applied to larger ones."""
    random, labels = np.random.default_rng(seed), TRAIN % 2
    points = (random.normal(size=(len(labels), 40)) + 0.3 * labels[:, None]) / 40**0.5
    folds = InnerFolds.of(labels, TRAIN, np.ones(len(labels)), seed)
    batch = Batch.of(torch.from_numpy(points), torch.ones(len(labels), dtype=int))
    fitter = AttentionFitter(batch, folds, Recipe(epochs=1))
    assert {candidate.strength for candidate in fitter._path(poolings.Attention())} == {min(STRENGTHS)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bags", "largest", "shift"),
    [(40, 1, 0.5), (30, 4, 0), (24, 4, 8), (6, 3, 1)],
    ids=["single images", "no signal", "separable", "six patients"],
)
@torch.no_grad()
def test_the_last_bit_of_the_features_makes_no_choice(bags, largest, shift):
    """Where the inner folds have little to go on, another processor must still give the same model."""
    random = np.random.default_rng(0)
    sizes, everyone = np.append(random.integers(1, largest + 1, bags), [4] * 10), np.arange(bags + 10)
    features = random.normal(size=(sizes.sum(), 60)).astype(np.float32)
    features[np.cumsum(sizes) - sizes, :3] += shift * (everyone % 2)[:, None]
    nudged = np.nextafter(features, random.choice([-np.inf, np.inf], features.shape).astype(np.float32))
    risks = []
    for source in (features, nudged):
        data = TrainingSet(source, np.full(len(source), np.nan), sizes, everyone % 2, everyone)
        fitter, new = RidgeFitter(data, everyone[:bags], Recipe()), data.batch(everyone[bags:])
        risks.append([fitter.fit(name).head(new).logits.sigmoid() for name in HEADS])
    np.testing.assert_allclose(*risks, atol=1e-3)


def test_a_new_pooling_is_fitted_by_its_own_equation(data, fitter, monkeypatch):
    class Minimum(poolings.Maximum):
        def shares(self, features, weights, bags):
            return super().shares(-features, weights, bags)

    monkeypatch.setitem(HEADS, "mil-min", Minimum())
    flipped = witness_bags(240, shift=-4)
    aurocs = {
        name: roc_auc_score(data.labels[TEST], held_out(RidgeFitter(flipped, TRAIN, Recipe()), name).logits)
        for name in ("mil-min", "mil-mean", "mil-max")
    }
    assert aurocs["mil-min"] > max(0.95, aurocs["mil-mean"], aurocs["mil-max"])


def test_the_inner_risks_of_training_bags_are_held_out():
    random = np.random.default_rng(0)
    noise = witness_bags(120, shift=0)
    wide = replace(noise, source=random.normal(size=(len(noise.angles), 300)).astype(np.float32))
    fitted = RidgeFitter(wide, TRAIN, Recipe()).fit("mil-mean")
    with torch.no_grad():
        assert roc_auc_score(wide.labels, fitted.head(wide.batch(TRAIN)).logits) > 0.9
    assert roc_auc_score(wide.labels, fitted.held_out["mil-mean"][:, 1]) < 0.65


def shrinkage_of(count, overconfidence, seed):
    random = np.random.default_rng(seed)
    truth = random.normal(0, 1.5, count)
    labels = (random.random(count) < expit(truth)).astype(int)
    return Shrinkage(overconfidence * truth[:, None], np.ones(count, int), labels, np.ones(count))


def test_a_large_cohort_recovers_a_known_overconfidence():
    assert shrinkage_of(20_000, 2.5, seed=0).factor == pytest.approx(0.4, abs=0.02)


def test_risks_are_sharpened_only_on_clear_evidence():
    assert shrinkage_of(5000, 0.75, seed=0).factor == pytest.approx(1 / 0.75, abs=0.1)
    assert sum(shrinkage_of(150, 1, seed).factor > 1 for seed in range(100)) <= 5


@given(st.integers(10, 300), st.floats(-3, 3), st.integers(0, 1000))
def test_shrinking_never_inverts_and_keeps_the_prevalence_in_place(count, overconfidence, seed):
    found = shrinkage_of(count, overconfidence, seed)
    assert 0 < found.factor <= (1 if abs(overconfidence) > 1.5 else 2.02)
    assert found.pivot == pytest.approx(logit((found.labels.sum() + 0.5) / (count + 1)))
