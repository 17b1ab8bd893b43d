"""Makes the fixtures in `e6b62d9/`. It calls that release's own code, and runs only in a checkout of it:

    PYTHONPATH=CHECKOUT python tests/release/freeze.py

All scans are noise and all answers arbitrary. Never make the fixtures again with a later milcore.
"""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from milcore.pipelines.inference.case import read_case, score_case
from safetensors.torch import load_file, save_file
from surface import public_surface

import milcore
from milcore.analysis.recalibration import fit_for_saving, save_recalibration
from milcore.analysis.series import split_series
from milcore.cases.new import NewCase
from milcore.cases.review import reviews
from milcore.cases.worklist import Worklist
from milcore.imaging import Source
from milcore.mil.recipe import recipe_file
from milcore.pipelines.inference.scorer import Scorer
from milcore.pipelines.jobs.job import Order, Status
from milcore.study import ImageLibrary, point_at_images, remember_study
from tests.cases.review.readings import read, start
from tests.imaging.builders import dicom, flat, speckle
from tests.tiny import write_cohort, write_encoder

ROOT = Path("/tmp/milcore-release")
HOME = ROOT / "home"


def write_scans():
    clip = dicom([flat(0, (48, 64)), *(speckle(48, 64, seed) for seed in range(11))], FrameTime=40).data
    table = write_cohort(ROOT / "cohort", patients=30)
    (table.parent / "images/P001_cine.dcm").write_bytes(clip)
    rows = pd.read_csv(table)
    cine = rows[rows["patient"] == "P001"].head(1).assign(image="images/P001_cine.dcm")
    pd.concat([rows, cine]).to_csv(table, index=False)
    other = write_cohort(ROOT / "other", patients=9, seed=1, prefix="X")
    (ROOT / "case").mkdir()
    (ROOT / "case/cine.dcm").write_bytes(clip)
    for view in (0, 1):
        shutil.copy(other.parent / f"images/X003_{view}.png", ROOT / "case")
    return table, other


def train_studies(table, other):
    (HOME / "encoders").mkdir(parents=True)
    weights = write_encoder(HOME / "encoders", "test_vit")
    save_file({name: tensor.half() for name, tensor in load_file(weights).items()}, weights)
    text = recipe_file("fast").read_text().replace("facebook/dinov2-small", "test_vit")
    (ROOT / "mine.yaml").write_text(text.replace("size: 224", "size: 64").replace("folds: 5", "folds: 3"))
    frozen = milcore.train(table, HOME / "studies/frozen", recipe=ROOT / "mine.yaml")
    settings = {"encoder": "test_efficientnet", "pretrained": False, "preprocessing.size": 32, "epochs": 4}
    settings |= {"methods": "instance-mean,gated", "validation": "kfold", "folds": 2, "learning_rate": 0.01}
    tuned = milcore.train(table, ROOT / "fine-tuned", recipe="ovarian-ultrasound", settings=settings)
    remember_study(tuned.folder)
    point_at_images(frozen, table.parent)
    return [frozen, tuned, milcore.validate(frozen, other, HOME / "studies/external")]


def use(study, bag):
    risk = study.scores(bag).probability("instance-mean")
    reviews.set_verdict(study, bag, "disagree", method="instance-mean", risk=risk, author="R1")
    reviews.set_note(study, bag, "A note.", author="R1")
    reviews.set_flags(study, bag, {0: True}, author="R1")
    trial, readers = start(ImageLibrary(study), readers=("R1", "R2"), size=4)
    for position in range(1, 5):
        read(readers[0], position, (position % 2, 3), (1, 4))
    read(readers[1], 1)
    series = [each for each in split_series(study.predictions) if each.validation == "kfold"]
    mend = fit_for_saving(series, "intercept")
    save_recalibration(study.manifest.id, mend)
    return {
        "bag": bag,
        "judged_risk": risk,
        "reader_study": trial.id,
        "reader_keys": [reader.link.reader for reader in readers],
        "recalibrated_half": float(mend.apply("instance-mean", [0.5])[0]),
    }


def described(study):
    metrics = {
        f"{each.validation}/{each.method}": each.metrics["auroc"].estimate
        for each in milcore.evaluate(study, resamples=20)
    }
    new = milcore.predict(study, ROOT / "case")
    images = [[image.name, image.probability, dict(image.attention)] for image in new.images]
    found = {"id": study.manifest.id, "images": len(study.images), "auroc": metrics}
    return found | {"risks": dict(new.probabilities), "case_images": images}


def main():
    os.environ["MILCORE_HOME"] = str(HOME)
    table, other = write_scans()
    studies = train_studies(table, other)
    frozen, scorer = studies[0], Scorer(studies[0])
    new = NewCase(scorer, score_case(scorer, read_case(frozen, [Source.from_path(ROOT / "case")])))
    (ROOT / "saved-case.zip").write_bytes(new.zipped(new.case, Worklist(frozen, "kfold")))
    (job := HOME / "jobs/unfinished").mkdir(parents=True)
    order = Order(
        recipe=frozen.manifest.recipe, images=table.parent, table=table, label_names=("benign", "malignant")
    )
    (job / "job.json").write_text(order.model_dump_json())
    (job / "status.json").write_text(Status(state="cancelled").model_dump_json())
    shutil.copy(table, job / "cohort.csv")
    expected = {
        "root": str(ROOT),
        "studies": {study.name: described(study) for study in studies},
        "used": {
            "frozen": use(frozen, "P003"),
            "simulated-ovarian": use(milcore.open_study("simulated-ovarian"), "SIM0024"),
        },
        "surface": public_surface(),
    }
    (ROOT / "expected.json").write_text(json.dumps(expected, indent=1, default=np.generic.item) + "\n")
    shutil.rmtree(HOME / "cache")
    shutil.move(ROOT, Path(__file__).parent / "e6b62d9")


if __name__ == "__main__":
    main()
