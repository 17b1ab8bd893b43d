"""A faulty file or an interrupted import leaves nothing behind."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load, save

import milcore
from milcore import locations
from milcore.cases.review.reviews import reviews, write_note
from milcore.errors import MilcoreError
from milcore.home import importing
from milcore.home.exchange import INDEX
from milcore.home.exporting import prepare_export
from milcore.home.importing import import_study
from milcore.imaging import Source
from milcore.study import list_studies
from milcore.study.recalibrations import recalibrations_of
from milcore.study.store import Store
from tests.cohort.files import zipped
from tests.home.zips import manifest_with, members, recalibrate, repacked


def arrays_with(files, name, key, change):
    """`change` gives the array's new value, or None to remove it."""
    arrays = load(files[f"study/{name}.safetensors"])
    arrays[key] = change(arrays[key].copy())
    kept = {key: np.ascontiguousarray(array) for key, array in arrays.items() if array is not None}
    return repacked(files, {f"study/{name}.safetensors": save(kept)})


def head_with(key, change):
    return lambda model: arrays_with(model, "weights/gated-2", f"head.{key}", change)


def map_of(**fit):
    saved = {"centre": "", "kind": fit["kind"], "n": 50, "events": 20, "saved": "2026-01-05", "build": "0"}
    document = {"format": 2, "recalibrations": [saved | {"source": "", "methods": {"gated": fit}}]}
    return lambda model: repacked(model, {"recalibrations.json": json.dumps(document).encode()})


