import hashlib
import io
import json
import pickle
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load, save

import milcore
from milcore import locations
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import fit_for_saving
from milcore.cases.review.reviews import reviews, write_note
from milcore.errors import MilcoreError
from milcore.home import importing
from milcore.home.exchange import AUTHORS, INDEX, read_index
from milcore.home.exporting import prepare_export
from milcore.home.housekeeping import rename_study
from milcore.home.importing import import_study
from milcore.imaging import Source
from milcore.mil.clinical.variable import Variable
from milcore.study import ImageLibrary, Study, list_studies
from milcore.study.authors import form_ids, read_form, save_answers
from milcore.study.recalibrations import REGISTER, recalibrations_of, save_recalibration
from milcore.study.store import Store
from tests.cohort.files import zipped
from tests.running import milcore_command, milcore_json


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    return lambda home: monkeypatch.setenv("MILCORE_HOME", str(tmp_path / home))


@pytest.fixture
def study(tiny_study, tmp_path, move_to):
    """A copy, in a home of its own, that names patients and paths wherever a study can."""
    move_to("sender")
    folder = shutil.copytree(tiny_study.folder, locations.user_studies() / "ours")
    images = ImageLibrary(tiny_study).folder
    (folder / "image-folder.txt").write_text(str(images))
    manifest = json.loads((folder / "study.json").read_bytes())
    manifest["left_out"] = ["images/Jane_Doe_report.dcm: It holds no picture."]
    manifest["warnings"] = ["Patients 'P003' and 'P004' share an image.", "Only 12 events."]
    manifest["recipe"]["where"] = {"patient": ["P001", "P002"]}
    (folder / "study.json").write_text(json.dumps(manifest))
    with (folder / "README.md").open("a") as card:
        card.write(f"\n- P003\\_0.png is odd.\n- From {images}.\n- Credit is due to the hospital.\n")
    return Study(folder)


@pytest.fixture(scope="module")
def model(tiny_study):
    return members(prepare_export(tiny_study, model_only=True).zipped())


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def recalibrate(study, kind, name):
    save_recalibration(study, fit_for_saving(PredictionSet.from_study(study), study, kind, name=name))


def test_a_model_only_file_holds_no_id_path_or_value_of_a_patient(study, tiny_settings, tmp_path):
    recalibrate(study, "intercept", "Leuven")
    write_note(study, "P003", "Seen in clinic")
    file = milcore.export_study(study, tmp_path / "model.zip", model_only=True, recalibrations=["Leuven"])
    held = members(file.read_bytes())
    texts = b"\n".join(
        [*map(str.encode, held), *(data for name, data in held.items() if "safet" not in name)]
    )
    everything = b"\n".join([texts, *held.values()])

    # Four given bytes turn up by chance among a few megabytes of weights, so those are searched by header.
    headers = [
        data[: 8 + int.from_bytes(data[:8], "little")] for name, data in held.items() if "safet" in name
    ]
    assert not [id_ for id_ in study.bags["patient"] if id_.encode() in b"".join([texts, *headers])]
    private = [
        *(path.rpartition("/")[2] for path in study.images["path"]),
        *study.images["digest"],
        *study.images["fingerprint"],
        *(f"{risk:.10g}" for risk in study.predictions["probability"] if 0.001 < risk < 0.999),
        str(tmp_path.parent),
        "Jane_Doe",
        "Seen in clinic",
    ]
    assert [text for text in private if text.encode() in everything] == []
    arrays = [
        a
        for name, data in held.items()
        if name.startswith("study/") and "safet" in name
        for a in load(data).values()
    ]
    assert not [a.shape for a in arrays if {len(study.images), len(study.bags)} & set(a.shape)]
    assert b"Only 12 events" in held["study/study.json"]
    assert b"Credit is due" in held["study/README.md"]
    assert b"were left out" in held["study/README.md"]


def test_the_recalibration_of_the_senders_register_goes_to_no_case_unasked(study, move_to):
    recalibrate(study, "intercept", REGISTER)
    sent = recalibrations_of(study).default
    file = Source.from_bytes("m.zip", prepare_export(study, model_only=True, recalibrations=[sent]).zipped())
    assert recalibrations_of(import_study(file, "back").study).usable == (sent,)
    move_to("recipient")
    found = recalibrations_of(import_study(file).study)
    assert (found.default, [saved.methods for saved in found.usable]) == (None, [sent.methods])


