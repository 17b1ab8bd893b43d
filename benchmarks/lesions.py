"""What outlines add, over three seeds: `python benchmarks/lesions.py BREAST OVARIAN [RUN ...]`.

BREAST is the joined breast cohort's table, and OVARIAN that of MMOTU as `milcore check --save` leaves it,
without duplicates. Both have a `region` column.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import milcore
from milcore.cohort import Cohort, cohort_for
from milcore.imaging.bags import listed_files, read_bag
from milcore.mil.recipe import load_recipe
from milcore.pipelines.training.pipeline import train_study
from milcore.progress import ignore_progress
from milcore.stats.calibration import logistic_calibration
from milcore.stats.sample import Sample
from milcore.study import Study

SEEDS = (0, 1, 2)
BREAST, OVARIAN = 0, 1
TUMOURS = ["normal ovary", "simple cyst", "endometrioma", "theca cell tumour", "teratoma"]
TUMOURS += ["serous cystadenoma", "mucinous cystadenoma", "high-grade serous"]
Settings = dict[str, object]
ONE_CENTRE: Settings = {"where.center": "BrEaST"}
WHOLE: Settings = {"outlines": False}
TERATOMA: Settings = {"positive": "teratoma", "negative": ",".join(n for n in TUMOURS if n != "teratoma")}


def twenty_boxes(cohort: Cohort, seed: int) -> Cohort:
    """Keep the box round 20 random masks, and no other outline."""
    images = cohort.images.assign(region="")
    for place, row in cohort.images[cohort.images["region"] != ""].sample(20, random_state=seed).iterrows():
        (instance,) = read_bag(listed_files(cohort.root, [row]), load_recipe().preprocessing).instances
        images.loc[place, "region"] = " ".join(map(str, instance.outlines[0].box))
    return replace(cohort, images=images)


def shuffled(cohort: Cohort, seed: int) -> Cohort:
    labels = np.random.default_rng(seed).permutation(cohort.bags["label"])
    return replace(cohort, bags=cohort.bags.assign(label=labels))


RUNS: dict[str, tuple[int, Settings, Callable[[Cohort, int], Cohort] | None]] = {
    "breast-whole": (BREAST, ONE_CENTRE | WHOLE, None),
    "breast-masks": (BREAST, ONE_CENTRE, None),
    "breast-boxes": (BREAST, ONE_CENTRE, twenty_boxes),
    "breast-shuffled": (BREAST, ONE_CENTRE, shuffled),
    "both-whole": (BREAST, WHOLE, None),
    "both-masks": (BREAST, {}, None),
    "teratoma-whole": (OVARIAN, TERATOMA | WHOLE, None),
    "teratoma-masks": (OVARIAN, TERATOMA, None),
    "eight-whole": (OVARIAN, {"classes": TUMOURS} | WHOLE, None),
    "eight-masks": (OVARIAN, {"classes": TUMOURS}, None),
    "eight-middle-whole": (OVARIAN, {"classes": TUMOURS, "features": "middle"} | WHOLE, None),
    "eight-middle-masks": (OVARIAN, {"classes": TUMOURS, "features": "middle"}, None),
}


def measures(study: Study, validation: str, centre: str = "") -> dict[str, float]:
    rows, outcome = study.predictions[study.predictions["validation"] == validation], study.manifest.outcome
    rows = rows[rows["center"] == centre] if centre else rows
    if outcome.has_many:
        labels, risks = outcome.codes(rows), rows[outcome.risk_columns].to_numpy()
        auroc = roc_auc_score(labels, risks, multi_class="ovr")
        found = {"AUROC": auroc, "accuracy": (risks.argmax(1) == labels).mean()}
    else:
        labels, risks = rows["label"], rows["probability"]
        slope = logistic_calibration(Sample.of(labels, risks)).slope.estimate
        found = {"AUROC": roc_auc_score(labels, risks), "slope": slope}
    if findings := study.findings(validation):
        judged = ~np.isnan(findings.hit) & study.images["bag"].isin(rows["id"]).to_numpy()[study.frame_owners]
        found |= {name: getattr(findings, name)[judged].mean() for name in ("hit", "dice", "outlined")}
    return found


def run(tables: list[str], name: str, seed: int) -> Iterator[dict[str, object]]:
    table, settings, change = RUNS[name]
    recipe = load_recipe("fast", settings | {"seed": seed, "methods": "instance-mean"})
    cohort = cohort_for(tables[table], recipe)
    cohort = change(cohort, seed) if change else cohort
    with TemporaryDirectory() as folder:
        study = train_study(cohort, Path(folder) / "study", recipe, ignore_progress, None)
        yield {"run": name, **measures(study, "kfold")}
        for centre in cohort.bags["center"].unique() if "loco" in study.manifest.validations else ():
            yield {"run": f"{name}, at {centre} left out", **measures(study, "loco", centre)}


def processor_time(table: str, settings: Settings, *, cold: bool) -> float:
    """Time all seven methods, with an empty cache or the one that the runs above have filled."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, {"MILCORE_HOME": folder} if cold else {}):
        start = time.process_time()
        milcore.train(table, Path(folder) / "study", settings=settings)
        return time.process_time() - start


def costs(breast: str, ovarian: str) -> Iterator[str]:
    whole, masks = (processor_time(breast, ONE_CENTRE | own, cold=True) for own in (WHOLE, {}))
    yield f"Cold training: {masks:.0f} s with masks and {whole:.0f} s without, {masks / whole:.2f}×"
    two, eight = (
        processor_time(ovarian, WHOLE | own, cold=False) for own in (TERATOMA, {"classes": TUMOURS})
    )
    yield f"From cached features: {eight:.0f} s for eight classes and {two:.0f} s for two, {eight / two:.2f}×"


if __name__ == "__main__":
    for name in sys.argv[3:] or [*RUNS, "costs"]:
        if name == "costs":
            print(*costs(*sys.argv[1:3]), sep="\n")
        else:
            rows = pd.DataFrame(row for seed in SEEDS for row in run(sys.argv[1:3], name, seed))
            print(rows.groupby("run").agg(["mean", "min", "max"]).round(3).to_string(), flush=True)
