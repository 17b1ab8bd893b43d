"""What outlines add, over three seeds: `python benchmarks/regions.py DATA [RUN ...]`.

DATA holds `breast-outlines/cohort.csv` and `ovarian-tumours/cohort.csv`, each with a `region` column.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from milcore.cohort import Cohort, cohort_for
from milcore.imaging import Box
from milcore.imaging.bags import listed_files, read_bag
from milcore.mil.recipe import load_recipe
from milcore.pipelines.training.external import validate_study
from milcore.pipelines.training.pipeline import train_study
from milcore.progress import ignore_progress
from milcore.stats.calibration import logistic_calibration
from milcore.stats.sample import Sample
from milcore.study import Study

SEEDS = (0, 1, 2)
BREAST, OVARIAN = "breast-outlines/cohort.csv", "ovarian-tumours/cohort.csv"
BREAST_ALONE: dict[str, object] = {"where.center": "BrEaST"}
WHOLE: dict[str, object] = {"outlines": False}
Change = Callable[[Cohort, int], Cohort]


def twenty_boxes(cohort: Cohort, seed: int) -> Cohort:
    """Keep the box round 20 random masks, and no other outline."""
    images = cohort.images.assign(region="")
    for place, row in cohort.images[cohort.images["region"] != ""].sample(20, random_state=seed).iterrows():
        outline = (
            read_bag(listed_files(cohort.root, [row]), load_recipe().preprocessing).instances[0].outlines[0]
        )
        rows, columns = outline.weights.nonzero()
        box = Box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        images.loc[place, "region"] = " ".join(map(str, box))
    return replace(cohort, images=images)


def shuffled(cohort: Cohort, seed: int) -> Cohort:
    labels = np.random.default_rng(seed).permutation(cohort.bags["label"])
    return replace(cohort, bags=cohort.bags.assign(label=labels))


RUNS: dict[str, tuple[str, dict[str, object], Change | None]] = {
    "breast-whole": (BREAST, BREAST_ALONE | WHOLE, None),
    "breast-masks": (BREAST, BREAST_ALONE, None),
    "breast-boxes": (BREAST, BREAST_ALONE, twenty_boxes),
    "breast-shuffled": (BREAST, BREAST_ALONE, shuffled),
    "both-whole": (BREAST, WHOLE, None),
    "both-masks": (BREAST, {}, None),
    "teratoma-whole": (OVARIAN, {"positive": "teratoma"} | WHOLE, None),
    "teratoma-masks": (OVARIAN, {"positive": "teratoma"}, None),
}
ALSO_AT_BUS_UCLM = ("breast-whole", "breast-masks", "breast-boxes")


def measures(study: Study) -> dict[str, float]:
    labels, risks = study.predictions["label"], study.predictions["probability"]
    found = {
        "AUROC": roc_auc_score(labels, risks),
        "slope": logistic_calibration(Sample.of(labels, risks)).slope.value,
    }
    if findings := study.findings(study.manifest.validations[0]):
        judged = ~np.isnan(findings.hit)
        found |= {name: getattr(findings, name)[judged].mean() for name in ("hit", "dice", "outlined")}
    return found


@contextmanager
def new_folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder) / "study"


def run(data: Path, name: str, seed: int) -> Iterator[dict[str, object]]:
    table, settings, change = RUNS[name]
    recipe = load_recipe("fast", settings | {"seed": seed, "validation": "kfold", "methods": "instance-mean"})
    cohort = cohort_for(data / table, recipe)
    with new_folder() as folder, new_folder() as external:
        study = train_study(change(cohort, seed) if change else cohort, folder, recipe, ignore_progress, None)
        yield {"run": name, **measures(study)}
        if name in ALSO_AT_BUS_UCLM:
            other = cohort_for(data / table, recipe.changed({"where.center": "BUS-UCLM"}))
            yield {
                "run": f"{name}, at BUS-UCLM",
                **measures(validate_study(study, other, external, ignore_progress)),
            }


if __name__ == "__main__":
    for name in sys.argv[2:] or RUNS:
        rows = pd.DataFrame(row for seed in SEEDS for row in run(Path(sys.argv[1]), name, seed))
        print(rows.groupby("run").agg(["mean", "min", "max"]).round(3).to_string(), flush=True)