def test_a_model_scores_in_another_home_as_it_did_without_the_senders_encoder_file(study, move_to, tmp_path):
    recalibrate(study, "intercept", "Leuven")
    sent = recalibrations_of(study).usable
    case = [ImageLibrary(study).locate(path) for path in study.images["path"][1:3]]
    file = milcore.export_study(study, tmp_path / "model.zip", model_only=True, recalibrations=["leuven"])
    move_to("recipient")
    received = milcore.import_study(file)
    assert received.manifest.recipe.encoder_weights.startswith(str(locations.home()))
    assert milcore.predict(received, case).probabilities == milcore.predict(study, case).probabilities
    assert recalibrations_of(received).usable == sent
    with pytest.raises(MilcoreError, match="model only"):
        milcore.evaluate(received)
    again = members(prepare_export(received).zipped())
    assert again["study/summary.json"] == members(file.read_bytes())["study/summary.json"]


def test_a_whole_study_travels_with_its_reviews_and_replaces_nothing(study, move_to, tmp_path, capsys):
    write_note(study, "P003", "Seen in clinic")
    recalibrate(study, "intercept", "Leuven")
    file = tmp_path / "whole.zip"
    said = milcore_json(capsys, "export", "ours", "--out", file, "--reviews")
    assert [part["title"] for part in said["parts"] if part["patient_data"]] == [
        "Cohort",
        "Predictions",
        "Reviews",
    ]
    assert str(tmp_path.parent).encode() not in members(file.read_bytes())["study/study.json"]
    assert "never overwrites" in milcore_command(capsys, "export", "ours", "--out", file)[2]
    sent = reviews(study)

    move_to("recipient")
    recalibrate(study, "isotonic", "Leuven")
    assert "Nothing was imported" in milcore_command(capsys, "import", file, "--dry-run")[1]
    code, _, warned = milcore_command(capsys, "import", file)
    received = milcore.open_study("ours")
    assert (code, received.folder.parent) == (0, locations.user_studies())
    assert received.predictions.equals(study.predictions)
    assert np.array_equal(received.embeddings, study.embeddings)
    assert reviews(received) == sent
    assert "it was kept" in warned
    assert [each.kind for each in recalibrations_of(received).usable] == ["isotonic"]
    code, _, refused = milcore_command(capsys, "import", file)
    assert (code, "already a study named 'ours'" in refused) == (1, True)


def test_the_authors_answers_follow_a_rename_travel_whole_and_replace_none(study, move_to):
    save_answers(form_ids(study), {"dates": "From 2019 to 2023.", "ethics": "Approved (S1)."})
    study = Study(rename_study(study.folder, "renamed"))
    assert AUTHORS not in members(prepare_export(study, model_only=True).zipped())
    file = Source.from_bytes("ours.zip", prepare_export(study).zipped())
    move_to("recipient")
    save_answers(form_ids(study), {"ethics": "Waived."})
    imported = import_study(file)
    assert read_form(form_ids(imported.study)).answers == {"dates": "From 2019 to 2023.", "ethics": "Waived."}
    assert imported.notes == ("You have other answers in the authors' form, and they were kept.",)


def test_a_model_only_file_takes_nothing_that_is_about_single_patients(study, tmp_path):
    recalibrate(study, "isotonic", "Leuven")
    for options, message in [({"recalibrations": ["Leuven"]}, "isotonic"), ({"reviews": True}, "Reviews")]:
        with pytest.raises(MilcoreError, match=message):
            milcore.export_study(study, tmp_path / "model.zip", model_only=True, **options)
    assert not list(tmp_path.glob("*.zip*"))


def test_a_shipped_study_is_imported_beside_itself(move_to, tmp_path):
    move_to("home")
    file = milcore.export_study("simulated-cornea", tmp_path / "cornea.zip")
    assert file.stat().st_mode & 0o777 == 0o600
    assert milcore.import_study(file).name == "simulated-cornea-copy"


def repacked(files, changes, *, reindex=True):
    files = {name: data for name, data in (files | changes).items() if data is not None}
    if reindex:
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items() if name != INDEX}
        files[INDEX] = json.dumps(json.loads(files[INDEX]) | {"sha256": digests})
    return Source.from_bytes("received.zip", zipped(files))


def manifest_with(model, **changes):
    return {"study/study.json": json.dumps(json.loads(model["study/study.json"]) | changes).encode()}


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


def add_columns(study, file, **columns):
    table = pd.read_csv(study.folder / file, dtype=str, keep_default_na=False)
    table = table.assign(**{name: np.resize(values, len(table)) for name, values in columns.items()})
    table.to_csv(study.folder / file, index=False)


