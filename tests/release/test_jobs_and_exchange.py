import shutil

import pytest

import milcore
from milcore.pipelines.jobs import list_jobs, worker
from tests.release.fixtures import EXPECTED


def test_a_job_that_the_release_left_unfinished_is_resumed(root):
    (job,) = list_jobs()
    assert job.status().state == "cancelled"
    worker.run(job)
    assert job.status().state == "finished"
    resumed, earlier = milcore.open_study(job.name), milcore.open_study("frozen")
    assert resumed.bags.equals(earlier.bags)
    assert resumed.manifest.label_names == ("benign", "malignant")


@pytest.mark.parametrize("model_only", [False, True])
def test_a_study_of_the_release_is_handed_over_and_scores_as_it_did(root, model_only, monkeypatch):
    file = milcore.export_study("frozen", root / "frozen.zip", model_only=model_only)
    # The recipient, offline like the sender, has the published encoder in the home folder.
    shutil.copytree(root / "home" / "encoders", root / "another-home" / "encoders")
    monkeypatch.setenv("MILCORE_HOME", str(root / "another-home"))
    risks = milcore.predict(milcore.import_study(file), root / "case").probabilities
    assert risks == pytest.approx(EXPECTED["studies"]["frozen"]["risks"], abs=2e-4)
