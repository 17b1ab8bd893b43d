"""What reading, caching and the heads add to the default encoder's own passes."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed.cohorts import DEMO
from benchmarks.speed.measuring import Row, race, seconds, slower
from milcore.cohort import read_cohort
from milcore.cohort.simulate import Simulation, write_cohort
from milcore.imaging import Source
from milcore.imaging.bags import Bag
from milcore.locations import home
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.model import Backbone, as_images
from milcore.pipelines.inference.new_case import read_case, score_case
from milcore.pipelines.inference.scorer import Scorer
from milcore.pipelines.training.features import cached_features
from milcore.pipelines.training.inventory import Inventory
from milcore.progress import ignore_progress
from milcore.study import open_study

PATIENTS, BAG, STEP = 12, 6, 8


def rows(scratch: Path) -> Iterator[Row]:
    cohort = read_cohort(write_cohort(Simulation(kind="ovarian", patients=PATIENTS), scratch / "cohort"))
    study = open_study(DEMO)
    recipe = study.manifest.recipe
    backbone = Backbone(Encoder.at_start(recipe))

    def read() -> Iterator[Bag]:
        return Inventory(cohort, recipe.preprocessing).read("", ignore_progress)

    ready = as_images(np.concatenate([instance.prepared for bag in read() for instance in bag.instances]))

    @torch.no_grad()
    def passes(images: torch.Tensor) -> None:
        for some in images.split(STEP):
            backbone.encoder(some)

    def files_to_features() -> None:
        shutil.rmtree(home() / "cache", ignore_errors=True)
        list(cached_features(read(), backbone))

    passes(ready[:STEP])
    ours, alone = race(files_to_features, lambda: passes(ready), rounds=3)
    share = f"{alone / ours:.0%} of the throughput"
    work = f"{len(ready)} PNG files to cached features"
    yield Row(work, seconds(ours), seconds(alone), share, "90%", alone / ours >= 0.9)

    scorer = Scorer(study)
    files = [
        Source.from_bytes(path, (cohort.root / path).read_bytes()) for path in cohort.images["path"][:BAG]
    ]

    def score_upload() -> dict[str, float]:
        scores = score_case(scorer, read_case(study, files)).scores
        return {method: scores.probability(method) for method in scores.methods}

    times = race(score_upload, lambda: passes(ready[:BAG]), rounds=9)
    yield slower(f"Scoring an upload of {BAG} files with 7 methods and 5 folds", *times, at_most=1.2)