def change_recipe(study, **changes):
    manifest = json.loads((study.folder / "study.json").read_bytes())
    (study.folder / "study.json").write_text(json.dumps(manifest | {"recipe": manifest["recipe"] | changes}))
    return Study(study.folder)


def test_identifiers_that_an_earlier_milcore_stored_are_not_shown_exported_or_imported(
    study, move_to, capsys
):
    clean = members(prepare_export(study).zipped())
    add_columns(study, "bags.csv", **{"Hospital number": [f"SECRET{n}" for n in range(36)]})
    add_columns(study, "images.csv", **{"Accession number": ["SECRET"]})
    old = change_recipe(study, where={"hospital number": ["SECRET1", "SECRET2"]})
    assert "Hospital number" not in old.predictions and "Accession number" not in old.images
    held = members(prepare_export(old).zipped())
    assert b"SECRET" not in b"".join(held.values())
    assert all(held[name] == clean[name] for name in ("study/bags.csv", "study/images.csv"))
    said = milcore_command(capsys, "export", "ours", "--out", "x.zip", "--dry-run")[1]
    assert "'Hospital number', 'Accession number' may identify patients" in said.replace(" and ", ", ")

    stored = {
        f"study/{name}": (old.folder / name).read_bytes() for name in ("bags.csv", "images.csv", "study.json")
    }
    move_to("recipient")
    imported = import_study(repacked(clean, stored))
    assert "'Hospital number'" in imported.notes[0]
    assert not [path for path in imported.study.folder.glob("*.*") if b"SECRET" in path.read_bytes()]


def test_a_model_only_file_describes_only_the_columns_that_are_used_and_lists_them(study, model, move_to):
    add_columns(study, "bags.csv", Sonographer=["Ann Unused", "Bea Unused"], HIV=["positive", "negative"])
    export = prepare_export(
        change_recipe(study, comparators=["Age"], order={"HIV": ["a", "b"]}), model_only=True
    )
    held = members(export.zipped())
    texts = b"".join(data for name, data in held.items() if "safet" not in name)
    assert b"Unused" not in texts and b"HIV" not in texts
    assert export.contents.privacy.endswith("it describes only 'age'.")
    assert read_index(repacked(held, {}))[1].columns == ("age",)

    # An earlier milcore's file summarised every column. The preview says so, and it is not passed on.
    move_to("recipient")
    earlier = repacked(model, {"study/summary.json": held["study/summary.json"]})
    assert read_index(earlier)[1].columns == ("age",)
    assert prepare_export(import_study(earlier).study).contents.columns == ()


def test_a_rare_level_of_a_stored_model_stays_home_and_the_others_score_as_before(study, move_to):
    levels = ["1", "2", "3", "4a", "4b", "4c", "5"]
    add_columns(study, "bags.csv", grade=["1", "4b", "5", "5", *(["2", "3", "4a", "4c"] * 8)])
    variable = Variable(name="grade", kind="ordered", levels=levels)
    fit = {"bias": 0, "coefficients": [0.4, 1], "means": [2.5, 0], "prior_variance": 1}
    folds = [
        {"validation": v, "fold": f, "clinical": fit, "combined": fit}
        for v, f in [("kfold", "1"), ("loco", "North")]
    ]
    stored = {"format": 1, "variables": [variable.model_dump()], "image_method": "gated", "folds": folds}
    manifest = json.loads((study.folder / "study.json").read_bytes())
    manifest["thresholds"] |= {"clinical": 0.5, "combined": 0.5}
    (study.folder / "study.json").write_text(json.dumps(manifest | {"clinical": stored}))
    old = change_recipe(study, covariates=["grade"])
    (old.folder / "README.md").write_text("- grade. Ordered categories: " + r" \< ".join(levels))
    held = members(prepare_export(old, model_only=True).zipped())
    assert held["study/README.md"].startswith(rb"- Grade. Ordered categories: 2 \< 3 \< 4a \< 4c" + b"\n")
    assert not [name for name, data in held.items() if b'"4b"' in data or b"North" in data]

    def risks(study, *grades):
        return [
            study.manifest.clinical.explain({"grade": g}, [[0.7, 0.3]]).probability("combined")
            for g in grades
        ]

    move_to("recipient")
    received = import_study(repacked(held, {})).study
    assert risks(received, "2", "3", "4a", "4c", "", "4b") == risks(old, "2", "3", "4a", "4c", "", "4a")
    earlier = import_study(repacked(held, manifest_with(held, clinical=stored)), "earlier").study
    assert b'"4b"' not in members(prepare_export(earlier).zipped())["study/study.json"]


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
