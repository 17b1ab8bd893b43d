import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from milcore.mil.methods import METHODS
from milcore.mil.nn.batch import Batch
from milcore.mil.nn.head import AngleEncoding, Head, meridian
from milcore.mil.poolings import entropy
from milcore.mil.recipe import Recipe
from milcore.mil.scores import BagScores

HEADS = Recipe().heads
MIL_HEADS = HEADS[1:]
DEEP = Recipe(optimiser="adamw", hidden=(6,), angle_encoding="learned")

heads = st.sampled_from(HEADS)
bag_sizes = st.lists(st.integers(1, 7), min_size=1, max_size=4)
seeds = st.integers(0, 10_000)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def scores_of(head, features):
    output = head(Batch.of(features, torch.tensor([len(features)]))).output()
    methods = tuple(name for name, method in METHODS.items() if method.head == head.name)
    return BagScores(methods, {head.name: output})


def random_case(name, sizes, seed, recipe=DEEP):
    torch.manual_seed(seed)
    head = Head(name, 5, recipe).eval()
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    angles = 30.0 * torch.randint(6, (sum(sizes),))
    return head, Batch.of(torch.randn(sum(sizes), 5), torch.tensor(sizes), angles)


@torch.no_grad()
def worked_example(name):
    """Images (1, 0) and (0, 2); classifier (1, -1) with bias 0.5, so their own logits are 1.5 and -1.5.

    Attention has one unit, with V = (1, 0), U = (0, 1) and w = 2.
    """
    head = Head(name, 2, Recipe(attention_width=1))
    head.classifier.weight.copy_(torch.tensor([[1.0, -1.0]]))
    head.classifier.bias.fill_(0.5)
    if head.attention is not None:
        head.attention.project.weight.copy_(torch.eye(2)[: head.attention.project.out_features])
        head.attention.score.weight.fill_(2)
    return head


@pytest.mark.parametrize(
    ("method", "risk"),
    [
        ("instance-mean", 0.5),
        ("instance-max", 0.817574),
        ("mil-mean", 0.5),  # the mean (0.5, 1) has logit 0
        ("mil-max", 0.377541),  # the maximum (1, 2) has logit -0.5
        ("abmil", 0.723727),  # scores 2 tanh 1 and 0 give weights 0.821007 and 0.178993; logit 0.963022
        ("gated", 0.632998),  # scores 2 tanh 1 · σ(0) and 0 give 0.681700 and 0.318300; logit 0.545099
    ],
)
def test_each_pooling_gives_the_risk_worked_out_by_hand(method, risk):
    scores = scores_of(worked_example(METHODS[method].head), torch.tensor([[1.0, 0.0], [0.0, 2.0]]))
    assert scores.probability(method) == pytest.approx(risk, abs=2e-6)


def test_uncertainty_moves_weight_from_the_image_that_the_classifier_doubts():
    # Both images have the gated score 0. The first has logit 0.5 - 0.5 = 0, and so entropy ln 2.
    features = torch.tensor([[0.0, 0.5], [0.0, 2.5]])
    p = sigmoid(-2)
    trust = [1 / (1 + math.log(2)), 1 / (1 - p * math.log(p) - (1 - p) * math.log(1 - p))]
    weights = np.array(trust) / sum(trust)

    scores = scores_of(worked_example("gated-uncertainty"), features)

    assert weights == pytest.approx([0.446411, 0.553589], abs=1e-5)
    assert scores.attention("gated-uncertainty") == pytest.approx(weights, abs=1e-6)
    assert scores.probability("gated-uncertainty") == pytest.approx(sigmoid(-2 * weights[1]), abs=1e-6)


def test_each_dimension_of_the_maximum_is_credited_to_the_image_that_holds_it():
    scores = scores_of(worked_example("mil-max"), torch.tensor([[1.0, 0.0], [0.0, 2.0], [-3.0, 1.0]]))
    assert scores.contributions("mil-max") == pytest.approx([1, -2, 0])


