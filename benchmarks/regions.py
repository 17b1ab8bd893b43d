"""What outlines add, over three seeds: `python benchmarks/regions.py DATA [RUN ...]`.

DATA holds `breast-outlines/cohort.csv` and `ovarian-tumours/cohort.csv`, each with a `region` column.
"""

import sys
from collections.abc import Callable, Iterator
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


def measures(study: Study, validation: str, centre: str = "") -> dict[str, float]:
    rows = study.predictions[study.predictions["validation"] == validation]
    rows = rows[rows["center"] == centre] if centre else rows
    labels, risks = rows["label"], rows["probability"]
    slope = logistic_calibration(Sample.of(labels, risks)).slope.estimate
    found = {"AUROC": roc_auc_score(labels, risks), "slope": slope}
    if findings := study.findings(validation):
        judged = ~np.isnan(findings.hit) & study.images["bag"].isin(rows["id"]).to_numpy()[study.frame_owners]
        found |= {name: getattr(findings, name)[judged].mean() for name in ("hit", "dice", "outlined")}
    return found


def run(data: Path, name: str, seed: int) -> Iterator[dict[str, object]]:
    table, settings, change = RUNS[name]
    recipe = load_recipe("fast", settings | {"seed": seed, "methods": "instance-mean"})
    cohort = cohort_for(data / table, recipe)
    cohort = change(cohort, seed) if change else cohort
    with TemporaryDirectory() as folder:
        study = train_study(cohort, Path(folder) / "study", recipe, ignore_progress, None)
        yield {"run": name, **measures(study, "kfold")}
        for centre in cohort.bags["center"].unique() if "loco" in study.manifest.validations else ():
            yield {"run": f"{name}, without {centre}", **measures(study, "loco", centre)}


if __name__ == "__main__":
    for name in sys.argv[2:] or RUNS:
        rows = pd.DataFrame(row for seed in SEEDS for row in run(Path(sys.argv[1]), name, seed))
        print(rows.groupby("run").agg(["mean", "min", "max"]).round(3).to_string(), flush=True)
