"""Make the fixtures in `1fd13d1/`. This calls that release's own code, so it runs only in a checkout of it:

    PYTHONPATH=CHECKOUT python tests/release/freeze.py

All scans are noise and all answers arbitrary. Never make a release's fixtures again: adapt this to the next.
"""

# ruff: noqa: I001  (the imports are those of the release)
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import milcore
from milcore.access import reader_token
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import fit_for_saving
from milcore.analysis.saved_recalibrations import save_recalibration
from milcore.cases.new import NewCase
from milcore.cases.new import zipped
from milcore.cohort import ImportChoices, cohort_for, cohort_to_validate
from milcore.imaging import Source
from milcore.inference.new_case import read_case, score_case
from milcore.inference.scorer import Scorer
from milcore.jobs.job import Status, training_job, validation_job
from milcore.recipe import recipe_file
from milcore.review import organising, reviews
from milcore.review.exchange import export_reviews
from milcore.review.responses import responses
from milcore.study import ImageLibrary, point_at_images, remember_study
from tests.review.readings import call_of, read, start

HERE = Path(__file__).parent
ROOT = Path("/tmp/milcore-release")
HOME = ROOT / "home"
TABLE, CLINICAL_TABLE, OTHER_TABLE = (
    ROOT / name for name in ("cohort/cohort.csv", "cohort/clinical.csv", "other/clinical.csv")
)
VALUES = {"age": "57", "ca125": "1,200.5 U/ml", "ascites": "yes", "flow": "low", "site": "left"}


