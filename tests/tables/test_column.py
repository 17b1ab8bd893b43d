import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from milcore.tables.column import read_column, reads_as_typed
from milcore.tables.names import split_list, split_option
from milcore.tables.numbers import AmbiguousError

NAN = np.nan


def read(cells, name="x", **options):
    return read_column(pd.Series(cells, name=name), **options)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["54,5", "61", "not available", "N/A", "Unknown", ""], [54.5, 61, NAN, NAN, NAN, NAN]),
        (["5", "7", "Not asked (NASK)", "##USER_MISSING_96##", "9 = unknown"], [5, 7, NAN, NAN, NAN]),
        (["35", "850", "1,200", "12,500"], [35, 850, 1200, 12500]),
        (["35,5", "1.200", "1.200,5"], [35.5, 1200, 1200.5]),
        (["<50", "330 U/ml", "999 U/ml", "1.350 U/ml"], [50, 330, 999, 1350]),
        (["1.200", "2.350", "2"], [1.2, 2.35, 2]),
        (["1 200", "17", "−3", "1'500"], [1200, 17, -3, 1500]),
        (["45 mm", "52mm", "61"], [45, 52, 61]),
        (["33 U/mL", "1507 U/mL H", "2 kU/L (L)", "900*", "700 H"], [33, 1507, 2, 900, 700]),
        (["<5", "12", "30", "> 100"], [5, 12, 30, 100]),
        (["41", "57", "63", "90+"], [41, 57, 63, 90]),
        (["41", "57", "63", "70", "999", "-99", "888", "-1"], [41, 57, 63, 70, NAN, NAN, NAN, NAN]),
        (["41", "57", "63", "99"], [41, 57, 63, 99]),
        (["-12", "-9", "-1", "4"], [-12, -9, -1, 4]),
        (["0", "2", "4", "9"], [0, 2, 4, 9]),
        (["1", "2", "4", "9", "9", "9"], [1, 2, 4, NAN, NAN, NAN]),
        (["41", "57", "63", "70", "72", "see note"], [41, 57, 63, 70, 72, NAN]),
        (["41", "57", "63", "70", "72", "45x30"], [41, 57, 63, 70, 72, NAN]),
        (["1e-3", "0.5", ".25"], [0.001, 0.5, 0.25]),
    ],
)
def test_numbers_as_typed(cells, numbers):
    column = read(cells)
    assert column.coding.kind == "number"
    np.testing.assert_array_equal(column.numbers, numbers)


@pytest.mark.parametrize(
    "levels",
    [
        ("2", "3", "4a", "4b", "4c", "5"),
        ("BI-RADS 3", "BI-RADS 4A", "BI-RADS 5"),
        ("TR1", "TR3", "TR5"),
        ("I", "IIA", "IIIC", "IV"),
        ("T1", "T2a", "T3"),
        ("normal", "mild", "moderate", "severe"),
        ("low", "normal", "high"),
        ("decreased", "normal", "elevated"),
        ("No flow", "Minimal flow", "Strong flow"),
        ("-", "+/-", "+", "++"),
        ("negative", "1+", "2+"),
        ("<40", "40-49", "50-59", "60+"),
        ("under 40", "40 to 59", "60 or more"),
        ("<2,5", "2,5-5", "5-10", ">10"),
        ("500-999", "1,000-1,999"),
        ("<50", ">=50"),
        ("0", "1", "2", "3", ">3"),
        ("1 = certainly benign", "2", "3", "4 = certainly malignant"),
    ],
)
def test_an_evident_order_is_found(levels):
    column = read([*levels[::-1], "n/a"])
    assert (column.coding.kind, column.coding.levels) == ("ordered", levels)
    np.testing.assert_array_equal(column.numbers, [*range(len(levels))[::-1], NAN])


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("x", ["1,200", "2,350"], "may be 1200 or 1.2"),
        ("x", ["35", "850", "1.507"], "may be 1507 or 1.507"),
        ("x", ["3.5", "4,5", "1,200"], "may be 1200 or 1.2"),
        ("x", ["4 cm", "5 cm", "45 mm", "52 mm"], "mixes 'cm' and 'mm'"),
        ("size (mm)", ["45", "52", "4 cm", "5 cm"], "mixes 'mm' and 'cm'"),
        ("size", ["45", "52", "4 cm", "5 cm"], "look to be in another"),
        ("risk", ["0.2", "0.4", "35%", "50%"], "look to be in another"),
        ("x", ["1", "05-Feb", "10-Jun", ">10"], "Excel turns ranges"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cause(name, cells, cause):
    with pytest.raises(AmbiguousError, match=cause):
        read(cells, name)


def test_an_incomplete_examination_is_no_grade():
    for cells in (["0", "2", "3", "5"], ["0", "2", "4a", "5"], ["BI-RADS 0", "BI-RADS 2", "3", "5"]):
        column = read(cells, "BI-RADS")
        assert np.isnan(column.numbers).tolist() == [True, False, False, False]
        assert "off the scale" in column.notes()[0]
    assert read(["0", "2", "7", "3"], "TI-RADS points").numbers.tolist() == [0, 2, 7, 3]


def test_notes_name_what_was_set_aside_and_quote_free_text_only_when_asked():
    column = read([*map(str, range(40, 50)), "999", "not known", "ask Dr X", ""], "age")
    assert column.notes() == [
        "In 'age', 1 cell ('999') counted as missing, being a code far from the other values.",
        "In 'age', 1 cell ('not known') counted as missing.",
        "In 'age', 1 cell counted as missing, holding no number.",
    ]
    assert "'ask Dr X'" in column.notes(quoting=True)[-1]


def test_a_stated_order_may_hold_commas():
    column = read(["cyst, simple", "solid", "2,5"], order=split_list("solid,2,5,cyst, simple"))
    assert column.numbers.tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("age = 57", ("age", "57")),
        ("age", ("age", None)),
        ("Findings (choice=Ascites)", ("Findings (choice=Ascites)", None)),
        ("Findings (choice=Ascites)=Checked", ("Findings (choice=Ascites)", "Checked")),
        ("sex 1=male=1", ("sex 1=male", "1")),
        ("flow=1 = none", ("flow", "1 = none")),
    ],
)
def test_an_option_is_split_after_the_name(text, parts):
    assert split_option(text, ["Sex 1=male"]) == parts


NUMBERS = st.sampled_from(
    ["", "0", "1", "2", "9", "-1", "54.5", "1.350", "0.125", "-99", "99.00", "850", "1,5", "x"]
)


@settings(max_examples=300)
@given(st.sampled_from(["size", "BI-RADS"]), st.lists(NUMBERS, min_size=1, max_size=6).filter(any))
@example("size", ["1.350", "54.5"])
def test_a_column_that_reads_as_typed_has_nothing_to_report(name, cells):
    if reads_as_typed(name, cells):
        column = read_column(pd.Series(cells, name=name))
        assert not column.coding.missing_codes and not column.notes()
    else:
        assert name == "BI-RADS" or not {*cells} <= {"", "0", "1", "2", "54.5", "0.125", "850"}
