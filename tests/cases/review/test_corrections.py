import json

import pytest

from milcore.cases.review.corrections import correction_history, corrections, leave_out, relabel, undo
from milcore.cases.review.exchange import correction_table, export_reviews, import_reviews
from milcore.errors import MilcoreError
from milcore.home.records import reviewed_cases


def standing(study):
    return {bag: correction.summary for bag, correction in corrections(study).items()}


def test_the_latest_correction_stands_and_the_history_keeps_who_and_why(tiny_study):
    for _ in range(2):
        relabel(tiny_study, "P001", "malignant", " Histology ", author="AB")
    leave_out(tiny_study, "P002", "Wrong organ")
    leave_out(tiny_study, "P003", "Unsure")
    undo(tiny_study, "P003", author="CD")
    assert standing(tiny_study) == {"P001": "Corrected to malignant", "P002": "Left out"}
    table = correction_table(tiny_study)[["case", "action", "reason", "author"]].to_numpy().tolist()
    assert (len(table), table[0], table[-1]) == (
        4,
        ["P001", "relabel", "Histology", "AB"],
        ["P003", "undo", "", "CD"],
    )
    assert reviewed_cases(tiny_study.manifest.ids) == 3


@pytest.mark.parametrize(
    ("bag", "label", "reason", "message"),
    [
        ("P001", "malignant", " ", "Give the reason"),
        ("P001", "benign", "It is so already", "can be corrected to 'malignant'"),
        ("P999", "benign", "Histology", "no case 'P999'"),
    ],
)
def test_a_faulty_correction_is_refused(tiny_study, bag, label, reason, message):
    with pytest.raises(MilcoreError, match=message):
        relabel(tiny_study, bag, label, reason)
    assert standing(tiny_study) == {}


def test_corrections_travel_with_the_reviews(tiny_study, tmp_path, monkeypatch):
    relabel(tiny_study, "P001", "malignant", "Histology", author="AB")
    sent, data = correction_history(tiny_study), export_reviews(tiny_study)
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "colleague"))
    foreign = json.loads(data)
    foreign["corrections"][0]["label"] = "borderline"
    with pytest.raises(MilcoreError, match="not of the study"):
        import_reviews(tiny_study, json.dumps(foreign).encode())
    assert [import_reviews(tiny_study, data) for _ in range(2)] == [1, 0]
    assert correction_history(tiny_study) == sent
