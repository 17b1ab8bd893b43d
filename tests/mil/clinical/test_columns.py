import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.errors import MilcoreError
from milcore.mil.clinical import Variable, candidates, describe, understand
from tests.mil.clinical.patients import cases, column

NAN = np.nan


def understood(cells, **options):
    return understand(column(cells), ["x"], **options)[0]


def warnings(table, name="x"):
    return describe(table, understand(table, [name]))[0].warnings


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["54,5", "61", "not available", "N/A", "Unknown", ""], [54.5, 61, NAN, NAN, NAN, NAN]),
        (["35", "850", "1,200", "12,500"], [35, 850, 1200, 12500]),
        (["35,5", "1.200", "1.200,5"], [35.5, 1200, 1200.5]),
        (["1,200", "2,350", "1,875"], [1.2, 2.35, 1.875]),
        (["1 200", "17", "−3"], [1200, 17, -3]),
        (["45 mm", "52mm", "61"], [45, 52, 61]),
        (["<5", "12", "30", "> 100"], [5, 12, 30, 100]),
        (["41", "57", "63", "70", "999", "-99"], [41, 57, 63, 70, NAN, NAN]),
        (["41", "57", "63", "99"], [41, 57, 63, 99]),
        (["41", "57", "63", "70", "72", "see note"], [41, 57, 63, 70, 72, NAN]),
        (["1e-3", "0.5", ".25"], [0.001, 0.5, 0.25]),
    ],
)
def test_numbers_as_typed(cells, numbers):
    variable = understood(cells)
    assert variable.kind == "number"
    np.testing.assert_array_equal(variable.numbers(cells), numbers)


@pytest.mark.parametrize(
    "levels",
    [
        ("2", "3", "4a", "4b", "4c", "5"),
        ("BI-RADS 3", "BI-RADS 4A", "BI-RADS 5"),
        ("I", "IIA", "IIIC", "IV"),
        ("T1", "T2a", "T3"),
        ("none", "mild", "moderate", "severe"),
        ("<40", "40-49", "50-59", "60+"),
        ("<50", ">=50"),
    ],
)
def test_an_evident_order_is_found(levels):
    variable = understood([*levels[::-1], *levels, "n/a"])
    assert (variable.kind, variable.levels) == ("ordered", levels)


def test_spellings_of_one_category_are_one():
    grades = understood(["3", "3.0", "4A", "4 a", "4a", "4a", "BI-RADS 4a", "5"])
    assert len(grades.levels) == 3
    assert grades.read("birads 4A").number == 1
    answers = understood(["Yes", "y", "TRUE", "no", "N", "0"])
    assert answers.levels == ("no", "yes")
    assert understood(["0", "1"] * 3).read("yes").number == answers.read(True).number == 1
    assert understood(["Scanner 1", "Scanner 2", "Scanner 3"] * 3).kind == "category"


def test_the_user_can_state_an_order_or_deny_one():
    cells = ["solid", "cyst", "mixed"] * 3
    assert understood(cells, order={"X": ["cyst", "mixed", "solid"]}).numbers(cells[:3]).tolist() == [2, 0, 1]
    assert understood(["1", "2", "3"] * 3, categorical=["x"]).kind == "category"
    with pytest.raises(MilcoreError, match="leaves out 'mixed'"):
        understood(cells, order={"x": ["cyst", "solid"]})


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["", "not available"], "has no values"),
        (["7"] * 6, "cannot tell cases apart"),
        (["4 cm", "5 cm", "45 mm", "52 mm"], "mixes 'cm' and 'mm'"),
        ([f"2024-01-{day:02}" for day in range(1, 29)], "neither a number nor a category"),
    ],
)
def test_a_column_that_cannot_serve_says_why(cells, message):
    with pytest.raises(MilcoreError, match=message):
        understood(cells)
    assert candidates(column(cells)) == []


def test_columns_are_found_by_loose_names_and_the_outcome_is_not_one():
    table = cases().rename(columns={"birads": "BI-RADS"})
    assert [each.name for each in understand(table, ["birads", "AGE", "age"])] == ["BI-RADS", "age"]
    for name, message in (("agee", "Did you mean 'age'"), ("label", "no column 'label'")):
        with pytest.raises(MilcoreError, match=message):
            understand(table, [name])


def test_a_variable_holds_no_patients_own_value():
    stored = understood(["23.71", "50", "88.19"]).model_dump_json()
    assert "23.71" not in stored and "88.19" not in stored
    assert understood(["oval"] * 3 + ["round"] * 3 + ["as Dr X said"]).levels == ("oval", "round")


@given(st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 4)), min_size=2, max_size=30, unique=True))
def test_every_training_number_is_in_range_with_either_decimal_mark(numbers):
    for mark in ".,":
        cells = [f"{number:.4f}".replace(".", mark) for number in numbers]
        if set(numbers) != {0, 1}:
            variable = Variable.model_validate_json(understood(cells).model_dump_json())
            values = variable.read_all(cells)
            kept = [number for number in numbers if number not in variable.missing_codes]
            assert [value.number for value in values if value.status == "ok"] == kept


def test_a_value_that_is_missing_or_out_of_range_is_said_to_be():
    age = understand(column(["21", "50", "84"], name="age"), ["age"])[0]
    assert age.read(57).note is None
    assert "age is missing" in age.read(None).note
    assert "outside the training range (20 to 85)" in age.read("570").note
    assert age.terms(["570"]) == 85


def test_a_marker_with_a_long_tail_enters_as_its_logarithm():
    marker = understood([str(round(x)) for x in np.random.default_rng(0).lognormal(4, 1.5, 200)])
    assert marker.terms(["99"]) == pytest.approx(np.log(100))


def test_a_variable_that_gives_the_outcome_away_is_warned_of():
    table = cases()
    table["histology"] = np.where(
        table["label"], "carcinoma", np.where(table.index % 2, "cyst", "fibroadenoma")
    )
    table["months"] = (100 - 60 * table["label"] + table.index % 30).astype(str)
    for name in ("histology", "months"):
        assert "gives the outcome away" in warnings(table, name)[0]
    assert [warnings(table, name) for name in ("age", "birads", "shape")] == [()] * 3


def test_missingness_that_marks_a_centre_or_the_outcome_is_warned_of():
    table = cases()
    (centre,) = warnings(table.assign(age=table["age"].mask(table["center"] == "South", "")), "age")
    assert "marks a centre" in centre and "at 'South'" in centre
    benign = (table["label"] == 0) & (table.index % 2 == 0)
    (outcome,) = warnings(table.assign(age=table["age"].mask(benign, "")), "age")
    assert "marks the outcome" in outcome and "without the outcome" in outcome


def test_the_ends_of_a_rads_scale_are_no_grades():
    assert "is 0 or 6 in 2 cases" in warnings(column(list("0234523456"), name="BI-RADS"), "BI-RADS")[0]
