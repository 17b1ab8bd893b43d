import shutil
import sqlite3
from pathlib import Path

import pytest

import milcore
from milcore import locations
from milcore.cases.outlining import picture_set
from milcore.cases.readers import organising
from milcore.cases.readers.reader_study import reader_studies
from milcore.cases.register.store import Register
from milcore.cases.review.corrections import leave_out
from milcore.cases.review.database import fetch, write_transaction
from milcore.cases.review.outlines import save_outline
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
from milcore.home.records import left_behind, of_shipped_studies, records_of
from milcore.imaging import Box
from milcore.imaging.outlines import Outline
from milcore.mil.recipe import load_recipe
from milcore.pipelines.jobs.job import Status, training_job
from milcore.study import ImageLibrary, list_studies, open_study, remember_study
from milcore.study.authors import form_ids, save_answers
from milcore.study.dictionaries import save_edits
from milcore.tables.dictionary import Entry
from tests.cases.register.filling import entry, pictures
from tests.cases.review.readings import read, start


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
    assert "The reviews and corrections of 1 case." in records_of(study).described


def test_a_closed_reader_study_is_named_unless_a_copy_still_opens_it(study):
    start(ImageLibrary(study))
    organising.close(reader_studies(study)[0].id)
    start(ImageLibrary(study))
    write_note(study, "P003", "Seen")
    alone = without_study(study), records_of(study).described
    assert alone[1].count("The reader study 'Trial', with its answers.") == 2

    milcore.export_study(study, model := locations.home() / "model.zip", model_only=True)
    milcore.import_study(model, name="model")
    assert (without_study(study), records_of(study).described, copy_of(study)) == (*alone, None)
    assert without_study(open_study("model")) == records_of(open_study("model")).described == []

    copy = shutil.copytree(study.folder, study.folder.with_name("copy"))
    assert without_study(study) == ["Its uploaded scans stay, under Storage."]
    assert (records_of(study).described, copy_of(study).name) == ([], "copy")
    (copy / "image-folder.txt").write_text("nowhere")
    assert without_study(study) == alone[0]


def keep_records(study, word):
    """Write `word` into a register, its images, a review, a correction and the authors' answers."""
    register, bag = Register(study), study.bags["bag"][0]
    number = register.add(entry(study, word), pictures(1), images=word.encode())
    register.record_outcomes({number: study.manifest.label_names[0]}, reason=word)
    register.withdraw(number, word)
    register.set_blinding("silent", author=word)
    write_note(study, bag, word)
    leave_out(study, bag, word)
    save_answers(form_ids(study, of_register=True), {"title": word})


def files_with(word):
    return {p.suffix for p in locations.home().rglob("*") if p.is_file() and word.encode() in p.read_bytes()}


def test_a_deleted_studys_records_stay_until_they_are_erased_without_a_trace(study):
    other = open_study("biliary-atresia")  # It shares its register with a shipped validation.
    keep_records(other, "KEPT-1")
    keep_records(study, "SECRET-1")
    _, (reader, _) = start(ImageLibrary(study), readers=("SECRET-1", "Bo"))
    read(reader, 1)
    save_outline(min(picture_set(study)), Outline((Box(1, 1, 9, 9),), size=(64, 64)), replaces=None)
    save_edits(study.manifest, {"age": Entry(label="SECRET-1")})
    milcore.thresholds(study, rule_out=0.1, save=True)
    named, kept = records_of(study).described, of_shipped_studies()[other.name].described
    assert len(named) == 8 and left_behind().described == []

    delete_study(study.folder)
    assert left_behind().described == named
    assert files_with("SECRET-1") == {".sqlite3", ".zip", ".json"}
    left_behind().erase()
    assert (left_behind().described, of_shipped_studies()[other.name].described) == ([], kept)
    assert (files_with("SECRET-1"), files_with("KEPT-1")) == (set(), {".sqlite3", ".zip", ".json"})
    with pytest.raises(sqlite3.IntegrityError), write_transaction() as db:
        db.execute("DELETE FROM register_entries")

    of_shipped_studies()[other.name].erase()
    tables = fetch("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    assert [name for (name,) in tables if fetch(f"SELECT * FROM {name}")] == []


@pytest.mark.parametrize("fault", ["damaged", "not there"])
def test_nothing_is_erased_that_a_study_which_does_not_open_may_own(study, tmp_path, fault):
    write_note(study, "P003", "Seen")
    listed_earlier = records_of(study)
    remember_study(copy := shutil.copytree(study.folder, tmp_path / "drive" / "copy"))
    if fault == "damaged":
        (copy / "study.json").write_text("{")
    else:
        copy.parent.rename(tmp_path / "unplugged")
    for attempt in (left_behind, of_shipped_studies, lambda: records_of(study), listed_earlier.erase):
        with pytest.raises(MilcoreError, match=f"No records can be erased.*copy.*{fault}"):
            attempt()
    delete_study(copy)
    assert records_of(study) == listed_earlier


def test_the_records_of_a_study_that_came_back_meanwhile_are_not_erased(study, tmp_path):
    write_note(study, "P003", "Seen")
    study.folder.rename(tmp_path / "away")
    shown = left_behind()
    assert shown.described
    (tmp_path / "away").rename(study.folder)
    shown.erase()
    assert list(reviews(study)) == ["P003"]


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
