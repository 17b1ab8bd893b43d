import numpy as np
import pandas as pd
import pytest

import milcore
from milcore.cohort import predictions_from_frame, read_cohort
from milcore.cohort.outcome_columns import restating_columns, tells_outcome
from milcore.cohort.wording import predictors
from milcore.errors import MilcoreError
from milcore.outcome import CLASS, TWO_CLASSES, Outcome
from tests.cohort.test_classes import THREE, table_of
from tests.tiny import write_cohort

KINDS = Outcome.of(THREE)


def cases(repeats, **patterns):
    """Six patients, two of each class, `repeats` times."""
    patterns = {CLASS: np.repeat(THREE, 2), "label": [0, 0, 1, 1, 1, 1], **patterns}
    table = pd.DataFrame({name: list(cells) * repeats for name, cells in patterns.items()})
    return table.assign(patient=table.index.astype(str))


@pytest.mark.parametrize(
    ("cells", "restates", "tells"),
    [
        ("aabbbb", True, True),
        ("aAbbaa", True, True),
        (["", "", "", "", "x", "x"], True, True),
        (["0", "", "1", "1.0", "2", "n/a"], True, True),
        ("abccde", False, True),
        ("abbbbb", False, False),
        ("aaaaaa", False, False),
    ],
)
def test_a_column_restates_the_classes_or_says_more(cells, restates, tells):
    table = cases(20, kind=cells)
    assert restating_columns(table, KINDS) == ["kind"] * restates
    assert tells_outcome(table, "kind", KINDS) == tells


def test_a_few_patients_need_an_outcomes_heading_too():
    headed = ["label (table)", "is_malignant", "Diagnosis group", "Borderline"]
    others = ["ascites", "Label (reader) (table)", "predicted_class"]
    table = cases(5, **dict.fromkeys([*headed, *others], "001111"))
    assert restating_columns(table, KINDS) == headed
    visits = pd.concat([table] * 4, ignore_index=True)
    assert not tells_outcome(visits, "ascites", KINDS)


def test_a_slip_hides_no_leak_and_a_strong_predictor_is_seldom_taken_for_one():
    table = cases(50, kind="aabbbb")
    table.loc[0, "kind"] = "b"
    assert tells_outcome(table, "kind", KINDS) and not restating_columns(table, KINDS)
    rng, refused = np.random.default_rng(0), []
    for size in [20, 40, 64, 100, 300] * 40:
        labels = rng.random(size) < 0.4
        sign = labels ^ (rng.random(size) < 0.05)
        table = pd.DataFrame({"patient": range(size), "label": labels.astype(int), "sign": sign})
        refused.append(tells_outcome(table, "sign", TWO_CLASSES))
    assert np.mean(refused) < 0.05


def test_no_form_of_the_outcome_is_a_predictor(tmp_path):
    columns = {"diagnosis": list(THREE) * 4, "Label (reader)": [0, 1] * 6, "is_benign": [1, 0, 0] * 4}
    table = table_of(tmp_path, [0, 1] * 6, **columns)
    cohort = read_cohort(table, label="diagnosis", classes="benign,other=borderline+malignant")
    assert predictors(cohort, ["Label (reader) (table)"], order={}, categorical=())
    causes = {"label (table)": "headed as an outcome", "diagnosis": "afterwards", "is_benign": "outcome away"}
    for name, cause in causes.items():
        with pytest.raises(MilcoreError, match=cause):
            predictors(cohort, [name], order={}, categorical=())


def test_a_faultless_test_is_a_predictor_once_the_dictionary_says_so(tmp_path):
    (dictionary := tmp_path / "roles.csv").write_text("name,role\nis_benign,known beforehand\n")
    cohort = read_cohort(table_of(tmp_path, [0, 1] * 6, is_benign=[1, 0] * 6), dictionary=dictionary)
    assert [own.name for own in predictors(cohort, ["is_benign"], order={}, categorical=())] == ["is_benign"]


def test_a_study_keeps_no_column_that_restates_its_outcome(three_class_study, tmp_path):
    table = write_cohort(tmp_path, patients=9, seed=1, prefix="Q", classes=3)
    rows = pd.read_csv(table)
    rows.assign(diagnosis=rows["label"], label=rows["label"] != "benign").to_csv(table, index=False)
    study = milcore.validate(three_class_study, table, tmp_path / "external", choices={"label": "diagnosis"})
    assert study.dictionary.columns == ("age", "image_label")


def test_predictions_lose_a_column_that_restates_their_outcome():
    table = cases(20, arm="aabbbb", sex="fmfmfm", probability=[0.1, 0.6, 0.3, 0.7, 0.8, 0.9])
    read = predictions_from_frame(table.drop(columns=CLASS))
    assert "sex" in read and "arm" not in read
    assert "restated in 'arm'" in read.attrs["notes"][-2]