def add_clinical_columns(table):
    """A number with a missing code, a skewed one with a unit, yes or no, levels, categories and a score."""
    rows = pd.read_csv(table)
    number, ill = rows["age"] - 40, rows["label"] == "malignant"
    rows["age"] = (rows["age"] + 8 * ill).where(number != 7, 999)
    rows["ca125"] = [f"{value:,.1f} U/ml" for value in 9.5 * 1.7 ** (number % 8 + 3 * ill)]
    rows["ascites"] = np.where(number % 5 == 4, "", np.where(ill ^ (number % 4 == 1), "yes", "no"))
    rows["flow"] = np.array(["low", "normal", "high"])[(number // 3 % 2 + ill).to_numpy()]
    rows["site"] = np.array(["left", "right", "both"])[(number // 2 % 3).to_numpy()]
    rows["birads"] = np.array(["2", "3", "4a", "4b", "4c", "5"])[(number // 3 % 4 + 2 * ill).to_numpy()]
    rows.to_csv(table.with_name("clinical.csv"), index=False)


def train_studies():
    text = recipe_file("fast").read_text().replace("facebook/dinov2-small", "test_vit")
    recipe = ROOT / "mine.yaml"
    recipe.write_text(text.replace("size: 224", "size: 64").replace("folds: 5", "folds: 3"))
    frozen = milcore.train(TABLE, HOME / "studies/frozen", recipe=recipe)
    point_at_images(frozen, TABLE.parent)

    settings = {"encoder": "test_efficientnet", "pretrained": False, "preprocessing.size": 32, "epochs": 4}
    settings |= {"methods": "instance-mean", "validation": "kfold", "folds": 2, "learning_rate": 0.01}
    tuned = milcore.train(TABLE, ROOT / "fine-tuned", recipe="ovarian-ultrasound", settings=settings)
    remember_study(tuned.folder)

    settings = {"methods": "instance-mean", "validation": "kfold"}
    settings |= {"covariates": ",".join(VALUES), "comparators": "birads"}
    clinical = milcore.train(CLINICAL_TABLE, HOME / "studies/clinical", recipe=recipe, settings=settings)
    return [frozen, tuned, clinical, milcore.validate(clinical, OTHER_TABLE, HOME / "studies/external")]


def described(study):
    results = milcore.evaluate(study, resamples=20)
    new = milcore.predict(study, ROOT / "case")
    found = {
        "id": study.manifest.id,
        "images": len(study.images),
        "auroc": {f"{r.validation}/{r.method}": r.metrics["auroc"].estimate for r in results},
        "risks": dict(new.probabilities),
        "case_images": [[image.name, image.probability, dict(image.attention)] for image in new.images],
    }
    if study.manifest.clinical:
        given = [VALUES, VALUES | {"age": "44", "ca125": "35", "ascites": "no", "flow": "high"}]
        given += [{"flow": "normal", "site": "both"}]
        risks = [dict(milcore.predict(study, ROOT / "case", values=values).probabilities) for values in given]
        found["with_values"] = list(zip(given, risks, strict=True))
    return found


def use(study, bag):
    call = call_of(study, bag, "instance-mean")
    reviews.set_verdict(study, bag, "agree", call, author="R1")
    reviews.set_verdict(study, bag, "disagree", call, author="R1")
    draft = reviews.write_note(study, bag, "A draft.", author="R1")
    reviews.write_note(study, bag, "A note.", replaces=draft, author="R1")
    reviews.set_flags(study, bag, {0: True}, author="R1")
    trial, readers = start(ImageLibrary(study), readers=("R1", "R2", "R3"), size=4, method="instance-mean")
    organising.remove_reader(readers[2])
    for position in range(1, 5):
        read(readers[0], position, (position % 2, 3), (1, 4))
    read(readers[1], 1)
    saved = fit_for_saving(PredictionSet.from_study(study), study, "intercept")
    save_recalibration(study, saved)
    return {
        "build": study.manifest.build,
        "bag": bag,
        "judged_risk": call.risk,
        "reader_study": trial.id,
        "reader_keys": [reader.link.reader for reader in readers],
        "reader_tokens": [reader_token(reader.link) for reader in readers],
        "recalibrated_half": float(saved.methods["instance-mean"].apply([0.5])[0]),
    }


def use_clinical(study):
    """Every kind of recalibration, a closed reader study, a saved case with values, and the exports."""
    dataset, risks = PredictionSet.from_study(study), {}
    for name, kind in {
        "North": "intercept",
        "South": "logistic",
        "West": "temperature",
        "Elsewhere": "isotonic",
    }.items():
        saved = fit_for_saving(dataset, study, kind, name=name)
        save_recalibration(study, replace(saved, averaged=name == "Elsewhere"))
        prediction = milcore.predict(study, ROOT / "case", values=VALUES, recalibration=name)
        risks[name] = dict(prediction.probabilities)
    reviews.set_verdict(study, "P003", "agree", call_of(study, "P003", "instance-mean"), author="R1")
    reviews.write_note(study, "P003", "A note.", author="R2")
    trial, [reader] = start(ImageLibrary(study), readers=("R1",), size=4, method="combined")
    for position in range(1, 5):
        read(reader, position, (position % 2, 3), (1, 4))
    organising.close(trial.id)
    save_case(study, "saved-case-with-values.zip", method="combined", columns=VALUES)
    milcore.export_study(study, ROOT / "whole.zip", reviews=True)
    milcore.export_study(study, ROOT / "model-only.zip", model_only=True, recalibrations=["North"])
    (ROOT / "reviews.json").write_bytes(export_reviews(study))
    answers = responses(trial.id)[["rating", "model_risk"]].to_dict("list")
    return {"values": VALUES, "recalibrated": risks, "reader_study": trial.id, "answers": answers}


def save_case(study, name, **shown):
    scorer = Scorer(study)
    new = NewCase(scorer, score_case(scorer, read_case(study, [Source.from_path(ROOT / "case")])))
    (ROOT / name).write_bytes(zipped(new, replace(new.case, **shown), None))


def leave_jobs(clinical):
    recipe = clinical.manifest.recipe
    cohort = cohort_for(CLINICAL_TABLE, recipe, ImportChoices())
    other = cohort_to_validate(OTHER_TABLE, recipe, ImportChoices())
    training_job("unfinished", cohort, {"unfinished": recipe}).report(Status(state="cancelled"))
    validation_job("unfinished-validation", other, clinical).report(Status(state="cancelled"))
    return {"unfinished": "clinical", "unfinished-validation": "external"}


def main():
    os.environ["MILCORE_HOME"] = str(HOME)
    shutil.copytree(HERE / "inputs", ROOT)
    for table in (TABLE, ROOT / "other/cohort.csv"):
        add_clinical_columns(table)
    frozen, _, clinical, _ = studies = train_studies()
    save_case(frozen, "saved-case.zip")
    expected = {
        "root": str(ROOT),
        "studies": {study.name: described(study) for study in studies},
        "used": {
            "frozen": use(frozen, "P003"),
            "simulated-ovarian": use(milcore.open_study("simulated-ovarian"), "SIM0024"),
        },
        "clinical": use_clinical(clinical),
        "jobs": leave_jobs(clinical),
    }
    (ROOT / "expected.json").write_text(json.dumps(expected, indent=1, default=np.generic.item) + "\n")
    shutil.rmtree(HOME / "cache")
    for file in (HERE / "inputs").rglob("*.*"):
        (ROOT / file.relative_to(HERE / "inputs")).unlink()
    (HOME / "jobs/unfinished/lock").unlink()
    shutil.move(ROOT, HERE / "1fd13d1")


if __name__ == "__main__":
    main()
