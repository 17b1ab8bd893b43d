import time

import pytest

from milcore.cohort import read_cohort
from milcore.errors import MilcoreError
from milcore.jobs import Status, create_job, list_jobs, worker
from milcore.progress import Progress
from milcore.recipe import load_recipe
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
    return create_job("trial", cohort, load_recipe("fast", tiny_settings | {"methods": "instance-mean"}))


def wait_for(job, *states):
    for _ in range(1800):
        if (status := job.status()).state in states or not status.active:
            break
        time.sleep(0.1)
    assert status.state in states, (status, job.log.read_text())


def test_a_cancelled_job_can_be_run_again_and_gives_the_study(job, cohort):
    job.start()
    wait_for(job, "running")
    with pytest.raises(MilcoreError, match="still training"):
        job.discard()
    job.cancel()
    wait_for(job, "cancelled")
    assert not job.out.exists()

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


@pytest.mark.parametrize("name", ["trial", "", "../up", ".hidden", "a/b"])
def test_a_name_must_be_new_and_stay_in_its_folder(job, cohort, name):
    with pytest.raises(MilcoreError, match=r"(?i)name"):
        create_job(name, cohort, load_recipe())


def test_time_left_follows_the_speed_of_this_run_and_this_stage():
    statuses = []
    report = worker.Reporter(statuses.append, clock=iter([0, 0.1, 10, 11]).__next__)
    for stage, done in [("Fitting", 40), ("Fitting", 41), ("Fitting", 60), ("Saving", 0)]:
        report(Progress(stage, done, 100))
    assert [(status.done, status.seconds_left) for status in statuses] == [(40, None), (60, 20), (0, None)]
