import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.cases.readers.protocol import Sampling, draw_cases
from milcore.errors import MilcoreError
from milcore.outcome import CLASS

NAMES = ("benign", "malignant")
CASES = pd.DataFrame(
    {
        "bag": [f"b{n}" for n in range(100)],
        "patient": [f"p{n}" for n in range(100)],
        "center": ["A"] * 60 + ["B"] * 32 + ["C"] * 8,
        "label": [int(n % 4 == 0) for n in range(100)],
    }
)
EYES = CASES.assign(patient=[f"p{n // 2}" for n in range(100)])


def draw(cases=CASES, **options):
    return draw_cases(cases, Sampling(**options), NAMES)


@pytest.mark.slow
@given(size=st.integers(2, 100), seed=st.integers(0, 999))
def test_a_stratified_draw_keeps_the_mix_of_outcomes_and_centres(size, seed):
    drawn = draw(size=size, seed=seed)
    assert drawn["bag"].nunique() == len(drawn) == size
    assert abs(drawn["label"].sum() - size / 4) <= 0.5
    for _, outcome in drawn.groupby("label"):
        for centre, share in {"A": 0.6, "B": 0.32, "C": 0.08}.items():
            assert abs((outcome["center"] == centre).sum() - share * len(outcome)) < 1


@pytest.mark.parametrize("seed", range(5))
def test_a_stratified_draw_keeps_the_mix_of_classes_on_a_side(seed):
    cases = CASES.assign(**{CLASS: ["malignant", "cyst", "cyst", "teratoma"] * 25})
    counts = draw(cases, size=20, seed=seed)[CLASS].value_counts().to_dict()
    assert counts == {"cyst": 10, "teratoma": 5, "malignant": 5}


@pytest.mark.parametrize("scheme", ["random", "stratified", "enriched"])
def test_a_seed_fixes_the_draw_and_no_patient_is_drawn_twice(scheme):
    first, again, other = (draw(EYES, size=40, scheme=scheme, positives=20, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again) and set(first["bag"]) != set(other["bag"])
    assert first["patient"].nunique() == len(first) == 40


def test_enriching_can_take_every_positive_eye_though_each_has_a_healthy_fellow():
    assert draw(EYES, size=50, scheme="enriched", positives=25)["label"].sum() == 25


@pytest.mark.slow
def test_every_case_of_an_outcome_has_the_same_chance():
    counts = pd.concat(draw(size=20, seed=seed) for seed in range(60))["bag"].value_counts()
    assert len(counts) == 100
    assert np.abs(counts - 12).max() < 4 * np.sqrt(60 * 0.2 * 0.8)


def test_a_filter_narrows_the_draw():
    assert set(draw(size=30, where={"center": ("B", "C")})["center"]) == {"B", "C"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 1}, "at least 2"),
        ({"size": 101}, "only 100"),
        ({"size": 5, "where": {"center": ("Z",)}}, "only 0"),
        ({"size": 40, "scheme": "enriched", "positives": 26}, "26 patients with a malignant case.*only 25"),
        ({"size": 4, "scheme": "enriched", "positives": 5}, "5 of 4"),
    ],
)
def test_an_impossible_draw_says_why(options, message):
    with pytest.raises(MilcoreError, match=message):
        draw(**options)
