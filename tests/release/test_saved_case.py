import shutil

import pytest

import milcore
from milcore.cases.new import NewCase, zipped
from milcore.imaging import Source
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.pipelines.inference.new_case import origin, read_files, score_case
from milcore.pipelines.inference.scorer import Scorer
from tests.release.fixtures import CLOSE, since


def test_a_saved_case_opens_with_its_risks(root, expected):
    risks = milcore.predict("frozen", root / "saved-case.zip").raw_probabilities
    assert risks == pytest.approx(expected["studies"]["frozen"]["risks"], **CLOSE)


@pytest.mark.parametrize("release", ["e6b62d9"])
@pytest.mark.parametrize("times", [1, 2])
def test_blank_frames_of_two_sizes_both_count_again(root, times):
    """That release saved one scan with black frames of 64 and 96 pixels, which look the same to the model."""
    file = root / "saved-blank-frames.zip"
    [record] = CaseFiles.of([Source.from_path(file)]).records
    files = [shutil.copy(file, root / f"{number}.zip") for number in range(times)]
    assert milcore.predict("frozen", files).raw_probabilities == pytest.approx(record.risks, **CLOSE)


@since("1fd13d1")
def test_a_saved_case_keeps_its_clinical_values(root, expected):
    file = root / "saved-case-with-values.zip"
    [record] = CaseFiles.of([Source.from_path(file)]).records
    values, risks = expected["studies"]["clinical"]["with_values"][0]
    assert (record.method, record.values) == ("combined", values)
    prediction = milcore.predict("clinical", file, values=record.values)
    assert prediction.raw_probabilities == pytest.approx(risks, **CLOSE)


def test_a_saved_case_names_its_study_and_keeps_its_risks_when_saved_again(root, expected):
    scorer, source = Scorer(milcore.open_study("frozen")), Source.from_path(root / "saved-case.zip")
    then = expected["studies"]["frozen"]["risks"]
    shown = f"Instance+Mean gave {then['instance-mean']:.0%} for malignant"
    for _ in range(2):
        files = CaseFiles.of([source])
        new = NewCase(scorer, score_case(scorer, read_files(scorer.study, files)))
        risks = {method: new.case.risk(method).value for method in new.case.methods}
        assert risks == pytest.approx(then, abs=1e-4)
        assert origin(*files.records) == f"Saved from the study 'frozen', where {shown}."
        assert not any(warning.kind == "saved-case" for warning in new.scored.warnings)
        source = Source.from_bytes("again.zip", zipped(new, new.case, None))