def test_entropy_and_its_gradient_stay_finite_at_certainty():
    logits = torch.tensor([[-1e4], [0.0], [1e4]], requires_grad=True)
    found = entropy(logits)
    found.sum().backward()
    assert found.tolist() == pytest.approx([0, math.log(2), 0])
    assert logits.grad.isfinite().all()


def test_the_entropy_is_over_all_classes():
    logits = torch.tensor([[0.0, 0.0], [1.0, -2.0]])
    expected = torch.distributions.Categorical(logits=torch.nn.functional.pad(logits, (1, 0))).entropy()
    torch.testing.assert_close(entropy(logits), expected)


@given(st.sampled_from(MIL_HEADS), bag_sizes, seeds, st.sampled_from(["", "a,b,c,d"]))
def test_contributions_sum_to_the_classifier_on_the_pooled_embedding(name, sizes, seed, classes):
    head, batch = random_case(name, sizes, seed, Recipe(classes=classes))
    pooled = head(batch)
    for bag in range(len(sizes)):
        mine = batch.bag == bag
        features, weights = batch.instances[mine], pooled.log_weights[mine].exp()
        embedding = features.amax(0) if name == "mil-max" else weights @ features
        total = pooled.contributions[mine].sum(0) + pooled.bias
        assert total.tolist() == pytest.approx(head.classifier(embedding).tolist(), abs=1e-5)
        assert weights.sum().item() == pytest.approx(1, abs=1e-6)


@given(heads, bag_sizes, seeds)
def test_the_order_of_images_does_not_matter(name, sizes, seed):
    head, batch = random_case(name, sizes, seed)
    order = torch.randperm(len(batch.bag))
    before, after = head(batch), head(batch.select(order))
    torch.testing.assert_close(after.logits, before.logits, atol=1e-4, rtol=1e-5)
    torch.testing.assert_close(after.contributions, before.contributions[order], atol=1e-4, rtol=1e-5)


@given(heads, bag_sizes, seeds, st.sampled_from([0.0, 1e30, math.nan, math.inf]))
def test_padding_reaches_neither_the_output_nor_the_gradient(name, sizes, seed, filler):
    head, batch = random_case(name, sizes, seed)
    mask = torch.arange(9) < torch.tensor(sizes)[:, None]
    padded = torch.full((len(sizes), 9, 5), filler)
    padded[mask] = batch.instances
    padded.requires_grad_()

    logits = head(Batch.of(padded[mask], mask.sum(1))).logits
    logits.sum().backward()

    alone = [head(Batch.of(bag, torch.tensor([len(bag)]))).logits for bag in batch.instances.split(sizes)]
    torch.testing.assert_close(logits, torch.cat(alone), atol=1e-4, rtol=1e-5)
    assert padded.grad.isfinite().all()
    assert not padded.grad[~mask].any()


@given(heads.filter(lambda name: name != "mil-max"), st.integers(2, 8), seeds)
def test_repooling_in_numpy_equals_scoring_the_smaller_bag(name, size, seed):
    head, batch = random_case(name, [size], seed)
    keep = torch.randperm(size)[: size // 2]
    kept, afresh = (
        scores_of(head, batch.instances).keeping(keep.numpy()),
        scores_of(head, batch.instances[keep]),
    )
    for method in afresh.methods:
        assert kept.probability(method) == pytest.approx(afresh.probability(method), abs=1e-5)


def test_a_meridian_repeats_every_180_degrees():
    angles = torch.tensor([0, 30, 150, 178, 180, 210, -30, math.nan])
    assert meridian(angles, 6).tolist() == [0, 1, 5, 0, 0, 1, 5, 6]


@pytest.mark.parametrize("learned", [True, False])
def test_angle_encodings_tell_which_image_lay_at_which_angle(learned):
    torch.manual_seed(0)
    encoding, features = AngleEncoding(12, 6, learned=learned), torch.randn(6, 12)
    angles = 30.0 * torch.arange(6)
    torch.testing.assert_close(encoding(features, angles + 180), encoding(features, angles))
    # The same six angles on other images must change the bag's mean, or the encoding adds only a constant.
    change = encoding(features, angles).mean(0) - encoding(features, angles.roll(1)).mean(0)
    assert change.abs().max() > 0.01
