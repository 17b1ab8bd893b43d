import numpy as np
import pandas as pd
import pytest

from milcore.cohort import predictions_from_frame, read_predictions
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


def test_rows_whose_outcome_is_pending_are_counted_and_left_out():
    predictions = read("id,label,probability", "a,1,0.8", "b,,0.5", "c,0,0.1", "d,pending,0.3")
    assert predictions[["id", "label"]].to_numpy().tolist() == [["a", 1], ["c", 0]]
    assert "left out 2 of 4 rows, whose outcome is missing or pending" in predictions.attrs["notes"][0]


def test_a_table_of_some_size_may_have_pending_outcomes_too():
    assert len(read("label,probability", *["1,0.8", "0,0.6", ",0.5"] * 10)) == 20


@pytest.mark.parametrize("names", ["A B", "B M", "0 1 2", "all no_neg", "new trained_without_benign"])
def test_methods_may_be_named_like_an_outcome(names):
    headers = [f"probability_{name}" for name in names.split()]
    table = pd.DataFrame(np.random.default_rng(0).random((6, len(headers))), columns=headers)
    assert predictions_from_frame(table.assign(label=["B", "M"] * 3))["method"].unique().tolist() == headers


@pytest.mark.parametrize("scale", [1, 0.5, 100])
def test_a_two_way_risk_is_not_displaced_by_other_columns_that_name_the_classes(scale):
    rng, classes = np.random.default_rng(0), ["benign", "borderline", "malignant"]
    details = pd.DataFrame(scale * rng.dirichlet([1, 1, 1], 9), columns=classes).add_prefix("adnex_")
    table = details.assign(label=classes * 3, probability=rng.random(9))
    predictions = predictions_from_frame(table, {"positive": "borderline,malignant"})
    assert predictions["probability"].tolist() == pytest.approx(table["probability"].tolist())
    assert "adnex_benign" in predictions


def test_names_and_birth_dates_are_not_carried_along():
    predictions = read("Patient name,Date of birth,label,probability", "Doe,1970-01-02,1,0.5")
    assert not predictions.isin(["Doe", "1970-01-02"]).any(axis=None)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["label,probability", "1,0.5", "0,35"], "row 3, column 'probability'.*percentages"),
        (["label,probability", "1,0.5%", "0,0.7"], "row 3.*has no %"),
        (["label,probability (%)", "1,0.5", "0,0.7"], "headed as percentages"),
        (["label,probability", "1,2.2", "0,−0.8"], "logits"),
        (["label,probability", *["1,0.5"] * 30, "0,5"], "row 32.*unlike the rest"),
        (["label;probability", "1;505372221", "0;350944"], "decimal marks were lost"),
        (["label,probability", "1,<0.01"], "is not a number"),
        (["label,probability", "1,NA", "0,0.5"], "row 2.*probability is missing"),
        (["id,method,label,probability", "a,x,1,.5", "a,y,,.5"], "row 3.*outcome is missing"),
        (["label,probability", "1,0.5", "2,0.5"], "not clear which is positive"),
        (["label,probability", "1,.5", "1,.5", "0,.5", "0,.5", "9,.5"], "row 6.*'9' is neither"),
        (["label,y_pred", "1,1", "0,1"], "predicted classes"),
        (["label,risk", "1,3", "0,0", "1,2"], "from 0 to 3, like a score(?!.*percent)"),
        (["label,risk,prob", "1,.9,.8", "0,.1,.3"], "'prob' and 'risk' could each be the risk"),
        (["label,probability_0", "1,.1", "0,.8"], "probability of the negative outcome"),
        (["label,probability_neg,probability_pos", "1,.1,.7", "0,.8,.1"], "of the negative outcome"),
        (["label,probability_x,probability_z", "1,.1,.9", "0,.8,.2"], "add up to 1"),
        (["label,outcome,probability", "1,1,.9", "0,1,.2", "0,0,.1"], "'label' and 'outcome' could each"),
        (["id,label,probability", "2.1E+11,1,.9", "2.1E+11,0,.2"], "row 3.*rounded by a spreadsheet"),
        (["label,score", "1,0.5"], "no 'probability' column"),
        (["label,Label,probability", "1,0,0.5"], "could each be the outcome"),
        (["id,method,label,probability", "a,x,1,.5", "a,y,0,.5"], "rows 2 and 3.*two outcomes"),
    ],
)
def test_a_doubtful_table_gets_a_message_that_names_the_cause(lines, message):
    with pytest.raises(MilcoreError, match=f"^p.csv.*{message}"):
        read(*lines)


