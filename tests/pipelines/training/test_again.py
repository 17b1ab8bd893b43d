"""Training a study again, with outlines and corrections, on its own splits."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import milcore
from milcore.cases.review.corrections import label_of, relabel
from milcore.cohort.simulate import Simulation, ovarian, write_cohort
from milcore.errors import MilcoreError
from milcore.mil.nn.model import Backbone
from milcore.mil.recipe import Recipe
from milcore.mil.splits import make_splits, saved_splits, splits_table
from milcore.outcome import Outcome
from milcore.pipelines.training.again import Again
from milcore.pipelines.training.pipeline import train_again
from milcore.progress import ignore_progress
from milcore.study import Study
from milcore.study.images import use_folder
from milcore.study.revisions import Changes, all_changes, earlier_predictions, revisions_of
from tests import tiny
from tests.running import milcore_command

pytestmark = pytest.mark.slow
QUICK = {"methods": "instance-mean"}


@pytest.fixture(scope="module")
def first(tiny_cohort, tiny_settings, tmp_path_factory):
    return milcore.train(
        tiny_cohort, tmp_path_factory.mktemp("again") / "first", settings=tiny_settings | QUICK
    )


def again(study, out, **changes):
    return train_again(Again(study, Changes(**changes)), out, ignore_progress)


def boxes(study, rows):
    return dict.fromkeys(study.images["path"][rows], "8 8 36 36")


def test_with_no_change_the_risks_are_the_same(first, tmp_path):
    second = again(first, tmp_path / "second")
    pd.testing.assert_frame_equal(second.predictions, first.predictions)
    pd.testing.assert_frame_equal(second.images, first.images)
    assert second.manifest.data_sha256 == first.manifest.data_sha256
    assert second.manifest.flow == first.manifest.flow
    assert revisions_of(second)[0].other_differences == ()


def test_corrections_keep_the_splits_and_every_earlier_result(first, tmp_path):
    second = again(first, tmp_path / "second", labels={"P001": "malignant"}, left_out=("P002",))
    third = again(second, tmp_path / "third", labels={"P003": "benign"})

    kept = first.splits[first.splits["bag"] != "P002"].reset_index(drop=True)
    pd.testing.assert_frame_equal(third.splits, kept)
    assert not splits_table(third.bags, make_splits(third.bags, third.manifest.recipe)).equals(kept)
    assert third.bags.set_index("bag")["label"][["P000", "P001", "P003"]].tolist() == [1, 1, 0]
    assert [(step.kind, step.bags) for step in third.manifest.flow.exclusions] == [("corrected", 1)]
    assert "2 labels corrected and 1 case left out" in third.manifest.warnings[-1]
    assert [revision.study for revision in revisions_of(third)] == [first.manifest.id, second.manifest.id]
    for rows, study in zip(earlier_predictions(third), (first, second), strict=True):
        assert rows["probability"].tolist() == study.predictions["probability"].tolist()

    put_back = Changes(labels={"P001": label_of(first, "P001")})
    assert all_changes(third, put_back).labels == {"P003": "benign"}
    assert "seen: 1 case left out." in Again(second, put_back).warnings[0]


def test_the_command_corrects_a_class_and_keeps_the_classes_as_they_were_listed(
    tiny_settings, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    table = tiny.write_cohort(tmp_path, patients=12, classes=3)
    table.write_text(re.sub(r"(P000_\d.png),malignant", r"\1,metastasis", table.read_text()))
    listed = {"classes": "benign,cancer=malignant+metastasis,borderline", "positive": "cancer"}
    settings = tiny_settings | QUICK | {"validation": "kfold", "folds": 2}
    first = milcore.train(table, tmp_path / "first", settings=settings, choices=listed)
    with pytest.raises(MilcoreError, match="nothing new to learn from"):
        milcore.train_again(first, tmp_path / "second")

    relabel(first, "P001", "cancer", "Histology")
    relabel(first, "P003", "benign", "Histology")
    code, _, said = milcore_command(capsys, "train-again", first.folder, "--out", tmp_path / "second")
    assert code == 0 and "with 2 labels corrected" in said
    second = Study(tmp_path / "second")
    assert second.manifest.outcome == Outcome(("benign", "cancer", "borderline"), ("cancer",))
    assert second.manifest.recipe == first.manifest.recipe
    assert [label_of(study, "P001") for study in (first, second)] == ["borderline", "cancer"]
    is_corrected = first.images["bag"].isin(["P001", "P003"])
    assert second.images["image_label"].equals(first.images["image_label"].mask(is_corrected, ""))
    (before,) = earlier_predictions(second.viewing(["borderline"]))
    columns = ["label", "probability"]
    np.testing.assert_allclose(before[columns], first.viewing(["borderline"]).predictions[columns])

    for left_out, fault in (
        (("P004", "P007", "P010"), "no case is 'borderline'"),
        (("P004", "P007"), "a fold"),
    ):
        with pytest.raises(MilcoreError, match=f"{fault}.*Undo some"):
            again(second, tmp_path / "third", left_out=left_out)


def test_further_boxes_encode_nothing(first, tmp_path, monkeypatch):
    second = again(first, tmp_path / "second", regions=boxes(first, slice(0, 84, 6)))
    monkeypatch.setattr(Backbone, "_steps", lambda *_: pytest.fail("An image was encoded again."))
    third = again(second, tmp_path / "third", regions=boxes(first, slice(1, 84, 12)))
    assert (second.manifest.outlines.lesions, third.manifest.outlines.lesions) == (14, 21)
    assert not third.predictions["probability"].equals(second.predictions["probability"])


def test_a_moved_folder_serves_unless_it_holds_another_picture(first, tiny_cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    moved = shutil.copytree(tiny_cohort.parent / "images", tmp_path / "moved" / "scans")
    use_folder(first, moved.parent)
    second = again(first, tmp_path / "second")
    assert second.images["path"][0] == "scans/P000_0.png"
    assert second.manifest.data_sha256 == first.manifest.data_sha256

    Image.fromarray(np.random.default_rng(1).integers(20, 120, (48, 64), np.uint8)).save(moved / "P000_0.png")
    with pytest.raises(MilcoreError, match=r"P000_0\.png is not the image that was scored"):
        again(first, tmp_path / "third")
    (moved / "P000_0.png").unlink()
    with pytest.raises(MilcoreError, match=r"P000_0\.png', which is not in"):
        again(first, tmp_path / "third")


def test_a_simulated_study_draws_its_images_again(tiny_settings, tmp_path, monkeypatch):
    def draw_quickly(seed, patient, view):
        pixels = np.random.default_rng([seed, patient, view]).integers(20, 120, (48, 64), np.uint8)
        return pixels, np.indices(pixels.shape).max(0) < 24

    monkeypatch.setattr(ovarian, "draw", draw_quickly)
    table = write_cohort(Simulation(kind="ovarian", seed=222, patients=10), tmp_path / "cohort")
    settings = tiny_settings | QUICK | {"folds": 2, "validation": "kfold"}
    first = milcore.train(table, tmp_path / "first", settings=settings)
    shutil.rmtree(table.parent)
    second = again(Study(first.folder), tmp_path / "second")
    assert second.manifest.outlines == first.manifest.outlines
    assert second.manifest.simulation == first.manifest.simulation
    assert second.manifest.data_sha256 == first.manifest.data_sha256


@pytest.mark.parametrize("seed", range(3))
def test_saved_splits_read_back_as_they_were_made(seed):
    """Some patients were seen at two centres, and so are in neither side of a split that leaves one out."""
    random = np.random.default_rng(seed)
    columns = {"patient": random.integers(60, size=90), "center": random.choice(list("ABC"), 90)}
    bags = pd.DataFrame(columns).astype(str).assign(bag=list(map(str, range(90))), label=[0, 1] * 45)
    made = make_splits(bags, Recipe(threshold="youden", seed=seed))
    for one, other in zip(made, saved_splits(bags, splits_table(bags, made)), strict=True):
        np.testing.assert_equal(vars(one), vars(other))
