import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from milcore.errors import MilcoreError
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.dictionary_files import dictionary_table, read_dictionary, value_names
from milcore.tables.table import read_table

SEX = {"1": "Female", "2": "Male"}
REDCAP = """\
"Variable / Field Name","Form Name","Field Type","Field Label","Choices, Calculations, OR Slider Labels",\
"Field Note",Identifier?
record_id,base,text,"Record ID",,,
initials,base,text,Initials,,,y
sex,base,radio,"<div class=""rich-text-field-label""><p>Sex</p></div>","1, Female | 2, Male",,
size,base,text,"Largest diameter:",,mm,
seen,base,text,Seen,,"Ask the nurse",
bmi,base,calc,BMI,"if([a]=1, 2, 3)",,
pain,base,yesno,Pain,,,
signs,base,checkbox,Signs,"1, Fever, high | -99, Unknown",,
"""


def read(text, name="dictionary.csv"):
    return read_dictionary(name, text.encode())


@pytest.mark.parametrize(
    ("column", "title"),
    [
        ("diameter_mm", "Diameter (mm)"),
        ("patient_symp#Vomitting", "Patient symp: Vomitting"),
        ("Findings (choice=Ascites)", "Findings: Ascites"),
        ("tumourSize", "Tumour size"),
        ("Age.years", "Age (years)"),
        ("Age (at surgery)", "Age (at surgery)"),
        ("birads", "BI-RADS"),
        ("eGFR", "eGFR"),
        ("β-hCG", "β-hCG"),
        ("cigarettes_per_day", "Cigarettes per day"),
        ("max(size_mm)", "Size, highest (mm)"),
    ],
)
def test_a_name_reads_sensibly_without_an_entry(column, title):
    assert Dictionary()[column].title == title


@pytest.mark.parametrize("label", ["Diameter", "Diameter (mm)", "Diameter [mm]"])
def test_a_unit_is_said_once(label):
    entry = Dictionary(entries={"d": Entry(label=label, unit="mm")})["d"]
    assert (entry.title, entry.fact("65"), entry.fact("n/a")) == (
        "Diameter (mm)",
        "Diameter: 65 mm",
        "Diameter: n/a",
    )


def test_values_are_named_under_any_spelling_and_stay_apart():
    entry = Entry(values={"0": "female", "1": "male"})
    assert [entry.value(cell) for cell in ("0", "1.0", "yes", "7")] == ["female", "male", "male", "7"]
    grades = Entry(values={"1": "mild", "2": "mild"})
    assert [grades.value(cell) for cell in "12"] == ["mild (1)", "mild (2)"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(st.text("aA_ m", min_size=1, max_size=4), st.sampled_from(["", "A", "a (mm)"])))
def test_no_two_columns_share_a_title(labels):
    dictionary = Dictionary(entries={name: Entry(label=label) for name, label in labels.items()}).of(labels)
    assert len(set(dictionary.titles(labels).values())) == len(labels)


@pytest.mark.parametrize(
    "text",
    [
        "name,description\nlabel,Outcome\nsex,Sex (1 = Female; 2 = Male)\nsize,Diameter (mm)\n",
        "My study\n\nVariable;Label;Units;Values\nSEX;Sex;;1=Female, 2=Male\nsize;Diameter;mm;5-200\n",
        "Variable\tLabel\tValue\tValue label\nsex\tSex\t1.00\tFemale\n\t\t2.00\tMale\nsize\tDiameter (mm)\n",
        'column,name,unit,codes\nsex,Sex,-,"1: Female\n2: Male"\nsize,Diameter,in mm,\n',
    ],
)
def test_the_usual_shapes_say_the_same(text):
    dictionary = read(text).of(["sex", "size"])
    assert (dictionary["sex"].title, dictionary["sex"].values) == ("Sex", SEX)
    assert (dictionary["size"].title, dictionary["size"].values) == ("Diameter (mm)", {})


def test_redcap_gives_choices_units_checkboxes_and_identifiers():
    dictionary = read(REDCAP)
    assert dictionary["sex"] == Entry(label="Sex", values=SEX)
    assert [dictionary[name].title for name in ("size", "seen")] == ["Largest diameter (mm)", "Seen"]
    assert (dictionary["bmi"].values, dictionary["pain"].fact("1")) == ({}, "Pain: yes")
    assert dictionary["signs___1"].fact("0") == "Signs: Fever, high: no"
    assert dictionary["signs____99"].label == "Signs: Unknown"
    assert dictionary.with_role("identifier") == ["initials"]
    assert dictionary.of(["Initials", "Largest diameter:"])["Largest diameter:"].unit == "mm"


@pytest.mark.parametrize("text", ["18-90", "mild, moderate, severe", "yes/no", "<=5 | >5"])
def test_a_range_or_a_list_names_no_value(text):
    assert value_names(text) == {}


def test_a_written_dictionary_reads_back():
    odd = Entry(label="=1+1, <b>", unit="U/ml", values={"1": "a, b; c", "2": "x = y"}, role="afterwards")
    dictionary = Dictionary(entries={"a": odd, "b": Entry(values={"1": "one; two: three"})})
    assert read_dictionary("d.csv", dictionary_table(dictionary)) == dictionary
    assert read_dictionary("d.json", dictionary.as_bytes()) == dictionary


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.csv", "patient,age\nP1,40\n", "d.csv is no data dictionary"),
        ("d.csv", "name,role\nstage,aftrwards\n", "d.csv, row 2: the role 'aftrwards' is unknown"),
        ("d.csv", "name,label\na,Age\na,Ascites\n", "row 3: 'a' is labelled 'Ascites' here, and 'Age' above"),
        ("d.json", '{"format": 9}', "newer milcore"),
        ("d.json", "[", "damaged"),
    ],
)
def test_a_faulty_dictionary_is_refused_with_its_place(name, text, message):
    with pytest.raises(MilcoreError, match=message):
        read(text, name)


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_a_statistics_file_lends_its_labels_and_names_no_value_twice(tmp_path, suffix, write):
    path, names = tmp_path / f"cohort.{suffix}", {1: "0", 2: "1", 3: "2 or more"}
    write(
        pd.DataFrame({"v1": [1, 2, 3]}), path, column_labels=["Parity"], variable_value_labels={"v1": names}
    )
    table = read_table(path)
    assert list(map(table.dictionary["v1"].fact, table.texts("v1")))[:2] == ["Parity: 0", "Parity: 1"]
    assert read_dictionary(path)["v1"].fact("2") == "Parity: 1"
