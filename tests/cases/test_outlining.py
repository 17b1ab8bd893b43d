"""The walk through a cohort's images, the outlines that it saves, and the job that applies them."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from milcore import locations
from milcore.cases.outlining import Outlinable, Walk, picture_set, why_unused
from milcore.cases.review import corrections
from milcore.cases.review.outlines import drawn_outlines, read_outlines, save_outline
from milcore.cases.revising import Pending
from milcore.cohort import read_cohort
from milcore.cohort.audit.inspection import inspect_files
from milcore.cohort.saving import cohort_table, saved_choices
from milcore.errors import MilcoreError
from milcore.home.exchange import OUTLINES
from milcore.home.exporting import prepare_export
from milcore.home.housekeeping import rename_study
from milcore.home.importing import import_study
from milcore.home.records import records_of
from milcore.imaging import Box, Source
from milcore.imaging.outlines import Outline
from milcore.mil.recipe import Recipe, load_recipe
from milcore.pipelines.jobs.job import Job, list_jobs
from milcore.study import ImageLibrary, Study
from tests.cohort.files import speckle, write_scans, write_table
from tests.imaging.builders import video

BOX, CELL = Box(8, 6, 30, 28), "8 6 30 28; size 64 48"


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))


@pytest.fixture
def images(tiny_study):
    return Outlinable.of_study(ImageLibrary(tiny_study))


def draw(walk, *answers):
    for boxes in answers:
        picture, _, _ = walk.show(walk.path)
        walk.save(picture, boxes)
        walk.finish(picture)


def inspected(table, recipe):
    cohort = read_cohort(table)
    inspection = inspect_files(cohort.root, cohort.images.groupby("bag")["path"].agg(list).tolist())
    return cohort, Outlinable.of_cohort(cohort, inspection, recipe)


def test_the_walk_is_spread_over_patients_centres_folds_and_outcomes(tiny_study, images):
    walk = Walk.through(images)
    rows = tiny_study.predictions.query("validation == 'kfold'").drop_duplicates("id").set_index("id")
    chosen = rows.loc[images.files["bag"][walk.paths]]
    assert chosen["patient"].nunique() == len(chosen) == 20
    for column, kinds in {"center": 2, "fold": 3, "label": 2}.items():
        counts = chosen[column].value_counts()
        assert len(counts) == kinds and counts.max() - counts.min() <= 2
    assert 4 < (chosen["label"].diff() != 0).sum() < 16, "the order gives the outcome away"

    while len(walk.paths) < len(images.files):
        walk.step(100)
        walk.extend()
    assert sorted(walk.paths) == sorted(tiny_study.images["path"])


def test_a_new_walk_takes_up_after_the_outlined_images(images):
    walk = Walk.through(images)
    draw(walk, [BOX], [], None)
    walk.finish(walk.show(walk.paths[0])[0])  # An Enter that comes late.
    assert walk.place == 3

    later = Walk.through(images)
    assert (later.paths[:2], later.place, len(set(later.paths))) == (walk.paths[:2], 2, 20)
    assert [later.show(path)[2] for path in later.paths[:3]] == [(BOX,), (), None]
    assert images.new_cells() == {walk.paths[0]: CELL, walk.paths[1]: "none; size 64 48"}
    of_case = Walk.through(images, "P035")
    assert of_case.path == "images/P035_0.png"


def test_a_second_window_overwrites_nothing_that_it_has_not_shown(images):
    one, other = Walk.through(images), Walk.through(images)
    picture, _, _ = other.show(path := other.path)
    draw(one, [BOX])
    with pytest.raises(MilcoreError, match="another window"):
        other.save(picture, [])
    assert other.show(path)[2] == (BOX,)
    other.save(picture, [])
    assert one.show(path)[2] == ()


def test_deleting_a_box_undoes_it_in_a_trained_study_but_spares_the_tables_own(images):
    walk = Walk.through(images)
    draw(walk, [BOX], [BOX])
    cells = dict(zip(walk.paths, [CELL, "masks/own.png"], strict=False))
    trained = replace(images, images=images.images.assign(region=images.images["path"].map(cells).fillna("")))
    assert trained.new_cells() == {walk.paths[1]: CELL}
    walk.step(-2)
    draw(walk, None, None)
    assert trained.new_cells() == {walk.paths[0]: ""}


def test_a_box_from_a_resized_copy_of_the_picture_is_scaled_to_this_one(images):
    walk = Walk.through(images)
    picture, _, _ = walk.show(path := walk.path)
    key = save_outline(picture, Outline((Box(17, 12, 128, 55),), size=(128, 96)), replaces=None)
    assert walk.show(path)[2] == (Box(8, 6, 64, 28),)
    cells = images.new_cells()
    assert cells == {path: "8 6 64 28; size 64 48"}
    trained = replace(images, images=images.images.assign(region=images.images["path"].map(cells).fillna("")))
    assert trained.new_cells() == {}
    save_outline(picture, None, replaces=key)
    assert trained.new_cells() == {path: ""}


def test_the_form_finds_a_studys_outlines_and_its_clean_table_holds_them(tiny_cohort, images, tmp_path):
    draw(Walk.through(images), [BOX], [])
    cohort, in_form = inspected(tiny_cohort, images.recipe)
    cells = in_form.new_cells()
    assert len(cells) == 2 and cells == images.new_cells()
    cohort = cohort.with_regions(cells)
    (table := tmp_path / "clean.csv").write_bytes(cohort_table(cohort, cohort.root))
    read_back = read_cohort(table, saved_choices(cohort, cohort.root)).images.set_index("path")["region"]
    assert read_back[read_back != ""].to_dict() == cells


def test_a_clip_is_outlined_on_a_frame_that_the_recipe_scores(tmp_path):
    write_scans(tmp_path, *(f"P{n}.png" for n in range(5)))
    (tmp_path / "clip.mp4").write_bytes(video([speckle(seed) for seed in range(21)]))
    rows = [f"P{n},{n % 2},P{n}.png" for n in range(5)]
    table = write_table(tmp_path, "patient,label,image", *rows, "P5,1,clip.mp4")
    _, images = inspected(table, Recipe(folds=2).changed({"preprocessing.max_frames": 3}))
    assert list(images.pictures["clip.mp4"]) == [0, 10, 20]
    walk = Walk.through(images, "P5")
    draw(walk, [BOX])
    assert images.new_cells()["clip.mp4"].startswith("frame 11: 8 6 30 28")


def test_outlines_wait_until_every_fold_has_enough_and_one_press_makes_one_job(
    tiny_study, images, monkeypatch
):
    monkeypatch.setattr(Job, "start", lambda job: None)
    study = Study(shutil.copytree(tiny_study.folder, locations.user_studies() / "ours"))
    walk = Walk.through(images)
    draw(walk, [BOX], [BOX], [BOX], [], [])
    corrections.relabel(study, "P001", "malignant", "Histology")
    early = Pending.of(study, images)
    assert early.lesions_needed and early.changes.description == "1 label corrected"

    draw(walk, *[[BOX]] * 12)
    pending = Pending.of(study, images)
    assert pending.changes.description == "17 images outlined and 1 label corrected"
    assert pending.start() == pending.start() == list_jobs()[0] and len(list_jobs()) == 1
    assert (list_jobs()[0].name, list_jobs()[0].plan().changes) == ("ours-2", pending.changes)
    assert early.start().name == "ours-3"
    with pytest.raises(MilcoreError, match="needs this study"):
        rename_study(study.folder, "other")


def test_a_recipe_that_cannot_use_outlines_says_so():
    assert why_unused(Recipe()) == ""
    assert "turned off" in why_unused(Recipe(outlines=False))
    assert "frozen encoder" in why_unused(load_recipe("ovarian-ultrasound"))


def test_outlines_travel_with_a_whole_study_alone(tiny_study, images, tmp_path, monkeypatch):
    draw(Walk.through(images), [BOX], [])
    sent, export = drawn_outlines(), prepare_export(tiny_study)
    assert OUTLINES not in [member.name for member in prepare_export(tiny_study, model_only=True).members]
    assert "The outlines drawn on 2 images." in records_of(tiny_study).described

    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "colleague"))
    draw(Walk.through(images), [Box(1, 1, 9, 9)])
    own = drawn_outlines()
    imported = import_study(Source.from_bytes("tiny.zip", export.zipped()))
    assert drawn_outlines() == sent | own
    assert imported.notes == ("You had drawn on 1 image too, and your outlines were kept.",)


@pytest.mark.parametrize("outline", ["", "mask.png; size 64 48", "1 1 99 9; size 64 48", "frame 2: none"])
def test_a_received_outline_must_be_boxes_inside_its_picture(tiny_study, outline):
    pictures = picture_set(tiny_study)
    row = {
        "key": "a",
        "picture": min(pictures),
        "outline": outline,
        "at": pd.Timestamp(0, tz="UTC").isoformat(),
    }
    with pytest.raises(MilcoreError, match="damaged"):
        read_outlines(json.dumps({"format": 1, "outlines": [row]}).encode(), pictures)
