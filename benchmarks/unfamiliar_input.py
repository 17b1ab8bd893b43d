"""How often does the unfamiliar-input warning fire on cases that it should accept?

    python benchmarks/unfamiliar_input.py breast-ultrasound ../shared/data/breast-ultrasound/cohort.csv

A study sets its limit on all of its held-out cases, so counting those would only give back the quantile.
Here the axes and the limit are both made again without each fold, and that fold is then counted.
"""

import argparse
from pathlib import Path

import numpy as np

from milcore.cohort import read_cohort
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.model import Backbone
from milcore.pipelines.training.features import cached_features
from milcore.pipelines.training.inventory import Inventory
from milcore.pipelines.training.subspace import study_space
from milcore.pipelines.training.training_set import TrainingSet
from milcore.progress import ignore_progress
from milcore.stats.estimate import wilson
from milcore.study import open_study


def warned(data: TrainingSet, folds: np.ndarray, fold: str, seed: int) -> int:
    rest, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
    rows = data.rows(rest)
    known = TrainingSet(
        data.features(rest), data.angles[rows], data.sizes[rest], data.labels[rest], data.patients[rest]
    )
    feature_space = study_space(
        known, [np.flatnonzero(folds[rest] == inner) for inner in np.unique(folds[rest])], seed
    )
    bags = (data.features(np.array([bag])) for bag in held_out)
    return sum(bool(feature_space.novelty(features).max() > feature_space.novelty_limit) for features in bags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", help="a study with a frozen encoder")
    parser.add_argument("table", type=Path, help="the cohort table that it was trained on")
    options = parser.parse_args()
    study, cohort = open_study(options.study), read_cohort(options.table)
    recipe, bags = study.manifest.recipe, cohort.bags
    inventory = Inventory(cohort, recipe.preprocessing)
    backbone = Backbone(Encoder.at_start(recipe))
    features = np.stack(list(cached_features(inventory.read("", ignore_progress), backbone)))
    data = inventory.training_set(features)
    tested = study.splits.query("validation == 'kfold' and role == 'test'").set_index("bag")["fold"]
    folds = tested[bags["bag"]].to_numpy()
    count = sum(warned(data, folds, fold, recipe.seed) for fold in np.unique(folds))
    share = wilson(count, len(bags))
    print(
        f"{count} of {len(bags)} cases: {share.estimate:.1%} (95% CI {share.lower:.1%} to {share.upper:.1%})"
    )


if __name__ == "__main__":
    main()
