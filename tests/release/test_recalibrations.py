import pytest

from milcore.study import open_study
from milcore.study.recalibrations import recalibrations_of
from tests.release.fixtures import EXPECTED


def test_a_recalibration_of_the_release_still_applies_and_is_flagged(root):
    (saved,) = recalibrations_of(open_study("frozen")).usable
    assert saved.apply("instance-mean", [0.5]) == pytest.approx(
        EXPECTED["used"]["frozen"]["recalibrated_half"]
    )
    assert "source is unknown" in saved.description


def test_one_for_a_shipped_study_stays_listed_and_is_not_applied_to_new_weights(root):
    study = open_study("simulated-ovarian")
    study.manifest = study.manifest.model_copy(update={"build": "rebuilt"})
    found = recalibrations_of(study)
    assert (found.usable, found.problems) == ((), ())
    half = EXPECTED["used"]["simulated-ovarian"]["recalibrated_half"]
    assert found.outdated[0].apply("instance-mean", [0.5]) == pytest.approx(half)
