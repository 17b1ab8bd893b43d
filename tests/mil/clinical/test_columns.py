import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import candidates, describe, understand
from milcore.mil.clinical.variable import Variable
from milcore.tables.spelling import is_code
from tests.mil.clinical.patients import cases, column

NAN = np.nan


def understood(cells, **options):
    return understand(column(cells), ["x"], **options)[0]


def warnings(table, name="x"):
    return describe(table, understand(table, [name]))[0].warnings


def test_spellings_of_one_category_are_one():
    grades = understood(["3", "3.0", "4A", "4 a", "4a", "4a", "BI-RADS 4a", "5"] * 3)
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
    age = understood([*map(str, range(40, 61)), "14", "104"])
    assert (age.low, age.high) == (41, 59)
    assert warnings(column([*map(str, range(40, 61)), "14", "104"])) == ()


def test_a_rare_grade_is_not_stored_and_counts_as_its_neighbour():
    stage = understood(["I"] + ["II"] * 3 + ["IIB"] + ["III"] * 3 + ["IVB"] * 2)
    assert stage.levels == ("II", "III")
    assert stage.numbers(["I", "IIB", "IVB", "iii", "cyst"]) == pytest.approx([0, 0, 1, 1, NAN], nan_ok=True)
    assert stage.read("IVB").note == "Too few training patients had x IVB, so it counts as III."


def test_a_variable_of_format_1_reads_as_it_did():
    grades = Variable(name="birads", kind="ordered", levels=("0", "3", "4a", "5"))
    assert grades.numbers(["0", "4A", "4c"]) == pytest.approx([0, 2, NAN], nan_ok=True)
    marker = Variable(name="ca125", kind="number", low=-1000, high=8000, grouping=",")
    assert marker.numbers(["-99", "999", "1,200", "1.350", "<5"]).tolist() == [-99, 999, 1200, 1.35, 5]
    assert Variable(name="ADNEX (%)", kind="number", high=1).numbers(["0.35", "35%"]).tolist() == [0.35] * 2


AGE = Variable(name="age", kind="number", low=15, high=95)
SIZE = Variable(name="diameter_mm", kind="number", low=25, high=120)
MARKER = Variable(name="CA-125", kind="number", low=0, high=800, skewed=True)
RADS = Variable(name="O-RADS", kind="number", low=2, high=5)


@pytest.mark.parametrize(
    ("variable", "typed", "number", "note"),
    [
        (AGE, "999", NAN, "'999' is taken to mean that age is missing"),
        (AGE, "-99", NAN, "missing"),
        (AGE, "99", 99, "outside the training range"),
        (AGE, "57 yrs", 57, ""),
        (AGE, "57,125", 57.125, ""),
        (SIZE, "4.5 cm", 45, "'4.5 cm' is read as 45"),
        (MARKER, "999", 999, "outside"),
        (MARKER, "35,5 U/ml", 35.5, ""),
        (MARKER, 1.234, 1.234, ""),
        (RADS, "0", NAN, "missing"),
    ],
)
def test_a_new_cases_value_is_read_as_meant(variable, typed, number, note):
    value = variable.read(typed)
    assert variable.refusal(typed) is None
    assert value.number == pytest.approx(number, nan_ok=True)
    assert note in value.note if note else value.note is None


@pytest.mark.parametrize(
    ("variable", "typed", "cause"),
    [
        (MARKER, "1,200", "may be 1200 or 1.2"),
        (MARKER, "12.500 U/ml", "may be 12500 or 12.5"),
        (SIZE, "45 ml", "Give a number in mm"),
        (SIZE, "45x30", "is no value"),
        (AGE, "6 months", "without a unit"),
    ],
)
def test_a_new_cases_ambiguous_value_is_refused(variable, typed, cause):
    assert cause in variable.refusal(typed)


def test_another_cohort_is_read_by_its_own_marks_codes_and_unit():
    def numbers(variable, cells):
        return variable.numbers(variable.aligned(pd.Series(cells, name=variable.name))).tolist()

    assert numbers(MARKER, ["35,5", "1.200", "<1.000"]) == [35.5, 1200, 1000]
    assert numbers(MARKER.model_copy(update={"grouping": "."}), ["35.5", "1.234"]) == [35.5, 1.234]
    assert numbers(SIZE, ["4.5 cm", "6 cm"]) == [45, 60]
    with pytest.raises(MilcoreError, match="mixes 'mm' and 'cm'"):
        numbers(SIZE, ["4.5 cm", "6 cm", "50"])


@given(st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 4)), min_size=2, max_size=30, unique=True))
def test_a_stored_variable_reads_its_training_numbers_with_either_decimal_mark(numbers):
    for mark in ".,":
        cells = [f"{number:.4f}".replace(".", mark) for number in numbers]
        if set(numbers) != {0, 1}:
            values = Variable.model_validate_json(understood(cells).model_dump_json()).read_all(cells)
            for number, value in zip(numbers, values, strict=True):
                assert value.number == number or (value.status == "missing" and is_code(number, 2, 2))


def test_a_value_that_is_missing_or_out_of_range_is_said_to_be():
    age = understand(column(["21", "50", "84"], name="age"), ["age"])[0]
    assert age.read(57).note is None
    assert "age is missing" in age.read(None).note
    assert "outside the training range (20 to 85)" in age.read("570").note
    assert age.terms(["570", "90"]).ravel().tolist() == [117.5, 90]
    assert age.read("570").note.endswith("It counts as 117.5.")
    assert age.model_copy(update={"reach": 0}).terms(["570"]) == 85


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
    table = column(list("0234523456"), name="BI-RADS")
    assert "is 6 in 1 case" in warnings(table, "BI-RADS")[0]
    assert np.isnan(understand(table, ["BI-RADS"])[0].read("0").number)
