"""The finder, and studies that learn from outlines where to look."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import milcore
from milcore.imaging import Box, Region, Source, prepare
from milcore.mil.finder import GRID, Finder, looks
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.model import Backbone
from milcore.mil.recipe import load_recipe
from milcore.pipelines.inference.heatmap import lesion_maps
from milcore.pipelines.inference.new_case import read_case, score_case
from milcore.pipelines.inference.scorer import Scorer
from milcore.pipelines.training.lesions import UNUSED
from milcore.study import ImageLibrary
from tests.tiny import bag_frames, write_cohort

QUICK = {"methods": "instance-mean", "validation": "kfold"}
corners = st.tuples(st.integers(0, 40), st.integers(0, 40), st.integers(1, 20), st.integers(1, 20))


@given(corners, st.sampled_from([3, 16, 64]))
def test_a_box_keeps_its_area_on_any_grid(corner, side):
    left, top, width, height = corner
    region = Region.of_boxes([box := Box(left, top, left + width, top + height)])
    assert region.box == box
    assert region.over(Box(0, 0, 70, 61), side).mean() * 70 * 61 == pytest.approx(width * height, rel=1e-4)


def test_the_finder_is_calibrated_though_it_samples_the_two_sides_unequally():
    random = np.random.default_rng(0)
    patches = random.normal(size=(200, GRID**2, 3)).astype(np.float32)
    inside = random.random(patches.shape[:2]) < expit(2 * patches[..., 0] - 3)
    found = Finder.fit(patches, inside.astype(float), seed=0).coefficients
    np.testing.assert_allclose(found, [2, 0, 0, -3], atol=0.2)


def test_a_given_outline_multiplies_the_weights():
    patches = np.random.default_rng(0).normal(size=(2, GRID**2, 3)).astype(np.float32)
    given, finder = np.zeros((2, GRID**2)), Finder(np.array([1, 0, 0, -1], np.float32))
    given[1, :10] = np.linspace(0.1, 1, 10)
    (look,) = looks([finder], patches, given)
    weights = expit(patches[..., 0] - 1) * [np.ones(GRID**2), given[1]]
    expected = [np.average(frame, 0, own) for frame, own in zip(patches, weights, strict=True)]
    np.testing.assert_allclose(look.features[:, :-1], expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["test_vit", "test_resnet"])
@pytest.mark.parametrize("settings", [{}, {"features": "pooled", "mirror": True}])
def test_any_encoder_gives_its_patches_from_the_pass_that_gives_its_features(encoder, settings):
    recipe = load_recipe("fast", settings | {"encoder": encoder, "preprocessing.size": 64})
    backbone, pixels = (
        Backbone(Encoder(recipe)),
        np.random.default_rng(0).integers(0, 255, (2, 64, 64, 3), "u1"),
    )
    features, patches = backbone.encode_with_patches(pixels)
    np.testing.assert_allclose(features, backbone.encode(pixels), atol=1e-6)
    assert patches.shape[:2] == (2, GRID**2)
    assert patches.std(1).mean() > 0


def test_the_held_out_finder_hits_the_squares_and_finds_none_elsewhere(outlined_study):
    findings, has_square = (
        outlined_study.findings("kfold"),
        outlined_study.images["image_label"] == "malignant",
    )
    assert np.array_equal(~np.isnan(findings.hit), has_square)
    assert np.nanmean(findings.hit) > 0.9
    assert findings.outlined[has_square].mean() == pytest.approx(24 * 24 / (48 * 64), abs=0.01)
    found = [findings.found(frame).is_lesion for frame in range(len(has_square))]
    assert (found == has_square).mean() > 0.9


def test_a_case_scores_as_it_was_stored_and_its_map_is_the_lesions_exact_part(outlined_study):
    study, scorer = outlined_study, Scorer(outlined_study)
    pixels = [
        prepare(frame, scorer.recipe.preprocessing) for frame in bag_frames(ImageLibrary(study), "P003")
    ]
    encoded = scorer.encode(pixels, folds=study.splits.query("bag == 'P003'")["fold"].tolist())
    fresh, stored = scorer.score(encoded), study.scores("P003")
    for method in study.methods:
        assert fresh.probability(method) == pytest.approx(stored.probability(method), abs=1e-3)
    for head, output in fresh.heads.items():
        maps = lesion_maps(scorer, encoded, head)
        np.testing.assert_allclose(maps.sum((1, 2)), output.lesion_logits[0, :, 0], atol=1e-3)


def test_an_external_cohorts_outlines_judge_the_finder_and_change_no_risk(outlined_study, tmp_path):
    tables = [
        write_cohort(tmp_path / str(o), patients=6, seed=1, prefix="X", outlines=o) for o in ("masks", None)
    ]
    outlined, plain = (milcore.validate(outlined_study, table, table.parent / "study") for table in tables)
    assert outlined.predictions["probability"].equals(plain.predictions["probability"])
    assert np.nanmean(outlined.findings("external").hit) > 0.5
    assert np.isnan(plain.findings("external").hit).all()


def test_a_model_only_file_keeps_the_finders(outlined_study, tmp_path, monkeypatch):
    image = ImageLibrary(outlined_study).locate("images/P000_0.png")
    file = milcore.export_study(outlined_study, tmp_path / "model.zip", model_only=True)
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    here, there = (milcore.predict(study, image) for study in (outlined_study, milcore.import_study(file)))
    assert here.probabilities == there.probabilities


def test_an_outline_outside_the_crop_is_refused(outlined_study):
    bag = read_case(
        outlined_study, [Source.from_path(ImageLibrary(outlined_study).locate("images/P000_0.png"))]
    )
    corner = replace(
        bag.instances[0], crops=(Box(20, 20, 64, 48),), outlines=(Region.of_boxes([Box(0, 0, 9, 9)]),)
    )
    with pytest.raises(milcore.MilcoreError, match="outside the part"):
        score_case(Scorer(outlined_study), replace(bag, instances=(corner,)))


def with_regions(study, folder, change):
    """Copy the study's table, with other cells for its outlines."""
    root = ImageLibrary(study).folder
    table = pd.read_csv(root / "cohort.csv")
    table = table.assign(image=[root / path for path in table["image"]], region=change(table))
    table.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def test_a_test_patients_outline_has_no_say_in_its_fold_and_nothing_is_encoded_again(
    outlined_study, tiny_settings, tmp_path, monkeypatch
):
    before = outlined_study.predictions.query("method == 'instance-mean'").reset_index(drop=True)
    tested = before["fold"] == "1"
    table = with_regions(
        outlined_study,
        tmp_path,
        lambda t: t["region"].mask(t["patient"].isin(before["id"][tested]), "50 30 60 44"),
    )
    monkeypatch.setattr(Backbone, "encode_with_patches", None)
    after = milcore.train(table, tmp_path / "study", settings=tiny_settings | QUICK).predictions
    assert after["probability"][tested].equals(before["probability"][tested])
    assert not np.isclose(after["probability"], before["probability"], rtol=1e-9)[~tested].any()


def test_a_fold_with_too_few_outlines_is_refused_before_any_encoding(
    outlined_study, tiny_settings, tmp_path, monkeypatch
):
    table = with_regions(outlined_study, tmp_path, lambda t: t["region"].where(t["center"] == "North"))
    monkeypatch.setattr(Encoder, "at_start", None)
    with pytest.raises(milcore.MilcoreError, match=r"centre 'North' held out.* 0 images"):
        milcore.train(table, tmp_path / "study", settings=tiny_settings)


def test_gradient_descent_uses_outlines_unless_its_head_is_not_linear(
    outlined_study, tiny_settings, tmp_path
):
    table = ImageLibrary(outlined_study).folder / "cohort.csv"
    settings = tiny_settings | QUICK | {"optimiser": "adamw", "epochs": 1}
    linear = milcore.train(table, tmp_path / "linear", settings=settings)
    deep = milcore.train(table, tmp_path / "deep", settings=settings | {"hidden": [4]})
    assert linear.manifest.finds_lesions
    assert not deep.manifest.finds_lesions
    assert UNUSED in set(deep.manifest.warnings) - set(linear.manifest.warnings)
