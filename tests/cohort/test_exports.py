"""Every row of the reference exports that is about a table. A row with no test here fails."""

import csv
import json

import pydicom
import pytest
from sklearn.metrics import roc_auc_score

from milcore.cohort import read_cohort, read_predictions
from milcore.errors import MilcoreError
from tests.running import milcore_command


@pytest.fixture
def exports(shared):
    return shared / "reference/exports"


@pytest.fixture
def check(capsys, tmp_path):
    def run(table, *options):
        """The audit's document, and each bag's files."""
        _, out, _ = milcore_command(
            capsys, "check", table, *options, "--json", "--save", tmp_path / "clean.csv"
        )
        saved = (tmp_path / "clean.csv").exists()
        return json.loads(out), read_cohort(tmp_path / "clean.csv") if saved else None

    return run


def files_by_bag(cohort):
    names = cohort.images["path"].str.rpartition("/")[2]
    return names.groupby(cohort.images["bag"]).agg(list).to_dict()


def clips_by_patient(table, check):
    expected = {id_: [f"patient_{id_}_L1.mp4", f"patient_{id_}_R1.mp4"] for id_ in ("3", "7", "37")}
    assert files_by_bag(check(table)[1]) == expected


def grades(table, check):
    images = check(table.with_name("patients.csv"), "--join", table, "--missing", "-99")[1].images
    given = dict(zip(images["path"].str.extract(r"(patient_\w+)\.")[0], images["grade"], strict=True))
    assert given == dict(list(csv.reader(table.read_text().splitlines()))[1:])


def eyes(table, check):
    headers = {path.name: pydicom.dcmread(path) for path in table.parent.glob("*.dcm")}
    file_of = {(h.PatientID, h.get("ImageLaterality") or h.Laterality): name for name, h in headers.items()}
    rows = list(csv.reader(table.read_text().splitlines()))[1:]
    cohort = check(table)[1]
    found = [files_by_bag(cohort)[bag] for bag in cohort.bags["bag"]]
    assert found == [[file_of[patient, {"OD": "R", "OS": "L"}[eye]]] for patient, eye, _ in rows]


def rounded_ids(table, check):
    (problem,) = [each for each in check(table)[0]["problems"] if each["kind"] == "rounded-id"]
    assert "E+11' is an id rounded by a spreadsheet" in problem["message"]
    assert problem["severity"] == "error"


def two_images_each(table, check, *options):
    document, cohort = check(table, *options)
    assert (document["patients"], document["images"]) == (12, 24)
    assert files_by_bag(cohort) == {str(n): [f"{n}_1.jpg", f"{n}_2.jpg"] for n in range(1, 13)}
    assert cohort.bags["label"].tolist() == [1, 0] * 6


def risks_of(column, **choices):
    def expect(table, _):
        predictions = read_predictions(table, **choices)
        assert predictions.attrs["columns"]["probability"] == (column,)
        assert predictions["label"].sum() == 31
        assert roc_auc_score(predictions["label"], predictions["probability"]) == pytest.approx(
            0.748, abs=5e-4
        )

    return expect


def two_outcomes(table, check):
    with pytest.raises(MilcoreError, match="'Label' and 'target'"):
        read_predictions(table)
    risks_of("probability", label="target")(table, check)


def confidence(table, _):
    assert "under 0.5, so it may be the confidence" in read_predictions(table).attrs["notes"][0]


def web_page(table, _):
    with pytest.raises(MilcoreError, match=r"\.xls is a web page"):
        read_predictions(table)


EXPECTED = {
    "clips/patients.csv": clips_by_patient,
    "clips/grades.csv": grades,
    "eyes/both.csv": eyes,
    "eyes/right_only.csv": eyes,
    "cohort/excel_ids.csv": rounded_ids,
    "cohort/list_in_cell.csv": two_images_each,
    "cohort/wide.csv": two_images_each,
    "cohort/redcap_repeating.csv": lambda table, check: two_images_each(
        table, check, "--patient", "record_id"
    ),
    "p_two_outcomes.csv": two_outcomes,
    "p_sklearn.csv": risks_of("y_proba"),
    "p_caret.csv": risks_of("malignant"),
    "p_both_classes.csv": risks_of("probability_1"),
    "p_confidence.csv": confidence,
    "p_table.dta": risks_of("probability"),
    "p_web_page.xls": web_page,
}


def test_every_row_about_a_table_is_covered(exports):
    rows = csv.DictReader((exports / "expected.csv").read_text().splitlines())
    assert {row["file"] for row in rows if row["command"].startswith(("check", "evaluate"))} == set(EXPECTED)


@pytest.mark.slow
@pytest.mark.parametrize("file", EXPECTED)
def test_an_export_gives_the_right_result(file, exports, check):
    EXPECTED[file](exports / file, check)
