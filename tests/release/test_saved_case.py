import pytest

import milcore
from milcore.cases.new import NewCase
from milcore.cases.saving import zipped
from milcore.imaging import Source
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.pipelines.inference.new_case import origin, read_files, score_case
from milcore.pipelines.inference.scorer import Scorer
from tests.release.fixtures import EXPECTED


def test_a_saved_case_names_its_study_and_keeps_its_risks_when_saved_again(root):
    scorer, source = Scorer(milcore.open_study("frozen")), Source.from_path(root / "saved-case.zip")
    for _ in range(2):
        files = CaseFiles.of([source])
        new = NewCase(scorer, score_case(scorer, read_files(scorer.study, files)))
        risks = {method: new.case.risk(method).value for method in new.case.methods}
        assert risks == pytest.approx(EXPECTED["studies"]["frozen"]["risks"], abs=1e-4)
        assert (
            origin(*files.records)
            == "Saved from the study 'frozen', where Instance+Mean gave 34% for malignant."
        )
        assert not any(warning.kind == "saved-case" for warning in new.scored.warnings)
        source = Source.from_bytes("again.zip", zipped(new, new.case, None))
