import pandas as pd
import pytest

from milcore.cohort import read_predictions
from milcore.errors import MilcoreError


def read(*lines, **options):
    return read_predictions("p.csv", "\n".join(lines).encode(), **options)


def test_missing_columns_get_their_defaults():
    predictions = read("label,probability,Age", "benign,0.25,54.0", "Malignant,1,NA")
    assert predictions.to_dict("list") == {
        "id": ["1", "2"],
        "patient": ["1", "2"],
        "center": ["", ""],
        "fold": ["", ""],
        "method": ["probability"] * 2,
        "validation": ["", ""],
        "label": [0, 1],
        "probability": [0.25, 1.0],
        "Age": ["54", ""],
    }
    assert predictions.attrs["label_names"] == ("benign", "malignant")


def test_further_probability_columns_are_further_methods():
    predictions = read("id,label,probability_ADNEX,probability", "a,1,0.9,0.6", "b,0,0.1,0.4")
    assert predictions[["method", "id", "probability"]].values.tolist() == [
        ["probability", "a", 0.6],
        ["probability", "b", 0.4],
        ["probability_ADNEX", "a", 0.9],
        ["probability_ADNEX", "b", 0.1],
    ]


def test_a_long_table_without_ids_pairs_its_rows_by_patient():
    predictions = read("patient,method,label,probability", "a,x,1,.9", "b,x,0,.2", "b,y,0,.3", "a,y,1,.8")
    assert predictions["id"].tolist() == ["1", "2", "2", "1"]


def test_a_model_column_names_methods_only_if_each_scored_every_case():
    rows = ["id,model,label,probability", "a,x,1,.9", "b,x,0,.2", "a,y,1,.8", "b,y,0,.3"]
    assert read(*rows)["method"].tolist() == ["x", "x", "y", "y"]
    assert set(read(*rows[:3], "c,y,1,.8")["method"]) == {"probability"}


def test_a_repeated_id_is_one_patient_with_two_cases():
    predictions = read("id,label,probability", "a,1,0.9", "a,0,0.2")
    assert predictions[["id", "patient"]].values.tolist() == [["a", "a"], ["a (2)", "a"]]
    assert "repeated on 1 row" in predictions.attrs["notes"][0]


def test_a_centre_typed_in_several_ways_is_one_centre():
    predictions = read("site,label,risk", "Rome,1,.9", "ROME,0,.2", "Rome,0,.3", "rome.,1,.8")
    assert set(predictions["center"]) == {"Rome"}


def test_names_and_birth_dates_are_not_carried_along():
    predictions = read("Patient name,Date of birth,label,probability", "Doe,1970-01-02,1,0.5")
    assert not predictions.isin(["Doe", "1970-01-02"]).any(axis=None)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["label,probability", "1,0.5", "0,35"], "row 3, column 'probability'.*percentages"),
        (["label,probability", "1,0.5%", "0,0.7%"], "row 2.*is a percentage"),
        (["label,probability (%)", "1,0.5", "0,0.7"], "headed as percentages"),
        (["label,probability", "1,2.2", "0,−0.8"], "logits"),
        (["label,probability", *["1,0.5"] * 30, "0,5"], "row 32.*unlike the rest"),
        (["label;probability", "1;505372221", "0;350944"], "decimal marks were lost"),
        (["label,probability", "1,<0.01"], "is not a number"),
        (["label,probability", "1,NA", "0,0.5"], "row 2.*probability is missing"),
        (["label,probability", "1,0.5", ",0.5"], "row 3.*outcome is missing"),
        (["label,probability", "1,0.5", "2,0.5"], "not clear which is positive"),
        (["label,probability", "1,.5", "1,.5", "0,.5", "0,.5", "9,.5"], "row 6.*'9' is neither"),
        (["label,y_pred", "1,1", "0,1"], "predicted classes"),
        (["label,score", "1,0.5"], "no 'probability' column"),
        (["label,Label,probability", "1,0,0.5"], "could each be 'label'"),
        (["id,method,label,probability", "a,x,1,.5", "a,y,0,.5"], "rows 2 and 3.*two outcomes"),
    ],
)
def test_a_doubtful_table_gets_a_message_that_names_the_cause(lines, message):
    with pytest.raises(MilcoreError, match=f"^p.csv.*{message}"):
        read(*lines)


def test_the_reference_table_reads_as_pandas_reads_it(shared):
    path = shared / "reference/statistics/heart_4centre.csv"
    expected = pd.read_csv(path, converters={"probability": float, "probability_b": float})
    predictions = read_predictions(path)
    assert predictions["probability"].tolist() == [*expected["probability"], *expected["probability_b"]]
    assert predictions["label"].tolist() == expected["label"].tolist() * 2
