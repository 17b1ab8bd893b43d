"""What an exported file must not tell about patients."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load

import milcore
from milcore.cases.review.reviews import write_note
from milcore.errors import MilcoreError
from milcore.home.exchange import read_index
from milcore.home.exporting import prepare_export
from milcore.home.importing import import_study
from milcore.mil.clinical.variable import Variable
from milcore.study import Study
from tests.home.zips import manifest_with, members, recalibrate, repacked
from tests.running import milcore_command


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


def test_a_model_only_file_takes_nothing_that_is_about_single_patients(study, tmp_path):
    recalibrate(study, "isotonic", "Leuven")
    for options, message in [({"recalibrations": ["Leuven"]}, "isotonic"), ({"reviews": True}, "Reviews")]:
        with pytest.raises(MilcoreError, match=message):
            milcore.export_study(study, tmp_path / "model.zip", model_only=True, **options)
    assert not list(tmp_path.glob("*.zip*"))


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
