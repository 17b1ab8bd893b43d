"""Files named, and tables laid out, as clinics and their programs do it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore.cohort import ImportChoices, read_cohort
from milcore.cohort.importing import import_from
from milcore.cohort.matching.by_patient import inner_ids
from milcore.cohort.matching.file_cells import files_in_cell
from milcore.cohort.matching.folder import ImageFolder
from milcore.errors import MilcoreError
from tests.cohort.files import write_dicom, write_scans, write_table


def files_by_bag(cohort):
    return cohort.images.groupby("bag", sort=False)["path"].agg(list).to_dict()


@given(
    st.sets(st.integers(1, 400), min_size=2, max_size=12),
    st.sampled_from(["patient_{}_L{}", "{1}_Case{0:03}", "Pat {}/IM{}", "2024-03-0{1} ID{0}", "us/s-{}-v{}"]),
    st.sampled_from([str, "P{}".format]),
)
def test_an_id_inside_a_name_is_never_taken_for_another(numbers, template, spell):
    template = template if spell is str else "scan_P{}_L{}"
    owners = {template.format(n, view) + ".mp4": spell(n).lower() for n in numbers for view in (1, 2, 3)}
    found = inner_ids(owners, set(owners.values()))
    assert found.owners == owners or (found.doubtful and "us/" in template and not found.owners)


@pytest.mark.parametrize(
    "names",
    [["IMG_0001", "IMG_0002", "IMG_0003"], [f"export_{n}" for n in range(1, 12)]],
    ids=["a camera's counter", "more numbers than patients"],
)
def test_a_counter_is_not_taken_for_the_patient(names):
    assert inner_ids(names, {"1", "2", "3"}).owners == {}


def test_two_numbers_that_could_each_be_the_patient_call_for_a_pattern(tmp_path):
    write_scans(tmp_path, "us_1_1.png", "us_1_2.png", "us_2_1.png", "us_2_2.png")
    table = write_table(tmp_path, "patient,label", "1,0", "2,1")
    with pytest.raises(MilcoreError, match=r"two numbers could each be the patient.*'pattern'"):
        read_cohort(table)
    assert files_by_bag(read_cohort(table, pattern="us_*_{patient}"))["2"] == ["us_1_2.png", "us_2_2.png"]


def test_a_counter_in_front_does_not_beat_the_id_behind_it(tmp_path):
    write_scans(tmp_path, "1_patient_2.png", "2_patient_1.png")
    cohort = read_cohort(write_table(tmp_path, "patient,label", "1,0", "2,1"))
    assert files_by_bag(cohort) == {"1": ["2_patient_1.png"], "2": ["1_patient_2.png"]}


@pytest.mark.parametrize(
    "cell",
    [
        "a 1.png;b.png",
        "a 1.png, b.png",
        "a 1.png b.png",
        "a 1.png | b.png;",
        "a 1.png\nb.png",
        '"a 1.png" "b.png"',
        "['a 1.png', 'b.png']",
    ],
)
def test_a_cell_may_list_several_files(cell):
    assert files_in_cell(cell) == ["a 1.png", "b.png"]


def test_a_comma_or_semicolon_in_a_name_is_no_separator(tmp_path):
    write_scans(tmp_path, "Rome, Italy/a.png", "b;c.png", "d.png")
    folder = ImageFolder(tmp_path)
    for cell in ("Rome, Italy", "D:/Rome, Italy/a.png", "b;c.png"):
        assert files_in_cell(cell, folder) == [cell]
    assert files_in_cell("a, d", folder) == ["a", "d"]


def test_a_missing_file_in_a_list_is_an_error(tmp_path):
    write_scans(tmp_path, "a.png")
    with pytest.raises(MilcoreError, match=r"'gone\.png' was not found"):
        read_cohort(write_table(tmp_path, "patient,label,image", "A,1,gone.png;a.png"))


def test_numbered_columns_of_files_are_used_and_others_named(tmp_path):
    write_scans(tmp_path, *(f"{name}.png" for name in "abcmn"))
    table = write_table(
        tmp_path, "patient,label,Image 1,Image 2,overlay", "A,0,a.png,b.png,m.png", "B,1,,c.png,n.png"
    )
    cohort = read_cohort(table)
    assert files_by_bag(cohort) == {"A": ["a.png", "b.png"], "B": ["c.png"]}
    assert any("'overlay' are not used" in note for note in cohort.notes)
    table.write_text(table.read_text().replace("overlay", "mask"))
    with pytest.raises(MilcoreError, match="does not say which it outlines"):
        read_cohort(table)


def test_redcap_forms_and_events_are_gathered_by_record(tmp_path):
    write_scans(tmp_path, "a.png", "b.png", "c.png")
    table = write_table(
        tmp_path,
        "record_id,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,age,outcome,image,ca125",
        *("1,base,,,54,,,", "1,base,scan,1,,,a.png,", "1,base,scan,2,,,b.png,", "1,surgery,,,,1,,"),
        *("1,base,lab,1,,,,30", "1,base,lab,2,,,,90"),
        *("2,base,,,61,,,", "2,base,scan,1,,,c.png,", "2,base,lab,1,,,,12", "2,surgery,,,,0,,"),
        *("3,base,,,47,,,", "3,surgery,,,,0,,"),
    )
    imported = import_from(table, ImportChoices())
    bags = imported.cohort.bags
    assert bags[["patient", "label", "age", "ca125"]].values.tolist() == [
        ["1", 1, "54", ""],
        ["2", 0, "61", "12"],
    ]
    assert files_by_bag(imported.cohort) == {"1": ["a.png", "b.png"], "2": ["c.png"]}
    (error,) = [problem for problem in imported.problems if problem.severity == "error"]
    assert "row 12, column 'image'" in error.message


@pytest.mark.parametrize(("right", "left"), [("OD", "OS"), ("R", "L"), ("Right eye", "left")])
def test_an_eye_finds_its_files_in_any_words_or_by_its_header(tmp_path, right, left):
    write_scans(tmp_path, "A/od1.png", "A/scan_L.png", "A/Right/1.png")
    write_dicom(tmp_path / "A/IM1", "A", ImageLaterality="L")
    cohort = read_cohort(write_table(tmp_path, "patient,eye,label", f"A,{right},1", f"A,{left},0"))
    assert list(files_by_bag(cohort).values()) == [["A/od1.png", "A/Right/1.png"], ["A/IM1", "A/scan_L.png"]]
    assert cohort.images["side"].tolist() == ["right", "right", "left", "left"]


def test_the_other_side_is_left_out_with_a_note_but_a_lone_initial_is_no_side(tmp_path):
    write_scans(tmp_path, "A_left.png", "A_L.png", "A_T.png")
    table = write_table(tmp_path, "patient,side,label", "A,right,1")
    cohort = read_cohort(table)
    assert cohort.images["path"].tolist() == ["A_L.png", "A_T.png"]
    assert any("such as 'A_left.png'" in note for note in cohort.notes)
    assert len(read_cohort(table, side="").images) == 3
