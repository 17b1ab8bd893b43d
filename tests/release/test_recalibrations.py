import pytest

import milcore
from milcore.study import open_study
from milcore.study.recalibrations import recalibrations_of
from tests.release.fixtures import CLOSE, since


def test_a_recalibration_still_applies_and_is_flagged_if_its_source_is_unknown(root, expected, release):
    (saved,) = recalibrations_of(open_study("frozen")).usable
    half = expected["used"]["frozen"]["recalibrated_half"]
    assert saved.methods["instance-mean"].apply([0.5]) == pytest.approx(half)
    assert ("source is unknown" in saved.description) == (release == "e6b62d9")


def test_one_for_a_shipped_study_stays_listed_and_is_not_applied_to_new_weights(root, expected):
    study = open_study("simulated-ovarian")
    study.manifest = study.manifest.model_copy(update={"build": "rebuilt"})
    found = recalibrations_of(study)
    assert (found.usable, found.problems) == ((), ())
    half = expected["used"]["simulated-ovarian"]["recalibrated_half"]
    assert found.outdated[0].methods["instance-mean"].apply([0.5]) == pytest.approx(half)


@since("1fd13d1")
def test_each_kind_gives_a_new_case_the_risks_that_it_gave(root, expected):
    then = expected["clinical"]
    for centre, risks in then["recalibrated"].items():
        prediction = milcore.predict("clinical", root / "case", values=then["values"], recalibration=centre)
        assert prediction.probabilities == pytest.approx(risks, **CLOSE), centre
