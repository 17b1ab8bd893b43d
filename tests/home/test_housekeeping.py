import shutil
from pathlib import Path

import pytest

import milcore
from milcore import locations
from milcore.cases.readers import organising
from milcore.cases.readers.reader_study import reader_studies
from milcore.cases.review.reviews import reviews, write_note
from milcore.cohort import read_cohort
from milcore.cohort.archives import scans_home
from milcore.errors import MilcoreError
from milcore.home.housekeeping import (
    clear_cache,
    copy_of,
    delete_scans,
    delete_study,
    home_parts,
    rename_study,
    without_scans,
    without_study,
)
from milcore.mil.recipe import load_recipe
from milcore.pipelines.jobs.job import Status, training_job
from milcore.study import ImageLibrary, list_studies, open_study, remember_study
from tests.cases.review.readings import start


@pytest.fixture
def scans(tiny_cohort, tiny_study, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    return shutil.copytree(tiny_cohort.parent, scans_home() / "upload")


@pytest.fixture
def study(tiny_study, scans):
    folder = shutil.copytree(tiny_study.folder, locations.user_studies() / "ours")
    (folder / "image-folder.txt").write_text("../../scans/upload")
    return open_study("ours")


def test_what_depends_on_a_study_and_on_its_scans_is_named(study, scans):
    assert without_scans(scans_home() / "other") == ["No study uses them."]
    start(ImageLibrary(study))
    write_note(study, "P003", "Seen")
    of_scans, of_study = " ".join(without_scans(scans)), " ".join(without_study(study))
    assert "study 'ours'" in of_scans
    assert "reader study 'Trial'" in of_scans
    assert "reader study 'Trial'" in of_study
    assert "reviews of 1 case" in of_study


def test_a_closed_reader_study_is_named_unless_a_copy_still_opens_it(study):
    start(ImageLibrary(study))
    organising.close(reader_studies(study)[0].id)
    start(ImageLibrary(study))
    write_note(study, "P003", "Seen")
    alone = without_study(study)
    assert "closed reader study 'Trial' can no longer be opened" in alone[1]

    milcore.export_study(study, model := locations.home() / "model.zip", model_only=True)
    milcore.import_study(model, name="model")
    assert (without_study(study), copy_of(study)) == (alone, None)
    assert without_study(open_study("model")) == []

    copy = shutil.copytree(study.folder, study.folder.with_name("copy"))
    assert (without_study(study), copy_of(study).name) == (
        ["Its uploaded scans stay, under Storage."],
        "copy",
    )
    (copy / "image-folder.txt").write_text("nowhere")
    assert without_study(study) == [alone[0], alone[-1]]


def test_a_renamed_study_keeps_its_images_and_reviews_and_frees_its_name(study, scans):
    write_note(study, "P003", "Seen")
    for taken in ("Simulated-Ovarian", "../up"):
        with pytest.raises(MilcoreError, match=r"(?i)name"):
            rename_study(study.folder, taken)
    rename_study(study.folder, "theirs")
    renamed = open_study("theirs")
    assert "ours" not in list_studies()
    assert (ImageLibrary(renamed).folder, list(reviews(renamed))) == (scans, ["P003"])
    delete_study(renamed.folder)
    assert list(locations.user_studies().iterdir()) == []
    assert (scans / "cohort.csv").is_file()


def test_a_study_outside_the_home_folder_is_never_deleted(study, tmp_path):
    remember_study(outside := Path(shutil.move(study.folder, tmp_path / "outside")))
    moved = rename_study(outside, "elsewhere")
    assert list_studies()["elsewhere"] == moved == tmp_path / "elsewhere"
    delete_study(moved)
    assert "elsewhere" not in list_studies()
    assert (moved / "study.json").is_file()


def test_a_shipped_study_stays(scans, tiny_study, tmp_path, monkeypatch):
    monkeypatch.setattr(locations, "shipped_studies", lambda: tmp_path / "shipped")
    folder = shutil.copytree(tiny_study.folder, tmp_path / "shipped/demo")
    for change in (delete_study, lambda folder: rename_study(folder, "mine")):
        with pytest.raises(MilcoreError, match="comes with milcore"):
            change(folder)


def test_a_running_job_keeps_its_scans_and_the_cache(scans):
    (locations.home() / "cache").mkdir()
    (locations.home() / "cache/features.sqlite").write_bytes(bytes(1234))
    job = training_job("trial", read_cohort(scans / "cohort.csv"), {"trial": load_recipe()})
    job.report(Status(state="running"))
    with job.lock():
        for remove in (clear_cache, lambda: delete_scans(scans)):
            with pytest.raises(MilcoreError, match="job 'trial'"):
                remove()
    assert without_scans(scans) == ["The job 'trial' can no longer be finished."]
    sizes = {title: size for title, _, size in home_parts()}
    assert sizes["Cache"] == 1234
    assert sum(sizes.values()) == sum(f.stat().st_size for f in locations.home().rglob("*") if f.is_file())
    clear_cache()
    delete_scans(scans)
    assert {title for title, _, size in home_parts() if size} == {"Jobs"}
