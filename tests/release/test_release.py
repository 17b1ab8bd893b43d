"""What the release e6b62d9 stored still opens whole, and what was written against it still works."""

import shutil

import pytest
from PIL import Image

import milcore
from milcore.mil.recipe import load_recipe
from milcore.study import ImageLibrary, list_studies
from tests.release.fixtures import EXPECTED, FIXTURES
from tests.release.surface import public_surface

# Another processor rounds differently.
CLOSE = {"abs": 2e-4}


@pytest.mark.parametrize("name", EXPECTED["studies"])
def test_a_study_gives_the_same_results_and_scores_a_case_as_it_did(root, name):
    study, expected = milcore.open_study(name), EXPECTED["studies"][name]
    assert (study.manifest.id, len(study.images)) == (expected["id"], expected["images"])
    results = milcore.evaluate(study, resamples=20)
    aurocs = {f"{each.validation}/{each.method}": each.metrics["auroc"].estimate for each in results}
    assert aurocs == pytest.approx(expected["auroc"])
    assert all(ImageLibrary(study).frames(study.bags["bag"].iloc[1]))

    prediction = milcore.predict(study, root / "case")
    assert prediction.probabilities == pytest.approx(expected["risks"], **CLOSE)
    for image, (image_name, risk, attention) in zip(prediction.images, expected["case_images"], strict=True):
        assert (image.name, image.probability) == (image_name, pytest.approx(risk, **CLOSE))
        assert image.attention == pytest.approx(attention, **CLOSE)


def test_opening_changes_no_file_of_a_study(root):
    milcore.predict("frozen", root / "case")
    for file in (FIXTURES / "home/studies/frozen").rglob("*.*"):
        assert (
            list_studies()["frozen"] / file.relative_to(FIXTURES / "home/studies/frozen")
        ).read_bytes() == file.read_bytes()


def test_a_saved_case_opens_with_its_risks(root):
    risks = milcore.predict("frozen", root / "saved-case.zip").probabilities
    assert risks == pytest.approx(EXPECTED["studies"]["frozen"]["risks"], **CLOSE)


def test_a_recipe_file_means_what_it_meant_and_gives_the_same_id(root):
    settings = {"preprocessing.version": 1}
    study = milcore.train(
        root / "cohort/cohort.csv", root / "again", recipe=root / "mine.yaml", settings=settings
    )
    earlier = milcore.open_study("frozen").manifest
    assert (study.manifest.recipe, study.manifest.id) == (earlier.recipe, earlier.id)
    assert study.manifest.build != earlier.build


def test_a_recipe_file_without_a_format_keeps_the_defaults_of_its_time(tmp_path):
    (file := tmp_path / "short.yaml").write_text("folds: 3\n")
    assert (load_recipe(file).features, load_recipe(file).mirror) == ("blocks", True)
    file.write_text("format: 2\nfolds: 3\n")
    assert load_recipe(file) == load_recipe("fast", {"folds": 3, "name": "short"})
    file.write_text("format: 3\n")
    with pytest.raises(milcore.MilcoreError, match=r"short\.yaml says 'format: 3'"):
        load_recipe(file)


def test_the_public_surface_has_only_grown():
    then, now = EXPECTED["surface"], public_surface()
    for part in ("names", "recipe_keys", "addresses"):
        assert set(then[part]) <= set(now[part]), part
    for name, members in then["classes"].items():
        assert set(members) <= set(now["classes"][name]), name
    for name, parameters in then["functions"].items():
        positional = [each for each in parameters if each["kind"] != "KEYWORD_ONLY"]
        assert now["functions"][name][: len(positional)] == positional, name
        assert all(each in now["functions"][name] for each in parameters), name
        assert all(each in parameters for each in now["functions"][name] if each["required"]), name
    for name, options in then["commands"].items():
        assert _flags(options) <= _flags(now["commands"][name]), name
        assert _flags(now["commands"][name], required=True) <= _flags(options, required=True), name


def _flags(options, required=False):
    return {flag for option in options if option["required"] or not required for flag in option["flags"]}


def test_an_older_study_knows_a_swap_and_calls_a_lossy_copy_unverified(root):
    images, library = root / "cohort/images", ImageLibrary(milcore.open_study("frozen"))
    shutil.copy(images / "P002_0.png", images / "P000_0.png")
    Image.open(images / "P001_0.png").copy().save(images / "P001_0.png", "JPEG")
    assert [library.status(row) for row in range(3)] == ["mismatch", "unverified", "verified"]
