import shutil
import time
from pathlib import Path

import pytest

from milcore.cohort import read_cohort
from milcore.errors import MilcoreError
from milcore.mil.recipe import load_recipe
from milcore.pipelines.jobs import worker
from milcore.pipelines.jobs.job import Status, check_free, list_jobs, training_job, validation_job
from milcore.progress import Progress
from milcore.study import open_study
from tests.cohort.files import write_scans, write_table


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    write_scans(tmp_path, *(f"scans/P{n}.png" for n in range(12)))
    rows = [f"P{n},Stage {'I' * (1 + n % 2)},scans/P{n}.png" for n in range(12)]
    return read_cohort(write_table(tmp_path, "patient,label,image", *rows), positive="Stage I")


@pytest.fixture
def job(cohort, tiny_settings):
    recipe = load_recipe("fast", tiny_settings | {"methods": "instance-mean"})
    return training_job("trial", cohort, {"trial": recipe})


def wait_for(job, *states):
    for _ in range(1800):
        if (status := job.status()).state in states or not status.active:
            break
        time.sleep(0.1)
    assert status.state in states, (status, job.log.read_text())


def test_a_cancelled_job_can_be_run_again_and_gives_the_study(job, cohort):
    job.start()
    wait_for(job, "running")
    with pytest.raises(MilcoreError, match="still running"):
        job.discard()
    job.cancel()
    wait_for(job, "cancelled")
    assert not job.saved_studies

    (found_again,) = list_jobs()
    worker.run(found_again)
    assert job.status().state == "finished"
    job.discard()
    study = open_study("trial")
    assert list_jobs() == []
    assert study.manifest.label_names == ("Stage II", "Stage I")
    assert study.bags["label"].tolist() == cohort.bags["label"].tolist()
    assert study.images["path"][0] == "scans/P0.png"


def test_a_job_that_cannot_train_says_why(job, cohort):
    (cohort.root / "scans/P3.png").unlink()
    worker.run(job)
    assert job.status().state == "failed"
    assert "'scans/P3.png' was not found" in job.status().message


def test_a_job_names_the_apps_fields(cohort, tiny_settings, monkeypatch):
    job = training_job("trial", cohort, {"trial": load_recipe("fast", tiny_settings | {"folds": 7})})
    monkeypatch.setattr(worker, "_yield_to_the_app", lambda: None)
    monkeypatch.setattr(worker, "_stop_when_asked", lambda job: None)
    worker.main(job.folder)
    assert job.status().state == "failed"
    assert "fewer folds with the field “Folds”" in job.status().message


def test_a_job_is_running_only_while_its_process_lives(job):
    job.report(Status(state="running"))
    with job.lock():
        assert job.status().state == "running"
    assert job.status().state == "failed"
    assert "interrupted" in job.status().message


def test_a_damaged_job_can_be_discarded(job):
    (job.folder / "status.json").write_text("{")
    assert job.status().state == "failed"
    job.discard()
    assert list_jobs() == []


@pytest.mark.parametrize("name", ["trial", "TRIAL", "", "../up", ".hidden", "a/b"])
def test_a_name_must_be_new_and_stay_in_its_folder(job, cohort, name):
    with pytest.raises(MilcoreError, match=r"(?i)name"):
        training_job(name, cohort, {name: load_recipe()})


def test_time_left_follows_the_speed_of_this_run_and_this_stage():
    statuses = []
    report = worker.Reporter(statuses.append, clock=iter([0, 0.1, 10, 11]).__next__)
    for stage, done in [("Fitting", 40), ("Fitting", 41), ("Fitting", 60), ("Saving", 0)]:
        report(Progress(stage, done, 100))
    assert [(status.done, status.seconds_left) for status in statuses] == [(40, None), (60, 20), (0, None)]


def test_training_goes_on_while_its_status_cannot_be_replaced(job, monkeypatch):
    """Windows refuses to replace a file that the app is reading."""
    replace = Path.replace

    def refuse_the_status(draft, target):
        if Path(target).name == "status.json":
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", refuse_the_status)
    monkeypatch.setattr("milcore.atomic._PAUSES", ())
    worker.run(job)
    assert job.status().state == "finished"
    assert len(open_study("trial").bags) == 12


def test_a_study_that_has_gone_leaves_no_finished_job_and_frees_its_name(job, cohort):
    recipes = job.plan().recipes
    worker.run(job)
    shutil.rmtree(job.studies[0])
    assert list_jobs() == []
    assert training_job("trial", cohort, recipes).plan().recipes == recipes


def test_one_of_several_studies_that_has_gone_frees_its_name(cohort, tiny_study):
    several = training_job("several", cohort, dict.fromkeys("ab", load_recipe()))
    kept, gone = (shutil.copytree(tiny_study.folder, folder) for folder in several.studies)
    several.report(Status(state="finished"))
    assert list_jobs() == [several]
    shutil.rmtree(gone)
    assert check_free("b") == gone
    assert open_study("a").folder == kept


def test_several_encoders_share_their_splits_and_one_that_is_missing_holds_up_no_other(job, cohort):
    recipe = job.plan().recipes["trial"]
    recipes = {
        "a": recipe,
        "b": recipe.changed({"encoder_weights": "absent.safetensors"}),
        "c": recipe.changed({"features": "pooled"}),
    }
    several = training_job("several", cohort, recipes)
    for _ in ("start", "resume"):
        worker.run(several)
        assert several.status().state == "failed"
        assert "absent.safetensors" in several.status().message
        assert "already exists" not in several.status().message
    assert [folder.name for folder in several.saved_studies] == ["a", "c"]
    assert open_study("a").splits.equals(open_study("c").splits)
    with pytest.raises(MilcoreError, match="named 'b'"):
        training_job("b", cohort, {"b": recipe})


def test_a_validation_job_applies_the_locked_models(tiny_study, cohort):
    job = validation_job("elsewhere", cohort, tiny_study)
    for _ in ("start", "resume after a cancel that came too late"):
        worker.run(job)
        assert job.status().state == "finished"
    assert open_study("elsewhere").manifest.trained_on == tiny_study.manifest.id
