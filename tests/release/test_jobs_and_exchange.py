import pytest

import milcore
from milcore.cases.review import reviews
from milcore.pipelines.jobs import worker
from milcore.pipelines.jobs.job import list_jobs
from tests.release.fixtures import CLOSE, since

pytestmark = pytest.mark.slow


def test_a_job_that_the_release_left_unfinished_is_resumed(root, expected):
    jobs = list_jobs()
    assert [job.name for job in jobs] == list(expected["jobs"])
    for job in jobs:
        assert job.status().state == "cancelled"
        worker.run(job)
        assert job.status().state == "finished", job.status().message
        resumed, earlier = milcore.open_study(job.name), milcore.open_study(expected["jobs"][job.name])
        # Numbers are now stored without their thousands separators.
        assert resumed.bags.equals(earlier.bags.replace(r"(?<=\d),(?=\d{3})", "", regex=True))
        assert resumed.all_methods == earlier.all_methods
        assert resumed.manifest.label_names == ("benign", "malignant")


@pytest.mark.parametrize("model_only", [False, True])
def test_a_study_of_the_release_is_handed_over_and_scores_as_it_did(root, expected, another_home, model_only):
    name = "clinical" if "clinical" in expected["studies"] else "frozen"
    file = milcore.export_study(name, root / "again.zip", model_only=model_only)
    another_home()
    assert_scores_as_it_did(milcore.import_study(file), root / "case", expected["studies"][name])


def test_fine_tuned_weights_pass_the_checks_of_an_import(root, another_home):
    file = milcore.export_study(root / "fine-tuned", root / "tuned.zip")
    another_home()
    assert milcore.import_study(file).manifest.recipe.stores_encoder


@since("1fd13d1")
@pytest.mark.parametrize("file", ["whole.zip", "model-only.zip"])
def test_a_study_that_the_release_exported_is_imported_whole(root, expected, another_home, file):
    sent = milcore.open_study("clinical")
    review, then = reviews.review(sent, "P003"), expected["clinical"]
    another_home()
    study = milcore.import_study(root / file)
    assert (study.name, study.manifest.model_only) == ("clinical", file == "model-only.zip")
    assert_scores_as_it_did(study, root / "case", expected["studies"]["clinical"])
    for centre in ["North"] if study.manifest.model_only else then["recalibrated"]:
        prediction = milcore.predict(study, root / "case", values=then["values"], recalibration=centre)
        assert prediction.probabilities == pytest.approx(then["recalibrated"][centre], **CLOSE)
    if not study.manifest.model_only:
        assert study.predictions.equals(sent.predictions)
        assert reviews.review(study, "P003") == review


def assert_scores_as_it_did(study, case, then):
    for values, risks in [(None, then["risks"]), *then.get("with_values", [])[:1]]:
        assert milcore.predict(study, case, values=values).raw_probabilities == pytest.approx(risks, **CLOSE)
