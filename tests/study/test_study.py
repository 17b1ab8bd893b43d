import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import milcore
from milcore import MilcoreError
from milcore.analysis.card import model_card
from milcore.locations import shipped_studies
from milcore.study import ImageLibrary, list_studies, remember_study
from milcore.study.images import NotScoredError, forget_folder, use_folder
from tests.tiny import bag_frames, write_cohort


@pytest.fixture
def copy(tiny_study, tmp_path, monkeypatch):
    """The tiny study on another machine: a new home folder, and no images."""
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    folder = shutil.copytree(tiny_study.folder, tmp_path / "home" / "studies" / "copy")
    (folder / "image-folder.txt").unlink()
    return folder


def test_moved_and_converted_images_are_found_by_stem(copy, tiny_cohort, tmp_path):
    study = milcore.open_study("copy")
    assert bag_frames(ImageLibrary(study), "P001") == [None, None]
    with pytest.raises(MilcoreError, match="None of the study's 90 image files"):
        use_folder(study, copy)

    (tmp_path / "scans" / "deep").mkdir(parents=True)
    original = Image.open(tiny_cohort.parent / "images" / "P001_1.png")
    original.save(tmp_path / "scans" / "deep" / "p001_1.bmp")
    assert use_folder(study, tmp_path / "scans")["verified"] == 1
    missing, found = bag_frames(ImageLibrary(study), "P001")
    assert missing is None
    np.testing.assert_array_equal(found.pixels, original)


def test_a_stem_that_two_patients_share_never_finds_the_others_image(copy, tmp_path):
    study = milcore.open_study(copy)
    study.images = pd.DataFrame({"path": ["old/A/IM1.dcm", "old/B/IM1.dcm"]})
    (tmp_path / "new" / "B").mkdir(parents=True)
    (tmp_path / "new" / "B" / "IM1").touch()
    library = ImageLibrary(study, tmp_path / "new")
    assert [library.locate(path) for path in study.images["path"]] == [None, tmp_path / "new" / "B" / "IM1"]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.parent.name for path in shipped_studies().glob("*/study.json")))
def test_a_shipped_card_gives_the_studys_own_results_and_its_sources(name):
    study = milcore.open_study(name)
    notes = (study.folder.parent / "notes" / f"{name}.md").read_text(encoding="utf-8")
    assert study.card == f"{model_card(study)}\n{notes}"


def test_a_newer_study_is_refused_and_the_others_stay_listed(copy):
    manifest = json.loads((copy / "study.json").read_text())
    (copy / "study.json").write_text(json.dumps(manifest | {"format": manifest["format"] + 1}))
    with pytest.raises(MilcoreError, match="newer milcore"):
        milcore.open_study(copy)
    assert {"copy", "simulated-ovarian"} <= set(list_studies())


@pytest.mark.parametrize("name", ["study.json", "images.csv", "predictions.csv", "outputs.safetensors"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:25])])
def test_a_damaged_file_is_named(copy, name, harm):
    harm(copy / name)
    with pytest.raises(MilcoreError, match=name):
        study = milcore.open_study(copy)
        study.scores(study.predictions["id"][0])


def test_a_study_elsewhere_is_listed_once_remembered_under_a_name_of_its_own(copy, tmp_path):
    twin = shutil.copytree(copy, tmp_path / "elsewhere" / "copy")
    remember_study(twin)
    (name,) = (name for name, folder in list_studies().items() if folder == twin)
    assert name != "copy"
    assert milcore.open_study(name).folder == twin


def test_ids_and_columns_survive_as_text(tiny_settings, tmp_path):
    table = write_cohort(tmp_path, patients=12, prefix="")
    pd.read_csv(table, dtype=str).assign(method="NA", center="None").to_csv(table, index=False)
    study = milcore.train(table, tmp_path / "study", settings=tiny_settings | {"methods": "mil-mean"})
    first = study.predictions.iloc[7]
    assert (first["id"], first["method"], first["center"], first["age"]) == ("007", "mil-mean", "None", "47")
    assert "method (table)" in study.predictions


def test_a_full_disk_leaves_no_half_study_and_keeps_the_fits(
    tiny_cohort, tiny_settings, tmp_path, monkeypatch
):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    settings = tiny_settings | {"methods": "mil-mean", "validation": "kfold"}
    with monkeypatch.context() as patch, pytest.raises(MilcoreError, match="No space left"):
        patch.setattr(shutil, "copyfile", full)
        milcore.train(tiny_cohort, tmp_path / "study", settings=settings)
    assert [path.name for path in tmp_path.iterdir()] == [".study.partial"]
    assert len(milcore.train(tiny_cohort, tmp_path / "study", settings=settings).predictions) == 36


@pytest.mark.parametrize("name", ["bags.csv", "images.csv", "predictions.csv", "splits.csv"])
@pytest.mark.parametrize("kept", [lambda lines: lines[:18], lambda lines: [*lines[:-1], lines[-1][:-3]]])
def test_a_table_cut_at_or_near_a_line_end_is_damaged(copy, name, kept):
    (copy / name).write_text("".join(kept((copy / name).read_text().splitlines(keepends=True))))
    with pytest.raises(MilcoreError, match=f"{name} is damaged"):
        milcore.open_study(copy).check()


def test_a_swapped_picture_is_withheld_and_a_jpeg_copy_is_shown(copy, tiny_cohort, tmp_path):
    study, scans = milcore.open_study(copy), tmp_path / "scans"
    scans.mkdir()
    for path in (tiny_cohort.parent / "images").iterdir():
        Image.open(path).save(scans / f"{path.stem}.jpg", quality=90)
    assert use_folder(study, scans) == {"verified": 90}
    library = ImageLibrary(study)
    assert library.status(0) == "verified"
    shutil.copy(scans / "P004_0.jpg", scans / "P000_0.jpg")
    assert library.status(0) == "mismatch"
    with pytest.raises(NotScoredError, match="not the image that was scored"):
        bag_frames(library, "P000")
    assert use_folder(study, scans)["verified"] == 89
    forget_folder(study)
    assert ImageLibrary(study).status(0) == "missing"


def test_another_hospitals_files_of_the_same_names_are_refused(copy, tmp_path):
    with pytest.raises(MilcoreError, match="not the image that was scored"):
        use_folder(milcore.open_study(copy), write_cohort(tmp_path / "other", seed=9).parent)


def test_the_encoders_normalisation_is_the_studys_own(copy, tiny_cohort):
    file, manifest = tiny_cohort.parent / "images/P000_0.png", json.loads((copy / "study.json").read_text())
    before = milcore.predict(copy, file).probabilities
    assert manifest["encoder"]["mean"] == [0.5, 0.5, 0.5]
    manifest["encoder"]["mean"] = [0.1, 0.1, 0.1]
    (copy / "study.json").write_text(json.dumps(manifest))
    assert milcore.predict(copy, file).probabilities != pytest.approx(before)
