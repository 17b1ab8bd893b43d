from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy.special import expit, logit

from milcore.cases.case import cohort_case
from milcore.cases.explanation import LOW_ATTENTION, votes, waterfall, which_counted
from milcore.mil.poolings import HeadOutput
from milcore.mil.scores import BagScores


def case_with(study, method, probabilities, weights=None):
    """`probabilities` is (fold models, images), and every head has the same values."""
    logits = logit(np.atleast_2d(probabilities))
    size = logits.shape[1]
    weights = np.broadcast_to(1 / size if weights is None else weights, logits.shape)
    logits = logits[..., None]
    output = HeadOutput(logits, np.log(weights), weights[..., None] * (logits + 1), np.full_like(logits, -1))
    case = cohort_case(study, "P003", method=method)
    scores = BagScores(study.methods, dict.fromkeys(case.scores.heads, output))
    return replace(case, image_names=("scan.png",) * size, all_scores=scores)


@pytest.mark.parametrize(
    ("method", "rows"),
    [
        ("instance-mean", ("instance-mean", "gated-uncertainty")),
        ("instance-max", ("instance-max", "gated-uncertainty")),
        ("mil-max", ("instance-mean", "gated-uncertainty")),
        ("abmil", ("instance-mean", "abmil")),
    ],
)
def test_the_lead_method_takes_over_its_own_row(tiny_study, method, rows):
    case = cohort_case(tiny_study, "P003", method=method)
    assert (case.probability_method, case.attention_method) == rows
    assert case.without([0, 1, 2]).attention_method is None


@pytest.mark.parametrize(
    ("weights", "said"),
    [
        ([0.29, 0.22, 0.26, 0.23], " all 4 images counted about equally."),
        ([0.55, 0.45], " both images counted about equally."),
        ([0.3, 0.7], ", image 2 counted most, with 70%"),
        ([0.02, 0.03, 0.9, 0.05], ", image 3 counted most, with 90%"),
        ([0.4, 0.05, 0.5, 0.05], ", image 3 and image 1 counted most, with 90%"),
        ([0.33, 0.33, 0.33, 0.01], ", image 1, image 2 and image 3 counted most, with 99%"),
        ([0.11] * 8 + [0.111, 0.009], " all 10 images counted about equally."),
        ([0.14] * 7 + [0.01] * 2, ", image 1, image 2 and image 3 counted most, with 42%"),
        ([0.0001] * 3 + [0.0555] * 18, ", image 4, image 5 and image 6 counted most, with 17%"),
        ([0.1] + [0.9 / 39] * 39, ", image 1 counted most, with 10%"),
    ],
)
def test_the_sentence_says_which_images_counted(tiny_study, weights, said):
    sentence = which_counted(case_with(tiny_study, "gated", [0.5] * len(weights), np.array(weights)))
    assert sentence.startswith(f"Under MIL+GA{said}")
    assert (LOW_ATTENTION in sentence) == ("most" in said)


def test_the_sentence_keeps_the_numbers_of_the_tiles_and_leads_with_the_lead_method(tiny_study):
    case = case_with(tiny_study, "instance-max", [0.9, 0.1, 0.7], np.array([0.6, 0.04, 0.36])).without([0])
    assert which_counted(case).startswith(
        "Instance+Max counts only the most suspicious image, image 3. "
        "Under MIL+GA+Uncertainty, image 3 counted most, with 90%"
    )
    assert which_counted(case.without([0, 1])) == ""


@given(some.lists(some.floats(0.01, 0.99), min_size=2, max_size=30))
def test_every_explanation_adds_up_to_its_risk(tiny_study, probabilities):
    for method, pool in (("instance-mean", np.mean), ("instance-max", np.max)):
        case = case_with(tiny_study, method, probabilities)
        assert sum(vote.share * vote.probability for vote in votes(case)) == pytest.approx(
            pool(probabilities)
        )
        assert case.risk().value == pytest.approx(pool(probabilities))
    start, *steps, end = waterfall(case := case_with(tiny_study, "gated", probabilities))
    assert expit([start.end, end.end]) == pytest.approx([expit(-1), case.risk().value])
    assert [step.start for step in (*steps, end)] == [step.end for step in (start, *steps)]
    assert sum(step.attention for step in steps) == pytest.approx(1)
    assert sum(len(step.members) or 1 for step in steps) == len(probabilities)


def test_the_negligible_images_of_a_long_case_make_one_step(tiny_study):
    case = case_with(tiny_study, "gated", [0.9] * 10, np.array([0.97, *[0.004] * 5, *[0.0025] * 4]))
    _, *apart, rest, _ = waterfall(case)
    assert (len(apart), rest.title, rest.members[0]) == (6, "4 other images", "Image 7")
    assert rest.end - rest.start == pytest.approx(0.01 * (logit(0.9) + 1))


def test_fold_models_that_disagree_on_the_most_suspicious_image_share_it_out(tiny_study):
    case = case_with(tiny_study, "instance-max", [[0.9, 0.5, 0.1]] * 3 + [[0.5, 0.7, 0.1]])
    assert [vote.share for vote in votes(case)] == [0.75, 0.25, 0]
    assert "each fold model's most suspicious image: image 1 and image 2." in which_counted(case)
