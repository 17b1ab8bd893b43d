"""Importing without writing a table: patterns, joins, codes, groups of outcomes, and who was left out."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from milcore.cohort import ImportChoices, Join, cohort_to_validate, read_cohort
from milcore.cohort.importing import import_from
from milcore.cohort.matching.name_parts import propose_pattern
from milcore.cohort.matching.patterns import Pattern, preview_pattern
from milcore.cohort.saving import cohort_table, saved_choices
from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe
from tests.cohort.files import write_scans, write_table

CLIPS = [f"patient_{patient}_{view}.png" for patient in (3, 7, 37) for view in ("L1", "R1")]
PATTERN = "patient_{patient}_{view}"


@pytest.fixture
def table(tmp_path):
    write_scans(tmp_path, *CLIPS)
    return write_table(tmp_path, "patient,label,age,spo2", "3,0,61,97", "7,1,74,-99", "37,1,not available,91")


def further(table, *lines):
    (table.parent / "more.csv").write_text("\n".join(lines))
    return table.parent / "more.csv"


def messages(imported, kind):
    return [problem.message for problem in imported.problems if problem.kind == kind]


def test_choices_survive_json_and_refuse_what_they_do_not_know():
    choices = ImportChoices(bag="eye", join="grades.csv", missing=-99, where={"site": ["A"]}, images="scans")
    assert (choices.bag, choices.join, choices.missing) == (("eye",), (Join("grades.csv"),), ("-99",))
    stored = TypeAdapter(ImportChoices)
    assert stored.validate_json(stored.dump_json(choices)) == choices == choices.changed()
    with pytest.raises(MilcoreError, match="'patients' is not an import choice"):
        ImportChoices.of({"patients": "id"})
    with pytest.raises(MilcoreError, match="'format'"):
        ImportChoices.of({"format": 2})


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        (PATTERN, "a/Patient_37_L1.MP4", {"patient": "37", "view": "L1"}),
        (PATTERN + ".mp4", "patient_37_left_upper.avi", {"patient": "37", "view": "left_upper"}),
        ("{patient}_{view}", "P_01_L1.png", {"patient": "P_01", "view": "L1"}),
        ("{patient}{view}", "37L1.png", {"patient": "37", "view": "L1"}),
        ("{patient}\\{eye}/*", "export/37/OD/IM1", {"patient": "37", "eye": "OD"}),
        ("scan ({patient})", "scan (37).png", {"patient": "37"}),
        (PATTERN, "outpatient_37_L1.mp4", {}),
    ],
)
def test_a_pattern_reads_the_fields_of_a_name(pattern, path, fields):
    assert Pattern.parse(pattern).read(path, {"37", "p_01"}) == fields


@pytest.mark.parametrize("pattern", ["{view}", "{patient", "{patient}_{patient}", "{patient}_{a b}"])
def test_a_faulty_pattern_is_explained(pattern):
    with pytest.raises(MilcoreError, match="Write it like"):
        Pattern.parse(pattern)


def test_a_pattern_is_proposed_and_previewed():
    assert propose_pattern({name: name.split("_")[1] for name in CLIPS}) == PATTERN
    assert propose_pattern({f"P{n}_{k}.png": f"P{n}" for n in range(4) for k in (1, 2)}) is None
    assert preview_pattern(PATTERN, [CLIPS[0], CLIPS[2], "x.png"], ["003"]).values.tolist() == [
        [CLIPS[0], "3", "L1", ""],
        [CLIPS[2], "7", "L1", "Not in the table"],
        ["x.png", "", "", "Does not fit the pattern"],
    ]


def test_a_pattern_gives_views_and_can_stand_in_for_the_patient_column(table):
    assert read_cohort(table, pattern=PATTERN).images["view"].tolist() == ["L1", "R1"] * 3
    per_clip = further(table, "video,label", *(f"{name},{int('7' in name)}" for name in CLIPS))
    assert read_cohort(per_clip, pattern=PATTERN).bags["patient"].tolist() == ["3", "7", "37"]


def test_a_field_of_the_pattern_picks_a_visits_files(tmp_path):
    write_scans(tmp_path, "2_v1.png", "2_v2.png")
    table = write_table(tmp_path, "patient,visit,label", "2,2,1", "2,1,0")
    cohort = read_cohort(table, pattern="{patient}_v{visit}", bag="visit")
    assert cohort.images["path"].tolist() == ["2_v2.png", "2_v1.png"]


@pytest.mark.parametrize(
    "lines",
    [
        ["video,grade", "patient_37_R1,2", "patient_3_L1,0", "patient_7_L1,3", "patient_9_L1,1"],
        ["which,grade", "D:\\patient_37_R1.png,2", "PATIENT_3_L1.png,0", "patient_7_L1.png,3", "x.png,1"],
        ["Patient ID,View,grade", "037,r1,2", "3,L1,0", "7,L1,3", "9,L1,1"],
    ],
    ids=["stem", "path", "patient and view"],
)
def test_a_table_of_clips_gives_each_its_own_value(table, lines):
    imported = import_from(table, ImportChoices(join=further(table, *lines), pattern=PATTERN))
    assert imported.cohort.images["grade"].tolist() == ["0", "", "3", "", "", "2"]
    assert "3 of 6 files" in messages(imported, "join-gaps")[0]
    assert "more.csv, row 5" in messages(imported, "join-unused")[0]


def test_a_table_of_patients_may_hold_the_outcome(table):
    files = write_table(table.parent, "patient,image", *(f"{name.split('_')[1]},{name}" for name in CLIPS))
    outcomes = further(table, "id,outcome,age,Surname", "37,1,50,Doe", "003,0,60,Roe", "7,1,70,Poe")
    bags = read_cohort(files, join=outcomes).bags
    assert bags.drop(columns=["bag", "center"]).values.tolist() == [
        ["3", 0, "60"],
        ["7", 1, "70"],
        ["37", 1, "50"],
    ]
    with pytest.raises(MilcoreError, match=r"(?s)more.csv, row 3, column 'outcome'.*has no row in more.csv"):
        read_cohort(files, join=further(table, "id,outcome", "37,1", "3,"))


def test_a_row_about_one_eye_is_not_given_to_the_other(tmp_path):
    write_scans(tmp_path, "A_OD.png", "A_OS.png")
    table = write_table(tmp_path, "patient,bag,label", "A,OD,1", "A,OS,0")
    bags = read_cohort(table, join=further(table, "patient,eye,acuity", "A,left,0.8")).bags
    assert bags["acuity"].tolist() == ["", "0.8"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["patient,weight", "3,70", "3,80"], "rows 2 and 3: patient '3' has several rows"),
        (["file,grade", "patient_3_L1,0", "patient_3_L1.png,1"], "rows 2 and 3: both describe"),
        (["patient,weight", "A,70"], "cannot be joined: its column 'patient' holds 'A'"),
        (["Nummer,weight", "3,70"], "on='COLUMN'"),
        (["patient,weight", "2.02E+11,70"], "rounded"),
    ],
)
def test_a_doubtful_join_is_refused(table, lines, message):
    with pytest.raises(MilcoreError, match=f"^more.csv.*{message}"):
        read_cohort(table, join=further(table, *lines))


def test_a_join_takes_the_column_that_is_named_and_keeps_both_of_two_namesakes(table):
    bags = read_cohort(table, join=Join(further(table, "Nummer,age", "3,62", "7,74"), on="nummer")).bags
    assert bags[["age", "age (more)"]].values.tolist() == [["61", "62"], ["74", "74"], ["", ""]]


def test_missing_value_codes_are_suspected_and_then_blank(table):
    assert "'spo2', 1 cell ('-99')" in messages(import_from(table, ImportChoices()), "missing-value-code")[0]
    cohort = read_cohort(table, missing=["-99.0,7", "age=61"])
    assert cohort.bags[["patient", "age", "spo2"]].values.tolist() == [
        ["3", "", "97"],
        ["7", "74", ""],
        ["37", "", "91"],
    ]
    with pytest.raises(MilcoreError, match="'weight=0' names no column"):
        read_cohort(table, missing="weight=0")


def test_a_file_can_be_left_out_even_if_it_is_gone(table):
    assert read_cohort(table, leave_out_files=CLIPS[1]).images["path"].tolist() == [CLIPS[0], *CLIPS[2:]]
    with pytest.raises(MilcoreError, match=r"no file 'x\.png' to leave out"):
        read_cohort(table, leave_out_files="x.png")
    listed = further(table, "patient,label,image", f"3,0,{CLIPS[0]}", "3,0,gone.png")
    assert len(read_cohort(listed, leave_out_files="gone.png").images) == 1


@pytest.fixture
def graded(tmp_path):
    grades = ["2", "3", "4a", "4b", "5", "0"]
    write_scans(tmp_path, *(f"P{n}_{view}.png" for n in range(6) for view in "ab"))
    return write_table(tmp_path, "patient,birads", *(f"P{n},{grade}" for n, grade in enumerate(grades)))


def test_more_than_two_classes_are_counted_and_can_be_grouped_and_named(graded):
    with pytest.raises(MilcoreError, match=r"holds 6 outcomes: '2' \(1 row\).*'A,B'"):
        read_cohort(graded, label="birads")
    choices = ImportChoices(label="birads", positive="4a,4b,5", negative="2,3")
    cohort = read_cohort(graded, choices)
    assert cohort.label_names[1] == "4a or 4b or 5"
    assert cohort.bags["birads"].tolist() == ["2", "3", "4a", "4b", "5"]
    assert any("'0' on 1 row" in note for note in cohort.notes)
    named = read_cohort(graded, choices, positive_name="suspicious", negative_name="probably benign")
    assert named.label_names == ("probably benign", "suspicious")
    with pytest.raises(MilcoreError, match="'3' cannot be both"):
        read_cohort(graded, choices, positive="3,5")


def test_a_validation_groups_outcomes_as_the_study_did(graded):
    recipe = Recipe(positive="4a,4b,4c,5", negative="1,2,3")
    choices = ImportChoices(label="birads")
    assert cohort_to_validate(graded, recipe, choices).bags["label"].tolist() == [0, 0, 1, 1, 1]
    regrouped = cohort_to_validate(graded, recipe, choices.changed(negative="2,3,4a"))
    assert regrouped.bags["label"].tolist() == [0, 0, 0, 1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("names", [(None, None), ("malignant", "benign"), ("unknown", "high, or worse")])
def test_a_saved_table_reads_back_whole(graded, names):
    clips = further(graded, "file,grade,Label,eye", "P0_a,1,x,OD", "P0_b,2,y,OS", "P2_b,3,x,OD")
    choices = ImportChoices(
        label="birads", positive="4a,4b,5", negative="2,3", join=clips, image_label="grade"
    )
    cohort = read_cohort(
        graded, choices, pattern="{patient}_{view}", negative_name=names[0], positive_name=names[1]
    )
    assert {"view", "side", "image_label", "grade"} < set(cohort.images)
    (graded.parent / "job").mkdir()
    (graded.parent / "job/clean.csv").write_bytes(cohort_table(cohort, cohort.root))
    again = read_cohort(graded.parent / "job/clean.csv", saved_choices(cohort, cohort.root))
    pd.testing.assert_frame_equal(again.bags, cohort.bags)
    pd.testing.assert_frame_equal(again.images, cohort.images)
    assert again.label_names == cohort.label_names


def test_two_columns_that_could_be_the_outcome_are_both_named(table):
    rows = ["3,0,1", "7,1,1", "37,1,0"]
    with pytest.raises(MilcoreError, match="'Label' and 'target' could each be the outcome"):
        read_cohort(further(table, "patient,target,Label", *rows))
    assert read_cohort(table.parent / "more.csv", label="target").bags["label"].tolist() == [0, 1, 1]
    notes = read_cohort(further(table, "patient,label,pathology", *rows)).notes
    assert any("'label' and 'pathology' could each be" in note for note in notes)
    assert any("outcome 'label'" in note for note in notes)


def test_the_flow_gives_each_reason_with_its_count(tmp_path):
    write_scans(tmp_path, *(f"{name}.png" for name in ("A1", "A2", "B", "C", "D", "F1", "F2", "G", "H")))
    rows = [
        "A,no,A1,x",
        "A,no,A2,x",
        "B,,B,x",
        "C,maybe,C,x",
        "D,yes,D,x",
        "E,yes,E,x",
        "F,no,F1,x",
        "F,yes,F2,x",
    ]
    table = write_table(tmp_path, "patient,label,image,arm", *rows, "G,yes,G,y", "H,yes,H,x")
    choices = ImportChoices(
        positive="yes", negative="no", leave_out="D", leave_out_files="A2.png", where={"arm": "x"}
    )
    flow = import_from(table, choices).cohort.flow
    assert (flow.rows, flow.patients, flow.bags) == (10, 8, 8)
    assert [(step.kind, step.patients, step.rows, step.files) for step in flow.exclusions] == [
        ("left-out", 1, 1, 0),
        ("filter", 1, 1, 0),
        ("other-outcome", 1, 1, 0),
        ("missing-label", 1, 1, 0),
        ("missing-file", 1, 1, 0),
        ("left-out-file", 0, 0, 1),
        ("contradiction", 1, 0, 2),
    ]


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    root = tmp_path_factory.mktemp("numbered")
    write_scans(root, *(f"{n}.png" for n in range(8)))
    return root


@pytest.mark.slow
@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            *map(st.sampled_from, (["A", "B", "C", ""], ["OD", "OS", ""], ["0", "1", ""], [*"012345678", ""]))
        ),
        max_size=8,
    )
)
def test_everyone_in_the_table_is_in_the_cohort_or_excluded_once(numbered, rows):
    table = write_table(numbered, "patient,bag,label,image", "A,OD,1,0", *map(",".join, rows))
    cohort = import_from(table, ImportChoices()).cohort
    flow = cohort.flow
    assert flow.patients == len({"A", *(row[0] for row in rows)} - {""})
    assert flow.patients - sum(step.patients for step in flow.exclusions) == cohort.bags["patient"].nunique()
    assert flow.bags - sum(step.bags for step in flow.exclusions) == len(cohort.bags)