@pytest.mark.parametrize(
    ("header", "outcomes", "used"),
    [
        ("label,probability_0,probability_1", "0 1", "probability_1"),
        ("label,prob_benign,prob_malignant", "0 1", "prob_malignant"),
        ("truth,.pred_no,.pred_yes", "no yes", ".pred_yes"),
        ("obs,non-malignant,malignant", "non-malignant malignant", "malignant"),
        ("label,p0,p1", "0 1", "p1"),
        ("label,probability_negative,probability", "0 1", "probability"),
    ],
)
def test_of_a_column_for_each_class_the_positive_ones_is_the_risk(header, outcomes, used):
    negative, positive = outcomes.split()
    predictions = read(header, f"{negative},.75,.25", f"{positive},.375,.625")
    assert predictions["probability"].tolist() == [0.25, 0.625]
    assert predictions.attrs["columns"]["probability"] == (used,)
    assert f"the risk '{used}'" in predictions.attrs["notes"][-1]


def test_the_risk_follows_the_outcome_that_is_called_positive():
    lines = "label,probability_benign,probability_malignant", "benign,.75,.25", "malignant,.375,.625"
    assert read(*lines, positive="benign")["probability"].tolist() == [0.75, 0.375]


def test_columns_that_could_each_be_meant_are_offered_and_can_be_chosen():
    lines = "target,Label,cnn,vit", "0,1,.6,.1", "1,1,.7,.9", "1,0,.2,.8"
    with pytest.raises(MilcoreError, match=r"'Label' and 'target' could each be the outcome.*'label': "):
        read(*lines)
    with pytest.raises(MilcoreError, match=r"'cnn' and 'vit' could be the risk.*'probability': "):
        read(*lines, label="target")
    predictions = read(*lines, label="target", probability=["vit", "cnn"])
    assert predictions[["method", "label", "probability"]].values.tolist()[2:4] == [
        ["vit", 1, 0.8],
        ["cnn", 0, 0.6],
    ]


def test_milcores_own_names_win_but_the_others_are_named():
    notes = read("label,pathology,probability,risk", "1,0,.3,.9", "0,0,.4,.1", "1,1,.8,.7").attrs["notes"]
    assert "'risk' may be a risk too" in notes[0]
    assert "'label' and 'pathology' could each be the outcome" in notes[1]


def test_an_outcome_that_is_the_models_own_call_is_remarked_on():
    notes = read("label,probability", *(f"{int(n > 15)},{(n - 0.5) / 30}" for n in range(1, 30))).attrs[
        "notes"
    ]
    assert "may be the predicted class" in notes[0]


def test_one_risk_of_three_can_be_chosen_for_two_groups():
    lines = "label,a,b,c", "a,.5,.3,.2", "b,.2,.7,.1", "c,.1,.1,.8"
    with pytest.raises(MilcoreError, match="probabilities of 3 classes"):
        read("label,p0,p1,benign", "0,.5,.3,.2", "1,.2,.7,.1")
    predictions = read(*lines, positive="b", negative="a", probability="b", positive_name="ill")
    assert (predictions["label"].tolist(), predictions.attrs["label_names"][1]) == ([0, 1], "ill")
    assert "left out 1 row" in predictions.attrs["notes"][0]


def test_a_data_frame_keeps_its_own_values():
    frame = pd.DataFrame(
        {"id": [2**60, 2**60 + 1, 7], "center": ["NA", "EU", None], "label": [True, False, True]}
    ).assign(probability=[0.1 + 0.2, 1e-300, 1], age=[54, float("nan"), 61.5])
    predictions = predictions_from_frame(frame)
    assert predictions["center"].tolist() == ["NA", "EU", ""]
    assert predictions["probability"].tolist() == frame["probability"].tolist()
    assert predictions["id"].tolist() == [str(2**60), str(2**60 + 1), "7"]
    assert predictions["age"].tolist() == ["54", "", "61.5"]


def test_the_reference_table_reads_as_pandas_reads_it(shared):
    path = shared / "reference/statistics/heart_4centre.csv"
    expected = pd.read_csv(path, converters={"probability": float, "probability_b": float})
    predictions = read_predictions(path)
    assert predictions["probability"].tolist() == [*expected["probability"], *expected["probability_b"]]
    assert predictions["label"].tolist() == expected["label"].tolist() * 2
