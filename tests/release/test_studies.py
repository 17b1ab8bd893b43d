"""A release's studies and recipes open whole, and score as they did."""

import shutil

import pytest
from PIL import Image

import milcore
from milcore.mil.recipe import FORMAT, load_recipe
from milcore.study import ImageLibrary, list_studies
from tests.release.fixtures import CLOSE, FIXTURES
from tests.tiny import bag_frames


def test_each_study_gives_the_same_results_and_scores_a_case_as_it_did(root, expected):
    for name, then in expected["studies"].items():
        study = milcore.open_study(name)
        assert (study.manifest.id, len(study.images)) == (then["id"], then["images"])
        results = milcore.evaluate(study, resamples=20)
        aurocs = {f"{r.validation}/{r.method}": r.metrics["auroc"].estimate for r in results}
        assert aurocs == pytest.approx(then["auroc"]), name
        assert all(bag_frames(ImageLibrary(study), study.bags["bag"].iloc[1])), name

        prediction = milcore.predict(study, root / "case")
        assert prediction.raw_probabilities == pytest.approx(then["risks"], **CLOSE), name
        for image, (image_name, risk, attention) in zip(prediction.images, then["case_images"], strict=True):
            assert (image.name, image.probability) == (image_name, pytest.approx(risk, **CLOSE))
            assert image.attention == pytest.approx(attention, **CLOSE)
        for values, risks in then.get("with_values", []):
            prediction = milcore.predict(study, root / "case", values=values)
            assert prediction.raw_probabilities == pytest.approx(risks, **CLOSE), (name, values)


def test_opening_changes_no_file_of_a_study(root, release):
    milcore.predict("frozen", root / "case")
    stored, opened = FIXTURES / release / "home/studies/frozen", list_studies()["frozen"]
    for file in stored.rglob("*.*"):
        assert (opened / file.relative_to(stored)).read_bytes() == file.read_bytes()


def test_a_moved_folder_of_scans_is_still_remembered(root):
    (root / "home/studies/frozen/image-folder.txt").unlink()
    assert ImageLibrary(milcore.open_study("frozen")).folder == root / "cohort"


@pytest.mark.slow
def test_a_recipe_file_means_what_it_meant_and_gives_the_same_id(root):
    earlier = milcore.open_study("frozen").manifest
    settings = {"preprocessing.version": earlier.recipe.preprocessing.version}
    study = milcore.train(
        root / "cohort/cohort.csv", root / "again", recipe=root / "mine.yaml", settings=settings
    )
    assert (study.manifest.recipe, study.manifest.id) == (earlier.recipe, earlier.id)
    # The first release's build was its id, which must not pass for the hash of any new weights.
    assert study.manifest.build != earlier.id


def test_a_recipe_file_without_a_format_keeps_the_defaults_of_its_time(tmp_path):
    (file := tmp_path / "short.yaml").write_text("folds: 3\n")
    assert (load_recipe(file).features, load_recipe(file).mirror) == ("blocks", True)
    file.write_text("format: 2\nfolds: 3\n")
    assert load_recipe(file) == load_recipe("fast", {"folds": 3, "name": "short"})
    file.write_text(f"format: {FORMAT + 1}\n")
    with pytest.raises(milcore.MilcoreError, match=rf"short\.yaml says 'format: {FORMAT + 1}'"):
        load_recipe(file)


def test_a_study_knows_a_swap_and_with_fingerprints_a_lossy_copy(root, release):
    images, library = root / "cohort/images", ImageLibrary(milcore.open_study("frozen"))
    shutil.copy(images / "P002_0.png", images / "P000_0.png")
    Image.open(images / "P001_0.png").copy().save(images / "P001_0.png", "JPEG")
    copy = "unverified" if release == "e6b62d9" else "verified"
    assert [library.status(row) for row in range(3)] == ["mismatch", copy, "verified"]
