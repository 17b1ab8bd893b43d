import json
import shutil

import numpy as np
import pytest
from PIL import Image

import milcore
from milcore import access
from milcore.cohort import read_cohort
from milcore.errors import MilcoreError
from milcore.study import ImageLibrary, Study, layout, open_study
from milcore.study.outlines import absent_masks
from milcore.study.shipping import ship


def copy_with(study, folder, **columns):
    shutil.copytree(study.folder, folder)
    study.images.assign(**columns).to_csv(folder / layout.IMAGES, index=False)
    return Study(folder)


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("mask", ["masks/{}.png", "{}_tumor.png"])
def test_masks_are_found_with_moved_images(outlined_study, mask, is_shared, tmp_path, monkeypatch):
    first, second = outlined_study.images["path"][:2]
    stems = outlined_study.images["name"].str.removesuffix(".png")
    paths, masks = "../scans/" + outlined_study.images["path"], "drawn/" + stems.map(mask.format)
    study = copy_with(outlined_study, tmp_path / "study", path=paths, region=masks)
    (folder := tmp_path / "chosen/download/masks").mkdir(parents=True)
    for path in (first, second):
        shutil.copy(ImageLibrary(outlined_study).locate(path), folder.parent)
    drawn = np.pad(np.ones((8, 8), bool), ((20, 20), (28, 28)))
    Image.fromarray(drawn).save(folder.parent / mask.format(stems[0]))
    monkeypatch.setattr(access, "allowed_roots", lambda: (tmp_path / "chosen",) if is_shared else None)

    library = ImageLibrary(study, tmp_path / "chosen")
    assert [library.status(row) for row in range(3)] == ["verified", "verified", "missing"]
    np.testing.assert_array_equal(library.outlines(0)[0].weights, drawn)
    assert library.outlines(1) == [None]
    assert f"{len(stems) - 1} masks" in absent_masks(library)


def test_a_shared_app_reads_no_mask_outside_the_chosen_folder(outlined_study, tmp_path, monkeypatch):
    Image.new("1", (64, 48)).save(tmp_path / "a.png")
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/a.png").symlink_to(tmp_path / "a.png")
    study = copy_with(outlined_study, tmp_path / "study", region="../a.png")
    assert ImageLibrary(study, tmp_path / "chosen").outlines(0)[0].is_empty
    monkeypatch.setattr(access, "allowed_roots", lambda: (tmp_path / "chosen",))
    assert ImageLibrary(study, tmp_path / "chosen").outlines(0) == [None]


def test_an_older_study_keeps_its_own_column_named_region(tiny_study, tmp_path):
    study = copy_with(tiny_study, tmp_path / "study", region="1 2 30 40")
    study.manifest.model_copy(update={"format": 3}).write(study.folder)
    older = Study(study.folder)
    assert older.images["region (table)"][0] == "1 2 30 40"
    assert ImageLibrary(older).outlines(0) == [None]


def test_a_simulated_study_draws_its_true_outlines():
    library = ImageLibrary(open_study("simulated-ovarian"))
    assert library.outlines(0)[0].area == library.frame(0).whole
    assert 0.02 < library.outlines(0)[0].weights.mean() < 0.5


def test_exported_coco_brings_the_same_outlines_back(outlined_study, tiny_study, tmp_path):
    file = milcore.export_outlines(outlined_study, tmp_path / "outlines.json")
    cohort = read_cohort(ImageLibrary(outlined_study).folder / "cohort.csv", regions_from=file)
    assert list(cohort.images["region"]) == list(outlined_study.images["region"] + "; size 64 48")
    scores = [shape["score"] for shape in json.loads(file.read_bytes())["annotations"] if "score" in shape]
    presence = outlined_study.findings("kfold").presence
    assert scores == pytest.approx(presence[presence >= 0.5], abs=1e-3)
    with pytest.raises(MilcoreError, match="already exists"):
        milcore.export_outlines(outlined_study, file)
    with pytest.raises(MilcoreError, match="holds no outlines"):
        milcore.export_outlines(tiny_study, tmp_path / "other.json")


def test_a_shipped_study_names_no_folder_of_this_machine(outlined_study, tmp_path):
    built = copy_with(outlined_study, tmp_path / "built", path=f"{tmp_path}/" + outlined_study.images["path"])
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/new.md").write_text("")
    (built.folder / layout.IMAGE_FOLDER).write_text(str(tmp_path / "notes"))
    ship(built.folder, tmp_path / "new")
    assert list(Study(tmp_path / "new").images["path"]) == list("../" + outlined_study.images["path"])
