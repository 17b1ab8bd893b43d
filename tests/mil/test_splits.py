import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore import MilcoreError
from milcore.mil.recipe import Recipe
from milcore.mil.splits import OTHER_CENTRES, make_splits


def cohort(centres, *, seed=0, most_bags=1):
    random = np.random.default_rng(seed)
    rows = [
        (f"{number}-{bag}", str(number), centre, number % 2 if bag == 0 else random.integers(2))
        for number, centre in enumerate(centres)
        for bag in range(random.integers(most_bags) + 1)
    ]
    return pd.DataFrame(rows, columns=["bag", "patient", "center", "label"])


@pytest.mark.slow
@given(st.integers(0, 10_000), st.integers(3, 5), st.sampled_from([0.5, "youden"]))
def test_no_patient_stands_on_two_sides_and_every_bag_is_tested_once(seed, folds, threshold):
    bags = cohort("ABC" * 20, seed=seed, most_bags=3)
    bags.loc[bags["bag"].str.endswith("-2"), "center"] = "A"  # Some patients were seen at two centres.
    splits = make_splits(bags, Recipe(seed=seed, folds=folds, threshold=threshold))
    for split in splits:
        sides = [set(bags["patient"].iloc[side]) for side in (split.train, split.tuning, split.test)]
        assert sum(map(len, sides)) == len(set.union(*sides))
    for validation in ("kfold", "loco"):
        tested = np.concatenate([split.test for split in splits if split.validation == validation])
        assert sorted(tested) == list(range(len(bags)))


def test_each_fold_is_the_validation_fold_once():
    splits = make_splits(cohort("A" * 50), Recipe(threshold="youden"))
    assert sorted(tuple(split.tuning) for split in splits) == sorted(tuple(split.test) for split in splits)


def test_folds_share_the_outcomes_evenly():
    bags = cohort("A" * 50)
    assert [bags["label"].iloc[split.test].sum() for split in make_splits(bags, Recipe())] == [5] * 5


def test_centres_under_five_percent_are_left_out_together():
    splits = make_splits(cohort("A" * 50 + "B" * 38 + "C" * 5 + "D" * 4 + "E" * 3), Recipe(validation="loco"))
    assert {split.fold: len(split.test) for split in splits} == {"A": 50, "B": 38, "C": 5, OTHER_CENTRES: 7}


@pytest.mark.parametrize(
    ("bags", "recipe", "message"),
    [
        (cohort("A" * 8), Recipe(), "4 patient.*too few for 5 folds"),
        (cohort("A" * 20), Recipe(validation="loco"), "two or more centres"),
        (cohort("AB" * 10), Recipe(), "do not have both outcomes"),
    ],
)
def test_impossible_splits_are_explained(bags, recipe, message):
    with pytest.raises(MilcoreError, match=message):
        make_splits(bags, recipe)