FAULTS = {
    "NaN weights": (head_with("classifier.weight", lambda a: a * np.nan), "NaN"),
    "infinite weights": (head_with("classifier.bias", lambda a: a + np.inf), "infinity"),
    "misshapen weights": (head_with("classifier.weight", lambda a: a.T), "has the shape"),
    "sparse weights": (head_with("classifier.weight", lambda a: a[a > 0]), "has the shape"),
    "a lost array": (head_with("attention.score.weight", lambda a: None), "lacks head.attention"),
    "whole numbers": (head_with("classifier.weight", lambda a: a.astype(np.int8)), "whole numbers"),
    "a scale of zero": (head_with("scale", lambda a: a * 0), "not positive"),
    "a NaN feature space": (lambda m: arrays_with(m, "atlas", "axes", lambda a: a * np.nan), "NaN"),
    "a narrow feature space": (lambda m: arrays_with(m, "atlas", "centre", lambda a: a[1:]), "do not fit"),
    "no thresholds": (lambda m: repacked(m, manifest_with(m, thresholds={})), "no threshold"),
    "no folds": (lambda m: repacked(m, manifest_with(m, model_folds=[])), "no model"),
    "an empty map": (map_of(kind="isotonic"), "recalibrations.*damaged"),
    "a ragged map": (map_of(kind="isotonic", raw=[0.1, 0.5], mended=[0.3]), "recalibrations.*damaged"),
    "a falling map": (map_of(kind="isotonic", raw=[0.1, 0.5], mended=[0.6, 0.3]), "recalibrations.*damaged"),
    "a map past 1": (map_of(kind="isotonic", raw=[0.1, 0.5], mended=[0.6, 3]), "recalibrations.*damaged"),
    "a NaN slope": (map_of(kind="logistic", slope=np.nan), "recalibrations.*damaged"),
    "an escaping member": (lambda m: repacked(m, {"../outside.txt": b"x"}), "no part of"),
    "an escape from the weights": (
        lambda m: repacked(m, {"study/weights/../../x.safetensors": b""}),
        "no part of",
    ),
    "code": (lambda m: repacked(m, {"study/run.py": b"pass"}), "no part of"),
    "a folder to read": (lambda m: repacked(m, {"study/image-folder.txt": b".."}), "no part of"),
    "patients in a model": (lambda m: repacked(m, {"study/bags.csv": b"bag\n"}), "no part of"),
    "a pickle as weights": (lambda m: repacked(m, {"study/atlas.safetensors": pickle.dumps({})}), "damaged"),
    "a changed member": (lambda m: repacked(m, {"study/README.md": b"x"}, reindex=False), "has changed"),
    "a lost member": (lambda m: repacked(m, {"study/README.md": None}, reindex=False), "lacks"),
    "lost weights": (lambda m: repacked(m, {"study/weights/gated-1.safetensors": None}), "missing"),
    "another encoder": (lambda m: repacked(m, {"encoder.safetensors": b"x"}), "not the encoder"),
    "a path for an id": (lambda m: repacked(m, manifest_with(m, data_sha256="../x")), "not written by"),
    "a newer study": (lambda m: repacked(m, manifest_with(m, format=99)), "newer milcore"),
    "a newer file": (lambda m: repacked(m, {INDEX: b'{"format": 99}'}), "newer milcore"),
    "bad recalibrations": (lambda m: repacked(m, {"recalibrations.json": b"{"}), "damaged"),
    "endless recalibrations": (lambda m: repacked(m, {"recalibrations.json": b"[" * 10**6}), "damaged"),
    "an endless manifest": (lambda m: repacked(m, {"study/study.json": b"[" * 10**6}), "damaged"),
    "scans": (lambda m: Source.from_bytes("received.zip", zipped({"a.png": b""})), "no exported study"),
    "a cut file": (lambda m: Source.from_bytes("received.zip", zipped(m)[:5000]), "cut short"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_refused_by_name_and_leaves_nothing(model, fault, move_to, tmp_path):
    move_to("recipient")
    make, message = FAULTS[fault]
    with pytest.raises(MilcoreError, match=f"received.zip.*{message}"):
        import_study(make(model), "received")
    assert "received" not in list_studies()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_results_that_are_not_numbers_are_refused(study, move_to):
    whole = members(prepare_export(study).zipped())
    risks = pd.read_csv(io.BytesIO(whole["study/predictions.csv"])).assign(probability=1.5)
    move_to("recipient")
    for file in [
        arrays_with(whole, "outputs", "kfold/gated/log_weights", lambda a: a * np.nan),
        arrays_with(whole, "outputs", "loco/gated/bias", lambda a: None),
        arrays_with(whole, "outputs", "embeddings", lambda a: a[:, 1:]),
        repacked(whole, {"study/predictions.csv": risks.to_csv(index=False).encode()}),
    ]:
        with pytest.raises(MilcoreError, match=r"(outputs.safetensors|predictions.csv) is damaged"):
            import_study(file)


@pytest.mark.parametrize(("owner", "step"), [(Store, "save"), (importing, "import_reviews")])
@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupted_import_leaves_no_study_and_a_second_is_whole(
    study, move_to, monkeypatch, owner, step, is_killed
):
    write_note(study, "P003", "Seen in clinic")
    for centre in ("Leuven", "Malmö"):
        recalibrate(study, "intercept", centre)
    sent = recalibrations_of(study).usable, reviews(study)
    file = Source.from_bytes("ours.zip", prepare_export(study, reviews=True, recalibrations=sent[0]).zipped())
    move_to("recipient")
    finish = getattr(owner, step)

    def interrupt(*arguments):
        finish(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, interrupt)
        if is_killed:  # Nothing is undone.
            patch.setattr(Store, "forget", lambda *arguments: None)
        import_study(file)
    assert "ours" not in list_studies()
    assert is_killed or not recalibrations_of(study).usable
    imported = import_study(file)
    assert (recalibrations_of(imported.study).usable, reviews(imported.study)) == sent
    assert imported.notes == ()


def test_a_file_over_the_limits_is_refused_unread(model, move_to, monkeypatch):
    move_to("recipient")
    monkeypatch.setattr("milcore.imaging.limits.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(MilcoreError, match="over the limit"):
        import_study(repacked(model, {}))
    assert not locations.home().exists()


def test_a_path_in_a_received_recipe_is_never_followed(model, move_to, tmp_path):
    move_to("recipient")
    recipe = json.loads(model["study/study.json"])["recipe"] | {"encoder_weights": str(tmp_path / "x.pth")}
    study = import_study(
        repacked(model, manifest_with(model, recipe=recipe) | {"encoder.safetensors": None})
    ).study
    assert study.manifest.recipe.encoder_weights.startswith(str(locations.home() / "encoders"))
    with pytest.raises(MilcoreError, match="copy the file to"):
        milcore.predict(study, locations.bundle() / "docs/screenshots/case.webp")
